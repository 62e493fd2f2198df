// Collects a journal's records, and appends them a segment at a time.
import { checksum } from '../system/hash.ts'
import { getOrInsert } from '../system/maps.ts'
import { orNothing } from '../system/or-nothing.ts'
import { type Basis, factsOf } from './basis.ts'
import {
  entrySize,
  entryWords,
  type Head,
  hashOf,
  newestIn,
  padded,
  type Row,
  sumSize,
  wordsOf,
} from './journal-format.ts'
import type { Store } from './store.ts'

// An import would have Node load all that this module loads on first use.
const fs = process.getBuiltinModule('node:fs')

/** Loading needs both cores, so records wait for a pause in it, but only so long and only so many. */
const pauseMilliseconds = 5
const maxPutOff = 200
const maxWaitingBytes = 32 * 1024 * 1024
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

interface Waiting {
  readonly group: string
  readonly name: string
  readonly values: readonly string[]
  readonly basis: Basis
  readonly bytes: Uint8Array | undefined
  /** Both are taken at once, so that bytes which change while they wait read as damaged. */
  readonly size: number
  readonly sum: number
}

/** Rows count for much, since a program that needs one of a segment's records parses all of them. */
const weightOf = ({ size }: Waiting): number => 1536 + size
const waitingBytesOf = (record: Waiting): number => weightOf(record) + record.basis.length

export class JournalWriter {
  readonly #store: Store
  readonly #name: string
  #file = newFileId()
  readonly #waiting: Waiting[] = []
  #waitingBytes = 0
  /** By hash, a sum of the basis that it has written, since a long-lived chain is asked the same again and again. */
  readonly #written = new Map<number, number>()
  #timer: NodeJS.Timeout | undefined
  #isUsed = false

  constructor(store: Store, name: string) {
    this.#store = store
    this.#name = name
  }

  /** No name in the basis may hold a NUL. */
  add(group: string, name: string, values: readonly string[], basis: Basis, bytes?: Uint8Array): void {
    // Not sooner, since a run that learns nothing should not pay for it.
    if (!this.#isUsed) orNothing(() => this.#tidyIndex())
    this.#isUsed = true
    const record = { group, name, values, basis, bytes, size: bytes?.length ?? 0, sum: bytes ? checksum(bytes) : 0 }
    if (unsaved.size === 0) onUnsaved(true)
    unsaved.add(this)
    this.#waiting.push(record)
    this.#waitingBytes += waitingBytesOf(record)
    if (this.#waitingBytes > maxWaitingBytes) this.save()
    else if (!this.#timer) this.#saveInPause(0)
  }

  save(): void {
    while (this.#waiting.length > 0) this.#saveSegment()
  }

  /** One segment at a time, so that a request never waits behind much. */
  #saveInPause(timesPutOff: number, delay = pauseMilliseconds): void {
    const count = this.#waiting.length
    this.#timer = setTimeout(() => {
      if (this.#waiting.length > count && timesPutOff < maxPutOff) return this.#saveInPause(timesPutOff + 1)
      this.#saveSegment()
      if (this.#waiting.length > 0) this.#saveInPause(timesPutOff, 0)
    }, delay).unref()
  }

  #saveSegment(): void {
    const segment = new NewSegment()
    let taken = 0
    for (const record of this.#waiting) {
      if (segment.size >= largestSegment) break
      taken++
      this.#waitingBytes -= waitingBytesOf(record)
      const [hash, version] = [hashOf(record.group, record.name), checksum(record.basis) | 0]
      if (this.#written.get(hash) === version || this.#written.size >= maxRecords) continue
      this.#written.set(hash, version)
      segment.add(hash, record)
    }
    this.#waiting.splice(0, taken)
    if (segment.size > 0) this.#append(segment)
    if (this.#waiting.length > 0) return
    clearTimeout(this.#timer)
    this.#timer = undefined
    if (unsaved.delete(this) && unsaved.size === 0) onUnsaved(false)
  }

  #append({ json, contents, hashes, size }: NewSegment): void {
    const headSize = Buffer.byteLength(json)
    const head = Buffer.alloc(padded(sumSize + headSize))
    head.write(json, sumSize)
    head.writeDoubleLE(checksum(head.subarray(sumSize, sumSize + headSize)))
    const file = this.#file
    const offset = this.#store.append(`${this.#name} ${file}`, [head, ...contents])
    // After the segment, so that the index never leads to what is not there yet.
    if (offset !== undefined) {
      const entries = Int32Array.from(hashes.flatMap((hash) => [hash, file, offset, headSize]))
      this.#store.append(this.#name, [new Uint8Array(entries.buffer)])
    }
    if (offset === undefined || offset + size > largestFile) this.#file = newFileId()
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

class NewSegment {
  size = 0
  readonly hashes: number[] = []
  readonly contents: Uint8Array[] = []
  readonly #strings = new Map<string, number>()
  /** By the fact's text. */
  readonly #factIndexes = new Map<string, number>()
  readonly #facts: number[] = []
  readonly #rows: Row[] = []

  get json(): string {
    return JSON.stringify([[...this.#strings.keys()], this.#facts, this.#rows] satisfies Head)
  }

  add(hash: number, record: Waiting): void {
    const { group, name, values, basis, bytes, size, sum } = record
    const facts = new Set(basis.split('\0').slice(0, -1).map(this.#factIndex))
    this.#rows.push([this.#index(group), this.#index(name), values.map(this.#index), [...facts], size, sum])
    this.hashes.push(hash)
    if (bytes) this.contents.push(bytes, new Uint8Array(padded(size) - size))
    this.size += weightOf(record)
  }

  readonly #index = (text: string): number => getOrInsert(this.#strings, text, () => this.#strings.size)

  readonly #factIndex = (text: string): number =>
    getOrInsert(this.#factIndexes, text, () => {
      const [name = '', stamp = ''] = factsOf(`${text}\0`)[0] ?? []
      return this.#facts.push(this.#index(name), this.#index(stamp)) / 2 - 1
    })
}

const newFileId = (): number => (Math.random() * 2 ** 31) | 0
