import { findRoot } from '../../files/packages.ts'
import { createLoaderService } from '../../service/service.ts'
import type { Scope } from '../../service/types.ts'
import { Deadline } from './deadline.ts'
import { createSandbox } from './emscripten/sandbox.ts'
import { applicationResolver, applicationRoot } from './globals/application.ts'
import { Catalog } from './modules/catalog.ts'
import { checkRunOptions, entrySpecifier, KiB, locate, MiB, type RunOptions } from './options.ts'
import { Program } from './program.ts'
import { WasiSandbox } from './wasi/sandbox.ts'

const { dirname } = process.getBuiltinModule('node:path')

export interface RunResult {
  /** A copy of the entry's exports, without functions, made when first read. Empty after `process.exit`. */
  readonly exports: Record<string, unknown>
  readonly exitCode: number
}

function defaultRoot(specifiers: string[]): string {
  const file = specifiers.find((name) => name.startsWith('file:'))
  return findRoot(file ? dirname(locate(file)) : process.cwd())
}

/** Runs a program in a new QuickJS sandbox, on this thread, until it and its timers are done. */
export async function run(entry: string | URL, options: RunOptions = {}): Promise<RunResult> {
  const serviceOptions = checkRunOptions(options)
  const { service: given, args = [], modules, env, stdout, stderr, preload = [], application, signal } = options
  const { memoryLimit = 512 * MiB, stackSize = 256 * KiB, timeLimit = Infinity } = options

  const folder = options.root ?? (given ? undefined : '.')
  const specifier = entrySpecifier('entry', entry, folder)
  const preloads = preload.map((module, index) => entrySpecifier(`options.preload[${index}]`, module, folder))
  const origin =
    (application ?? specifier.startsWith('loadline://')) ? applicationRoot(specifier, application) : undefined
  if (!given && !options.shared) serviceOptions.root ??= defaultRoot([specifier, ...preloads])
  const service = given ?? createLoaderService(serviceOptions)
  let scope: Scope | undefined
  try {
    scope = service.scope({ root: given && options.root, name: options.name, memoryLimit: Math.floor(memoryLimit) })
    const { resolve } = scope
    const compiling = options.engine === 'quickjs-wasi' ? { compile: true } : undefined
    let deadline = new Deadline(timeLimit)
    // Loaders get to work while the engine starts. The engine asks again, and that reports any failure.
    if (!modules || !Object.hasOwn(modules, specifier)) {
      resolve({ referrer: null, specifier }, { ...compiling, ...deadline.requestOptions() }).catch(() => {})
    }

    const limits = { memoryLimit, stackSize, poll: () => deadline.check() }
    const engine = compiling ? new WasiSandbox(limits) : await createSandbox(limits)
    const bounded = deadline.bound(scope, (error) => engine.stop(error))
    const resolver = origin ? applicationResolver(bounded, origin) : bounded
    const read = (url: string) =>
      resolve({ referrer: specifier, specifier: url, attributes: { type: 'bytes' } }, deadline.requestOptions())
    const argv = ['loadline', locate(specifier), ...args]
    const globals = { argv, env, stdout, stderr, files: origin ? { root: origin, read } : undefined }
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
    if (given) scope?.close()
    else await service.close()
  }
}
