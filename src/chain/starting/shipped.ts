import defaultResolver from '../../../loaders/default/index.ts'
import { LoaderError } from '../../protocol/errors.ts'
import { loadApart } from './load-apart.ts'

const names = [
  'app',
  'babel',
  'default',
  'http',
  'import-map',
  'log',
  'mock',
  'policy',
  'record',
  'replay',
  'typescript',
]

/** The module of `loadline:<name>`, evaluated on first use. */
export async function importShipped(use: string): Promise<{ default?: unknown }> {
  const name = use.slice('loadline:'.length)
  if (name === 'default') return { default: defaultResolver }
  if (name === 'typescript') return import('../../../loaders/typescript/index.ts')
  if (names.includes(name)) return loadApart(name)
  const message = `there is no such loader. Those shipped are ${names.map((known) => `loadline:${known}`).join(', ')}`
  throw new LoaderError(message, { code: 'ERR_MODULE_NOT_FOUND' })
}
