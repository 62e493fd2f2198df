import { existsSync, type FSWatcher, fstatSync, type Stats, statSync, watch } from 'node:fs'
import { dirname, join } from 'node:path'

/** Editors save in several steps. */
const settleMilliseconds = 30

/** Watches files through their folders, since editors replace a file, and a side file may not exist yet. */
export class SourceWatcher {
  readonly #watchers = new Map<string, FSWatcher>()
  #files = new Set<string>()
  /** Folders in which any change counts. */
  #folders = new Set<string>()
  readonly #changed = new Set<string>()
  #timer: NodeJS.Timeout | undefined
  #wake: (() => void) | undefined

  /** Replaces what is watched. A file that is new here and has changed since `readSince` counts as changed. */
  watch(files: readonly string[], folders: readonly string[], readSince: number): void {
    const added = files.filter((file) => !this.#files.has(file))
    this.#files = new Set(files)
    this.#folders = new Set(folders)
    const wanted = new Set([...files.map(dirname), ...folders])
    for (const [folder, watcher] of this.#watchers) {
      if (wanted.has(folder) && existsSync(folder)) continue
      watcher.close()
      this.#watchers.delete(folder)
    }
    for (const folder of wanted) if (!this.#watchers.has(folder) && existsSync(folder)) this.#open(folder)
    for (const file of added) if ((statOf(file)?.ctimeMs ?? 0) >= readSince) this.#note(file)
  }

  /** Reports any change under a folder, for good, as a change of the folder. */
  watchTree(folder: string): void {
    watch(folder, { recursive: true }, () => this.#note(folder)).on('error', () => this.#note(folder))
  }

  /** The paths that have changed since the last call, once there are any. */
  async changes(): Promise<string[]> {
    if (this.#changed.size === 0 || this.#timer) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve
      })
    }
    const changed = [...this.#changed]
    this.#changed.clear()
    return changed
  }

  #open(folder: string): void {
    const watcher = watch(folder, (_event, name) => {
      const path = join(folder, name ?? '')
      if (this.#files.has(path) || (this.#folders.has(folder) && !isOwnOutput(path))) this.#note(path)
    })
    this.#watchers.set(folder, watcher)
    watcher.on('error', () => this.#watchers.delete(folder))
  }

  #note(path: string): void {
    this.#changed.add(path)
    clearTimeout(this.#timer)
    this.#timer = setTimeout(() => {
      this.#timer = undefined
      this.#wake?.()
    }, settleMilliseconds)
  }
}

function statOf(path: string): Stats | undefined {
  return existsSync(path) ? statSync(path, { throwIfNoEntry: false }) : undefined
}

/** Output that is redirected into the project would have each failure start the next run. */
function isOwnOutput(path: string): boolean {
  const file = statOf(path)
  return [1, 2].map((fd) => fstatSync(fd)).some(({ dev, ino }) => dev === file?.dev && ino === file.ino)
}
