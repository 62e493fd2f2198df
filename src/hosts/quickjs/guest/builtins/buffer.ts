import { globalsNamed } from './internal/globals.ts'

const { Buffer, SlowBuffer, INSPECT_MAX_BYTES, kMaxLength } = require('buffer/index.js') as typeof import('node:buffer')

const bytesOf = (input: ArrayBuffer | ArrayBufferView): Buffer =>
  ArrayBuffer.isView(input) ? Buffer.from(input.buffer, input.byteOffset, input.byteLength) : Buffer.from(input)

/** QuickJS's own limit. */
const kStringMaxLength = 2 ** 30 - 1

export default Object.assign(globalsNamed('atob btoa Blob File'), {
  Buffer,
  SlowBuffer,
  INSPECT_MAX_BYTES,
  kMaxLength,
  kStringMaxLength,
  constants: { MAX_LENGTH: kMaxLength, MAX_STRING_LENGTH: kStringMaxLength },
  isAscii: (input: ArrayBuffer | ArrayBufferView): boolean => bytesOf(input).every((byte) => byte < 0x80),
  isUtf8: (input: ArrayBuffer | ArrayBufferView): boolean => Buffer.from(`${bytesOf(input)}`).equals(bytesOf(input)),
})
