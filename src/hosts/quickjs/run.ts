import { createLoaderService } from '../../service/service.ts'
import type { LoaderService, ServiceOptions } from '../../service/types.ts'
import { Deadline } from './deadline.ts'
import { createSandbox } from './emscripten/sandbox.ts'
import { defaultRoot, entrySpecifier } from './entry.ts'
import type { HostModules } from './modules/catalog.ts'
import { Catalog } from './modules/catalog.ts'
import { Program } from './program.ts'

export interface RunOptions extends ServiceOptions {
  /** A service to use, and to leave open. Without one, `run` makes its own from the other options. */
  service?: LoaderService
  /** What the program finds in `process.argv`, after the first two. */
  args?: readonly string[]
  modules?: HostModules
  /** The program's `process.env`. It gets none of the host's. */
  env?: Record<string, string>
  stdout?: (text: string) => void
  stderr?: (text: string) => void
  /** Bytes for the whole engine, from 16 MiB to 2 GiB. Default 512 MiB. */
  memoryLimit?: number
  /** Bytes of the engine's stack, from 32 KiB to 4 MiB. Default 256 KiB. */
  stackSize?: number
  /** Milliseconds for the whole run, waiting included. Default: no limit. */
  timeLimit?: number
}

export interface RunResult {
  /** A copy of the entry's exports, without functions, made when first read. Empty after `process.exit`. */
  readonly exports: Record<string, unknown>
  readonly exitCode: number
}

const KiB = 1024
const MiB = 1024 * KiB

function checkRange(name: string, value: number, least: number, most: number, unit: string): void {
  if (typeof value === 'number' && value >= least && value <= most) return
  const message = `${name} must be a number of ${unit} from ${least} to ${most}, not ${String(value)}`
  throw Object.assign(new RangeError(message), { code: 'ERR_OUT_OF_RANGE' })
}

/** Runs a program in a new QuickJS sandbox, on this thread, until it and its timers are done. */
export async function run(entry: string | URL, options: RunOptions = {}): Promise<RunResult> {
  const { service: given, args = [], modules, env, stdout, stderr, ...rest } = options
  const { memoryLimit = 512 * MiB, stackSize = 256 * KiB, timeLimit = Infinity, ...serviceOptions } = rest
  checkRange('memoryLimit', memoryLimit, 16 * MiB, 2048 * MiB, 'bytes')
  checkRange('stackSize', stackSize, 32 * KiB, 4 * MiB, 'bytes')
  checkRange('timeLimit', timeLimit, 1, Infinity, 'milliseconds')

  const specifier = entrySpecifier(entry, options.root ?? (given ? undefined : '.'))
  const service = given ?? createLoaderService({ ...serviceOptions, root: options.root ?? defaultRoot(specifier) })
  try {
    let deadline = new Deadline(timeLimit)
    const requestTimeout = options.timeout ?? 30_000
    // Loaders get to work while the engine starts. The engine asks again, and that reports any failure.
    if (!modules || !Object.hasOwn(modules, specifier)) {
      service.resolve({ referrer: null, specifier }, deadline.requestOptions(requestTimeout)).catch(() => {})
    }

    const engine = await createSandbox({ memoryLimit, stackSize, poll: () => deadline.check() })
    const resolver = deadline.bound(service, requestTimeout, (error) => engine.stop(error))
    const globals = { args, entry: specifier, env, stdout, stderr }
    let program: Program | undefined = new Program(engine, new Catalog(resolver, modules), globals)
    const exitCode = await program.run(specifier, deadline)

    let exports = {}
    return {
      exitCode,
      get exports() {
        // Getters among the exports are guest code, and get a time limit of their own.
        deadline = new Deadline(timeLimit)
        exports = deadline.enforce(() => program?.copyExports()) ?? exports
        program = undefined
        return exports
      },
    }
  } finally {
    if (!given) await service.close()
  }
}
