import { lstatSync, readdirSync, readFileSync, type Stats, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { digest } from '../../loader/digest.ts'
import { latestFor } from '../../system/file-times.ts'

export interface FileState {
  /** Of a file's content or a folder's names. `null` if there is nothing at the path. */
  readonly digest: string | null
  /** Whether it has been this way since the loader started. If not, the loader may have seen something else. */
  readonly isSettled: boolean
}

/** What the files that bodies depend on hold now. A file that stays as it is is read once. */
export class FileStates {
  readonly #startedAt: number
  readonly #known = new Map<string, FileState & { stamp: string }>()

  constructor(startedAt: number) {
    this.#startedAt = startedAt
  }

  /** Throws if the file cannot be read. */
  of(path: string): FileState {
    const stats = look(path)
    const stamp = stampOf(stats)
    const known = this.#known.get(path)
    if (known?.stamp === stamp) return known
    const readAt = Date.now()
    const state = {
      stamp,
      digest: stats ? digest(contentOf(path, stats)) : null,
      // Looked at after the read, so that a write during the read shows.
      isSettled: known === undefined && this.#isSettled(path),
    }
    // A second write within one tick would leave the same stamp.
    this.#known.set(path, !stats || changedBefore(stats, readAt) ? state : { ...state, stamp: 'unreliable' })
    return state
  }

  /** A deletion leaves its time on the folder, and a link has a time of its own. */
  #isSettled(path: string): boolean {
    const stats = look(path)
    if (!stats) return dirname(path) === path || this.#isSettled(dirname(path))
    return changedBefore(stats, this.#startedAt) && changedBefore(lstatSync(path), this.#startedAt)
  }
}

function look(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOTDIR') return undefined
    throw error
  }
}

function contentOf(path: string, stats: Stats): string | Uint8Array {
  if (stats.isFile()) return readFileSync(path)
  // Fails for a pipe or a device, which could be read for ever.
  return `\0folder\0${readdirSync(path).sort().join('\0')}`
}

/** No program can set ctime back, as it can mtime. */
function stampOf(stats: Stats | undefined): string {
  return stats ? `${stats.dev} ${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : 'absent'
}

function changedBefore({ ctimeMs }: Stats, time: number): boolean {
  return latestFor(ctimeMs) < time
}
