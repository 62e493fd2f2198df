// What the functions of `loadline/quickjs` take, and the checks on it.
import { pathFrom } from '../../files/paths.ts'
import { invalid, quote } from '../../protocol/errors.ts'
import {
  allOptional,
  arrayRule,
  booleanRule,
  checkOption,
  checkOptions,
  functionRule,
  isName,
  type OptionRule,
  type OptionRules,
  objectRule,
  oneOfRule,
  serviceRule,
  stringRule,
  stringsRule,
  wholeNumberRule,
} from '../../protocol/options.ts'
import { scopeRules, serviceRules } from '../../service/options.ts'
import type { LoaderService, ScopeOptions, ServiceOptions } from '../../service/types.ts'
import type { HostModules } from './modules/catalog.ts'

const { existsSync } = process.getBuiltinModule('node:fs')
const { isAbsolute, resolve } = process.getBuiltinModule('node:path')
const { pathToFileURL } = process.getBuiltinModule('node:url')

export interface AttachOptions extends ScopeOptions {
  modules?: HostModules
}

export interface RunOptions extends ServiceOptions {
  /** Default `'quickjs-wasi'`, which runs bytecode that the loader threads compile. `'quickjs'` is quickjs-emscripten. */
  engine?: 'quickjs' | 'quickjs-wasi'
  /** A service to use, and to leave open. Without one, `run` makes its own from the other options. */
  service?: LoaderService
  /** What loaders see as `request.scope.name`, such as a tenant's name. */
  name?: string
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
  /** Answers the program's `fetch` for http: and https: URLs. It is asked again for each redirect. Default: no network. */
  fetch?: (request: Request) => Response | Promise<Response>
  stdout?: (text: string) => void
  stderr?: (text: string) => void
  /** Bytes for the engine, and for each kind of thing that the host holds for it, from 16 MiB to 2 GiB. Default 512 MiB. */
  memoryLimit?: number
  /** Bytes of the engine's stack, from 32 KiB to 4 MiB. Default 256 KiB. */
  stackSize?: number
  /** Milliseconds for the whole run, or for a sandbox's load and for each call. Waiting counts. Default: no limit. */
  timeLimit?: number
  /** Blocks the thread while the entry and its preloads load, so that the engine reads each module as it comes. */
  blocking?: boolean
  /** Ends the program the next time that it waits, and rejects with the signal's reason. */
  signal?: AbortSignal
}

export interface CallOptions {
  /** Milliseconds for this call, in place of the sandbox's `timeLimit`. */
  timeLimit?: number
  /** Rejects the call with the signal's reason. In a pool it also ends the guest, even one that computes. */
  signal?: AbortSignal
}

export interface PoolOptions extends RunOptions {
  /** Default: from one to the number of cores. */
  threads?: { min?: number; max?: number }
  /** Calls that one thread takes at once. More than the default of 1 suits calls that mostly wait for the host. */
  callsPerThread?: number
  /** Calls that may wait for a thread. One more is refused with `ERR_QUEUE_FULL`. Default 1024. */
  maxQueue?: number
}

export const KiB = 1024
const MiB = 1024 * KiB
export const usualMemoryLimit = 512 * MiB

const rangeRule = (least: number, most: number, unit: string): OptionRule => [
  `a number of ${unit} from ${least} to ${most}`,
  (value) => typeof value === 'number' && value >= least && value <= most,
]
const moduleRule: OptionRule = [
  'an object of exports or the source of a module',
  (value) => typeof value === 'string' || Object(value) === value,
]

const attachRules: OptionRules<AttachOptions> = { ...scopeRules, ...allOptional({ modules: objectRule }) }

const callRules: OptionRules<CallOptions> = allOptional({
  timeLimit: rangeRule(1, Infinity, 'milliseconds'),
  signal: ['an AbortSignal', (value) => typeof Object(value).throwIfAborted === 'function'],
})

export const poolRules: OptionRules<Omit<PoolOptions, keyof RunOptions>> = allOptional({
  threads: objectRule,
  callsPerThread: wholeNumberRule(1, 1024),
  maxQueue: wholeNumberRule(0, 1_000_000),
})

const runRules: OptionRules<Omit<RunOptions, keyof ServiceOptions>> = allOptional({
  engine: oneOfRule('quickjs', 'quickjs-wasi'),
  service: serviceRule,
  name: stringRule,
  args: stringsRule,
  modules: objectRule,
  preload: arrayRule,
  application: ['true, false or a URL', (value) => typeof value === 'boolean' || URL.canParse(value as string)],
  env: objectRule,
  fetch: functionRule,
  blocking: booleanRule,
  stdout: functionRule,
  stderr: functionRule,
  memoryLimit: rangeRule(16 * MiB, 2048 * MiB, 'bytes'),
  stackSize: rangeRule(32 * KiB, 4 * MiB, 'bytes'),
  ...callRules,
})

function checkWithModules(options: AttachOptions, rules: Record<string, OptionRule>): void {
  checkOptions(options, rules)
  for (const [name, module] of Object.entries(options.modules ?? {})) {
    checkOption(`options.modules[${quote(name)}]`, module, moduleRule)
  }
}

export const checkAttachOptions = (options: AttachOptions): void => checkWithModules(options, attachRules)

export function checkCall(name: string, args: readonly unknown[], options: CallOptions): void {
  checkOption('name', name, stringRule)
  checkOption('args', args, arrayRule)
  checkOptions(options, callRules)
}

/** Returns those that are for a service. */
export function checkRunOptions(options: RunOptions, moreRules?: object): ServiceOptions {
  checkWithModules(options, { ...runRules, ...serviceRules, ...moreRules })
  const forService = Object.entries(options).filter(([name]) => Object.hasOwn(serviceRules, name))
  for (const [name, value] of forService) {
    if (!options.service || name === 'root' || value === undefined) continue
    throw invalid(`options.${name}`, 'left out beside options.service, which has its own', value)
  }
  return Object.fromEntries(forService)
}

/** Turns a path into a URL, so that `#`, `?` and `%` in it stay part of the name. A relative one starts at `folder`. */
export function entrySpecifier(name: string, entry: string | URL, folder?: string | URL): string {
  if (entry instanceof URL) return entry.href
  checkOption(name, entry, ['a path, a URL or a specifier', isName])
  if (isAbsolute(entry)) return pathToFileURL(entry).href
  if (folder === undefined) return entry
  const path = resolve(pathFrom('.', folder), entry)
  return /^\.\.?[/\\]/.test(entry) || existsSync(path) ? pathToFileURL(path).href : entry
}
