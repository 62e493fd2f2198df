// An entry is one file: a checksum, the entry's name, and its bytes. It is written in place, with no lock: whatever a
// kill, a full disk or two writers at once leave behind fails the checksum.
import { dirname, join } from 'node:path'
import { checksum } from '../system/hash.ts'
import { fingerprint } from '../system/name-table.ts'
import { orNothing } from '../system/or-nothing.ts'
import { entryPath, quotaOf } from './store-quota.ts'

// An import would have Node load all that this module loads on first use.
const fs = process.getBuiltinModule('node:fs')

/** Bytes by name, kept from one process to the next. A fault of the disk is a miss, never an error. */
export interface DiskStore {
  get(name: string): Buffer | undefined
  /** The bytes are on disk when it returns, unless they could not be kept. */
  set(name: string, ...parts: Uint8Array[]): void
}

export interface CacheSettings {
  readonly cacheFolder: string | undefined
  readonly cacheSize: number
}

const formatVersion = 3
const sumSize = 8
/** An entry that many runs use in a row is marked as used this often. */
const useMilliseconds = 60_000

/** The service's store, or `undefined` if caches are off. All loaders share its names and its size cap. */
export const openDiskStore: (settings: CacheSettings) => DiskStore | undefined = openStore

export function openStore({ cacheFolder, cacheSize }: CacheSettings): Store | undefined {
  return cacheFolder === undefined ? undefined : new Store(cacheFolder, cacheSize)
}

const idOf = (name: string): string =>
  [formatVersion, ~formatVersion].map((seed) => (fingerprint(name, seed) >>> 0).toString(16).padStart(8, '0')).join('')

/** Ends where the entry's bytes may start, aligned. */
function headOf(name: string): Buffer {
  const size = sumSize + Buffer.byteLength(name) + 1
  const head = Buffer.alloc(size + (-size & 7))
  head.write(`${name}\n`, sumSize)
  return head
}

export class Store implements DiskStore {
  readonly #folder: string
  readonly #quota: ReturnType<typeof quotaOf>
  #isTrusted = false

  constructor(cacheFolder: string, size: number) {
    this.#folder = join(cacheFolder, 'loadline-store')
    this.#quota = quotaOf(this.#folder, size)
  }

  get(name: string): Buffer | undefined {
    const path = this.use(name, undefined, 0)
    const entry = path ? orNothing(() => fs.readFileSync(path)) : undefined
    const head = headOf(name)
    if (!entry?.subarray(sumSize, head.length).equals(head.subarray(sumSize))) return undefined
    return entry.readDoubleLE() === checksum(entry.subarray(sumSize)) ? entry.subarray(head.length) : undefined
  }

  set(name: string, ...parts: Uint8Array[]): void {
    const entry = Buffer.concat([headOf(name), ...parts])
    entry.writeDoubleLE(checksum(entry.subarray(sumSize)))
    this.replace(name, [entry])
  }

  /** Writes an entry that checks its own content. */
  replace(name: string, parts: Uint8Array[]): void {
    const entry = Buffer.concat(parts)
    this.#write(name, Math.max(1, entry.length), (path) => fs.writeFileSync(path, entry, { mode: 0o600 }))
  }

  /** The path of an entry that exists, unless it has the size `known`. It counts as used, and so is evicted late. */
  use(name: string, known?: number, every = useMilliseconds): string | undefined {
    const path = entryPath(this.#folder, idOf(name))
    // A miss is common, and an exception costs more than this look.
    const stats = orNothing(() => (this.#trust() ? fs.statSync(path, { throwIfNoEntry: false }) : undefined))
    if (!stats || stats.size === known) return undefined
    const now = Date.now()
    // On a read-only disk the entry is still good, though its use cannot be recorded.
    if (now - stats.mtimeMs >= every) orNothing(() => fs.utimesSync(path, now / 1000, now / 1000))
    return path
  }

  /** Adds to an entry that checks its own content, and returns where the parts start if they were all written. */
  append(name: string, parts: Uint8Array[]): number | undefined {
    const size = parts.reduce((sum, { length }) => sum + length, 0)
    return this.#write(name, size, (path) => {
      const descriptor = fs.openSync(path, 'a', 0o600)
      try {
        const start = fs.fstatSync(descriptor).size
        return fs.writevSync(descriptor, parts) === size ? start : undefined
      } finally {
        fs.closeSync(descriptor)
      }
    })
  }

  /** Makes an entry that is a folder, which somebody else fills. Call `recount` when they have. */
  addFolder(name: string): void {
    this.#write(name, 1, (path) => fs.mkdirSync(path, { recursive: true, mode: 0o700 }))
  }

  recount(name: string): void {
    orNothing(() => this.#quota.recount(idOf(name)))
  }

  #write<T>(name: string, size: number, write: (path: string) => T): T | undefined {
    try {
      if (!this.#trust()) this.#create()
      const id = idOf(name)
      return this.#trust() && this.#quota.reserve(id, size) ? write(entryPath(this.#folder, id)) : undefined
    } catch {
      // The folder may have been deleted. The next call looks again.
      this.#isTrusted = false
      return undefined
    }
  }

  #create(): void {
    for (const folder of [dirname(this.#folder), this.#folder]) {
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 })
      if (!isPrivate(folder)) return
    }
  }

  #trust(): boolean {
    this.#isTrusted ||= isPrivate(dirname(this.#folder)) && isPrivate(this.#folder)
    return this.#isTrusted
  }
}

/** Entries are run as code, so nobody else may be able to write them. Windows has no such owner and mode. */
function isPrivate(folder: string): boolean {
  const stats = fs.statSync(folder, { throwIfNoEntry: false })
  if (!stats?.isDirectory()) return false
  return !process.geteuid || (stats.uid === process.geteuid() && (stats.mode & 0o022) === 0)
}
