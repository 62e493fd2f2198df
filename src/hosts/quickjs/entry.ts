import { findRoot } from '../../files/packages.ts'

const { existsSync } = process.getBuiltinModule('node:fs')
const { dirname, isAbsolute, resolve } = process.getBuiltinModule('node:path')
const { fileURLToPath, pathToFileURL } = process.getBuiltinModule('node:url')

const toPath = (place: string | URL): string => (/^file:/.test(String(place)) ? fileURLToPath(place) : String(place))

/** Turns a path into a URL, so that `#`, `?` and `%` in it stay part of the name. A relative one starts at `folder`. */
export function entrySpecifier(entry: string | URL, folder?: string | URL): string {
  if (entry instanceof URL) return entry.href
  if (typeof entry !== 'string' || entry === '') throw new TypeError('The entry must be a path, a URL or a specifier')
  if (isAbsolute(entry)) return pathToFileURL(entry).href
  if (folder === undefined) return entry
  const path = resolve(toPath(folder), entry)
  return /^\.\.?[/\\]/.test(entry) || existsSync(path) ? pathToFileURL(path).href : entry
}

export function defaultRoot(specifier: string): string {
  return findRoot(specifier.startsWith('file:') ? dirname(fileURLToPath(specifier)) : process.cwd())
}
