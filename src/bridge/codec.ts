// A frame's fields, one after another. Each is a 32-bit word that gives its form and size, and then its content:
// a whole number, UTF-16 text (the only exact form of a JavaScript string), or a msgpackr tree for `data` and errors.
// Most frames hold no tree. Packing those with msgpackr too would add half to a round trip and 7 ms to start-up.
import type { Packr } from 'msgpackr'
import type { Frame } from '../protocol/frames.ts'

enum Form {
  Null,
  Integer,
  Text,
  /** The text that was last sent in the same position: referrers and types come in runs. */
  RepeatedText,
  Tree,
}

const formBits = 3
const formMask = (1 << formBits) - 1
const wordSize = 4
/** Up to this length a loop beats a native call. */
const shortText = 32
const usualSize = 8192
/** A list for the code units of each short length. */
const shortCodes = Array.from({ length: shortText + 1 }, (_, length) => Array.from({ length }, () => 0))

let packr: Packr | undefined

function trees(): Packr {
  // This entry leaves out the native addon and the streams, which take longer to load than they save.
  packr ??= new (require('msgpackr/index-no-eval') as typeof import('msgpackr')).Packr({ copyBuffers: true })
  return packr
}

/** Memory for a frame, seen as bytes, as words and as UTF-16 code units. */
export class FrameBuffer {
  readonly bytes: Buffer
  readonly words: Int32Array
  readonly units: Uint16Array
  readonly #memory: ArrayBufferLike
  readonly #offset: number

  constructor(size: number, memory: ArrayBufferLike = new ArrayBuffer(wordsFor(size) * wordSize), offset = 0) {
    this.#memory = memory
    this.#offset = offset
    this.bytes = Buffer.from(memory, offset, wordsFor(size) * wordSize)
    this.words = new Int32Array(memory, offset, wordsFor(size))
    this.units = new Uint16Array(memory, offset, 2 * wordsFor(size))
  }

  /** `length` code units from byte `start`. */
  text(start: number, length: number): string {
    const codes = shortCodes[length]
    if (!codes) return this.bytes.toString('utf16le', start, start + 2 * length)
    const { units } = this
    for (let unit = 0; unit < length; unit++) codes[unit] = units[(start >> 1) + unit] as number
    return String.fromCharCode.apply(null, codes)
  }

  /** Cheaper than `subarray`. */
  view(start: number, size: number): Uint8Array {
    return new Uint8Array(this.#memory, this.#offset + start, size)
  }
}

const wordsFor = (bytes: number): number => (bytes + wordSize - 1) >>> 2

/** Packs the frames that go one way and unpacks those that come back, each in order. */
export class FrameCodec {
  /** Holds the frame that was packed last. */
  packed = new FrameBuffer(usualSize)
  readonly #usual = this.packed
  readonly #sent: string[] = []
  readonly #received: string[] = []

  /** Packs a frame into `packed` and returns its size. */
  pack(frame: Frame): number {
    this.packed = this.#usual
    let at = 0
    for (let i = 0; i < frame.length; i++) {
      const field = frame[i]
      if (typeof field === 'number') {
        const { words } = this.#room(at, wordSize)
        words[at++] = Form.Integer
        words[at++] = field
      } else if (field === null) this.#room(at, 0).words[at++] = Form.Null
      else if (field === this.#sent[i]) this.#room(at, 0).words[at++] = Form.RepeatedText
      else if (typeof field === 'string') {
        this.#sent[i] = field
        const { words, units, bytes } = this.#room(at, 2 * field.length)
        words[at++] = (field.length << formBits) | Form.Text
        if (field.length > shortText) bytes.write(field, at * wordSize, 'utf16le')
        else for (let unit = 0; unit < field.length; unit++) units[2 * at + unit] = field.charCodeAt(unit)
        at += wordsFor(2 * field.length)
      } else {
        const tree = trees().pack(field)
        const { words, bytes } = this.#room(at, tree.length)
        words[at++] = (tree.length << formBits) | Form.Tree
        at += wordsFor(tree.copy(bytes, at * wordSize))
      }
    }
    return at * wordSize
  }

  /** Unpacks the bytes from `from`, a multiple of 4, to `end`. The frame shares no memory with them. */
  unpack(buffer: FrameBuffer, from: number, end: number): Frame {
    const { words, bytes } = buffer
    const fields: unknown[] = []
    for (let at = from / wordSize; at * wordSize < end; ) {
      const head = words[at++] as number
      const form: Form = head & formMask
      const i = fields.length
      if (form === Form.Integer) fields.push(words[at++])
      else if (form === Form.Null) fields.push(null)
      else if (form === Form.RepeatedText) fields.push(this.#received[i])
      else {
        const start = at * wordSize
        const length = (head >>> formBits) * (form === Form.Text ? 2 : 1)
        if (form === Form.Text) this.#received[i] = buffer.text(start, length >> 1)
        fields.push(
          form === Form.Text ? this.#received[i] : trees().unpack(Buffer.from(bytes.subarray(start, start + length))),
        )
        at += wordsFor(length)
      }
    }
    return fields as Frame
  }

  /** A buffer with room at word `at` for a field with `size` bytes of content. */
  #room(at: number, size: number): FrameBuffer {
    const needed = (at + 1) * wordSize + size
    if (needed > this.packed.bytes.length) {
      const larger = new FrameBuffer(needed + usualSize)
      larger.words.set(this.packed.words.subarray(0, at))
      this.packed = larger
    }
    return this.packed
  }
}
