// CommonJS knows a module by its path. A key that is more than a path is its own filename.
import { isAbsolute } from 'node:path'
import { isPlainKey, keyOfPath, pathOfKey } from '../../files/paths.ts'
import { localFiles } from '../../protocol/messages.ts'

const keyScheme = 'loadline:'
/** An encoded key has no slash, which tells it from an application's `loadline://app/` keys. */
const isEncoded = (url: string): boolean => url.startsWith(keyScheme) && !url.includes('/')

/** Node wants a normalised URL for each ES module, and a key need not be one. */
export function urlOf(key: string): string {
  if (key.startsWith(localFiles)) return isPlainKey(key) ? key : new URL(key).href
  const isUrl = key.startsWith('file:') || (URL.canParse(key) && new URL(key).href === key && !isEncoded(key))
  return isUrl ? key : keyScheme + encodeURIComponent(key)
}

/** Hooks add a query or a fragment to a URL to have a module of their own. */
export const withoutQuery = (url: string): string => url.replace(/[?#].*/s, '')

export const keyOfUrl = (url: string): string =>
  isEncoded(url) ? decodeURIComponent(url.slice(keyScheme.length)) : url

export const filenameOf = (key: string): string => (/^file:\/\/\/[^?#]*$/.test(key) && pathOfKey(key)) || urlOf(key)

export const keyOfFilename = (filename: string): string =>
  isAbsolute(filename) ? keyOfPath(filename) : keyOfUrl(filename)
