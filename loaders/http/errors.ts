import type { LoaderError } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

export const tooLarge = (url: URL, maxSize: number): LoaderError =>
  failure('ERR_LIMIT_EXCEEDED', `${url} is over the limit of ${maxSize} bytes. The option maxSize sets it.`)
