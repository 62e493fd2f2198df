import { readdirSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { LoaderError } from '../../protocol/errors.ts'

/**
 * A shipped loader from its own file, which a run without it never parses.
 * An executable has no files, and is built with src/pack/inside/load-apart.ts in place of this.
 */
export function loadApart(name: string): { default?: unknown } {
  const folder = fileURLToPath(new URL('loaders/', import.meta.url))
  const names = readdirSync(folder).flatMap((file) => /^.+(?=\.cjs$)/.exec(file) ?? [])
  if (names.includes(name)) return require(`${folder}${name}.cjs`)
  const shipped = ['default', 'typescript', ...names].sort().map((known) => `loadline:${known}`)
  const message = `there is no such loader. Those shipped are ${shipped.join(', ')}`
  throw new LoaderError(message, { code: 'ERR_MODULE_NOT_FOUND' })
}
