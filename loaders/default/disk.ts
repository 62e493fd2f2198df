import { lstatSync, readlinkSync, type Stats } from 'node:fs'
import { dirname, resolve, sep } from 'node:path'
import { codeOf } from './errors.ts'

export interface Entry {
  /** The real path. For something absent, where it would be, so that confinement can judge it just the same. */
  readonly path: string
  readonly kind: 'file' | 'folder' | 'special' | 'absent' | 'unreadable'
  /** Why it is unreadable. */
  readonly error?: unknown
}

const maxLinks = 40
const absentCodes = new Set<string | undefined>(['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP'])
export const quietly = { throwIfNoEntry: false } as const

export const meansAbsent = (error: unknown): boolean => absentCodes.has(codeOf(error))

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

/** Finds real paths with one `lstat` for each file and folder. It remembers only what exists. */
export class Disk {
  readonly #entries = new Map<string, Entry>()

  /** `path` is absolute and normal, with no separator at its end. */
  locate(path: string, links = { followed: 0 }): Entry {
    const known = this.#entries.get(path)
    if (known) return known
    let above = dirname(path)
    if (above === path) return { path, kind: 'folder' }

    // A loop, because a specifier can have more segments than the stack has room for.
    const pending = [path]
    while (!this.#entries.has(above) && above !== dirname(above)) {
      pending.push(above)
      above = dirname(above)
    }
    let entry: Entry = this.#entries.get(above) ?? { path: above, kind: 'folder' }
    for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
      if (entry.kind !== 'folder') {
        const rest = path.slice(dirname(next).length + 1)
        return { ...entry, path: child(entry.path, rest), kind: entry.kind === 'unreadable' ? entry.kind : 'absent' }
      }
      entry = this.#inspect(child(entry.path, next.slice(next.lastIndexOf(sep) + 1)), links)
      if (entry.kind === 'file' || entry.kind === 'folder') this.#entries.set(next, entry)
    }
    return entry
  }

  #inspect(path: string, links: { followed: number }): Entry {
    let stats: Stats | undefined
    try {
      stats = lstatSync(path, quietly)
      if (stats?.isSymbolicLink()) return this.#follow(path, links)
    } catch (error) {
      if (!meansAbsent(error)) return { path, kind: 'unreadable', error }
    }
    if (!stats) return { path, kind: 'absent' }
    return { path, kind: stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : 'special' }
  }

  /** Unlike `realpath`, this also says where a dangling link points. */
  #follow(link: string, links: { followed: number }): Entry {
    if (++links.followed > maxLinks) return { path: link, kind: 'absent' }
    return this.locate(resolve(dirname(link), readlinkSync(link)), links)
  }
}
