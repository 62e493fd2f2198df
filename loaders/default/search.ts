import { isAbsolute, join, resolve, sep } from 'node:path'
import {
  child,
  type Disk,
  type Entry,
  installedPackageOf,
  type LoaderError,
  type Manifest,
  notRegular,
  orNothing,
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

/** Which of a package's builds a search takes. */
export interface Taste {
  readonly conditions: ReadonlySet<string>
  /** Whether the fields and files that only bundlers know count. */
  readonly isBundler: boolean
}

/** The package.json of the package around `folder`, if its "browser" field is a map. */
export function browserMapAt(packages: Packages, folder: string): Manifest | undefined {
  try {
    const owner = packages.ownerOf(folder)
    return typeof owner?.fields.browser === 'object' && owner.fields.browser !== null ? owner : undefined
  } catch {
    // It is reported where Node would read it.
    return undefined
  }
}

/** Whether ES modules in the `.js` files of `folder` were written for a bundler, and not for Node. */
export function isForBundlers(packages: Packages, folder: string): boolean {
  if (!installedPackageOf(child(folder, '_'))) return false
  const type = orNothing(() => packages.scopeOf(folder))?.type
  const { module, browser } = orNothing(() => packages.ownerOf(folder))?.fields ?? {}
  return type !== 'module' && (type === 'commonjs' || module !== undefined || browser !== undefined)
}

/** One request's look at the disk. Every path passes the guard before anything about it is told. */
export class FileSearch {
  /** The `node_modules/name` that is being searched. */
  installedAt: string | undefined
  /** The first refusal among the guesses. It is the answer if no other guess finds a file. */
  refusal: Error | undefined
  /** Where Node's rules last led, and the query and fragment that came with it. TypeScript's guesses start there. */
  lead: { path: string; suffix: string; isFolder: boolean } | undefined
  /** Whether a package on the way has offered a build for browsers. */
  metBrowser = false
  readonly disk: Disk
  readonly packages: Packages
  readonly guard: Guard
  readonly #taste: Taste

  constructor(packages: Packages, guard: Guard, taste: Taste) {
    this.disk = packages.disk
    this.packages = packages
    this.guard = guard
    this.#taste = taste
  }

  /** Whether a condition applies. */
  has(condition: string): boolean {
    this.metBrowser ||= condition === 'browser'
    return this.#taste.conditions.has(condition)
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
    const { main, fields } = this.packages.manifestIn(folder)
    const { browser, module } = this.#taste.isBundler ? fields : {}
    const forBrowser = typeof browser === 'string' && this.has('browser')
    const found = this.#fileFor(folder, forBrowser ? browser : main, kind)
    return found ?? (typeof module === 'string' ? this.#fileFor(folder, module, kind) : undefined)
  }

  #fileFor(folder: string, main: string | undefined, kind: RequestKind): string | undefined {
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
