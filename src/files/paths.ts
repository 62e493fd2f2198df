// Paths and keys, and what their names alone say.
import { realpathSync } from 'node:fs'
import { basename, dirname, isAbsolute, join, parse, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { orNothing } from '../system/or-nothing.ts'

/** The absolute path for an option that is a path from `base` or a `file:` URL. */
export function pathFrom(base: string, place: string | URL): string {
  return place instanceof URL || place.startsWith('file:') ? fileURLToPath(place) : resolve(base, place)
}

/** Follows the symlinks in as much of an absolute path as exists. */
export function realPath(path: string): string {
  const real = orNothing(() => realpathSync.native(path))
  return real ?? (dirname(path) === path ? path : join(realPath(dirname(path)), basename(path)))
}

const hasOtherSpellings = process.platform === 'win32' || process.platform === 'darwin'

/**
 * A path with no links in it, as the disk spells it. On Windows and macOS a file also answers to other letter cases and
 * forms of accents, and on Windows to a short name such as `ENV~1`, so only this spelling can be compared.
 */
export const spelledAsOnDisk = (path: string): string => (hasOtherSpellings ? realPath(path) : path)

/** The `\\server\share\` or the device that a normal Windows path begins with, in lower case, if any. */
export const shareOf = (path: string): string | undefined =>
  sep === '\\' && path.startsWith('\\\\') ? parse(path).root.toLowerCase() : undefined

/** A POSIX path that is spelled the same in a URL. Nearly all are, and need no parser. */
const plainPath = sep === '/' ? /^(?:\/\.?[\w@-][\w.@+-]*)+$/ : /(?!)/

export const keyOfPath = (path: string): string => (plainPath.test(path) ? `file://${path}` : pathToFileURL(path).href)

export const isPlainKey = (key: string): boolean => key.startsWith('file:///') && plainPath.test(key.slice(7))

/** The file that a key names, if it names one. A query or fragment is no part of it. */
export function pathOfKey(key: string): string | undefined {
  if (!key.startsWith('file:')) return undefined
  if (isPlainKey(key)) return key.slice(7)
  // A loader may make up a key that no file could have.
  return orNothing(() => fileURLToPath(key))
}

/** The URL of the folder of a file's key, if that can be told without a parser. */
export const folderOfKey = (key: string): string | undefined =>
  /^file:\/\/\/[^?#\\]*\.\w+$/.test(key) ? key.slice(0, key.lastIndexOf('/') + 1) : undefined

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

export const packageNameOf = (specifier: string): string => specifier.split('/', specifier[0] === '@' ? 2 : 1).join('/')

/** Whether a key is that of a file in an installed package. */
export const isInstalledKey = (key: string | null): boolean => key?.includes('/node_modules/') === true

/** Where an installed package's imports lead is believed for a whole run, but a tool may name the project's own files. */
export const staysPut = ({ referrer, specifier }: { referrer: string | null; specifier: string }): boolean =>
  isInstalledKey(referrer) && (!(isAbsolute(specifier) || specifier.startsWith('file:')) || isInstalledKey(specifier))

const secretAnywhere =
  /(?:^|[\\/])(?:\.env(?![a-z])|\.(?:envrc|git|ssh|gnupg|aws|npmrc|netrc|git-credentials)(?:[\\/]|$))/i
const privateKey = /(?:(?:^|[\\/])id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]*)?|\.(?:pem|key|p8|p12|pfx|ppk|jks))$/i

/** Whether a file name, or a path relative to a root, is one that usually holds credentials. Letter case is ignored. */
export function hasSecretName(path: string): boolean {
  return secretAnywhere.test(path) || privateKey.test(path)
}

/** Package managers and generators keep packages in such folders of `node_modules`, and `.well-known` is public. */
const dotted = /(?:^|[\\/])(?!\.well-known[\\/]|(?<=(?:^|[\\/])node_modules[\\/])\.[^\\/]+[\\/])\./
const codeOrFolder = /(?:\.(?:[cm]?[jt]s|[jt]sx|wasm|css)(?:\.map)?|[\\/])$/

/**
 * Any tool may keep credentials in a dot-file or under a dot-folder, so there all but code is secret too. The path of
 * a folder ends with a separator.
 */
export const isSecret = (path: string): boolean =>
  hasSecretName(path) || (dotted.test(path) && !codeOrFolder.test(path))

/** Whether a folder is the user's home or holds it, and so holds far more than any one program. */
export function holdsHome(folder: string): boolean {
  const home =
    (process.platform !== 'win32' && process.env.HOME) || orNothing(process.getBuiltinModule('node:os').homedir)
  return dirname(folder) === folder || (!!home && contains(realPath(folder), realPath(resolve(home))))
}
