import { typeError } from './checks.ts'

/** Well under the engine's limit on the number of arguments. */
const CHUNK_BYTES = 8192

/** Bytes cross to the host as a string with one character for each. */
export function packBytes(input: unknown): string {
  let bytes: Uint8Array
  if (ArrayBuffer.isView(input)) bytes = new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
  else if (input instanceof ArrayBuffer || input instanceof SharedArrayBuffer) bytes = new Uint8Array(input)
  else throw typeError('The input must be an instance of ArrayBuffer or ArrayBufferView')
  const chunks: string[] = []
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
    chunks.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHUNK_BYTES)))
  }
  return chunks.join('')
}

export function unpackBytes(packed: string, bytes: Uint8Array = new Uint8Array(packed.length)): Uint8Array {
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at)
  return bytes
}
