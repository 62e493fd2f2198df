import { lstatSync, statSync } from 'node:fs'
import { dirname, isAbsolute, join, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import { latestFor } from '../system/file-times.ts'

/** What a folder may hold that decides how the files below it are resolved. */
const settings = ['package.json', 'tsconfig.json', 'node_modules']

/** When files last changed, as one batch sees it: each is looked at once. No program can set ctime back. */
export class Freshness {
  readonly #root: string
  readonly #byName = new Map<string, number>()
  readonly #byFolder = new Map<string, number>()

  constructor(root: string) {
    this.#root = root
  }

  /** The latest time at which the file with this path or key, or the way to it, may have changed. */
  changedAt(name: string): number {
    let time = this.#byName.get(name)
    if (time === undefined) {
      const path = pathOf(name)
      time = path === undefined ? 0 : Math.max(timeOf(path), this.#folderChangedAt(dirname(path)))
      this.#byName.set(name, time)
    }
    return time
  }

  /** A file that comes or goes leaves its time on its folder. Those above the root change for all sorts of reasons. */
  #folderChangedAt(folder: string): number {
    let time = this.#byFolder.get(folder)
    if (time === undefined) {
      const isTop = dirname(folder) === folder
      const own = isTop || this.#root.startsWith(folder + sep) ? 0 : timeOf(folder)
      const above = isTop ? 0 : this.#folderChangedAt(dirname(folder))
      time = Math.max(own, above, ...settings.map((name) => timeOf(join(folder, name))))
      this.#byFolder.set(folder, time)
    }
    return time
  }
}

const longestPath = 4096

function pathOf(name: string): string | undefined {
  try {
    const path = name.startsWith('file:') ? fileURLToPath(name) : name
    return isAbsolute(path) && path.length <= longestPath ? path : undefined
  } catch {
    // A loader may make up a key that no file could have.
    return undefined
  }
}

function timeOf(path: string): number {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false })
    if (!stats) return 0
    const time = Math.max(stats.ctimeMs, stats.isSymbolicLink() ? statSync(path).ctimeMs : 0)
    return latestFor(time)
  } catch {
    // It is out of reach, as it is for the loaders.
    return 0
  }
}
