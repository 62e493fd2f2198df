import { realpathSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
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
