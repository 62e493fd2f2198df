import { defineField, viewClass } from '../protocol/tagged.ts'
import { Code, declined, deepest, headLength, stringAtom, unlessDeclined, viewKinds } from './serial-format.ts'

export interface Reading {
  /** The name of one of the engine's own atoms, unless that is a symbol. */
  nameOf(atom: number): string | undefined
  /** The bytes that the copy may take, and what to do if it needs more. */
  readonly room: number
  refuse(bytes: number): void
}

const objectWeight = 64
const partWeight = 16

class Reader {
  readonly #bytes: Buffer
  readonly #reading: Reading
  readonly #atoms: string[] = []
  readonly #objects: unknown[] = []
  #at = headLength
  #weight = 0

  constructor(bytes: Buffer, reading: Reading) {
    this.#bytes = bytes
    this.#reading = reading
    for (let count = this.#integer(); count > 0; count--) {
      const first = this.#byte()
      const atom = first >= 128 && (first & 63) + (first & 64 ? this.#integer() << 6 : 0)
      const name = atom !== false ? reading.nameOf(atom) : first === stringAtom ? this.#text() : undefined
      // The format has no prototypes. A private field or a symbol may be a URL's, and these two names an error's.
      if (name === undefined || name === 'message' || name === 'stack') throw declined
      this.#atoms.push(name)
    }
  }

  value(depth: number): unknown {
    this.#pay(partWeight)
    const code: Code = this.#byte()
    if (code <= Code.True) return code === Code.Null ? null : code === Code.Undefined ? undefined : code === Code.True
    if (code === Code.String) return this.#text()
    if (code === Code.Float) return this.#bytes.readDoubleLE(this.#take(8))
    if (code === Code.Reference) return this.#objects[this.#integer()]
    if (code === Code.Integer) {
      const folded = this.#integer()
      return (folded >>> 1) ^ -(folded & 1)
    }
    if (depth > deepest) throw declined
    this.#pay(objectWeight)
    const id = this.#objects.push(undefined) - 1
    this.#objects[id] = this.#object(code, id, depth + 1)
    return this.#objects[id]
  }

  #object(code: Code, id: number, depth: number): object {
    if (code === Code.Date) return new Date(this.value(depth) as number)
    if (code === Code.View) return this.#view(depth)
    let count = this.#integer()
    if (code === Code.Buffer) {
      this.#integer()
      this.#pay(count)
      const start = this.#take(count)
      return new Uint8Array(this.#bytes.subarray(start, start + count)).buffer
    }
    const made = code === Code.Array ? [] : code === Code.Map ? new Map() : code === Code.Set ? new Set() : undefined
    if (!made && code !== Code.Object) throw declined
    // An empty one may be an instance that cannot be copied, or of a subclass of Map that keeps its entries elsewhere.
    if (count === 0 && code !== Code.Array) throw declined
    const object: Record<string, unknown> | typeof made = made ?? {}
    this.#objects[id] = object
    const isKeyed = code === Code.Map || code === Code.Set
    for (; count > 0; count--) {
      if (isKeyed) this.#declineDeletedEntry()
      if (code === Code.Array) (object as unknown[]).push(this.value(depth))
      else if (code === Code.Object) this.#field(object as Record<string, unknown>, depth)
      else if (code === Code.Set) (object as Set<unknown>).add(this.value(depth))
      else (object as Map<unknown, unknown>).set(this.value(depth), this.value(depth))
    }
    if (isKeyed) this.#declineDeletedEntry()
    return object
  }

  /** While an iterator rests on a deleted entry, the engine writes that with an undefined key, and does not count it. */
  #declineDeletedEntry(): void {
    if (this.#bytes[this.#at] === Code.Undefined) throw declined
  }

  #field(object: Record<string, unknown>, depth: number): void {
    const atom = this.#integer()
    const key = atom & 1 ? `${atom >>> 1}` : (this.#atoms[atom / 2 - 1] as string)
    this.#pay(partWeight)
    if (key in object) defineField(object, key, this.value(depth), true)
    else object[key] = this.value(depth)
  }

  /** Only one that is all of its buffer. */
  #view(depth: number): object {
    const kind = `${viewKinds[this.#byte()]}Array`
    // An older Node has no Float16Array, and an error here would end the guest.
    if (!(kind in globalThis)) throw declined
    const View = viewClass(kind)
    const [length, offset] = [this.#integer(), this.#integer()]
    const isShared = this.#bytes[this.#at] === Code.Reference
    const buffer = this.value(depth)
    if (isShared || !(buffer instanceof ArrayBuffer) || length * View.BYTES_PER_ELEMENT !== buffer.byteLength)
      throw declined
    return new View(buffer, offset, length)
  }

  #pay(bytes: number): void {
    this.#weight += bytes
    if (this.#weight > this.#reading.room) this.#reading.refuse(this.#weight)
  }

  #take(count: number): number {
    this.#at += count
    if (this.#at > this.#bytes.length) throw declined
    return this.#at - count
  }

  #byte(): number {
    return this.#bytes[this.#take(1)] as number
  }

  #integer(): number {
    let value = 0
    for (let shift = 0; ; shift += 7) {
      const byte = this.#byte()
      value |= (byte & 127) << shift
      if (byte < 128) return value >>> 0
    }
  }

  #text(): string {
    const head = this.#integer()
    const size = head & 1 ? head - 1 : head / 2
    this.#pay(partWeight + size)
    const start = this.#take(size)
    return this.#bytes.toString(head & 1 ? 'utf16le' : 'latin1', start, start + size)
  }
}

export const deserialise = (bytes: Buffer, reading: Reading): { value: unknown } | undefined =>
  unlessDeclined(() => ({ value: new Reader(bytes, reading).value(0) }))
