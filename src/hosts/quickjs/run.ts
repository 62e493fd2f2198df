import { findRoot } from '../../files/packages.ts'
import { createLoaderService } from '../../service/service.ts'
import type { Scope } from '../../service/types.ts'
import { Deadline } from './deadline.ts'
import { applicationResolver, applicationRoot } from './globals/application.ts'
import { Catalog } from './modules/catalog.ts'
import { checkRunOptions, entrySpecifier, KiB, locate, type RunOptions, usualMemoryLimit } from './options.ts'
import { Program } from './program.ts'
import { WasiSandbox } from './wasi/sandbox.ts'

const { dirname } = process.getBuiltinModule('node:path')

export interface RunResult {
  /** A copy of the entry's exports, without functions, made when first read. Empty after `process.exit`. */
  readonly exports: Record<string, unknown>
  readonly exitCode: number
}

const emscripten = () => require('./emscripten/sandbox.ts') as typeof import('./emscripten/sandbox.ts')

function defaultRoot(specifiers: string[]): string | undefined {
  const file = specifiers.find((name) => name.startsWith('file:'))
  return findRoot(file ? dirname(locate(file)) : process.cwd())
}

/** Runs a program in a new QuickJS sandbox, on this thread, until it and its timers are done. */
export async function run(entry: string | URL, options: RunOptions = {}): Promise<RunResult> {
  const serviceOptions = checkRunOptions(options)
  const { service: given, args = [], modules, env, stdout, stderr, preload = [], application, signal } = options
  const { memoryLimit = usualMemoryLimit, stackSize = 256 * KiB, timeLimit = Infinity } = options

  const folder = options.root ?? (given ? undefined : '.')
  const specifier = entrySpecifier('entry', entry, folder)
  const preloads = preload.map((module, index) => entrySpecifier(`options.preload[${index}]`, module, folder))
  const origin =
    (application ?? specifier.startsWith('loadline://')) ? applicationRoot(specifier, application) : undefined
  if (!given && !options.shared) {
    serviceOptions.root ??= defaultRoot([specifier, ...preloads])
    serviceOptions.trust ??= options.packageLoaders === true
  }
  const service = given ?? createLoaderService(serviceOptions)
  let scope: Scope | undefined
  try {
    scope = service.scope({ root: given && options.root, name: options.name, memoryLimit: Math.floor(memoryLimit) })
    const { resolve } = scope
    const compiling = options.engine === 'quickjs' ? undefined : { compile: true }
    let deadline = new Deadline(timeLimit)
    // Loaders get to work while the engine starts. The engine asks again, and that reports any failure.
    if (!modules || !Object.hasOwn(modules, specifier)) {
      resolve({ referrer: null, specifier }, { ...compiling, ...deadline.requestOptions() }).catch(() => {})
    }

    const limits = { memoryLimit, stackSize, poll: () => deadline.check() }
    const engine = compiling ? new WasiSandbox(limits) : await emscripten().createSandbox(limits)
    const bounded = deadline.bound(scope, (error) => engine.stop(error))
    const resolver = origin ? applicationResolver(bounded, origin) : bounded
    const read = (url: string) =>
      resolve({ referrer: specifier, specifier: url, attributes: { type: 'bytes' } }, deadline.requestOptions())
    const argv = ['loadline', locate(specifier), ...args]
    const globals = {
      argv,
      env,
      stdout,
      stderr,
      fetch: options.fetch,
      files: origin ? { root: origin, read } : undefined,
    }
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
  } catch (error) {
    // Until its stack is read, an error keeps alive all that was on it, and so the whole engine.
    void Object(error).stack
    throw error
  } finally {
    if (given) scope?.close()
    else await service.close()
  }
}
