import { LoaderError, type RequestKind } from '../../src/loader/index.ts'

export const failure = (code: string, message: string): LoaderError => new LoaderError(message, { code })

export const notFound = (kind: RequestKind, message: string): LoaderError =>
  failure(kind === 'require' ? 'MODULE_NOT_FOUND' : 'ERR_MODULE_NOT_FOUND', message)

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code
