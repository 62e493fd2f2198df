import { decodeData } from '../../protocol/data.ts'
import { LoaderError } from '../../protocol/errors.ts'
import { type DiedFrame, Kind } from '../../protocol/frames.ts'
import type { Placement } from '../../protocol/plan.ts'
import type { Hop } from '../links/link.ts'
import type { Segment } from '../segment.ts'
import { inPool, inProcess, onThread } from './launch.ts'
import { Pool } from './pool.ts'
import { Satellite, type SatelliteSetup } from './satellite.ts'

/**
 * Starts loaders outside the owner's realm, and returns the hop that stands for them. If they die while they start,
 * that ends the chain only if they are vital to it.
 */
export function place(placement: Placement, index: number, owner: Segment, isVital: boolean): Promise<Hop> {
  return new Promise((resolve, reject) => {
    let endsChain = isVital
    const onDeath = (lastWords: DiedFrame): void => (endsChain ? owner.toHost(lastWords) : reject(failure(lastWords)))
    start(placement, { index, owner, onDeath }).then((hop) => {
      endsChain = true
      resolve(hop)
    }, reject)
  })
}

function failure([, loader, how, encodedCause]: DiedFrame): LoaderError {
  const cause = decodeData(encodedCause)
  return new LoaderError(encodedCause ? `it ${how}: ${cause}` : `it ${how}`, {
    code: 'ERR_LOADER_CRASHED',
    loader,
    cause,
  })
}

async function start(placement: Placement, common: Omit<SatelliteSetup, 'loaders' | 'launch'>): Promise<Hop> {
  const { owner, index } = common
  if (placement.kind === 'remote') return (await import('../remote/index.ts')).connect(placement, index, owner.activity)
  const heap = owner.settings.heapMegabytes
  const setup = { ...common, loaders: placement.loaders }
  if (placement.kind === 'pool') {
    return new Pool({ ...setup, launch: inPool(heap) }, placement.min, placement.max).start()
  }
  if (placement.kind === 'process') owner.toHost([Kind.HasProcess])
  const satellite = new Satellite({ ...setup, launch: (placement.kind === 'process' ? inProcess : onThread)(heap) })
  await satellite.ready
  return satellite
}
