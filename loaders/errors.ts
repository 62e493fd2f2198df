// The errors that several shipped loaders make.
import { LoaderError } from '../src/loader/index.ts'

export const failure = (code: string, message: string, cause?: unknown): LoaderError =>
  new LoaderError(message, { code, cause })

export const denied = (name: string, reason: string): LoaderError =>
  failure('ERR_IMPORT_DENIED', `Access to '${name}' is denied: ${reason}`)
