import { invalid } from '../../protocol/errors.ts'
import { createLoaderService } from '../../service/service.ts'
import type { LoaderService, ServiceOptions } from '../../service/types.ts'
import { applicationResolver, applicationRoot } from './application.ts'
import { Deadline } from './deadline.ts'
import { createSandbox } from './emscripten/sandbox.ts'
import { defaultRoot, entrySpecifier } from './entry.ts'
import type { HostModules } from './modules/catalog.ts'
import { Catalog } from './modules/catalog.ts'
import { Program } from './program.ts'
import { WasiSandbox } from './wasi/sandbox.ts'

export interface RunOptions extends ServiceOptions {
  /** `'quickjs-wasi'` runs bytecode that the loader threads compile. Default `'quickjs'`. */
  engine?: 'quickjs' | 'quickjs-wasi'
  /** A service to use, and to leave open. Without one, `run` makes its own from the other options. */
  service?: LoaderService
  /** What the program finds in `process.argv`, after the first two. */
  args?: readonly string[]
  modules?: HostModules
  /** Modules to evaluate before the entry, in order, each named as an entry is. */
  preload?: readonly (string | URL)[]
  /**
   * Whether the entry's origin is an application's, whose files `fetch` reads. Default: true for `loadline://`.
   * For an origin that has a path, give its URL.
   */
  application?: boolean | string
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
  /** Ends the program the next time that it waits, and rejects with the signal's reason. */
  signal?: AbortSignal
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
  const {
    engine: engineName = 'quickjs',
    service: given,
    args = [],
    modules,
    env,
    stdout,
    stderr,
    preload = [],
    application,
    signal,
    ...rest
  } = options
  const { memoryLimit = 512 * MiB, stackSize = 256 * KiB, timeLimit = Infinity, ...serviceOptions } = rest
  checkRange('memoryLimit', memoryLimit, 16 * MiB, 2048 * MiB, 'bytes')
  checkRange('stackSize', stackSize, 32 * KiB, 4 * MiB, 'bytes')
  checkRange('timeLimit', timeLimit, 1, Infinity, 'milliseconds')
  if (engineName !== 'quickjs' && engineName !== 'quickjs-wasi') {
    throw invalid('engine', "'quickjs' or 'quickjs-wasi'", engineName)
  }
  if (!Array.isArray(preload)) throw new TypeError('preload must be an array of paths, URLs or specifiers')

  const folder = options.root ?? (given ? undefined : '.')
  const specifier = entrySpecifier(entry, folder)
  const preloads = preload.map((module) => entrySpecifier(module, folder))
  const origin =
    (application ?? specifier.startsWith('loadline://')) ? applicationRoot(specifier, application) : undefined
  const firstFile = [specifier, ...preloads].find((name) => name.startsWith('file:')) ?? specifier
  const service = given ?? createLoaderService({ ...serviceOptions, root: options.root ?? defaultRoot(firstFile) })
  try {
    const compiling = engineName === 'quickjs-wasi' ? { compile: true } : undefined
    let deadline = new Deadline(timeLimit)
    // Loaders get to work while the engine starts. The engine asks again, and that reports any failure.
    if (!modules || !Object.hasOwn(modules, specifier)) {
      service.resolve({ referrer: null, specifier }, { ...compiling, ...deadline.requestOptions() }).catch(() => {})
    }

    const limits = { memoryLimit, stackSize, poll: () => deadline.check() }
    const engine = compiling ? new WasiSandbox(limits) : await createSandbox(limits)
    const bounded = deadline.bound(service, (error) => engine.stop(error))
    const resolver = origin ? applicationResolver(bounded, origin) : bounded
    const read = (url: string) =>
      service.resolve({ referrer: specifier, specifier: url, attributes: { type: 'bytes' } }, deadline.requestOptions())
    const globals = { args, entry: specifier, env, stdout, stderr, files: origin ? { root: origin, read } : undefined }
    let program: Program | undefined = new Program(engine, new Catalog(resolver, modules, compiling), globals)
    const exitCode = await program.run(specifier, deadline, preloads, signal)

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
