// No message here names the source, so that an application fails in the same words wherever its bytes are.

import { type LoaderError, limits } from '../../src/loader/index.ts'
import { denied, failure } from '../errors.ts'

export const outsideRoot = (name: string): LoaderError => denied(name, "it leads outside the application's root.")

export const secret = (path: string): LoaderError =>
  denied(`/${path}`, '.env files, .git and private keys are never loaded.')

export const notFound = (path: string): LoaderError =>
  failure('ERR_MODULE_NOT_FOUND', `The application has no file '/${path}'.`)

export const unreadable = (path: string): LoaderError =>
  failure('EACCES', `There is no permission to read the application's file '/${path}'.`)

export const badOption = (message: string): LoaderError => failure('ERR_INVALID_ARG_VALUE', message)

export function checkSize(path: string, size: number): void {
  if (size <= limits.bodySize) return
  throw failure(
    'ERR_LIMIT_EXCEEDED',
    `The application's file '/${path}' is over the limit of ${limits.bodySize} bytes.`,
  )
}
