import { URLPattern } from 'urlpattern-polyfill/urlpattern'
import { expose } from './interfaces.ts'

export const create = (): object =>
  expose({ URLPattern }, { URLPattern: 'protocol username password hostname port pathname search hash' })
