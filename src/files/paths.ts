// Paths and keys, and what their names alone say.
import { realpathSync } from 'node:fs'
import { basename, dirname, join, resolve, sep } from 'node:path'
import { fileURLToPath } from 'node:url'

/** The absolute path for an option that is a path from `base` or a `file:` URL. */
export function pathFrom(base: string, place: string | URL): string {
  return place instanceof URL || place.startsWith('file:') ? fileURLToPath(place) : resolve(base, place)
}

/** Follows the symlinks in as much of an absolute path as exists. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path)
  } catch {
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path))
  }
}

/** The file that a key names, if it names one. A query or fragment is no part of it. */
export function pathOfKey(key: string): string | undefined {
  if (!key.startsWith('file:')) return undefined
  try {
    return fileURLToPath(key)
  } catch {
    // A loader may make up a key that no file could have.
    return undefined
  }
}

/** A scheme has two letters or more, which tells it from a Windows drive. */
export const hasScheme = (name: string): boolean => /^[a-z][a-z\d+.-]+:/i.test(name)

/** `join` for a normal folder and one plain name, at a fraction of the cost. */
export const child = (folder: string, name: string): string =>
  folder.endsWith(sep) ? folder + name : folder + sep + name

export const contains = (folder: string, path: string): boolean =>
  path.startsWith(folder) && (path[folder.length] === sep || path.length === folder.length || folder.endsWith(sep))

/** `folder`, then each folder above it. */
export function ancestors(folder: string): string[] {
  const folders = [folder]
  for (let above = dirname(folder); above !== folders.at(-1); above = dirname(above)) folders.push(above)
  return folders
}

const packageInPath = /^.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/.@][^\\/]*)/s

/** The innermost `node_modules/name` that is or holds a path or URL. A package.json further in starts no package. */
export function installedPackageOf(path: string): { folder: string; name: string } | undefined {
  const [folder, name] = packageInPath.exec(path) ?? []
  return folder && name ? { folder, name: name.replace('\\', '/') } : undefined
}

/** Whether a key is that of a file in an installed package. */
export const isInstalledKey = (key: string | null): boolean => key?.includes('/node_modules/') === true

const secretAnywhere = /(?:^|[\\/])(?:\.env|\.(?:git|ssh|gnupg|aws|npmrc|netrc|git-credentials)(?:[\\/]|$))/i
const privateKey = /(?:(?:^|[\\/])id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]*)?|\.(?:pem|key|p8|p12|pfx|ppk|jks))$/i

/** Whether a file name, or a path relative to a root, usually holds credentials. Letter case is ignored. */
export function isSecret(path: string): boolean {
  return secretAnywhere.test(path) || privateKey.test(path)
}
