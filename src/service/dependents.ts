import { isAbsolute } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { ModuleMap } from './module-map.ts'

export const toKey = (name: string): string => (isAbsolute(name) ? pathToFileURL(name).href : name)

const withoutQuery = (key: string): string => key.replace(/[?#].*/s, '')

/** The keys in the map that are made from these, with a query or as a side file, and all that import those. */
export function dependentsOf(changed: readonly string[], map: ModuleMap): Set<string> {
  const names = new Set(changed)
  const isChanged = (key: string): boolean => names.has(key) || names.has(withoutQuery(key))
  const sideKeys = new Map<string, string>()
  const isChangedFile = (file: string): boolean => {
    if (!sideKeys.has(file)) sideKeys.set(file, toKey(file))
    return isChanged(sideKeys.get(file) as string)
  }

  // A module outlives the edges to it, which go when its importers are dropped.
  const importers = new Map<string, string[]>(map.modules().map(({ key }) => [key, []]))
  for (const { key, referrer } of map.edges()) {
    if (!importers.has(key)) importers.set(key, [])
    if (referrer !== null) importers.get(key)?.push(referrer)
  }
  const keys = new Set(
    [...importers.keys()].filter((key) => isChanged(key) || map.sideFilesOf(key).some(isChangedFile)),
  )
  // A set's iterator visits what is added meanwhile.
  for (const key of keys) for (const importer of importers.get(key) ?? []) keys.add(importer)
  return keys
}
