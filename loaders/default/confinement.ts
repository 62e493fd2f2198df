import { resolve, sep } from 'node:path'
import { isSecret, type LoaderContext } from '../../src/loader/index.ts'
import { denied } from '../errors.ts'
import { contains, type Disk } from './disk.ts'
import { InstalledPackages } from './installed-packages.ts'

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

  constructor(context: LoaderContext, disk: Disk) {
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
