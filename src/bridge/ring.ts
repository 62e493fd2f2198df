// A stream of bytes in shared memory, with one thread that writes and one that reads.
//
//   bytes   0-3    written   by the writer: bytes published so far, wrapping at 2^32
//   bytes  64-67   read      by the reader: bytes consumed so far, wrapping likewise
//   bytes 128-131  starved   set by a writer that found no room, cleared by the reader that makes some
//   bytes 192-     content
//
// Each word has a cache line to itself. Every piece is padded to 8 bytes, as V8 copies unaligned shared memory a
// byte at a time.
const cacheLine = 64
const wordsPerLine = cacheLine / Int32Array.BYTES_PER_ELEMENT
const written = 0
const read = wordsPerLine
const starved = 2 * wordsPerLine
const headerSize = 3 * cacheLine

/** Below this a loop beats making a view to copy from. */
const shortCopy = 48

const maxWarm = 4096

export const padded = (size: number): number => (size + 7) & ~7

/** Bytes of memory that a ring needs to hold `capacity` bytes. */
export const ringSize = (capacity: number): number => headerSize + Math.ceil(capacity / cacheLine) * cacheLine

function copy(from: Uint8Array, start: number, size: number, to: Uint8Array, at: number): void {
  if (size <= shortCopy) for (let i = 0; i < size; i++) to[at + i] = from[start + i] as number
  else to.set(size === from.length ? from : new Uint8Array(from.buffer, from.byteOffset + start, size), at)
}

abstract class RingEnd {
  protected readonly header: Int32Array
  protected readonly content: Uint8Array
  /** Bytes that this end has passed, published or not. */
  protected count = 0
  protected position = 0
  /** Bytes known to be free (writer) or filled (reader). The peer's word is read only when they run out. */
  protected known = 0

  constructor(memory: SharedArrayBuffer, offset: number, size: number) {
    this.header = new Int32Array(memory, offset, headerSize / Int32Array.BYTES_PER_ELEMENT)
    this.content = new Uint8Array(memory, offset + headerSize, size - headerSize)
  }

  protected abstract refresh(): number
  protected abstract move(bytes: Uint8Array, start: number, size: number): void

  /** Whether `transfer` would move anything. */
  isReady(): boolean {
    if (this.known === 0) this.known = this.refresh()
    return this.known > 0
  }

  /** Moves as much as it can of `bytes` from `start` to `end`, and returns where it stopped. */
  transfer(bytes: Uint8Array, start: number, end: number): number {
    let next = start
    while (next < end && this.isReady()) {
      const size = Math.min(end - next, this.known, this.content.length - this.position)
      this.move(bytes, next, size)
      next += size
      const step = padded(size)
      this.known -= step
      this.count = (this.count + step) | 0
      this.position = this.position + step === this.content.length ? 0 : this.position + step
    }
    return next
  }
}

export class RingWriter extends RingEnd {
  protected refresh(): number {
    return this.content.length - ((this.count - Atomics.load(this.header, read)) | 0)
  }

  protected move(bytes: Uint8Array, start: number, size: number): void {
    copy(bytes, start, size, this.content, this.position)
  }

  /** Everything transferred so far becomes visible to the reader here. */
  publish(): void {
    Atomics.store(this.header, written, this.count)
  }

  /** Takes the cache lines of the next `size` bytes back from the reader's core now, rather than in the next message. */
  warm(size: number): void {
    const end = Math.min(this.position + Math.min(size, this.known, maxWarm), this.content.length)
    for (let at = (this.position + cacheLine - 1) & -cacheLine; at < end; at += cacheLine) this.content[at] = 0
  }

  /** Asks to be rung when there is room. Check `isReady` afterwards: the room may have come first. */
  askForRoom(): void {
    Atomics.store(this.header, starved, 1)
  }
}

export class RingReader extends RingEnd {
  protected refresh(): number {
    return (Atomics.load(this.header, written) - this.count) | 0
  }

  protected move(bytes: Uint8Array, start: number, size: number): void {
    copy(this.content, this.position, size, bytes, start)
  }

  /** Gives what was transferred back to the writer, and returns whether the writer waits for that. */
  release(): boolean {
    Atomics.store(this.header, read, this.count)
    return Atomics.load(this.header, starved) === 1 && Atomics.exchange(this.header, starved, 0) === 1
  }
}
