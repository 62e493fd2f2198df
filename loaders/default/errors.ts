import type { LoaderError, RequestKind } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

export const notFound = (kind: RequestKind, message: string): LoaderError =>
  failure(kind === 'require' ? 'MODULE_NOT_FOUND' : 'ERR_MODULE_NOT_FOUND', message)

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code
