// One end of a bus: two rings, one each way. Neither sending nor receiving ever blocks, so two threads that both
// have a lot to say cannot deadlock. A message is a header of two 32-bit lengths, a frame, and perhaps a body.
import { FrameBuffer, FrameCodec } from '../protocol/codec.ts'
import type { Frame } from '../protocol/frames.ts'
import type { BusEnd } from '../protocol/plan.ts'
import { Doorbell } from './doorbell.ts'
import { RingReader, RingWriter, ringSize } from './ring.ts'
import { allocateBody } from './slabs.ts'

export type Receiver = (frame: Frame, body: Uint8Array | undefined) => void

const frameLength = 0
const bodyLength = 1
const noBody = -1
const headerSize = 8

enum Part {
  Header,
  Frame,
  Body,
}

export const newBusMemory = (capacity: number): SharedArrayBuffer => new SharedArrayBuffer(2 * ringSize(capacity))

export class Bus {
  readonly #writer: RingWriter
  readonly #reader: RingReader
  readonly #peer: Doorbell
  readonly #codec = new FrameCodec()

  /** What did not fit, from `#backlogStart` on. */
  #backlog: Uint8Array[] = []
  #backlogStart = 0

  readonly #headerIn = new FrameBuffer(headerSize)
  readonly #frameScratch = new FrameBuffer()
  #frameIn = this.#frameScratch
  #bodyIn: Uint8Array | undefined
  #part = Part.Header
  #filled = 0

  constructor({ memory, side, peerBell }: BusEnd) {
    const size = memory.byteLength / 2
    this.#writer = new RingWriter(memory, side * size, size)
    this.#reader = new RingReader(memory, (1 - side) * size, size)
    this.#peer = new Doorbell(peerBell)
  }

  /** Whether `pump` has anything to do. */
  isReady(): boolean {
    return this.#reader.isReady() || (this.hasBacklog() && this.#writer.isReady())
  }

  hasBacklog(): boolean {
    return this.#backlog.length > 0
  }

  /** A body that does not fit is kept, not copied, until `pump` has sent it. */
  send(frame: Frame, body?: string | Uint8Array): void {
    const end = this.#codec.pack(frame, headerSize)
    const { packed } = this.#codec
    const placed = typeof body === 'string' && !this.hasBacklog() ? this.#writer.placeText(body, end) : undefined
    const bytes = typeof body !== 'string' ? body : placed === undefined ? Buffer.from(body) : undefined
    packed.words[frameLength] = end - headerSize
    packed.words[bodyLength] = placed ?? bytes?.length ?? noBody
    this.#write(packed.bytes, end, packed.words)
    if (placed) this.#writer.advance(placed)
    else if (bytes) this.#write(bytes, bytes.length)
    this.#publish()
  }

  /** Sends what it can of the backlog and hands over every whole message. `receive` may call `send` and `pump`. */
  pump(receive: Receiver): void {
    if (this.hasBacklog()) this.flush()
    while (this.#reader.isReady()) {
      const isWhole = this.#readMessage()
      if (this.#reader.release()) this.#peer.ring()
      if (!isWhole) return
      const frame = this.#codec.unpack(this.#frameIn, this.#headerIn.words[frameLength] as number)
      const body = this.#bodyIn
      this.#frameIn = this.#frameScratch
      this.#bodyIn = undefined
      receive(frame, body)
    }
  }

  /** Sends what it can of the backlog. */
  flush(): void {
    for (let piece = this.#backlog[this.#backlogStart]; piece; piece = this.#backlog[++this.#backlogStart]) {
      const stopped = this.#writer.transfer(piece, 0, piece.length)
      this.#backlog[this.#backlogStart] = piece.subarray(stopped)
      if (stopped < piece.length) break
    }
    if (2 * this.#backlogStart >= this.#backlog.length) {
      this.#backlog = this.#backlog.slice(this.#backlogStart)
      this.#backlogStart = 0
    }
    this.#publish()
  }

  /** Only a frame has `words`. Its memory is used again for the next, so what does not fit is copied. */
  #write(bytes: Uint8Array, end: number, words?: Int32Array): void {
    const stopped = this.hasBacklog() ? 0 : this.#writer.transfer(bytes, 0, end, words)
    if (stopped === end) return
    const rest = bytes.subarray(stopped, end)
    this.#backlog.push(words ? Buffer.from(rest) : rest)
  }

  #publish(): void {
    this.#writer.publish()
    if (this.hasBacklog()) this.#writer.askForRoom()
    this.#peer.ring()
  }

  /** Continues the message in hand, and returns whether it is whole. */
  #readMessage(): boolean {
    if (this.#part === Part.Header) {
      if (!this.#fill(this.#headerIn.bytes, headerSize, Part.Frame, this.#headerIn.words)) return false
      const frameSize = this.#headerIn.words[frameLength] as number
      const bodySize = this.#headerIn.words[bodyLength] as number
      if (frameSize > this.#frameIn.bytes.length) this.#frameIn = new FrameBuffer(frameSize)
      if (bodySize !== noBody) this.#bodyIn = allocateBody(bodySize)
    }
    if (this.#part === Part.Frame) {
      const { bytes, words } = this.#frameIn
      if (!this.#fill(bytes, this.#headerIn.words[frameLength] as number, Part.Body, words)) return false
    }
    return this.#fill(this.#bodyIn ?? this.#frameIn.bytes, this.#bodyIn?.length ?? 0, Part.Header)
  }

  #fill(bytes: Uint8Array, size: number, next: Part, words?: Int32Array): boolean {
    this.#filled = this.#reader.transfer(bytes, this.#filled, size, words)
    if (this.#filled < size) return false
    this.#filled = 0
    this.#part = next
    return true
  }
}
