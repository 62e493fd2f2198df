// The bytecode of a package or a folder, as one entry of the store: reading a file costs more than all else that a
// cached module needs. The entry is the length of its index, the index as JSON, and the compiled modules in order,
// each aligned as the bus likes it.
import { padded } from '../../bridge/bus.ts'
import { installedPackageOf } from '../../files/paths.ts'
import type { DiskStore } from '../../files/store.ts'
import type { Content } from '../../protocol/frames.ts'
import { digest } from '../../system/hash.ts'
import { splitJsonHead, withJsonHead } from '../../system/json-head.ts'
import { getOrInsert } from '../../system/maps.ts'
import type { CodeKind } from '../../wasi/binding.ts'
import type { StaticImport } from '../../wasi/compiled.ts'
import { engineVersion } from '../../wasi/instance.ts'
import type { Realm } from '../realm.ts'

export interface Compiled {
  /** What the engine's thread is sent. */
  readonly bytes: Uint8Array
  /** These spare prefetch the lexer. */
  readonly imports: readonly StaticImport[]
}

/** Raise it when a pack, the outline or the CommonJS wrapper changes. */
const formatVersion = 2
/** A larger module has a pack of its own, so that its neighbours' users do not read it. */
const largestSharingBody = 256 * 1024
const restMilliseconds = 1000

/** The bytecode cache. Packs are held while modules are being loaded, and saved and let go when that stops. */
export function packCache(store: DiskStore, realm: Realm) {
  const build = `bytecode ${formatVersion} ${engineVersion()}`
  /** By folder, and by package. */
  const open = new Map<string, Pack>()
  const packAt = (place: string): Pack => getOrInsert(open, place, () => new Pack(store, `${build} ${place}`))
  const packOfFolder = (folder: string): Pack => packAt(installedPackageOf(folder)?.folder ?? folder)
  let timer: NodeJS.Timeout | undefined
  let isBusy = false
  /** A close hook slows the end of a run, so there is one only once something is unsaved. */
  let willBeClosed = false

  function through(kind: CodeKind, key: string, body: Content, compile: () => Compiled | undefined) {
    const folder = key.slice(0, key.lastIndexOf('/') + 1)
    const pack = body.length > largestSharingBody ? packAt(`${key}\0`) : getOrInsert(open, folder, packOfFolder)
    const stamp = kind[0] + digest(body)
    // An edit replaces a file's bytecode. Any other key can mean different modules to different programs.
    const slot = key.startsWith('file:') ? key : stamp + key
    isBusy = true
    timer ??= setInterval(closeIfAtRest, restMilliseconds).unref()
    const kept = pack.get(slot, stamp)
    const made = kept ? undefined : compile()
    if (made) pack.add(slot, { ...made, stamp })
    if (!pack.isSaved && !willBeClosed) realm.adopt({ close })
    willBeClosed ||= !pack.isSaved
    return kept ?? made
  }

  function close(): void {
    for (const pack of open.values()) pack.save()
    open.clear()
    clearInterval(timer)
    timer = undefined
  }

  function closeIfAtRest(): void {
    if (!isBusy) close()
    isBusy = false
  }

  return through
}

interface Packed extends Compiled {
  /** Names all that the bytecode was made from, other than the key. */
  readonly stamp: string
}

type IndexRow = [slot: string, stamp: string, imports: readonly StaticImport[], size: number]

/** Modules that this run has not used may be another program's, or gone for good. The newest are kept, up to this. */
const mostUnusedBytes = 8 * 1024 * 1024

class Pack {
  readonly #store: DiskStore
  readonly #name: string
  readonly #unused = new Map<string, Packed>()
  readonly #used = new Map<string, Packed>()
  /** Unused modules that the last save had no room for. */
  readonly #leftOut = new Set<string>()
  #added = 0
  #saved = 0

  constructor(store: DiskStore, name: string) {
    this.#store = store
    this.#name = name
    const entry = store.get(name)
    if (!entry) return
    const [rows, rest] = splitJsonHead<IndexRow[]>(entry)
    let start = entry.byteOffset + padded(entry.length - rest.length)
    for (const [slot, stamp, imports, size] of rows) {
      this.#unused.set(slot, { stamp, imports, bytes: new Uint8Array(entry.buffer, start, size) })
      start += padded(size)
    }
  }

  get isSaved(): boolean {
    return this.#saved === this.#added
  }

  get(slot: string, stamp: string): Packed | undefined {
    const packed = this.#used.get(slot) ?? this.#unused.get(slot)
    if (packed?.stamp !== stamp) return undefined
    this.#used.set(slot, packed)
    if (this.#leftOut.delete(slot)) this.#added++
    return packed
  }

  /** Saves each time that the additions double, so a process that ends without warning loses at most half of them. */
  add(slot: string, packed: Packed): void {
    this.#used.set(slot, packed)
    if (++this.#added >= 2 * this.#saved) this.save()
  }

  save(): void {
    if (this.isSaved) return
    this.#saved = this.#added
    const kept = [...this.#used]
    let room = mostUnusedBytes
    for (const [slot, packed] of this.#unused) {
      if (this.#used.has(slot)) continue
      room -= packed.bytes.length
      if (room >= 0) kept.push([slot, packed])
      else this.#leftOut.add(slot)
    }
    const rows = kept.map(([slot, { stamp, imports, bytes }]): IndexRow => [slot, stamp, imports, bytes.length])
    const parts = [Buffer.concat(withJsonHead(rows, new Uint8Array())), ...kept.map(([, { bytes }]) => bytes)]
    const entry = Buffer.alloc(parts.reduce((size, part) => size + padded(part.length), 0))
    let start = 0
    for (const part of parts) {
      entry.set(part, start)
      start += padded(part.length)
    }
    this.#store.set(this.#name, entry)
  }
}
