// Finds a journal's records, and believes none until its basis has been checked.
import { checksum } from '../system/hash.ts'
import { orNothing } from '../system/or-nothing.ts'
import { type Basis, fact } from './basis.ts'
import type { Disk } from './disk.ts'
import { entryWords, type Head, hashOf, newestIn, padded, type Row, sumSize, wordsOf } from './journal-format.ts'
import type { Store } from './store.ts'

// An import would have Node load all that this module loads on first use.
const fs = process.getBuiltinModule('node:fs')

/** A program that needs little of a large file or index does not pay for the rest. Past these, all is taken in. */
const readsBeforeWhole = 24
const scansBeforeTable = 48
/** A long-lived reader starts afresh when it holds this much. */
const maxHeldBytes = 128 * 1024 * 1024

class Segment {
  /** For each fact, the last phase in which it held. */
  readonly #heldIn: Uint32Array
  readonly strings: string[]
  readonly #facts: number[]

  constructor([strings, facts]: Head) {
    this.strings = strings
    this.#facts = facts
    this.#heldIn = new Uint32Array(facts.length / 2)
  }

  holds(facts: number[], disk: Disk): boolean {
    for (let i = 0; i < facts.length; i++) {
      const index = facts[i] as number
      if (this.#heldIn[index] === disk.phase) continue
      if (!disk.holds(this.#part(2 * index), this.#part(2 * index + 1))) return false
      this.#heldIn[index] = disk.phase
    }
    return true
  }

  basisOf(facts: number[]): Basis {
    return facts.reduce((basis, index) => basis + fact(this.#part(2 * index), this.#part(2 * index + 1)), '')
  }

  #part(at: number): string {
    return this.strings[this.#facts[at] as number] as string
  }
}

/** One writer's file, read in pieces until that stops paying. */
class DataFile {
  readonly #path: string
  /** Of the records whose bytes were wanted. One that is wanted again and again is no reason to hold the rest. */
  readonly #offsets = new Set<number>()
  #whole: Buffer | undefined
  readonly #onRead: (bytes: Buffer) => void

  constructor(path: string, onRead: (bytes: Buffer) => void) {
    this.#path = path
    this.#onRead = onRead
  }

  /** Only these count towards the whole, since a head may turn out to have nothing that still holds. */
  readRecord(offset: number, size: number): Buffer {
    if (!this.#whole && this.#offsets.add(offset).size >= readsBeforeWhole)
      this.#whole = this.#readAt(0, Number.POSITIVE_INFINITY)
    return this.read(offset, size)
  }

  /** Fewer bytes than were asked for, if there are no more. */
  read(offset: number, size: number): Buffer {
    const whole = this.#whole
    return whole && offset + size <= whole.length ? whole.subarray(offset, offset + size) : this.#readAt(offset, size)
  }

  #readAt(offset: number, size: number): Buffer {
    const descriptor = fs.openSync(this.#path, 'r')
    try {
      const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(size, fs.fstatSync(descriptor).size - offset)))
      this.#onRead(bytes)
      return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, bytes.length, offset))
    } finally {
      fs.closeSync(descriptor)
    }
  }
}

export class JournalRecord {
  readonly segment: Segment
  readonly row: Row
  readonly file: DataFile
  readonly offset: number

  constructor(segment: Segment, row: Row, file: DataFile, offset: number) {
    this.segment = segment
    this.row = row
    this.file = file
    this.offset = offset
  }

  get values(): string[] {
    return this.row[2].map((index) => this.segment.strings[index] as string)
  }

  get basis(): Basis {
    return this.segment.basisOf(this.row[3])
  }

  /** `undefined` if they are damaged or gone. */
  bytes(): Uint8Array | undefined {
    const bytes = orNothing(() => this.file.readRecord(this.offset, this.row[4]))
    if (!bytes || checksum(bytes) !== this.row[5]) return undefined
    return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)
  }
}

export class JournalReader {
  /** Called with the memory that bytes are read into. */
  onRead = (_memory: ArrayBuffer): void => {}
  readonly #store: Store
  readonly #name: string
  #index: Int32Array = new Int32Array()
  #scans = 0
  /** By hash, the place in the index of its newest entry. */
  #newest: Map<number, number> | undefined
  readonly #files = new Map<number, DataFile>()
  /** The segments that have been read, or tried, by file and offset. */
  readonly #segments = new Set<string>()
  readonly #groups = new Map<string, Map<string, JournalRecord>>()
  #heldBytes = 0

  constructor(store: Store, name: string) {
    this.#store = store
    this.#name = name
    this.refresh()
  }

  get isEmpty(): boolean {
    return this.#index.length === 0
  }

  /** Takes in what has been written since it last looked. */
  refresh(): void {
    if (this.#heldBytes > maxHeldBytes) {
      for (const held of [this.#files, this.#segments, this.#groups]) held.clear()
      this.#heldBytes = 0
    }
    const path = this.#store.use(this.#name, this.#index.byteLength)
    if (!path) return
    this.#index = orNothing(() => wordsOf(fs.readFileSync(path))) ?? this.#index
    this.#newest = undefined
    this.#scans = 0
  }

  /** A record of this name whose basis holds. It need not be the newest. */
  get(group: string, name: string, disk: Disk): JournalRecord | undefined {
    const known = this.#groups.get(group)?.get(name)
    if (known?.segment.holds(known.row[3], disk)) return known
    const record = this.isEmpty ? undefined : this.#readNewest(group, name)
    return record?.segment.holds(record.row[3], disk) ? record : undefined
  }

  /** As `get`, for a record with bytes. If those are damaged or gone, a later run may have written them again. */
  getBytes(group: string, name: string, disk: Disk): [JournalRecord, Uint8Array] | undefined {
    for (let tries = 0; tries < 2; tries++) {
      const record = this.get(group, name, disk)
      const bytes = record?.bytes()
      if (!record || bytes) return record && [record, bytes as Uint8Array]
      this.#groups.get(group)?.delete(name)
    }
    return undefined
  }

  #readNewest(group: string, name: string): JournalRecord | undefined {
    const at = this.#entryOf(hashOf(group, name))
    if (at < 0) return undefined
    const [id = 0, offset = 0, headSize = 0] = this.#index.subarray(at + 1, at + entryWords)
    if (this.#segments.has(`${id} ${offset}`)) return undefined
    this.#segments.add(`${id} ${offset}`)
    orNothing(() => this.#readSegment(id, offset, headSize))
    return this.#groups.get(group)?.get(name)
  }

  #entryOf(hash: number): number {
    const index = this.#index
    if (!this.#newest && ++this.#scans > scansBeforeTable) this.#newest = newestIn(index)
    if (this.#newest) return this.#newest.get(hash) ?? -1
    let at = index.lastIndexOf(hash)
    while (at > 0 && at % entryWords !== 0) at = index.lastIndexOf(hash, at - 1)
    return at
  }

  #readSegment(id: number, offset: number, headSize: number): void {
    const file = this.#files.get(id) ?? this.#open(id)
    const start = file?.read(offset, sumSize + headSize)
    if (!file || !start || start.readDoubleLE() !== checksum(start.subarray(sumSize))) return
    const head = JSON.parse(start.toString('utf8', sumSize)) as Head
    const [strings, , rows] = head
    const segment = new Segment(head)
    let next = offset + padded(sumSize + headSize)
    for (let i = 0; i < rows.length; i++) {
      const row = rows[i] as Row
      const group = strings[row[0]] as string
      let records = this.#groups.get(group)
      if (!records) {
        records = new Map()
        this.#groups.set(group, records)
      }
      const name = strings[row[1]] as string
      // A segment that was read for another's sake may be older than the one that this name was read from.
      if (!records.has(name) || this.#isNewest(group, name, id, offset)) {
        records.set(name, new JournalRecord(segment, row, file, next))
      }
      next += padded(row[4])
    }
  }

  #isNewest(group: string, name: string, id: number, offset: number): boolean {
    const at = this.#entryOf(hashOf(group, name))
    return this.#index[at + 1] === id && this.#index[at + 2] === offset
  }

  #open(id: number): DataFile | undefined {
    const path = this.#store.use(`${this.#name} ${id}`)
    if (!path) return undefined
    const file = new DataFile(path, ({ buffer, length }) => {
      this.#heldBytes += length
      this.onRead(buffer as ArrayBuffer)
    })
    this.#files.set(id, file)
    return file
  }
}
