// One end of a bus: two rings in shared memory, one each way. Neither sending nor receiving ever blocks, so two threads
// that both have a lot to say cannot deadlock.
//
//   bytes   0-3    read      by the reader: bytes given back so far, wrapping at 2^32
//   bytes  64-67   starved   set by a writer that found no room, cleared by the reader that makes some
//   bytes 128-     records   by the writer, each on a new cache line and in one stretch
//
// A record is four words (its `Form`, its size, the size of a frame, the size of a body or -1) and then its content.
// The form is written last, and is 0 until then. So the reader waits on the very cache line that brings the message.
import { markAsUntransferable } from 'node:worker_threads'
import type { Frame, Send } from '../protocol/frames.ts'
import type { BusEnd } from '../protocol/plan.ts'
import { FrameBuffer, FrameCodec } from './codec.ts'
import { Doorbell } from './doorbell.ts'

export type Receiver = (frame: Frame, body: Uint8Array | undefined) => void

enum Form {
  /** A frame and its body. */
  Whole = 1,
  /** The sizes of a message whose frame and body follow in pieces. */
  Start,
  Piece,
  /** The next record is at the start of the ring. */
  Wrap,
}

const cacheLine = 64
const readWord = 0
const starvedWord = cacheLine / 4
const firstRecord = 2 * cacheLine
const headSize = 16
const noBody = -1
const leastCapacity = 8 * cacheLine
const maxCleared = 2048
const maxBytesPerCharacter = 3

// Read once: a global costs a lookup on every use.
const { load, store, exchange } = Atomics

/** V8 copies unaligned shared memory a byte at a time. */
export const padded = (size: number): number => (size + 7) & ~7
const inLines = (size: number): number => (size + cacheLine - 1) & -cacheLine

/**
 * Shared memory brings no garbage collection nearer. A process that makes one service after another would pile up
 * hundreds of megabytes of it, and its allocator would never give those back.
 */
let spareMemory: WeakRef<SharedArrayBuffer>[] = []

export function newBusMemory(capacity: number): SharedArrayBuffer {
  const size = firstRecord + inLines(Math.max(capacity, leastCapacity))
  spareMemory = spareMemory.filter((spare) => spare.deref())
  const at = spareMemory.findIndex((spare) => spare.deref()?.byteLength === 2 * size)
  const memory = at < 0 ? undefined : spareMemory.splice(at, 1)[0]?.deref()
  // A writer clears each later line before its reader comes to it.
  if (memory) for (const start of [0, size]) new Uint8Array(memory, start, firstRecord + cacheLine).fill(0)
  return memory ?? new SharedArrayBuffer(2 * size)
}

/** Neither end may use it again. */
export const recycleBusMemory = (memory: SharedArrayBuffer): void => void spareMemory.push(new WeakRef(memory))

class Ring extends FrameBuffer {
  /** The byte at which this end's next record starts. */
  position = firstRecord
  /** Bytes that this end has passed, and those that the reader is known to have given back. */
  count = 0
  released = 0
  /** The writer's count up to which each line starts with 0. */
  cleared = 0
  readonly end = this.bytes.length
  readonly capacity = this.end - firstRecord

  /** Bytes that the writer knows to be free. */
  get free(): number {
    return this.capacity - ((this.count - this.released) | 0)
  }

  advance(size: number): void {
    this.count = (this.count + size) | 0
    this.position = this.position + size === this.end ? firstRecord : this.position + size
  }

  /** Whether `size` bytes can be written at `position`. It goes to the start of the ring if that helps. */
  makeRoom(size: number): boolean {
    const tail = this.end - this.position
    if (size > tail && this.isFree(tail)) this.commit(Form.Wrap, tail, 0, 0)
    return size <= this.end - this.position && this.isFree(size)
  }

  /** One more line is needed, for the form of the next record. */
  isFree(size: number): boolean {
    const needed = inLines(size) + cacheLine
    if (this.free >= needed) return true
    this.released = load(this.words, readWord)
    return this.free >= needed
  }

  commit(form: Form, size: number, frameSize: number, bodySize: number): void {
    const { words } = this
    const head = this.position >> 2
    words[head + 1] = size
    words[head + 2] = frameSize
    words[head + 3] = bodySize
    this.advance(inLines(size))
    if (((this.cleared - this.count) | 0) <= 0) {
      words[this.position >> 2] = 0
      this.cleared = (this.count + cacheLine) | 0
    }
    store(words, head, form)
  }

  /**
   * Clears the lines that the next record is likely to take, and one more. The writer's core then has them to itself
   * before it needs them, which is a third of the time that a message takes to send.
   */
  clearAhead(size: number): void {
    const end = Math.min(size + 2 * cacheLine, maxCleared, this.free, this.end - this.position)
    let ahead = (this.cleared - this.count) | 0
    for (; ahead < end; ahead += cacheLine) this.words[(this.position + ahead) >> 2] = 0
    this.cleared = (this.count + ahead) | 0
  }

  /**
   * Gives what was read back to the writer, and returns whether the writer waits for that. A quarter of the ring may
   * be held back: no record is larger, so a writer that has no room has left more to be read.
   */
  release(): boolean {
    if (((this.count - this.released) | 0) < this.capacity >> 2) return false
    this.released = this.count
    store(this.words, readWord, this.count)
    return load(this.words, starvedWord) === 1 && exchange(this.words, starvedWord, 0) === 1
  }
}

/** A message that goes in pieces: its frame, its body if it has one, and how much of them has been moved. */
interface Pieces {
  readonly frame: Uint8Array
  readonly body: Uint8Array | undefined
  /** Below 0 until its start has been sent. */
  moved: number
}

export class Bus {
  readonly #out: Ring
  readonly #in: Ring
  readonly #bell: Doorbell
  readonly #peer: Doorbell
  readonly #codec = new FrameCodec()
  readonly #largestRecord: number
  /** What did not fit, from `#backlogStart` on. */
  #backlog: Pieces[] = []
  #backlogStart = 0
  #arriving: Pieces | undefined

  constructor({ memory, side, bell, peerBell }: BusEnd) {
    const size = memory.byteLength / 2
    this.#out = new Ring(size, memory, side * size)
    this.#in = new Ring(size, memory, (1 - side) * size)
    this.#bell = new Doorbell(bell)
    this.#peer = new Doorbell(peerBell)
    this.#largestRecord = (this.#out.capacity >> 2) & -cacheLine
  }

  /** Whether `pump` has anything to do. */
  isReady(): boolean {
    if (load(this.#in.words, this.#in.position >> 2) !== 0) return true
    return this.#backlog.length > 0 && this.#out.isFree(this.#largestRecord)
  }

  hasBacklog(): boolean {
    return this.#backlog.length > 0
  }

  /** A body that does not fit is kept, not copied, until `pump` has sent it. */
  readonly send: Send = (frame, body) => {
    const ring = this.#out
    const frameSize = this.#codec.pack(frame)
    const { packed } = this.#codec
    const bodyStart = headSize + padded(frameSize)
    const most = body === undefined ? 0 : typeof body === 'string' ? maxBytesPerCharacter * body.length : body.length
    if (this.hasBacklog() || bodyStart + most > this.#largestRecord || !ring.makeRoom(bodyStart + most)) {
      const bytes = typeof body === 'string' ? Buffer.from(body) : body
      this.#backlog.push({ frame: Buffer.from(packed.bytes.subarray(0, frameSize)), body: bytes, moved: -1 })
      this.flush()
      // Room may have come before the bus asked for it, while this thread was already listening.
      if (this.hasBacklog()) this.#bell.ring()
      return
    }
    let bodySize = most
    if (typeof body === 'string') bodySize = ring.bytes.write(body, ring.position + bodyStart, most)
    else if (body) ring.bytes.set(body, ring.position + bodyStart)
    const at = (ring.position + headSize) >> 2
    for (let word = 0; word < frameSize >> 2; word++) ring.words[at + word] = packed.words[word] as number
    ring.commit(Form.Whole, bodyStart + bodySize, frameSize, body === undefined ? noBody : bodySize)
    this.#peer.ring()
    ring.clearAhead(bodyStart + bodySize)
  }

  /** Sends what it can of the backlog and hands over every whole message. `receive` may call `send` and `pump`. */
  pump(receive: Receiver): void {
    if (this.hasBacklog()) this.flush()
    const ring = this.#in
    const { words } = ring
    for (let head = ring.position >> 2; load(words, head) !== 0; head = ring.position >> 2) {
      const form = words[head] as Form
      const start = ring.position + headSize
      const size = words[head + 1] as number
      const frameSize = words[head + 2] as number
      const bodySize = words[head + 3] as number
      let frame: Frame | undefined
      let body = form <= Form.Start && bodySize !== noBody ? allocateBody(bodySize) : undefined
      if (form === Form.Whole) {
        frame = this.#codec.unpack(ring, start, start + frameSize)
        body?.set(ring.view(start + padded(frameSize), bodySize))
      } else if (form === Form.Start) this.#arriving = { frame: new Uint8Array(frameSize), body, moved: 0 }
      else if (form === Form.Piece) [frame, body] = this.#assemble(ring.view(start, size - headSize))
      ring.advance(inLines(size))
      if (ring.release()) this.#peer.ring()
      if (frame) receive(frame, body)
    }
  }

  /** Sends what it can of the backlog. */
  flush(): void {
    const ring = this.#out
    for (let next = this.#backlog[this.#backlogStart]; next; next = this.#backlog[this.#backlogStart]) {
      if (!ring.makeRoom(this.#largestRecord)) break
      const { frame, body, moved } = next
      if (moved < 0) ring.commit(Form.Start, headSize, frame.length, body?.length ?? noBody)
      else {
        const piece = unmoved(next).subarray(0, this.#largestRecord - headSize)
        ring.bytes.set(piece, ring.position + headSize)
        ring.commit(Form.Piece, headSize + piece.length, 0, 0)
        next.moved += piece.length
      }
      next.moved = Math.max(next.moved, 0)
      if (isMoved(next)) this.#backlogStart++
    }
    if (2 * this.#backlogStart >= this.#backlog.length) {
      this.#backlog = this.#backlog.slice(this.#backlogStart)
      this.#backlogStart = 0
    }
    // Check `isReady` afterwards: the room may have come first.
    if (this.hasBacklog()) store(ring.words, starvedWord, 1)
    this.#peer.ring()
  }

  #assemble(piece: Uint8Array): [Frame?, Uint8Array?] {
    const message = this.#arriving as Pieces
    unmoved(message).set(piece)
    message.moved += piece.length
    if (!isMoved(message)) return []
    this.#arriving = undefined
    const { frame, body } = message
    return [this.#codec.unpack(new FrameBuffer(frame.length, frame.buffer), 0, frame.length), body]
  }
}

const isMoved = ({ frame, body, moved }: Pieces): boolean => moved === frame.length + (body?.length ?? 0)

const unmoved = ({ frame, body, moved }: Pieces): Uint8Array =>
  moved < frame.length ? frame.subarray(moved) : (body as Uint8Array).subarray(moved - frame.length)

const slabSize = 256 * 1024
const pageSize = 4096
let slab = new ArrayBuffer(0)
let slabBytes = new Uint8Array(slab)
let slabUsed = 0

/** Small bodies share slabs, like Node's own buffers: an ArrayBuffer each would double the cost of a request. */
function allocateBody(size: number): Uint8Array {
  if (size === 0 || size > slabSize / 8) return new Uint8Array(newUntransferable(size))
  if (slabUsed + size > slabBytes.length) {
    slab = newUntransferable(slabSize)
    slabBytes = new Uint8Array(slab)
    slabUsed = 0
  }
  const body = new Uint8Array(slab, slabUsed, size)
  slabUsed += padded(size)
  return body
}

/** Takes the page fault for the next body now, while this thread has nothing to do but wait for it. */
export function prepareForBody(): void {
  if (slabUsed + pageSize < slabBytes.length) slabBytes[slabUsed + pageSize] = 0
}

/** A caller who transferred one body's buffer would empty bodies in the module map. */
function newUntransferable(size: number): ArrayBuffer {
  // Filling it with zeros would take all its page faults within one request.
  const buffer = Buffer.allocUnsafeSlow(size).buffer as ArrayBuffer
  markAsUntransferable(buffer)
  return buffer
}
