// What the host and the code in guest/ agree on. The guest can tamper with that code, so nothing from it is trusted.
import type { Packed } from './values.ts'

/** The module through which code of ours reaches the guest's runtime. */
export const runtimeName = 'loadline:runtime'

/** The name of the one host function in the guest, as stack traces show it. */
export const hostFunctionName = 'loadline'

/** Starts the names of modules that are no part of the program. */
export const internalPrefix = 'loadline:internal/'

/** That function. It takes a name and a JSON array of arguments, and gives what a `HostResult` becomes. */
export type CallHost = (name: string, json: string) => unknown

/** What a call from the guest returns to it. Text is JSON, bytes become an ArrayBuffer, and code becomes its value. */
export type HostResult = string | Uint8Array | Code | undefined

/** Before the JSON of an `ErrorRecord`, it makes a `HostResult` that the guest throws. */
export const failureMark = '!'

/** Source for the engine to evaluate. A script gives its value; a module its namespace, or a promise of that. */
export interface Code {
  kind: 'script' | 'module'
  name: string
  source: string
  /** In place of the source, from the linker of an engine that reads it. */
  bytecode?: Uint8Array | undefined
}

/** What only an engine can do for the guest's runtime. A context of the caller's has none of them. */
export type Natives = [
  /** A module has failed after a top-level await. The engine's own promises of that are no unhandled rejections. */
  forgetRejections: (reason: unknown) => void,
  /** One of `promiseStates`, or an empty string for what is no promise. */
  stateOf: (promise: object) => string,
  resultOf: (promise: object) => unknown,
]

/** How the host calls the entry's functions. */
export interface GuestCalls {
  /** The JSON lists the call's number, a name and the packed arguments. It ends as `holdResult` does. */
  callExport(json: string): boolean
  /** The entry's namespace, unless it is CommonJS. */
  exports(): unknown
  /** Throws if there is no such function. */
  findExport(name: string): (...args: unknown[]) => unknown
  /** Tells whether the result can be taken now. If it is a promise, `callSettled` or `callFailed` comes later. */
  holdResult(result: unknown, call: string | number): boolean
  takeResult(): unknown
  /** Takes it as JSON. */
  packResult(): string
}

/** What the host can call in the guest. A number arrives as its text. */
export interface GuestRuntime extends Partial<GuestCalls> {
  /** For an engine whose module loader can fail. */
  createError(json: string): unknown
  describeError(error: unknown): string
  /** For an engine that has an `import.meta` of its own. */
  fillMeta(meta: object, id: string): void
  /** For an engine that passes on `import()`. The JSON lists the importing code's name, a specifier and attributes. */
  importModule(json: string): Promise<unknown>
  evaluateEntry(id: string): void
  namespace(id: string): unknown
  copyExports(id: string): string
  /** Makes this module the one whose exports are called, and adds the methods of `GuestCalls`. */
  prepareCalls(id: string): void
  /** The promise of this call to the host has settled. */
  settle(call: string): void
  installGlobals(): void
  /** Milliseconds until `runTimer` has work, or -1 if no timer is set. */
  nextTimerDelay(): number
  /** Whether a timer keeps the program alive. */
  hasReferencedTimer(): boolean
  /** Decides which timer runs next, and gives the number of the call that set it, or -1 if none is due. */
  chooseTimer(): number
  runTimer(): void
  /** Cancels the timers of the calls that the JSON lists. */
  dropTimers(json: string): void
  /** Runs the `process.nextTick` callbacks, and tells whether there were any. The turn is not over until they have run. */
  runTicks(): boolean
}

/** How a module's content is handed to a guest. */
export type Format = 'module' | 'commonjs' | 'json' | 'text' | 'bytes' | 'host' | 'builtin'

/** How a thrown error crosses. */
export interface ErrorRecord {
  name: string
  message: string
  stack?: string | undefined
  code?: string | number | undefined
  cause?: ErrorRecord | undefined
  fields?: Packed | undefined
  /** Set by the engine on a syntax error. */
  fileName?: string | undefined
  /** Names the host's error that this one stands for. */
  id?: number | undefined
}
