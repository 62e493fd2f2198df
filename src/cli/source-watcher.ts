import { existsSync, type FSWatcher, fstatSync, readdirSync, type Stats, statSync, watch } from 'node:fs'
import { dirname, join, sep } from 'node:path'

/** Editors save in several steps. */
const settleMilliseconds = 30

/** Watches files through their folders, since editors replace a file, and a side file may not exist yet. */
export class SourceWatcher {
  readonly #root: string
  readonly #watchers = new Map<string, FSWatcher>()
  #tree: FSWatcher | undefined
  /** A file stays, since one that breaks is missing from the next run's modules, and is the one to be mended. */
  readonly #files = new Set<string>()
  /** The folders of the files, and those above them. Any may be replaced as a whole. */
  #holders = new Set<string>()
  /** Folders in which any change counts. */
  #folders = new Set<string>()
  /** What was in them then. An event may come late, for what a loader wrote during the run. */
  #stamps = new Map<string, string>()
  /** Files that are new, or whose folder is, so that a change may have gone unseen. */
  readonly #unseen = new Set<string>()
  readonly #changed = new Set<string>()
  #timer: NodeJS.Timeout | undefined
  #wake: (() => void) | undefined

  constructor(root: string) {
    this.#root = root
  }

  /** Adds files and replaces the folders. A file that is new here and has changed since `readSince` counts as changed. */
  watch(files: readonly string[], folders: readonly string[], readSince: number): void {
    for (const file of files) {
      if (!this.#files.has(file)) this.#unseen.add(file)
      this.#files.add(file)
    }
    this.#folders = new Set(folders)
    const entries = folders.filter((folder) => statOf(folder)?.isDirectory()).flatMap(pathsIn)
    this.#stamps = new Map(entries.map((path) => [path, stampOf(path)]))
    this.#holders = new Set(foldersUpTo(this.#root, [...this.#files]))
    for (const folder of [...this.#holders, ...folders]) {
      if (!this.#watchers.has(folder) && existsSync(folder)) this.#open(folder)
    }
    for (const file of this.#unseen) if ((statOf(file)?.ctimeMs ?? 0) >= readSince) this.#note(file)
    this.#unseen.clear()
  }

  /** Reports any change under a folder as a change of the folder. Call it again once that may have been replaced. */
  watchTree(folder: string): void {
    this.#tree?.close()
    if (!statOf(folder)?.isDirectory()) return
    this.#tree = watch(folder, { recursive: true }, () => this.#note(folder)).on('error', () => this.#note(folder))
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
    const watcher = watch(folder, (event, name) => {
      const path = join(folder, name ?? '')
      if (event === 'rename' && (this.#holders.has(path) || this.#watchers.has(path))) this.#replaced(path)
      if (this.#files.has(path) || (this.#folders.has(folder) && this.#isNews(path))) this.#note(path)
    })
    this.#watchers.set(folder, watcher)
    watcher.on('error', () => this.#watchers.delete(folder))
  }

  #isNews(path: string): boolean {
    return this.#stamps.get(path) !== stampOf(path) && !isOwnOutput(path)
  }

  /** A watcher follows the folder that it was opened on, and not its name. */
  #replaced(folder: string): void {
    const isInside = (path: string): boolean => (path + sep).startsWith(folder + sep)
    for (const path of [...this.#watchers.keys()].filter(isInside)) {
      this.#watchers.get(path)?.close()
      this.#watchers.delete(path)
    }
    for (const file of [...this.#files].filter(isInside)) {
      this.#unseen.add(file)
      this.#note(file)
    }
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

const pathsIn = (folder: string): string[] => readdirSync(folder).map((name) => join(folder, name))

function stampOf(path: string): string {
  const stats = statOf(path)
  return `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`
}

/** Output that is redirected into the project would have each failure start the next run. */
function isOwnOutput(path: string): boolean {
  const file = statOf(path)
  return [1, 2].map((fd) => fstatSync(fd)).some(({ dev, ino }) => dev === file?.dev && ino === file.ino)
}

export function foldersUpTo(root: string, files: readonly string[]): string[] {
  const folders = new Set(files.map(dirname))
  for (const folder of folders) if (folder.startsWith(root) && folder !== root) folders.add(dirname(folder))
  return [...folders]
}
