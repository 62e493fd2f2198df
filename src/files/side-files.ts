// A side file is named only after its loader has read it. By then it may have been deleted, or a link or a folder on
// the way to it moved, so that what is there is not what was read.
import { dirname } from 'node:path'
import { BoundedMap } from '../system/maps.ts'
import { orNothing } from '../system/or-nothing.ts'
import { pathOfKey } from './paths.ts'

const fs = process.getBuiltinModule('node:fs')

const maxWeight = 16 * 1024 * 1024
const entryWeight = 400

export class SideFiles {
  /** What each was when it was first named or loaders last heard of its change, and the folders found unmoved. */
  readonly #seen = new BoundedMap<string, string>(maxWeight)
  /** Those that have been found otherwise since loaders last forgot the disk. */
  readonly #changed = new Set<string>()

  /** Whether `stamp` says what a loader read. `isUnmoved` walks the way to the file, where that can tell. */
  isAsRead(path: string, stamp: string, isUnmoved: (() => boolean) | undefined): boolean {
    const earlier = this.#seen.get(path)
    if (earlier && earlier !== stamp) this.#changed.add(path)
    if (earlier) return earlier === stamp
    this.#note(path, stamp)
    // A new absence is believed: the only sign of a deletion is a write in the folder, which loaders make themselves.
    return !isUnmoved || this.#hasSameWay(path, isUnmoved)
  }

  /** Loaders have forgotten the disk, since these keys or paths changed. */
  renew(changed: readonly string[], stampOf: (path: string) => string): void {
    for (const name of [...changed, ...this.#changed]) {
      const path = pathOfKey(name) ?? name
      if (this.#seen.has(path)) this.#seen.set(path, stampOf(path))
    }
    this.#changed.clear()
  }

  /** Side files come folder by folder, so the way to a folder is walked again only if it ends somewhere else. */
  #hasSameWay(path: string, isUnmoved: () => boolean): boolean {
    const { dev, ino } = orNothing(() => fs.statSync(dirname(path))) ?? {}
    const folder = `${dev}:${ino} ${dirname(path)}`
    if (this.#seen.has(folder) && orNothing(() => fs.lstatSync(path).isFile())) return true
    if (!isUnmoved()) return false
    this.#note(folder, 'unmoved')
    return true
  }

  #note(name: string, stamp: string): void {
    this.#seen.set(name, stamp).weigh(name, entryWeight + name.length)
  }
}
