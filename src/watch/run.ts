// The entry of the thread on which a watched program runs once. It tells its parent what each answer rests on.
import { parentPort, workerData } from 'node:worker_threads'
import { writeOutputDirectly } from '../chain/process.ts'
import { reportFailure } from '../cli/failure.ts'
import type { Basis } from '../files/basis.ts'
import { type RunOptions, run } from '../hosts/quickjs/index.ts'
import { Flag, type Frame, Kind } from '../protocol/frames.ts'
import { type Edge, ModuleMap } from '../service/module-map.ts'
import type { Pending } from '../service/requests.ts'
import { openService } from '../service/service.ts'
import type { SharedChain } from '../service/types.ts'
import { join } from '../sharing/hosts.ts'

export interface Program {
  readonly key: string
  readonly options: RunOptions
}

export type RunMessage = Basis | { outcome: 'finished' | 'failed'; isLoadersFault: boolean }

const tell = (message: RunMessage): void => parentPort?.postMessage(message)

class WatchedMap extends ModuleMap {
  override readonly wants = Flag.WithBasis

  override take(frame: Frame, body: Uint8Array | undefined, pending: Pending | undefined): Edge | undefined {
    if (frame[0] === Kind.Failure) tell(frame[3])
    else if (frame[0] === Kind.Result || frame[0] === Kind.Prefetched) tell(frame[7] + frame[8])
    return super.take(frame, body, pending)
  }
}

const { shared, key, options } = workerData as Program & { shared: SharedChain }
const service = openService(...join({ shared }), new WatchedMap())
writeOutputDirectly()
run(key, { ...options, service })
  .then(
    () => tell({ outcome: 'finished', isLoadersFault: false }),
    (error: unknown) => {
      const { loader = 'loadline:default' } = Object(error)
      reportFailure(error)
      tell({ outcome: 'failed', isLoadersFault: !/^loadline:(default|typescript)$/.test(loader) })
    },
  )
  .finally(() => service.close())
