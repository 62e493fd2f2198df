// A side file is named only after its loader has read it. By then it may have been deleted, or a link or a folder on
// the way to it moved, and what is there now is not what was read.
import { sep } from 'node:path'
import { BoundedMap } from '../system/maps.ts'

interface Sighting {
  readonly stamp: string
  /** The `since` under which it was doubted. Loaders have forgotten the disk by the next, and then it is believed. */
  readonly doubtedSince: number | undefined
}

/** What has changed on the way to a path since a time, if anything. */
type ChangeSince = (path: string, time: number) => string | undefined

const mostBytes = 16 * 1024 * 1024
const sightingWeight = 300

/** The side files that loaders have named. A loader's own writes can look like such a change, so none is doubted twice. */
export class Sightings {
  readonly #last = new BoundedMap<string, Sighting>(mostBytes)
  readonly #changeSince: ChangeSince

  constructor(changeSince: ChangeSince) {
    this.#changeSince = changeSince
  }

  /** Whether a loader that read `path` at any time `since` saw what `stamp` says. */
  believes(path: string, stamp: string, isAbsent: boolean, since: number): boolean {
    if (this.#isBelieved(path, stamp, since)) return true
    const changed = this.#changeSince(path, since)
    // Any write in a folder looks like a deletion, and a loader may name a new temporary file each time.
    const isExcused = isAbsent && !this.#last.has(path) && this.#isBelieved(changed + sep, busy, since)
    const isDoubted = changed !== undefined && !isExcused
    this.#note(path, stamp, isDoubted ? since : undefined)
    if (isDoubted) this.#note(changed + sep, busy, since)
    return !isDoubted
  }

  /** Somebody else has seen these change. One that is doubted may have been named only for that. */
  outdate(paths: readonly string[], since: number): void {
    for (const path of paths) {
      if (this.#last.has(path) && this.#last.get(path)?.doubtedSince !== since) this.#note(path, '', undefined)
    }
  }

  #isBelieved(name: string, stamp: string, since: number): boolean {
    const last = this.#last.get(name)
    return last?.stamp === stamp && last.doubtedSince !== since
  }

  #note(name: string, stamp: string, doubtedSince: number | undefined): void {
    this.#last.set(name, { stamp, doubtedSince }).weigh(name, sightingWeight + name.length)
  }
}

/** The stamp of a folder that has cast doubt before. */
const busy = 'busy'
