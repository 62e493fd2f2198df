// The bytecode of a package or a folder, as one entry of the store: reading a file costs more than all else that a
// cached module needs. The entry is the length of its index, the index as JSON, and the compiled modules in order,
// each aligned as the bus likes it.
import { padded } from '../../bridge/bus.ts'
import { installedPackageOf } from '../../files/paths.ts'
import type { DiskStore } from '../../files/store.ts'
import type { Content } from '../../protocol/frames.ts'
import { digest } from '../../system/hash.ts'
import type { CodeKind } from '../../wasi/binding.ts'
import type { StaticImport } from '../../wasi/compiled.ts'
import { engineVersion } from '../../wasi/instance.ts'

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
export class Packs {
  readonly #store: DiskStore
  readonly #onUnsaved: () => void
  readonly #build = `bytecode ${formatVersion} ${engineVersion()}`
  /** By folder, and by package. */
  readonly #open = new Map<string, Pack>()
  #timer: NodeJS.Timeout | undefined
  #isBusy = false

  /** `onUnsaved` asks for a call of `close` before the thread ends. */
  constructor(store: DiskStore, onUnsaved: () => void) {
    this.#store = store
    this.#onUnsaved = onUnsaved
  }

  through(kind: CodeKind, key: string, body: Content, compile: () => Compiled | undefined): Compiled | undefined {
    const pack = body.length > largestSharingBody ? this.#packAt(`${key}\0`) : this.#packOfFolder(key)
    const stamp = kind[0] + digest(body)
    // An edit replaces a file's bytecode. Any other key can mean different modules to different programs.
    const slot = key.startsWith('file:') ? key : stamp + key
    this.#isBusy = true
    this.#timer ??= setInterval(() => this.#closeIfAtRest(), restMilliseconds).unref()
    const kept = pack.get(slot, stamp)
    const made = kept ? undefined : compile()
    if (made) pack.add(slot, { ...made, stamp })
    if (!pack.isSaved) this.#onUnsaved()
    return kept ?? made
  }

  close(): void {
    for (const pack of this.#open.values()) pack.save()
    this.#open.clear()
    clearInterval(this.#timer)
    this.#timer = undefined
  }

  #closeIfAtRest(): void {
    if (!this.#isBusy) this.close()
    this.#isBusy = false
  }

  #packOfFolder(key: string): Pack {
    const folder = key.slice(0, key.lastIndexOf('/') + 1)
    let pack = this.#open.get(folder)
    if (!pack) {
      pack = this.#packAt(installedPackageOf(folder)?.folder ?? folder)
      this.#open.set(folder, pack)
    }
    return pack
  }

  #packAt(place: string): Pack {
    const pack = this.#open.get(place) ?? new Pack(this.#store, `${this.#build} ${place}`)
    this.#open.set(place, pack)
    return pack
  }
}

interface Packed extends Compiled {
  /** Names all that the bytecode was made from, other than the key. */
  readonly stamp: string
}

type IndexRow = [slot: string, stamp: string, imports: readonly StaticImport[], size: number]

const lengthSize = 4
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
    if (entry) this.#read(entry)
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
    const index = Buffer.from(JSON.stringify(rows))
    let start = padded(lengthSize + index.length)
    const entry = Buffer.alloc(kept.reduce((size, [, { bytes }]) => size + padded(bytes.length), start))
    index.copy(entry, entry.writeUInt32LE(index.length))
    for (const [, { bytes }] of kept) {
      entry.set(bytes, start)
      start += padded(bytes.length)
    }
    this.#store.set(this.#name, entry)
  }

  #read(entry: Buffer): void {
    const indexEnd = lengthSize + entry.readUInt32LE()
    const { buffer } = entry
    let start = entry.byteOffset + padded(indexEnd)
    for (const row of JSON.parse(entry.toString('utf8', lengthSize, indexEnd)) as IndexRow[]) {
      this.#unused.set(row[0], { stamp: row[1], imports: row[2], bytes: new Uint8Array(buffer, start, row[3]) })
      start += padded(row[3])
    }
  }
}
