import type { PeekPromise } from './globals/contract.ts'

/** Source for the engine to evaluate. A script gives its value; a module its namespace, or a promise of that. */
export interface Code {
  kind: 'script' | 'module'
  name: string
  source: string
}

/** What a call from the guest returns to it. Bytes become an ArrayBuffer, and code becomes its value. */
export type HostResult = string | Uint8Array | Code | undefined

/** The name of the one host function in the guest, as stack traces show it. */
export const hostFunctionName = 'loadline'

/** Starts the names of modules that are no part of the program. */
export const internalPrefix = 'loadline:internal/'

/** What an engine asks of its host. Whatever `call`, `normalize` and `load` throw is thrown in the guest. */
export interface EngineHooks {
  call(name: string, json: string): HostResult
  /** The engine's name for the module that `specifier` means in the code named `base`. */
  normalize(base: string, specifier: string): string
  /** The source of a module that has just been named, and that the engine does not have. */
  load(name: string): string
  errorToGuest(error: unknown): string
  errorFromGuest(json: string): Error
}

/** All that the host needs of a QuickJS build. Only text and bytes cross it, so no handle can leak. */
export interface Engine {
  /** Evaluates the guest's runtime, and keeps the `GuestRuntime` that its function returns for the host function. */
  start(runtime: Code, hooks: EngineHooks): void
  /** Calls a command of the guest's runtime. */
  call(name: string, json?: string): string
  /** Loads a module and all that it imports, through the hooks, and evaluates nothing. */
  compile(name: string): void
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

/** The guest's side of the engine: one function to call the host, and three for the host to call. */
export type CallHost = (name: string, json: string) => unknown

export interface GuestRuntime {
  dispatch(name: string, json: string): unknown
  createError(json: string): unknown
  describeError(error: unknown): string
}

export interface EngineLimits {
  /** Bytes of memory for the whole engine. */
  memoryLimit: number
  /** Bytes of the engine's own stack. */
  stackSize: number
  /** Called now and then while guest code runs. What it throws ends the guest. */
  poll(): void
}
