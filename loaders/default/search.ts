import { isAbsolute, join, resolve, sep } from 'node:path'
import {
  child,
  type Disk,
  type Entry,
  type LoaderError,
  notRegular,
  type Packages,
  type RequestKind,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import type { Guard } from './confinement.ts'

export const notFound = (kind: RequestKind, message: string): LoaderError =>
  failure(kind === 'require' ? 'MODULE_NOT_FOUND' : 'ERR_MODULE_NOT_FOUND', message)

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code

export const namesFolder = sep === '/' ? /(?:^|\/)\.{0,2}$/ : /(?:^|[/\\])\.{0,2}$/
export const extensions = ['.js', '.json', '.node']

/** One request's look at the disk. Every path passes the guard before anything about it is told. */
export class FileSearch {
  /** The `node_modules/name` that is being searched. */
  installedAt: string | undefined
  /** The first refusal among the guesses. It is the answer if no other guess finds a file. */
  refusal: Error | undefined
  /** Where Node's rules last led, and the query and fragment that came with it. TypeScript's guesses start there. */
  lead: { path: string; suffix: string; isFolder: boolean } | undefined
  readonly disk: Disk
  readonly packages: Packages
  readonly guard: Guard
  readonly conditions: ReadonlySet<string>

  constructor(packages: Packages, guard: Guard, conditions: ReadonlySet<string>) {
    this.disk = packages.disk
    this.packages = packages
    this.guard = guard
    this.conditions = conditions
  }

  /** Undefined if the guard refuses `path`. */
  look(path: string, installedAt = this.installedAt): Entry | undefined {
    const unseen = this.guard.refusalToLook(path)
    const entry = unseen ? undefined : this.disk.locate(path)
    const refusal = entry ? this.guard.refusal(path, entry.path, installedAt) : unseen
    if (refusal || !entry) {
      this.refusal ??= refusal
      return undefined
    }
    if (entry.kind === 'unreadable') throw entry.error
    if (entry.kind === 'special') throw notRegular(path)
    return entry
  }

  /** This and the methods below return a real path. */
  file(path: string, installedAt = this.installedAt): string | undefined {
    const entry = this.look(path, installedAt)
    return entry?.kind === 'file' ? entry.path : undefined
  }

  withExtension(path: string, choices: readonly string[] = extensions): string | undefined {
    for (const extension of choices) {
      const found = this.file(path + extension)
      if (found) return found
    }
    return undefined
  }

  /** A folder's "main", or else its index file. */
  mainOf(folder: string, kind: RequestKind): string | undefined {
    if (this.look(folder)?.kind !== 'folder') return undefined
    const { main } = this.packages.manifestIn(folder)
    // Node's `require` follows an absolute "main" that exists, and otherwise it means a file of the package.
    const absolute = kind === 'require' && main && isAbsolute(main) ? this.file(resolve(main)) : undefined
    if (absolute) return absolute
    const refusal = this.refusal
    const target = resolve(join(folder, main ?? ''))
    if (target !== folder) {
      const found = this.file(target) ?? this.withExtension(target) ?? this.withExtension(child(target, 'index'))
      if (found || this.refusal !== refusal) return found
    }
    return this.withExtension(child(folder, 'index'))
  }
}
