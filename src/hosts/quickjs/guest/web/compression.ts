// zlib runs in the guest, so all that a stream holds or inflates to is within the engine's own limits.
import {
  Z_BUF_ERROR,
  Z_DEFAULT_STRATEGY,
  Z_FINISH,
  Z_NO_FLUSH,
  Z_OK,
  Z_STREAM_END,
  ZStream,
  zlibDeflate,
  zlibDeflateInit2,
  zlibInflate,
  zlibInflateInit2,
} from 'pako'
import { bytesOf } from '../../../../protocol/tagged.ts'
import { type Core, checkBinary, typeError } from '../parts.ts'
import { expose } from './interfaces.ts'

/** zlib takes the format from the sign and size of its window. */
const windowBits: Record<string, number> = { deflate: 15, 'deflate-raw': -15, gzip: 31 }
const chunkBytes = 16 * 1024
const [usualLevel, deflateMethod, usualMemory] = [6, 8, 8]

function windowFor(format: unknown): number {
  if (Object.hasOwn(windowBits, `${format}`)) return windowBits[`${format}`] as number
  throw typeError(`The format must be deflate, deflate-raw or gzip. Received ${format}`, 'ERR_INVALID_ARG_VALUE')
}

function transformerFor(stream: ZStream, step: typeof zlibInflate): Transformer {
  let hasEnded = false

  function feed(input: Uint8Array, isLast: boolean, controller: TransformStreamDefaultController): void {
    Object.assign(stream, { input, next_in: 0, avail_in: input.length })
    for (let isFull = true; isFull && !hasEnded; isFull = stream.avail_out === 0) {
      const output = new Uint8Array(chunkBytes)
      Object.assign(stream, { output, next_out: 0, avail_out: chunkBytes })
      const status = step(stream, isLast ? Z_FINISH : Z_NO_FLUSH)
      hasEnded = status === Z_STREAM_END
      if (!hasEnded && status !== Z_OK && status !== Z_BUF_ERROR) throw typeError(stream.msg, 'Z_DATA_ERROR')
      if (stream.next_out > 0) controller.enqueue(output.slice(0, stream.next_out))
    }
    if (stream.avail_in > 0) throw typeError('There is more after the end of the compressed data', 'Z_DATA_ERROR')
    if (isLast && !hasEnded) throw typeError('unexpected end of file', 'Z_BUF_ERROR')
  }

  return {
    transform: (chunk, controller) => feed(bytesOf(checkBinary(chunk)), false, controller),
    flush: (controller) => feed(new Uint8Array(), true, controller),
  }
}

export function create({ use }: Core): object {
  const { Transform } = use('streams')

  class CompressionStream extends Transform {
    constructor(format: unknown) {
      const stream = new ZStream()
      zlibDeflateInit2(stream, usualLevel, deflateMethod, windowFor(format), usualMemory, Z_DEFAULT_STRATEGY)
      super(transformerFor(stream, zlibDeflate))
    }
  }

  class DecompressionStream extends Transform {
    constructor(format: unknown) {
      const stream = new ZStream()
      zlibInflateInit2(stream, windowFor(format))
      super(transformerFor(stream, zlibInflate))
    }
  }

  return expose({ CompressionStream, DecompressionStream })
}
