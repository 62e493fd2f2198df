// The errors that several shipped loaders make, and what those and their results rest on.
import {
  attachBasis,
  type Basis,
  basisOfError,
  LoaderError,
  type LoaderRequest,
  type LoaderResult,
} from '../src/loader/index.ts'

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

/** `require` has its own code for a missing module. It gets a new error, since an import may share the first. */
export function withCodesOf<T>(kind: LoaderRequest['kind'], work: Promise<T>): Promise<T> {
  if (kind !== 'require') return work
  return work.catch((error: LoaderError) => {
    if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error
    throw attachBasis(
      new LoaderError(error.message, { ...error, code: 'MODULE_NOT_FOUND', cause: error.cause }),
      basisOfError(error),
    )
  })
}

export const secretsAreClosed = '.env files, .git, private keys and dot-files that are not code are never loaded.'
