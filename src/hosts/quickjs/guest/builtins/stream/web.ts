import { globalsNamed } from '../internal/globals.ts'

export default globalsNamed(
  'ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest ReadableStreamDefaultController ' +
    'ReadableStreamDefaultReader ReadableByteStreamController WritableStream WritableStreamDefaultController ' +
    'WritableStreamDefaultWriter TransformStream TransformStreamDefaultController ByteLengthQueuingStrategy ' +
    'CountQueuingStrategy TextDecoderStream TextEncoderStream CompressionStream DecompressionStream',
)
