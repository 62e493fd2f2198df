// A plugin has full rights, and a guest chooses what it is asked about. So the rest of the chain judges each file that
// a guest may have led a plugin to.
import { existsSync } from 'node:fs'
import { dirname, isAbsolute, join, parse, resolve, sep } from 'node:path'
import { statOf } from '../../files/disk.ts'
import { pathOfKey } from '../../files/paths.ts'
import type { LoaderError } from '../../protocol/errors.ts'
import { idOf, withoutQuery } from './ids.ts'

export const isDenial = (error: unknown): boolean => (error as LoaderError).code === 'ERR_IMPORT_DENIED'

/** Whether an id only looks like a path, as `/@vite/env` does. Nothing is learnt of any folder but the topmost. */
export function isMadeUpPath(id: string): boolean {
  const path = resolve(withoutQuery(id))
  const { root } = parse(path)
  return !existsSync(join(root, path.slice(root.length).split(sep)[0] as string))
}

/** The files that a plugin's own name for a module, such as `\0raw:../secret`, may stand for. */
export function filesNamedIn(id: string, importer: string | undefined, base: string): string[] {
  const name = withoutQuery(id)
  const folders = importer && isAbsolute(importer) ? [base, dirname(importer)] : [base]
  // After a mark, or after the first segment of a made-up path.
  const starts = [
    0,
    ...Array.from(name.matchAll(/[\0:!|]|(?<=^\0?)\/[^/]+(?=\/)/g), (mark) => mark.index + mark[0].length),
  ]
  const rests = starts.slice(0, 16).map((start) => name.slice(start))
  const paths = rests.flatMap((rest) => (rest.includes('\0') ? [] : folders.map((folder) => resolve(folder, rest))))
  return paths.filter(isFile)
}

/** A name may hold a question mark, so one plugin takes an id for a path where another drops its query. */
export function otherReadingsOf(key: string): string[] {
  const [id, own] = [idOf(key), pathOfKey(key)]
  if (own === undefined || !id.includes('?')) return []
  return [resolve(id), resolve(withoutQuery(id))].filter((path) => path !== own && isFile(path))
}

const isFile = (path: string): boolean => statOf(path)?.isFile() === true
