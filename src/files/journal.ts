// Many small records in few files, for what one run learns and the next uses. Each writer appends segments to a file of
// its own, and tells one index, which all share, where each record is. Nothing is locked or rewritten in place, so
// processes work side by side, and one that is killed loses only what it had not yet appended.
//
//   index     for each record, four words: the hash of its name, and its segment's file, offset and head size
//   segment   a checksum of the head (8 bytes), the head as JSON, and the bytes of each record, all aligned to 8
import { checksum } from '../system/hash.ts'
import { fingerprint } from '../system/name-table.ts'
import { orNothing } from '../system/or-nothing.ts'
import { type Basis, fact, factsOf } from './basis.ts'
import type { Disk } from './disk.ts'
import type { Store } from './store.ts'

// An import would have Node load all that this module loads on first use.
const fs = process.getBuiltinModule('node:fs')

/** A record in a head: its group, name and values as indexes of strings, its facts, and the size and sum of its bytes. */
type Row = [group: number, name: number, values: number[], facts: number[], size: number, sum: number]
/** `facts` has two indexes of strings for each: its name and its stamp. */
type Head = [strings: string[], facts: number[], rows: Row[]]

const entryWords = 4
const entrySize = 4 * entryWords
const sumSize = 8
const padded = (size: number): number => size + (-size & 7)
const hashOf = (group: string, name: string): number => fingerprint(name, fingerprint(group))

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
  #reads = 0
  #whole: Buffer | undefined
  readonly #onRead: (bytes: Buffer) => void

  constructor(path: string, onRead: (bytes: Buffer) => void) {
    this.#path = path
    this.#onRead = onRead
  }

  /** Fewer bytes than were asked for, if there are no more. */
  read(offset: number, size: number): Buffer {
    if (++this.#reads === readsBeforeWhole) this.#whole = this.#readAt(0, Number.POSITIVE_INFINITY)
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
    const bytes = orNothing(() => this.file.read(this.offset, this.row[4]))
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

/** Whole entries only. */
function wordsOf(bytes: Buffer): Int32Array {
  const { buffer, byteOffset } = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes)
  return new Int32Array(buffer, byteOffset, Math.floor(bytes.length / entrySize) * entryWords)
}

function newestIn(index: Int32Array): Map<number, number> {
  const newest = new Map<number, number>()
  for (let at = 0; at < index.length; at += entryWords) newest.set(index[at] as number, at)
  return newest
}

const saveMilliseconds = 10
const largestSegment = 512 * 1024
const largestFile = 8 * 1024 * 1024
/** Guests choose what is asked, so one writer takes no more than this. */
const maxRecords = 250_000
const maxIndexEntries = 1_000_000

/** The writers of this thread that hold records. */
const unsaved = new Set<JournalWriter>()

let onUnsaved = (isUnsaved: boolean): void => {
  process[isUnsaved ? 'on' : 'off']('exit', saveJournals)
}

/** By default they are saved when this thread exits. A thread that is ended from outside has to be asked in time. */
export function whenJournalsAreUnsaved(listener: typeof onUnsaved): void {
  onUnsaved = listener
}

export function saveJournals(): void {
  for (const writer of unsaved) writer.save()
}

export class JournalWriter {
  readonly #store: Store
  readonly #name: string
  #file = newFileId()
  #strings = new Map<string, number>()
  /** By the fact's text. */
  #factIndexes = new Map<string, number>()
  #facts: number[] = []
  #factHashes: number[] = []
  #rows: Row[] = []
  #hashes: number[] = []
  #contents: Uint8Array[] = []
  #size = 0
  /** By hash, a hash of the basis that it has written, since a long-lived chain is asked the same again and again. */
  readonly #written = new Map<number, number>()
  #timer: NodeJS.Timeout | undefined

  constructor(store: Store, name: string) {
    this.#store = store
    this.#name = name
    orNothing(() => this.#tidyIndex())
  }

  /** The bytes must not change afterwards, and no name in the basis may hold a NUL. */
  add(group: string, name: string, values: readonly string[], basis: Basis, bytes?: Uint8Array): void {
    const hash = hashOf(group, name)
    const facts = [...new Set(basis.split('\0').slice(0, -1))].map((text) => this.#factIndex(text))
    const version = facts.reduce((sum, index) => (sum + (this.#factHashes[index] as number)) | 0, 0)
    if (this.#written.get(hash) === version || this.#written.size >= maxRecords) return
    this.#written.set(hash, version)
    const indexes = values.map((value) => this.#stringIndex(value))
    const size = bytes?.length ?? 0
    this.#rows.push([
      this.#stringIndex(group),
      this.#stringIndex(name),
      indexes,
      facts,
      size,
      bytes ? checksum(bytes) : 0,
    ])
    this.#hashes.push(hash)
    if (bytes) this.#contents.push(bytes, new Uint8Array(padded(size) - size))
    this.#size += size + 256
    if (unsaved.size === 0) onUnsaved(true)
    unsaved.add(this)
    if (this.#size >= largestSegment) this.save()
    else this.#timer ??= setTimeout(() => this.save(), saveMilliseconds).unref()
  }

  save(): void {
    const json = JSON.stringify([[...this.#strings.keys()], this.#facts, this.#rows] satisfies Head)
    const headSize = Buffer.byteLength(json)
    const head = Buffer.alloc(padded(sumSize + headSize))
    head.write(json, sumSize)
    head.writeDoubleLE(checksum(head.subarray(sumSize, sumSize + headSize)))
    const file = this.#file
    const offset = this.#store.append(`${this.#name} ${file}`, [head, ...this.#contents])
    // After the segment, so that the index never leads to what is not there yet.
    if (offset !== undefined) {
      const entries = Int32Array.from(this.#hashes.flatMap((hash) => [hash, file, offset, headSize]))
      this.#store.append(this.#name, [new Uint8Array(entries.buffer)])
    }
    if (offset === undefined || offset + this.#size > largestFile) this.#file = newFileId()
    clearTimeout(this.#timer)
    if (unsaved.delete(this) && unsaved.size === 0) onUnsaved(false)
    this.#timer = undefined
    this.#strings = new Map()
    this.#factIndexes = new Map()
    this.#facts = []
    this.#factHashes = []
    this.#rows = []
    this.#hashes = []
    this.#contents = []
    this.#size = 0
  }

  #stringIndex(text: string): number {
    const index = this.#strings.get(text) ?? this.#strings.size
    this.#strings.set(text, index)
    return index
  }

  #factIndex(text: string): number {
    let index = this.#factIndexes.get(text)
    if (index === undefined) {
      const [name = '', stamp = ''] = factsOf(`${text}\0`)[0] ?? []
      this.#factHashes.push(fingerprint(stamp))
      index = this.#facts.push(this.#stringIndex(name), this.#stringIndex(stamp)) / 2 - 1
      this.#factIndexes.set(text, index)
    }
    return index
  }

  /** Drops the entries that newer ones have replaced, and a torn one, which would shift all that came after it. */
  #tidyIndex(): void {
    const path = this.#store.use(this.#name)
    const bytes = path && fs.readFileSync(path)
    if (!bytes) return
    const index = wordsOf(bytes)
    const newest = [...newestIn(index).values()].sort((a, b) => a - b).slice(-maxIndexEntries)
    if (bytes.length % entrySize === 0 && 2 * newest.length * entryWords > index.length) return
    // What another process appends meanwhile is lost, and is a miss.
    fs.writeFileSync(path, Int32Array.from(newest.flatMap((at) => [...index.subarray(at, at + entryWords)])))
  }
}

const newFileId = (): number => (Math.random() * 2 ** 31) | 0
