import { type FSWatcher, watch } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { type Basis, namesIn, restamped } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'

/** Editors save in several steps. */
const settleMilliseconds = 30

/**
 * Waits for a basis to stop holding. It listens to the folders on the way to each path, since editors replace a file,
 * links are moved, and what is absent cannot be listened to. An event is only a reason to look.
 */
export class Watcher {
  /** A path stays, since a file that breaks is missing from the next run's modules, and is the one to be mended. */
  #basis: Basis = ''
  #untilNextChange: Basis = ''
  #listeners: FSWatcher[] = []
  #timer: NodeJS.Timeout | undefined
  #report: ((changed: string[]) => void) | undefined

  add(basis: Basis, lasts = true): void {
    if (lasts) this.#basis += basis
    else this.#untilNextChange += basis
    this.#timer ??= setTimeout(() => this.#look(), settleMilliseconds)
  }

  /** The paths that have changed, once there are any. */
  changes(): Promise<string[]> {
    this.add('')
    return new Promise((resolve) => {
      this.#report = resolve
    })
  }

  /** Takes the disk as it is now for what the next run will see. */
  renew(): void {
    this.#basis = new Disk().renewed(this.#basis)
    this.#untilNextChange = ''
  }

  #look(): void {
    this.#timer = undefined
    this.#basis = restamped(this.#basis)
    const basis = this.#basis + this.#untilNextChange
    // First, so that no change falls between the two. A listener follows its folder, which may have been replaced.
    this.#listen(namesIn(basis).filter(isAbsolute))
    const changed = new Disk().changed(basis)
    if (changed.length > 0) this.#report?.([...new Set(changed)])
  }

  #listen(paths: string[]): void {
    for (const listener of this.#listeners) listener.close()
    const ways = new Set(Disk.waysTo(paths))
    const named = new Set(paths)
    const disk = new Disk()
    // A folder that is named may be a side file, whose content is the names in it.
    const folders = new Set([...[...ways].map(dirname), ...paths.filter((path) => disk.locate(path).kind === 'folder')])
    this.#listeners = [...folders].flatMap((folder) => {
      const onEvent = (event: string, name: string | null): void => {
        if (name && !ways.has(join(folder, name)) && !(event === 'rename' && named.has(folder))) return
        clearTimeout(this.#timer)
        this.#timer = setTimeout(() => this.#look(), settleMilliseconds)
      }
      try {
        // For a folder in one of its archives, Yarn's Plug'n'Play gives a listener whose `on` returns nothing.
        const listener = watch(folder, onEvent)
        listener.on('error', () => onEvent('rename', null))
        return listener
      } catch (error) {
        // A folder that has gone shows in the one above it. A limit on listeners must not pass for silence.
        if (/^(ENOSPC|EMFILE)$/.test(String((error as NodeJS.ErrnoException).code))) throw error
        return []
      }
    })
  }
}
