// Collects a journal's records, and appends them a segment at a time.
import { checksum } from '../system/hash.ts'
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

const saveMilliseconds = 50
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
    const version = checksum(basis) | 0
    if (this.#written.get(hash) === version || this.#written.size >= maxRecords) return
    this.#written.set(hash, version)
    const facts = new Set(
      basis
        .split('\0')
        .slice(0, -1)
        .map((text) => this.#factIndex(text)),
    )
    const indexes = values.map((value) => this.#stringIndex(value))
    const size = bytes?.length ?? 0
    this.#rows.push([
      this.#stringIndex(group),
      this.#stringIndex(name),
      indexes,
      [...facts],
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
