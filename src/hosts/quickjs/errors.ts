import { defineField, type Guard, newError } from '../../protocol/tagged.ts'
import { BoundedMap } from '../../system/maps.ts'
import type { ErrorRecord } from './contract.ts'
import { addFields, packThrown } from './values.ts'

/** What a run, a call or an import rejects with. */
export interface GuestError extends Error {
  code?: string | number
  /** Where a module failed to load, parse or link: the keys from that module up to the entry. */
  importers?: string[]
  /** With `ERR_SANDBOX_EXITED`, what the guest gave to `process.exit`. */
  exitCode?: number
}

export function codedError(code: string, message: string, cause?: unknown): GuestError {
  return Object.assign(new Error(message, cause === undefined ? undefined : { cause }), { code })
}

export const limitExceeded = (message: string): GuestError => codedError('ERR_LIMIT_EXCEEDED', message)

export const closedError = (what: string): GuestError => codedError('ERR_SANDBOX_CLOSED', `The ${what} has been closed`)

export const cannotFork = (): GuestError =>
  codedError('ERR_FORK_UNSUPPORTED', 'Forks and pools need the default engine, quickjs-wasi. Leave options.engine out.')

/** A syntax error passes through the host, and has to keep its position. */
const guestStacks = new WeakMap<Error, string>()
/** A guest can fail without end, so only its latest errors keep their originals. */
const keptErrors = 256
/** Those may quote all that it sent, so they are fewer if together they have more characters than this. */
const keptCharacters = 1024 * 1024
/** With these, a guest could lay its failure on a loader or on another module. */
const ownFields = ['importers', 'loader']
export const ownFrame = /^\s+at (loadline \(native\)|.*\bloadline:(runtime|import|internal)\b)/

/** Carries errors both ways. The guest never sees a host's stack, and a host's error comes back as itself. */
export class ErrorExchange {
  readonly #originals = new BoundedMap<number, Error>(keptCharacters)
  readonly #guard: Guard
  readonly #mapStack: (text: string) => string
  #lastId = 0

  constructor(guard: Guard, mapStack: (text: string) => string, origin?: ErrorExchange) {
    // A fork may hold errors with its origin's ids.
    if (origin) this.#lastId = origin.#lastId
    this.#guard = guard
    this.#mapStack = mapStack
  }

  /** The JSON of an `ErrorRecord`. A copy becomes the guest's own error, and gets the guest's stack. */
  toGuest(thrown: unknown, form?: 'copy' | 'with fields'): string {
    const error: GuestError = thrown instanceof Error ? thrown : new Error(String(thrown))
    const record: ErrorRecord = { name: error.name, message: error.message, code: error.code }
    if (form === 'with fields') record.fields = packThrown(thrown)
    else record.stack = guestStacks.get(error)
    if (form === 'copy') return JSON.stringify(record)
    record.id = ++this.#lastId
    const json = JSON.stringify(record)
    const texts = Object.values(error).filter((field) => typeof field === 'string')
    this.#originals.set(record.id, error).delete(record.id - keptErrors)
    this.#originals.weigh(
      record.id,
      texts.reduce((sum, { length }) => sum + length, json.length),
    )
    return json
  }

  fromGuest({ id = 0, name, message, code, cause, stack = '', fields }: ErrorRecord): GuestError {
    const original = this.#originals.get(id)
    if (original?.message === message) return original

    const error: GuestError = newError(name, message)
    if (cause) defineField(error, 'cause', this.fromGuest(cause), false)
    if (code !== undefined) error.code = code
    if (fields) addFields(error, fields, this.#guard)
    for (const field of ownFields) Reflect.deleteProperty(error, field)
    const frames = stack.split('\n').filter((line) => /^\s+at /.test(line) && !ownFrame.test(line))
    error.stack = `${name}: ${message}${this.#mapStack(['', ...frames].join('\n'))}`
    guestStacks.set(error, `${frames.join('\n')}\n`)
    return error
  }
}
