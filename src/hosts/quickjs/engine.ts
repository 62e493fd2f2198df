import type { PeekPromise } from './globals/contract.ts'
import type { GuestModule, ModuleGraph } from './modules/graph.ts'

/** Source for the engine to evaluate. A script gives its value; a module its namespace, or a promise of that. */
export interface Code {
  kind: 'script' | 'module'
  name: string
  source: string
  /** In place of the source, from the linker of an engine that reads it. */
  bytecode?: Uint8Array | undefined
}

/** What a call from the guest returns to it. Bytes become an ArrayBuffer, and code becomes its value. */
export type HostResult = string | Uint8Array | Code | undefined

/** The name of the one host function in the guest, as stack traces show it. */
export const hostFunctionName = 'loadline'

/** Starts the names of modules that are no part of the program. */
export const internalPrefix = 'loadline:internal/'

/** The module through which code of ours reaches the guest's runtime. */
export const runtimeName = 'loadline:runtime'

/** What an engine asks of its host. Whatever `call` throws is thrown in the guest. */
export interface EngineHooks {
  call(name: string, json: string): HostResult
  errorToGuest(error: unknown): string
  errorFromGuest(json: string): Error
}

/** How modules get into an engine. */
export interface Linker {
  /** Loads a module and all that it imports, and evaluates nothing. After a failure, it can be tried again. */
  load(module: GuestModule): void
  /** A script whose value is the function that holds a CommonJS module. */
  commonjsFunction(module: GuestModule): Code
  /** What that script has before the module's first line. */
  commonjsHead(module: GuestModule): string
  /** Whether code that the host's caller evaluated may be evaluating its imports now. */
  readonly isServingCaller: boolean
  /** Only some engines can tell. */
  isEvaluating?(module: GuestModule): boolean
}

/** All that the host needs of a QuickJS build. Only text and bytes cross it, so no handle can leak. */
export interface Engine {
  /** Called once, before `start`. */
  createLinker(graph: ModuleGraph): Linker
  /** Evaluates the guest's runtime, and keeps the `GuestRuntime` that its function returns for the host function. */
  start(runtime: Code, hooks: EngineHooks): void
  /** Calls a command of the guest's runtime. */
  call(name: string, json?: string): string
  runJobs(): void
  /** What columns in its stack traces count. QuickJS-ng counts bytes of UTF-8. */
  columnUnit(): 'byte' | 'code point'
  /** Ends the guest for good. Calls into it, those under way too, throw `reason`. */
  stop(reason: unknown): void
}

/** An engine of our own, which can run a whole program. */
export interface Sandbox extends Engine {
  /** Throws the reason of the oldest rejected promise that has no handler. To be called when no jobs are left. */
  throwUnhandledRejection(): void
}

/** What only an engine can do for the guest's runtime: the second argument of its function. */
export interface Natives {
  peekPromise?: PeekPromise
  /** A module has failed after a top-level await. The engine's own promises of that are no unhandled rejections. */
  forgetRejections?(reason: unknown): void
}

/** The guest's side of the engine: one function to call the host, and these for the host to call. */
export type CallHost = (name: string, json: string) => unknown

export interface GuestRuntime {
  dispatch(name: string, json: string): unknown
  createError(json: string): unknown
  describeError(error: unknown): string
  /** For an engine that has an `import.meta` of its own. */
  fillMeta(meta: object, id: string): void
  /** For an engine that passes on `import()`. The JSON lists the importing code's name, a specifier and attributes. */
  importModule(json: string): Promise<unknown>
}

export interface EngineLimits {
  /** Bytes of memory for the whole engine. */
  memoryLimit: number
  /** Bytes of the engine's own stack. */
  stackSize: number
  /** Called now and then while guest code runs. What it throws ends the guest. */
  poll(): void
}
