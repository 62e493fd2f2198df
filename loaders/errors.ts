// The errors that several shipped loaders make, and what those and their results rest on.
import { attachBasis, type Basis, basisOfError, LoaderError, type LoaderResult } from '../src/loader/index.ts'

export const failure = (code: string, message: string, cause?: unknown): LoaderError =>
  new LoaderError(message, { code, cause })

export const denied = (name: string, reason: string): LoaderError =>
  failure('ERR_IMPORT_DENIED', `Access to '${name}' is denied: ${reason}`)

/** Adds to what a result or a body rests on, whether it comes or fails. */
export function restingOn<Made extends Pick<LoaderResult, 'basis'>>(basis: Basis, work: Promise<Made>): Promise<Made> {
  return work.then(
    (made) => ({ ...made, basis: (made.basis ?? '') + basis }),
    (error) => Promise.reject(attachBasis(error, basisOfError(error) + basis)),
  )
}

export const secretsAreClosed = '.env files, .git, private keys and dot-files that are not code are never loaded.'
