// A stream of bytes in shared memory, with one thread that writes and one that reads.
//
//   bytes   0-3    written   by the writer: bytes published so far, wrapping at 2^32
//   bytes  64-67   read      by the reader: bytes given back so far, wrapping likewise
//   bytes 128-131  starved   set by a writer that found no room, cleared by the reader that makes some
//   bytes 192-     content
//
// Each word has a cache line to itself. Every piece is padded to 8 bytes, as V8 copies unaligned shared memory a
// byte at a time.
const cacheLine = 64
const wordSize = Int32Array.BYTES_PER_ELEMENT
const written = 0
const read = cacheLine / wordSize
const starved = (2 * cacheLine) / wordSize
const headerSize = 3 * cacheLine

/** Up to this many bytes, a loop over words beats making a view to copy from. */
const shortCopy = 512
const maxBytesPerCharacter = 3

// Read once: a global costs a lookup on every use.
const { load, store, exchange } = Atomics

export const padded = (size: number): number => (size + 7) & ~7

/** Bytes of memory that a ring needs to hold `capacity` bytes. */
export const ringSize = (capacity: number): number => headerSize + Math.ceil(capacity / cacheLine) * cacheLine

abstract class RingEnd {
  protected readonly header: Int32Array
  protected readonly memory: SharedArrayBuffer
  protected readonly offset: number
  protected readonly capacity: number
  protected readonly bytes: Buffer
  protected readonly words: Int32Array
  /** Bytes that this end has passed, published or not. */
  protected count = 0
  protected position = 0
  /** Bytes known to be free (writer) or filled (reader). The peer's word is read only when they run out. */
  protected known = 0

  constructor(memory: SharedArrayBuffer, offset: number, size: number) {
    this.memory = memory
    this.offset = offset + headerSize
    this.capacity = size - headerSize
    this.header = new Int32Array(memory, offset, headerSize / wordSize)
    this.bytes = Buffer.from(memory, this.offset, this.capacity)
    this.words = new Int32Array(memory, this.offset, this.capacity / wordSize)
  }

  protected abstract refresh(): number
  protected abstract moveBytes(bytes: Uint8Array, start: number, size: number): void
  protected abstract moveWords(words: Int32Array, start: number, count: number): void

  /** Whether `transfer` would move anything. */
  isReady(): boolean {
    if (this.known === 0) this.known = this.refresh()
    return this.known > 0
  }

  /**
   * Moves as much as it can of `bytes` from `start` to `end`, and returns where it stopped.
   * `words` is the same memory, if it is whole words.
   */
  transfer(bytes: Uint8Array, start: number, end: number, words?: Int32Array): number {
    let next = start
    while (next < end && this.isReady()) {
      const size = Math.min(end - next, this.known, this.capacity - this.position)
      if (words && size <= shortCopy) this.moveWords(words, next >> 2, size >> 2)
      else this.moveBytes(bytes, next, size)
      next += size
      this.advance(size)
    }
    return next
  }

  advance(size: number): void {
    const step = padded(size)
    this.known -= step
    this.count = (this.count + step) | 0
    this.position = this.position + step === this.capacity ? 0 : this.position + step
  }
}

export class RingWriter extends RingEnd {
  protected refresh(): number {
    return this.capacity - ((this.count - load(this.header, read)) | 0)
  }

  protected moveBytes(bytes: Uint8Array, start: number, size: number): void {
    this.bytes.set(size === bytes.length ? bytes : bytes.subarray(start, start + size), this.position)
  }

  protected moveWords(words: Int32Array, start: number, count: number): void {
    const at = this.position >> 2
    for (let i = 0; i < count; i++) this.words[at + i] = words[start + i] as number
  }

  /**
   * Encodes text straight into the ring, after a piece of `gap` bytes that is yet to be transferred, and returns
   * its size for `advance`. Returns `undefined` if it might not fit in one stretch.
   */
  placeText(text: string, gap: number): number | undefined {
    const most = maxBytesPerCharacter * text.length
    if (padded(gap) + most > Math.min(this.known, this.capacity - this.position)) return undefined
    return this.bytes.write(text, this.position + padded(gap), most)
  }

  /** Everything transferred so far becomes visible to the reader here. */
  publish(): void {
    store(this.header, written, this.count)
  }

  /** Asks to be rung when there is room. Check `isReady` afterwards: the room may have come first. */
  askForRoom(): void {
    store(this.header, starved, 1)
  }
}

export class RingReader extends RingEnd {
  #released = 0

  protected refresh(): number {
    return (load(this.header, written) - this.count) | 0
  }

  protected moveBytes(bytes: Uint8Array, start: number, size: number): void {
    bytes.set(new Uint8Array(this.memory, this.offset + this.position, size), start)
  }

  protected moveWords(words: Int32Array, start: number, count: number): void {
    const at = this.position >> 2
    for (let i = 0; i < count; i++) words[start + i] = this.words[at + i] as number
  }

  /**
   * Gives what was transferred back to the writer, and returns whether the writer waits for that.
   * A quarter of the ring may be held back: a writer that has no room has left the other three to be read.
   */
  release(): boolean {
    if (((this.count - this.#released) | 0) < this.capacity >> 2) return false
    this.#released = this.count
    store(this.header, read, this.count)
    return load(this.header, starved) === 1 && exchange(this.header, starved, 0) === 1
  }
}
