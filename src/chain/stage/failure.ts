import { types as is } from 'node:util'
import type { Call } from '../../protocol/call.ts'
import { describeRequest, describeValue, LoaderError, quote } from '../../protocol/errors.ts'
import { isShipped } from '../../protocol/plan.ts'
import { InvalidResult } from './result.ts'

/** Turns whatever a loader threw into a LoaderError that names it. An error from its parent passes unchanged. */
export function toLoaderError(thrown: unknown, loader: string, call: Call): LoaderError {
  // By name, since a loader has its own copy of the class, and may throw a failure that it kept.
  const known = thrown as LoaderError
  if (thrown instanceof Error && known.name === 'LoaderError' && known.loader !== undefined) return known
  const { specifier, referrer } = call
  const details = { code: 'ERR_LOADER_FAILED', specifier, referrer, loader }
  const request = describeRequest(call)

  if (thrown instanceof InvalidResult) {
    const message = `Loader ${quote(loader)} gave an invalid result for ${request}: ${thrown.message}`
    return new LoaderError(message, { ...details, code: thrown.code })
  }
  if (!(thrown instanceof Error || is.isNativeError(thrown))) {
    const message = `Loader ${quote(loader)} threw ${describeValue(thrown)} while resolving ${request}`
    return new LoaderError(message, { ...details, cause: thrown })
  }

  // A user's message stays as written, for callers that match on it.
  const own =
    String(thrown.message) || `Loader ${quote(loader)} threw an empty ${thrown.name} while resolving ${request}`
  const needsRequest = isShipped(loader) && !own.includes(specifier)
  const { code: ownCode } = thrown as { code?: unknown }
  const code = typeof ownCode === 'string' ? ownCode : details.code
  const error = new LoaderError(needsRequest ? `${own} (requested as ${request})` : own, {
    ...details,
    code,
    cause: thrown.cause,
  })
  for (const [name, field] of Object.entries(Object.getOwnPropertyDescriptors(thrown))) {
    const isExtra = field.enumerable ? !(name in error) : name === 'errors'
    if (isExtra) Object.defineProperty(error, name, field)
  }
  if (typeof thrown.stack === 'string')
    error.stack = thrown.stack
      .replace(/^.*/, (head) => (thrown.message ? head : `${head}: ${own}`))
      .replace(own, () => error.message)
  return error
}
