import { Kind } from '../../protocol/frames.ts'
import type { Placement } from '../../protocol/plan.ts'
import type { Hop } from '../link.ts'
import type { Segment } from '../segment.ts'
import { inPool, inProcess, onThread } from './launch.ts'
import { Pool } from './pool.ts'
import { Satellite } from './satellite.ts'

/** Starts loaders outside the owner's realm, and returns the hop that stands for them. */
export async function place(placement: Placement, index: number, owner: Segment): Promise<Hop> {
  const heap = owner.settings.heapMegabytes
  const setup = { loaders: placement.loaders, index, owner }
  if (placement.kind === 'pool') {
    return new Pool({ ...setup, launch: inPool(heap, placement.max) }, placement.min, placement.max).start()
  }
  if (placement.kind === 'process') owner.toHost([Kind.HasProcess])
  const satellite = new Satellite({ ...setup, launch: (placement.kind === 'process' ? inProcess : onThread)(heap) })
  await satellite.ready
  return satellite
}
