// Keeps a guest to its root and its packages. docs/resolution.md has the rules.
import { type Dirent, readdirSync } from 'node:fs'
import { resolve, sep } from 'node:path'
import {
  ancestors,
  child,
  contains,
  type Disk,
  holdsHome,
  installedPackageOf,
  isSecret,
  type LoaderContext,
  orNothing,
  shareOf,
  spelledAsOnDisk,
} from '../../src/loader/index.ts'
import { denied, secretsAreClosed } from '../errors.ts'

/** What the modules of one folder may load. */
export interface Guard {
  /** The folder from which package names are looked up. */
  lookupFolder(): string
  /** The error for a path that may not even be looked at. */
  refusalToLook(path: string): Error | undefined
  /**
   * The error for a path that may not be loaded. It depends on where the path leads, never on what is there.
   * `installedAt` is the `node_modules/name` that the specifier named, if any.
   */
  refusal(asked: string, real: string, installedAt?: string): Error | undefined
}

export const unguarded = (folder: string): Guard => ({
  lookupFolder: () => folder,
  refusalToLook: () => undefined,
  refusal: () => undefined,
})

/**
 * Keeps a guest to the files under the roots, and to the installed packages that it imports by name. `isTenant` says
 * that the one root is a scope's own, which keeps it apart from other scopes.
 */
export function confinement(context: LoaderContext, isTenant: boolean): (folder: string) => Guard {
  const { disk } = context
  const base = spelledAsOnDisk(resolve(context.base))
  const installed = installedPackages(disk, base, currentRoots, isTenant)
  let realRoots: string[] = []

  function guardFor(folder: string): Guard {
    const realFolder = isOnOtherShare(folder) ? folder : placeOf(disk, folder)
    return {
      refusalToLook: (path) =>
        isOnOtherShare(path) ? denied(path, 'it is on a network share or a device that no root is on.') : undefined,
      lookupFolder: () => {
        // Anybody can claim a referrer. One that could not have been loaded sees only the project's packages.
        const isPermitted =
          !isOnOtherShare(realFolder) && (rootOf(realFolder) ?? installed.sharedBy(realFolder, realFolder))
        return isPermitted ? realFolder : base
      },
      refusal: (asked, located, installedAt) => {
        const real = spelledAsOnDisk(located)
        const area = rootOf(real) ?? packageOf(real, installedAt) ?? ownPackage(realFolder, real)
        if (area === undefined) {
          return denied(
            asked,
            `it leads outside the root (${currentRoots().join(', ')}) and outside ` +
              'the package that was imported. Move the file, or set `root` (--root) to a folder that holds it.',
          )
        }
        if (
          isClosed(real.slice(area.length), real) ||
          (asked !== real && isClosed(asked.slice(asked.lastIndexOf(sep)), real))
        ) {
          return denied(asked, `${secretsAreClosed} Pass the program what it needs in another way.`)
        }
        return undefined
      },
    }
  }

  /** To look at a share, Windows connects to its server and logs in as the user. */
  function isOnOtherShare(path: string): boolean {
    const share = shareOf(path)
    return share !== undefined && ![base, ...currentRoots()].some((own) => shareOf(own) === share)
  }

  /** A dot-folder may hold code, and `require` has to look at it to find its index file. */
  function isClosed(name: string, real: string): boolean {
    return isSecret(name) && (isSecret(name + sep) || disk.locate(real).kind !== 'folder')
  }

  function currentRoots(): readonly string[] {
    if (context.roots.length !== realRoots.length) {
      realRoots = context.roots.map((root) => placeOf(disk, resolve(root)))
    }
    return realRoots
  }

  function rootOf(real: string): string | undefined {
    for (const root of currentRoots()) if (contains(root, real)) return root
    return undefined
  }

  function packageOf(real: string, installedAt: string | undefined): string | undefined {
    const folder = installedAt && installed.admit(installedAt)
    return folder && contains(folder, real) ? folder : undefined
  }

  function ownPackage(realFolder: string, real: string): string | undefined {
    return rootOf(realFolder) ? undefined : installed.sharedBy(realFolder, real)
  }

  return guardFor
}

/** Where a path leads, in the one spelling that is compared here. */
const placeOf = (disk: Disk, path: string): string => spelledAsOnDisk(disk.locate(path).path)

const enclosingPackage = (path: string): string | undefined => installedPackageOf(path)?.folder

/** What cannot be listed adds no package, which errs on the side of refusing. */
const list = (folder: string): Dirent[] =>
  orNothing(() => readdirSync(folder, { withFileTypes: true }))?.filter(({ name }) => !name.startsWith('.')) ?? []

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
function installedPackages(disk: Disk, base: string, roots: () => readonly string[], isTenant: boolean) {
  /** By real folder, the `node_modules/name` that led there. */
  const known = new Map<string, string>()
  /** A search in vain has seen every package. Anybody can claim a referrer, so the next one has to wait its turn. */
  let pause: { until: number; roots: readonly string[] } | undefined

  /** Takes a `node_modules/name` that permitted code can see, and returns its real folder if that is a package. */
  function admit(installedAt: string): string | undefined {
    if (enclosingPackage(installedAt) !== installedAt) return undefined
    const { path: located, kind } = disk.locate(installedAt)
    const path = spelledAsOnDisk(located)
    // A link to just any folder, such as /etc, is no package.
    const isLinked = enclosingPackage(path) !== path
    if (isLinked && (disk.locate(child(path, 'package.json')).kind !== 'file' || holdsHome(path))) return undefined
    if (isTenant && leavesTenant(installedAt, path)) return undefined
    if (kind === 'folder') known.set(path, installedAt)
    return path
  }

  /** A tenant's own link could name a neighbour. It may lead only into a `node_modules` above, as pnpm's do. */
  function leavesTenant(installedAt: string, real: string): boolean {
    const [root = ''] = roots()
    if (!contains(root, installedAt) || contains(root, real)) return false
    return !ancestors(root).some((above) => contains(child(above, 'node_modules'), real))
  }

  /** It looks at the link again, so that the verdict rests on it. */
  function isKnown(folder: string): boolean {
    const installedAt = known.get(folder)
    return installedAt !== undefined && placeOf(disk, installedAt) === folder
  }

  /** A package that holds both the real folder `folder` and `path`. */
  function sharedBy(folder: string, path: string): string | undefined {
    const outermost = enclosingPackage(folder)
    if (outermost && !contains(outermost, path)) return undefined
    if (outermost && isKnown(outermost)) return outermost
    const candidates = ancestors(folder).filter((above) => contains(above, path) && contains(outermost ?? above, above))
    const found = candidates.find(isKnown)
    if (found) return found
    const possible = candidates.filter(
      (candidate) => candidate === outermost || disk.locate(child(candidate, 'package.json')).kind === 'file',
    )
    return possible.length > 0 ? search(possible) : undefined
  }

  function search(wanted: readonly string[]): string | undefined {
    const startedAt = performance.now()
    if (pause?.roots === roots() && startedAt < pause.until) return undefined
    // A Set's iterator also visits what is added on the way.
    const reached = new Set(roots())
    const listed = new Set<string>()
    for (const folder of reached) {
      // Entry points name packages from the base, which need not be under a root.
      for (const above of [...ancestors(folder), ...(listed.size === 0 ? ancestors(base) : [])]) {
        if (listed.has(above)) continue
        listed.add(above)
        for (const installedAt of packagesIn(child(above, 'node_modules'))) {
          const real = admit(installedAt)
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
    pause = { until: startedAt + 20 * (performance.now() - startedAt), roots: roots() }
    return undefined
  }

  return { admit, sharedBy }
}
