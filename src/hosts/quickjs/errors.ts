import { LoaderError } from '../../protocol/errors.ts'

/** How an error crosses between host and guest. */
export interface ErrorRecord {
  name: string
  message: string
  stack?: string | undefined
  code?: string | number | undefined
  cause?: ErrorRecord | undefined
  /** Set by the engine on a syntax error. */
  fileName?: string | undefined
  /** Names the host's error that this one stands for. */
  id?: number | undefined
}

/** What `run` and `import` reject with. */
export interface GuestError extends Error {
  code?: string | number
  /** Where a module failed to load, parse or link: the keys from that module up to the entry. */
  importers?: string[]
}

export function codedError(code: string, message: string, cause?: unknown): GuestError {
  return Object.assign(new Error(message, cause === undefined ? undefined : { cause }), { code })
}

export const limitExceeded = (message: string): GuestError => codedError('ERR_LIMIT_EXCEEDED', message)

export const outOfMemory = (limit: number): GuestError =>
  limitExceeded(`The program ran out of memory: its memoryLimit is ${limit} bytes`)

export function refusal(code: string, message: string, request: { specifier: string; referrer?: string | null }) {
  return new LoaderError(message, { code, specifier: request.specifier, referrer: request.referrer })
}

/** Explains an exception that came out of WebAssembly. */
export function engineFailure(error: unknown): unknown {
  if (error instanceof RangeError) return limitExceeded('The program is nested too deeply: stack overflow')
  if (!(error instanceof WebAssembly.RuntimeError)) return error
  return codedError('ERR_ENGINE_CRASHED', `QuickJS crashed: ${error.message}`, error)
}

/** A guest can fail without end, so only its latest errors keep their originals. */
const keptErrors = 256
const errorClasses: Record<string, ErrorConstructor> = { RangeError, ReferenceError, SyntaxError, TypeError, URIError }
const ownFrame = /^\s+at (loadline \(native\)|.*\bloadline:(runtime|import|internal)\b)/

/** Carries errors both ways. The guest never sees a host's stack, and a host's error comes back as itself. */
export class ErrorExchange {
  readonly #originals = new Map<number, Error>()
  readonly #mapFrames: (text: string) => string
  #lastId = 0

  constructor(mapFrames: (text: string) => string) {
    this.#mapFrames = mapFrames
  }

  toGuest(thrown: unknown): ErrorRecord {
    const error: GuestError = thrown instanceof Error ? thrown : new Error(String(thrown))
    const id = ++this.#lastId
    this.#originals.set(id, error)
    this.#originals.delete(id - keptErrors)
    return { id, name: error.name, message: error.message, code: error.code, stack: guestStacks.get(error) }
  }

  fromGuest(record: ErrorRecord): GuestError {
    const original = this.#originals.get(record.id ?? 0)
    if (original?.message === record.message) return original

    const { name, message, code, cause } = record
    const ErrorClass = (Object.hasOwn(errorClasses, name) && errorClasses[name]) || Error
    const error: GuestError = new ErrorClass(message, cause && { cause: this.fromGuest(cause) })
    if (error.name !== name) Object.defineProperty(error, 'name', { value: name, writable: true, configurable: true })
    if (code !== undefined) error.code = code
    const frames = (record.stack ?? '').split('\n').filter((line) => /^\s+at /.test(line) && !ownFrame.test(line))
    error.stack = [`${name}: ${message}`, ...frames.map(this.#mapFrames)].join('\n')
    guestStacks.set(error, `${frames.join('\n')}\n`)
    return error
  }
}

/** A syntax error passes through the host, and has to keep its position. */
const guestStacks = new WeakMap<Error, string>()
