// Keeps a guest to its root and its packages. docs/resolution.md has the rules.
import { type Dirent, readdirSync } from 'node:fs'
import { resolve, sep } from 'node:path'
import {
  ancestors,
  child,
  contains,
  type Disk,
  installedPackageOf,
  isSecret,
  type LoaderContext,
} from '../../src/loader/index.ts'
import { denied } from '../errors.ts'

/** What the modules of one folder may load. */
export interface Guard {
  /** The folder from which package names are looked up. */
  lookupFolder(): string
  /**
   * The error for a path that may not be loaded. It depends on where the path leads, never on what is there.
   * `installedAt` is the `node_modules/name` that the specifier named, if any.
   */
  refusal(asked: string, real: string, installedAt?: string): Error | undefined
}

export const unguarded = (folder: string): Guard => ({ lookupFolder: () => folder, refusal: () => undefined })

/** Keeps a guest to the files under the roots, and to the installed packages that it imports by name. */
export class Confinement {
  readonly #context: LoaderContext
  readonly #disk: Disk
  readonly #packages: InstalledPackages
  #realRoots: string[] = []

  constructor(context: LoaderContext) {
    const { disk } = context
    this.#context = context
    this.#disk = disk
    this.#packages = new InstalledPackages(disk, resolve(context.base), () => this.#roots())
  }

  guardFor(folder: string): Guard {
    const realFolder = this.#disk.locate(folder).path
    return {
      lookupFolder: () => {
        // Anybody can claim a referrer. One that could not have been loaded sees only the project's packages.
        const isPermitted = this.#rootOf(realFolder) ?? this.#packages.sharedBy(realFolder, realFolder)
        return isPermitted ? realFolder : resolve(this.#context.base)
      },
      refusal: (asked, real, installedAt) => {
        const area = this.#rootOf(real) ?? this.#packageOf(real, installedAt) ?? this.#ownPackage(realFolder, real)
        if (area === undefined) {
          return denied(
            asked,
            `it leads outside the root (${this.#roots().join(', ')}) and outside ` +
              'the package that was imported. Move the file, or set `root` (--root) to a folder that holds it.',
          )
        }
        if (isSecret(real.slice(area.length)) || (asked !== real && isSecret(asked.slice(asked.lastIndexOf(sep))))) {
          return denied(
            asked,
            '.env files, .git and private keys are never loaded. Pass the program what it needs in another way.',
          )
        }
        return undefined
      },
    }
  }

  #roots(): readonly string[] {
    const { roots } = this.#context
    if (roots.length !== this.#realRoots.length) {
      this.#realRoots = roots.map((root) => this.#disk.locate(resolve(root)).path)
    }
    return this.#realRoots
  }

  #rootOf(real: string): string | undefined {
    for (const root of this.#roots()) if (contains(root, real)) return root
    return undefined
  }

  #packageOf(real: string, installedAt: string | undefined): string | undefined {
    const folder = installedAt && this.#packages.admit(installedAt)
    return folder && contains(folder, real) ? folder : undefined
  }

  #ownPackage(realFolder: string, real: string): string | undefined {
    return this.#rootOf(realFolder) ? undefined : this.#packages.sharedBy(realFolder, real)
  }
}

const enclosingPackage = (path: string): string | undefined => installedPackageOf(path)?.folder

function list(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !name.startsWith('.'))
  } catch {
    // What cannot be listed adds no package, which errs on the side of refusing.
    return []
  }
}

function packagesIn(modules: string): string[] {
  return list(modules).flatMap(({ name }) => {
    const path = child(modules, name)
    return name.startsWith('@') ? list(path).map((scoped) => path + sep + scoped.name) : [path]
  })
}

/**
 * The packages that code under the roots can reach by name, directly or through other packages. That is a fact about
 * the disk: what earlier requests found only spares a search, so a restarted loader gives the same answers.
 */
class InstalledPackages {
  readonly #disk: Disk
  readonly #base: string
  readonly #roots: () => readonly string[]
  readonly #known = new Set<string>()
  /** A search in vain has seen every package. Anybody can claim a referrer, so the next one has to wait its turn. */
  #pause: { until: number; roots: readonly string[] } | undefined

  constructor(disk: Disk, base: string, roots: () => readonly string[]) {
    this.#base = base
    this.#disk = disk
    this.#roots = roots
  }

  /** Takes a `node_modules/name` that permitted code can see, and returns its real folder if that is a package. */
  admit(installedAt: string): string | undefined {
    if (enclosingPackage(installedAt) !== installedAt) return undefined
    const { path, kind } = this.#disk.locate(installedAt)
    // A link to just any folder, such as /etc, is no package.
    const isLinked = enclosingPackage(path) !== path
    if (isLinked && this.#disk.locate(child(path, 'package.json')).kind !== 'file') return undefined
    if (kind === 'folder') this.#known.add(path)
    return path
  }

  /** A package that holds both the real folder `folder` and `path`. */
  sharedBy(folder: string, path: string): string | undefined {
    const outermost = enclosingPackage(folder)
    if (outermost && !contains(outermost, path)) return undefined
    if (outermost && this.#known.has(outermost)) return outermost
    const candidates = ancestors(folder).filter((above) => contains(above, path) && contains(outermost ?? above, above))
    const known = candidates.find((candidate) => this.#known.has(candidate))
    if (known) return known
    const possible = candidates.filter(
      (candidate) => candidate === outermost || this.#disk.locate(child(candidate, 'package.json')).kind === 'file',
    )
    return possible.length > 0 ? this.#search(possible) : undefined
  }

  #search(wanted: readonly string[]): string | undefined {
    const startedAt = performance.now()
    if (this.#pause?.roots === this.#roots() && startedAt < this.#pause.until) return undefined
    // A Set's iterator also visits what is added on the way.
    const reached = new Set(this.#roots())
    const listed = new Set<string>()
    for (const folder of reached) {
      // Entry points name packages from the base, which need not be under a root.
      for (const above of [...ancestors(folder), ...(listed.size === 0 ? ancestors(this.#base) : [])]) {
        if (listed.has(above)) continue
        listed.add(above)
        for (const installedAt of packagesIn(child(above, 'node_modules'))) {
          const real = this.admit(installedAt)
          if (real === undefined) continue
          if (wanted.includes(real)) return real
          reached.add(real)
        }
      }
      // Any folder of a project may have a node_modules of its own.
      if (enclosingPackage(folder) === folder) continue
      for (const entry of list(folder)) {
        if (entry.isDirectory() && entry.name !== 'node_modules') reached.add(child(folder, entry.name))
      }
    }
    this.#pause = { until: startedAt + 20 * (performance.now() - startedAt), roots: this.#roots() }
    return undefined
  }
}
