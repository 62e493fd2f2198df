import { fromUtf16, survivesUtf8, toUtf16 } from './data-format.ts'
import type { Frame } from './frames.ts'

// This entry leaves out the native addon and the streams, which take longer to load than they save.
const { Packr, REUSE_BUFFER_MODE } = require('msgpackr/index-no-eval') as typeof import('msgpackr')
const packr = new Packr({ useRecords: false, copyBuffers: true })

/** Stands for the string that was last sent in the same position. Frames hold no booleans of their own. */
const repeated = true

/** The bytes from `start` to `end` are a frame, until the next one is packed. */
export type PackedFrame = Uint8Array & { start: number; end: number }

/** Packs the frames that go one way and unpacks those that come back, each in order. */
export class FrameCodec {
  readonly #sent: unknown[] = []
  readonly #received: unknown[] = []

  /** Uses the frame up. */
  pack(frame: Frame): PackedFrame {
    const fields: unknown[] = frame
    for (let i = 1; i < fields.length; i++) {
      const field = fields[i]
      if (typeof field !== 'string') continue
      // Strings are most of the cost of a frame, and referrers and types come in runs.
      if (field === this.#sent[i]) fields[i] = repeated
      else {
        this.#sent[i] = field
        if (!survivesUtf8(field)) fields[i] = toUtf16(field)
      }
    }
    return packr.pack(fields, REUSE_BUFFER_MODE) as Uint8Array as PackedFrame
  }

  unpack(bytes: Uint8Array, length: number): Frame {
    const fields: unknown[] = packr.unpack(bytes, length)
    for (let i = 1; i < fields.length; i++) {
      const field = fields[i]
      if (field === repeated) fields[i] = this.#received[i]
      else if (typeof field === 'string') this.#received[i] = field
      else if (field instanceof Uint8Array) this.#received[i] = fields[i] = fromUtf16(field)
    }
    return fields as Frame
  }
}
