// The bytecode of a package or a folder, as one entry of the store: reading a file costs more than all else that a
// cached module needs. The entry is the length of its index, the index as JSON, and the compiled modules in order,
// each aligned as the bus likes it.
import { padded } from '../../bridge/ring.ts'
import type { DiskStore } from '../../files/store.ts'
import type { StaticImport } from '../../wasi/compiled.ts'
import type { Compiled } from './compiler.ts'

export interface Packed extends Compiled {
  /** Names all that the bytecode was made from, other than the key. */
  readonly stamp: string
}

type IndexRow = [slot: string, stamp: string, imports: readonly StaticImport[], size: number]

const lengthSize = 4
/** Modules that this run has not used may be another program's, or gone for good. The newest are kept, up to this. */
const mostUnusedBytes = 8 * 1024 * 1024

export class Pack {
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
