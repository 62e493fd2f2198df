// Tells from a command's arguments where a program is: a module, or an application's folder, archive or server.
import { existsSync, realpathSync } from 'node:fs'
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { Command } from 'commander'
import { environmentLoaders, findRoot, type LoaderEntry } from '../index.ts'
import { hasScheme, pathFrom, statOf } from '../loader/index.ts'
import { type ApplicationFlags, headOf, isRelative, type SharedFlags } from './options.ts'

/** A module that the user named, and the folder from which to look for its root. */
export interface Location {
  key: string
  folder: string
}

interface Application {
  /** The specifier of its entry. */
  key: string
  /** The URL of its root, with a final slash. */
  root: string
  /** Goes after the user's loaders. */
  loader: LoaderEntry
}

type ProgramFlags = ApplicationFlags & Pick<SharedFlags, 'loader' | 'root'>

type Source = { folder: string } | { archive: string } | { server: string }

/** Where the program that `entry` names is, and the flags with the chain that loads it. */
export function planProgram<Flags extends SharedFlags & ApplicationFlags>(
  entry: string,
  given: Flags,
  command: Command,
) {
  const application = findApplication(entry, given, command)
  const preloads = locatePreloads(given.preload ?? [], application?.root)
  // The root is the user's own project, never the application, so that an application brings no loaders.
  const folder = (!given.loader && preloads.folder) || process.cwd()
  const location = application ? { key: application.key, folder } : locate(entry)
  const flags = application ? { ...given, loader: chainWith(application, given.loader), packageLoaders: false } : given
  return { application, preloads, location, flags }
}

/** Reads an argument that is a path from the working folder, or a key. */
export function locate(pathOrKey: string): Location {
  if (!hasScheme(pathOrKey) || existsSync(pathOrKey)) return locatePath(resolve(pathOrKey))
  if (!pathOrKey.startsWith('file:')) return { key: pathOrKey, folder: process.cwd() }
  return { key: pathOrKey, folder: locatePath(fileURLToPath(pathOrKey)).folder }
}

function locatePath(path: string): Location {
  // A missing file is not an error yet: a loader may supply it.
  const stats = statOf(path)
  // Keys are real paths, so a program that is run through a symlink belongs to the package of its target.
  const real = stats ? realpathSync(path) : path
  if (stats?.isDirectory()) return { key: folderKey(real), folder: real }
  const folder = dirname(real)
  return { key: pathToFileURL(real).href, folder: existsSync(folder) ? folder : process.cwd() }
}

export const folderKey = (folder: string): string => pathToFileURL(join(folder, sep)).href

/**
 * Each name is a local file if there is one, else a path in the application, else a package or a key. `folder` is that
 * of the first local file.
 */
export function locatePreloads(
  names: string[],
  applicationRoot: string | undefined,
): { keys: string[]; folder?: string } {
  const keys = names.map((name) => {
    if (existsSync(name)) return locate(name).key
    if (!isRelative(name) && !isAbsolute(name)) return name
    if (!applicationRoot) return locate(name).key
    return new URL(name.replace(/[%?#]/g, encodeURIComponent).replace(/^\//, './'), applicationRoot).href
  })
  const local = keys.find((key) => key.startsWith('file:'))
  return { keys, folder: local && locate(local).folder }
}

/** The application that `place` names, or `undefined` if it names a module. */
export function findApplication(place: string, flags: ProgramFlags, command: Command): Application | undefined {
  const { entry, origin } = flags
  const root = (origin ?? 'loadline://app/').replace(/\/?$/, '/')
  if (!existsSync(place) && !hasScheme(place) && !/\.[cm]?[jt]sx?$/i.test(place)) {
    // Only a recording can tell that what is gone was an application.
    const key = entryKey({ folder: resolve(place) }, root, entry)
    if (replaysEntry(key, flags)) return { key, root, loader: { use: 'loadline:app', options: { files: {}, origin } } }
  }
  const source = sourceAt(place)
  if (source) {
    const loader = { use: 'loadline:app', options: { ...source, origin } }
    return { key: entryKey(source, root, entry), root, loader }
  }
  if (entry ?? origin) {
    command.error(
      `error: --entry and --origin are for a folder, an archive or a server, and '${place}' is none of them`,
    )
  }
  return undefined
}

/** The application follows the user's loaders, but for `loadline:http`, which fetches what its import map names. */
function chainWith({ loader }: Application, given: readonly LoaderEntry[] = []): LoaderEntry[] {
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
  const stats = statOf(path)
  if (stats?.isDirectory()) return { folder: path }
  return /\.zip$/i.test(path) || (stats?.isFile() && startsAsZip(path)) ? { archive: path } : undefined
}

const startsAsZip = (path: string): boolean => headOf(path, 4).toString('latin1') === 'PK\x03\x04'

/** Whether the command's chain replays a recording of a run that started at `key`. */
function replaysEntry(key: string, { loader = [], root }: ProgramFlags): boolean {
  return [...environmentLoaders(), ...loader].some((entry) => {
    const { use, options } = Object(entry) as { use?: string; options?: { file?: unknown } }
    if (use !== 'loadline:replay' || typeof options?.file !== 'string') return false
    const path = pathFrom(root ?? findRoot(process.cwd()) ?? '.', options.file)
    if (!existsSync(path)) return false
    const { openRecording } = require('../../loaders/recording.ts') as typeof import('../../loaders/recording.ts')
    return [...openRecording(path).histories.values()].some(
      ({ question }) =>
        'request' in question && question.request.referrer === null && question.request.specifier === key,
    )
  })
}
