import { inspect } from 'node:util'

export interface LoaderErrorDetails {
  code: string
  specifier?: string | undefined
  referrer?: string | null | undefined
  loader?: string | undefined
  cause?: unknown
}

/** Every failure of a request. `code` is Node's where Node has one, or the code that a loader threw. */
export class LoaderError extends Error {
  code: string
  specifier: string | undefined
  referrer: string | null | undefined
  /** The loader at fault, as it was named in `loaders`. */
  loader: string | undefined

  constructor(message: string, details: LoaderErrorDetails) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause })
    this.code = details.code
    this.specifier = details.specifier
    this.referrer = details.referrer
    this.loader = details.loader
  }
}
LoaderError.prototype.name = 'LoaderError'

/** Quotes a specifier or key for a message. A `data:` URL can be megabytes long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}…` : text)
}

/** What was asked and by whom, for a message. */
export function describeRequest(request: { specifier: string; referrer?: string | null }): string {
  return request.referrer ? `${quote(request.specifier)} from ${quote(request.referrer)}` : quote(request.specifier)
}

/** A short description of a wrong value, for a message. */
export function describeValue(value: unknown): string {
  const brief = { depth: 1, breakLength: Number.POSITIVE_INFINITY, maxArrayLength: 5, maxStringLength: 80 }
  // A misplaced `{ remote, token }` must not show its secret.
  return inspect(value, brief).replace(/\btoken: (['"`])(?:\\.|(?!\1).)*\1/g, 'token: [hidden]')
}

export const badArgument = (message: string): LoaderError => new LoaderError(message, { code: 'ERR_INVALID_ARG_VALUE' })

export const invalid = (name: string, expected: string, value: unknown): LoaderError =>
  badArgument(`${name} must be ${expected}, not ${describeValue(value)}`)

/** A failure that no loader had a part in. */
export function refusal(
  call: { specifier: string; referrer: string | null },
  code: string,
  reason: string,
): LoaderError {
  const { specifier, referrer } = call
  return new LoaderError(`Cannot resolve ${describeRequest(call)}: ${reason}`, { code, specifier, referrer })
}

export const overMemoryLimit = (call: { specifier: string; referrer: string | null }, limit: number): LoaderError =>
  refusal(call, 'ERR_LIMIT_EXCEEDED', `the program's modules would take more than its memoryLimit of ${limit} bytes`)

export const isOverMemoryLimit = (error: unknown): boolean =>
  error instanceof LoaderError && error.code === 'ERR_LIMIT_EXCEEDED' && error.message.includes('its memoryLimit of')

/** The instance that gave a key is gone, and its successor gives another. */
export function changedKeyError(call: { specifier: string; referrer: string | null }, key: string): LoaderError {
  const message = `${describeRequest(call)} resolved to ${quote(key)}, but the loaders no longer have that module`
  return new LoaderError(message, { code: 'ERR_MODULE_NOT_FOUND' })
}
