import { existsSync, realpathSync, statSync } from 'node:fs'
import { dirname, join, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { hasScheme } from '../loader/index.ts'

/** A module that the user named, and the folder from which to look for its root. */
export interface Location {
  key: string
  folder: string
}

export const isRelative = (name: string): boolean => /^\.\.?([/\\]|$)/.test(name)

/** Reads an argument that is a path from the working folder, or a key. */
export function locate(pathOrKey: string): Location {
  if (!hasScheme(pathOrKey) || existsSync(pathOrKey)) return locatePath(resolve(pathOrKey))
  if (!pathOrKey.startsWith('file:')) return { key: pathOrKey, folder: process.cwd() }
  return { key: pathOrKey, folder: locatePath(fileURLToPath(pathOrKey)).folder }
}

function locatePath(path: string): Location {
  // A missing file is not an error yet: a loader may supply it.
  const exists = existsSync(path)
  // Keys are real paths, so a program that is run through a symlink belongs to the package of its target.
  const real = exists ? realpathSync(path) : path
  if (exists && statSync(real).isDirectory()) return { key: folderKey(real), folder: real }
  const folder = dirname(real)
  return { key: pathToFileURL(real).href, folder: existsSync(folder) ? folder : process.cwd() }
}

export const folderKey = (folder: string): string => pathToFileURL(join(folder, sep)).href
