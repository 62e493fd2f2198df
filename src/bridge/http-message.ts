// Frames in the body of an HTTP request or response. Each record is the size of a frame, the size of its body or -1,
// and then those two. Each message has a codec of its own, so that any replica can read it.
import { decodeData, type EncodedData } from '../protocol/data.ts'
import { type Frame, Kind } from '../protocol/frames.ts'
import { limits } from '../protocol/limits.ts'
import { FrameBuffer, FrameCodec } from './codec.ts'

/** Its version changes with any change to the frames or their encoding. */
export const messageType = 'application/vnd.loadline.v2'

export const headers = {
  /** Present if nothing stands between the remote chain and the engine, so that the server may compile TypeScript. */
  finish: 'loadline-finish',
  /** Milliseconds since the client was told that files have changed. Older bodies are no good to it. */
  maxAge: 'loadline-max-age',
} as const

export const messageLimits = {
  requestBytes: 16 * 1024 * 1024,
  /** Frames in one request. */
  batchLength: 256,
  frameBytes: 64 * 1024 * 1024,
} as const

const headSize = 8
const noBody = -1

function headOf(frameSize: number, bodySize: number): Buffer {
  const head = Buffer.allocUnsafe(headSize + frameSize)
  head.writeUInt32LE(frameSize, 0)
  head.writeInt32LE(bodySize, 4)
  return head
}

/** A record with no frame, which shows that the server is still at work. */
export const heartbeat = (): Buffer => headOf(0, noBody)

export class MessageWriter {
  readonly #codec = new FrameCodec()

  /** The record up to its body, which the caller sends next. */
  record(frame: Frame, body?: Uint8Array): Buffer {
    const size = this.#codec.pack(frame)
    const record = headOf(size, body?.length ?? noBody)
    this.#codec.packed.bytes.copy(record, headSize, 0, size)
    return record
  }
}

/** Cuts a message into frames as it arrives. What it gives has yet to be checked. */
export class MessageReader {
  readonly #codec = new FrameCodec()
  readonly #largestBody: number
  #chunks: Buffer[] = []
  #held = 0
  #needed = headSize

  constructor(largestBody: number) {
    this.#largestBody = largestBody
  }

  get isMidRecord(): boolean {
    return this.#held > 0
  }

  *read(chunk: Buffer): Generator<[fields: unknown[], body: Uint8Array | undefined]> {
    this.#chunks.push(chunk)
    this.#held += chunk.length
    while (this.#held >= this.#needed) {
      const bytes = this.#chunks.length === 1 ? (this.#chunks[0] as Buffer) : Buffer.concat(this.#chunks)
      const frameSize = bytes.readUInt32LE(0)
      const bodySize = bytes.readInt32LE(4)
      if (frameSize > messageLimits.frameBytes || bodySize < noBody || bodySize > this.#largestBody) {
        throw new RangeError('a frame or its body is too large')
      }
      const bodyStart = headSize + frameSize
      const end = bodyStart + Math.max(bodySize, 0)
      this.#chunks = [bytes]
      this.#needed = end
      if (this.#held < end) return
      this.#held -= end
      this.#chunks = this.#held > 0 ? [bytes.subarray(end)] : []
      this.#needed = headSize
      if (frameSize === 0) continue
      const frame = new FrameBuffer(frameSize)
      bytes.copy(frame.bytes, 0, headSize, bodyStart)
      const body = bodySize === noBody ? undefined : new Uint8Array(bytes.subarray(bodyStart, end))
      yield [this.#codec.unpack(frame, 0, frameSize), body]
    }
  }
}

type Check = (field: unknown) => boolean

const integer: Check = (field) => Number.isInteger(field)
export const isText = (field: unknown): field is string => typeof field === 'string'
const textOrNull: Check = (field) => field === null || isText(field)
const data: Check = (field) => {
  if (field === null) return true
  if (!Array.isArray(field) || field.length !== 1 || !isTree(field[0], 0, new Set())) return false
  // It throws here, and not later on a thread that expects no such thing.
  decodeData(field as EncodedData)
  return true
}

const call = [integer, integer, textOrNull, isText, data, data, integer, isText]
const shapes: Partial<Record<Kind, Check[]>> = {
  [Kind.Resolve]: [...call, integer],
  [Kind.Read]: [...call, isText, isText, isText],
  [Kind.Result]: [integer, integer, isText, isText, data, isText, isText, isText, integer],
  [Kind.Failure]: [integer, data, isText],
}

/** A list that is met twice could make a small message a vast tree. */
function isTree(tree: unknown, depth: number, seen: Set<unknown>): boolean {
  if (tree === null || tree instanceof Uint8Array) return true
  if (!Array.isArray(tree)) return isText(tree) || typeof tree === 'number' || typeof tree === 'boolean'
  if (depth > limits.dataDepth || seen.has(tree)) return false
  seen.add(tree)
  return tree.every((part) => isTree(part, depth + 1, seen))
}

/** Threads trust each other's frames, but not the network's. Throws unless the fields are a frame of one of these kinds. */
export function checkFrame<K extends Kind>(fields: unknown[], ...kinds: K[]): Extract<Frame, [K, ...unknown[]]> {
  const shape = kinds.includes(fields[0] as K) ? shapes[fields[0] as K] : undefined
  if (shape?.length !== fields.length - 1 || !shape.every((check, index) => check(fields[index + 1]))) {
    throw new TypeError('a frame is malformed')
  }
  return fields as Extract<Frame, [K, ...unknown[]]>
}
