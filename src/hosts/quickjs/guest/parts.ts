// Parsing is slow, so all but runtime.ts loads on first use, as a part. This is what the parts share.
import type { ErrorRecord, Format, Natives } from '../contract.ts'
import type { WebParts } from './web/parts.ts'

export type Namespace = Record<string, unknown>
export type Evaluation = { namespace: Namespace } | Promise<{ namespace: Namespace }>
export type Callback = (...args: unknown[]) => void

export interface ModuleInfo {
  key: string
  format: Format
  filename: string
  dirname: string
  /** Its name in `require.cache`, if a query makes it a module of its own from the same file. */
  cacheKey?: string
  /** The id of the main module. */
  main: number | undefined
}

/** What a part's `create` is given. The program itself never sees it. */
export interface Core {
  /** Calls the host, and throws what it throws. */
  ask<T>(name: string, ...args: unknown[]): T
  /** The result of a call that the host answered with a number, because it takes time. */
  outcomeOf<T>(call: number): Promise<T>
  use<Name extends keyof Parts>(name: Name): Parts[Name]
  info(id: number): ModuleInfo
  evaluate(id: number): Evaluation
  load(id: number, specifier: unknown, options?: unknown): Promise<unknown>
  meta(id: number): object
  /** The value of a module that is not code. */
  data(id: number): unknown
  createError(record: ErrorRecord): Error
  describeError(thrown: unknown): ErrorRecord
  natives: Natives
}

type Made<Part extends { create(core: never): unknown }> = ReturnType<Part['create']>

/** What each part's `create` returns, as far as the others use it. */
export interface Parts extends WebParts {
  [builtin: `node:${string}`]: Namespace
  calls: Made<typeof import('./calls.ts')>
  commonjs: Made<typeof import('./commonjs.ts')>
  hostValues: Made<typeof import('./host-values.ts')>
  globals: object
  console: Made<typeof import('./console.ts')>
  encoding: Pick<typeof globalThis, 'TextDecoder' | 'TextEncoder'>
  performance: object
  process: object
  timers: Made<typeof import('./timers.ts')>
  url: Pick<typeof globalThis, 'URL'>
}

export const inspectSymbol = /* @__PURE__ */ Symbol.for('nodejs.util.inspect.custom')

/** The globals of the part `streams`. */
export const streamNames =
  'ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest ReadableStreamDefaultController ' +
  'ReadableStreamDefaultReader ReadableByteStreamController WritableStream WritableStreamDefaultController ' +
  'WritableStreamDefaultWriter TransformStream TransformStreamDefaultController ByteLengthQueuingStrategy ' +
  'CountQueuingStrategy TextDecoderStream TextEncoderStream'

export const typeError = (message: string, code = 'ERR_INVALID_ARG_TYPE'): TypeError =>
  Object.assign(new TypeError(message), { code })

export function checkCallback(callback: unknown): Callback {
  if (typeof callback === 'function') return callback as Callback
  throw typeError(`The "callback" argument must be of type function. Received ${typeof callback}`)
}

export function checkBinary(input: unknown): ArrayBufferLike | ArrayBufferView {
  if (ArrayBuffer.isView(input) || input instanceof ArrayBuffer || input instanceof SharedArrayBuffer) return input
  throw typeError('The input must be an instance of ArrayBuffer or ArrayBufferView')
}
