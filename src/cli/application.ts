// Tells an application (a folder, an archive or a development server) from a program's first module.

import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs'
import { isAbsolute, relative, resolve, sep } from 'node:path'
import type { Command } from 'commander'
import type { LoaderEntry } from '../index.ts'
import { pathFrom } from '../loader/index.ts'
import { type ChainFlags, replaysEntry } from './replayed.ts'
import { collectNames } from './values.ts'

export interface ApplicationFlags extends ChainFlags {
  entry?: string
  origin?: string
  preload?: string[]
}

export interface Application {
  /** The specifier of its entry. */
  key: string
  /** The URL of its root, with a final slash. */
  root: string
  /** Goes after the user's loaders. */
  loader: LoaderEntry
  /** Its folder or archive. */
  path?: string
}

type Source = { folder: string } | { archive: string } | { server: string }

export function addApplicationOptions(command: Command): Command {
  return command
    .option('--entry <path>', "an application's first module, from its root (default: index.html's module scripts)")
    .option('--origin <url>', "an application's origin (default: loadline://app/)")
    .option('--preload <module>', 'evaluate this first; repeat for more', collectNames)
}

/** The application that `place` names, or `undefined` if it names a module. */
export function findApplication(place: string, flags: ApplicationFlags, command: Command): Application | undefined {
  const { entry, origin } = flags
  const root = (origin ?? 'loadline://app/').replace(/\/?$/, '/')
  if (!existsSync(place) && !/^[a-z][a-z\d+.-]+:|\.[cm]?[jt]sx?$/i.test(place)) {
    // Only a recording can tell that what is gone was an application.
    const key = entryKey({ folder: resolve(place) }, root, entry)
    if (replaysEntry(key, flags)) return { key, root, loader: { use: 'loadline:app', options: { files: {}, origin } } }
  }
  const source = sourceAt(place)
  if (source) {
    const loader = { use: 'loadline:app', options: { ...source, origin } }
    return {
      key: entryKey(source, root, entry),
      root,
      loader,
      path: 'server' in source ? undefined : Object.values(source)[0],
    }
  }
  if (entry ?? origin) {
    command.error(
      `error: --entry and --origin are for a folder, an archive or a server, and '${place}' is none of them`,
    )
  }
  return undefined
}

/** The application follows the user's loaders, but for `loadline:http`, which fetches what its import map names. */
export function chainWith({ loader }: Application, given: readonly LoaderEntry[] = []): LoaderEntry[] {
  const fetches = (entry: LoaderEntry) => typeof entry === 'object' && 'use' in entry && entry.use === 'loadline:http'
  return [...given.filter((entry) => !fetches(entry)), loader, ...given.filter(fetches)]
}

function entryKey(source: Source, root: string, entry = ''): string {
  if (entry.startsWith(root)) return entry
  const isInFolder = 'folder' in source && isAbsolute(entry) && entry.startsWith(source.folder + sep)
  const path = isInFolder ? relative(source.folder, entry) : entry
  return root + path.replaceAll(sep, '/').replace(/[%?#]/g, encodeURIComponent)
}

function sourceAt(place: string): Source | undefined {
  // The URL of a script is a module, for a loader that fetches it.
  if (/^https?:\/\//i.test(place)) return /\/\/.*\/.*\.[cm]?[jt]sx?([?#]|$)/.test(place) ? undefined : { server: place }
  const path = pathFrom('.', place)
  if (/\.zip$/i.test(path) && !isFolder(path)) return { archive: path }
  if (isFolder(path)) return { folder: path }
  return startsAsZip(path) ? { archive: path } : undefined
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory()
  } catch {
    // The resolver says what is wrong with the name.
    return false
  }
}

function startsAsZip(path: string): boolean {
  const start = Buffer.alloc(4)
  let descriptor: number | undefined
  try {
    if (!statSync(path).isFile()) return false
    descriptor = openSync(path, 'r')
    readSync(descriptor, start)
  } catch {
    return false
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
  return start.toString('latin1') === 'PK\x03\x04'
}
