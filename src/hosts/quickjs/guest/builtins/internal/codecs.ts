// What the buffer package does byte by byte, an interpreter does slowly. The build has it call these instead.
import { bytesToText, textToBytes } from '../../../values.ts'
import type { Core } from '../../parts.ts'

declare const core: Core

/** Below this length, a call to the host costs more than it saves. */
const short = 48
/** Whole groups of base64 and whole units of UTF-16, and little for the host to hold. */
const partBytes = 48 * 1024
let decoder: TextDecoder | undefined

const viewOf = (buffer: Uint8Array, start: number, end: number): Uint8Array =>
  new Uint8Array(buffer.buffer, buffer.byteOffset + start, Math.min(end, buffer.length) - start)

const encode = (text: string, encoding: BufferEncoding) =>
  new Uint8Array(core.ask<ArrayBuffer>('encode', text, encoding))

const sliceAs =
  (encoding: BufferEncoding, native?: (this: Uint8Array, options?: object) => string, options?: object) =>
  (buffer: Uint8Array, start: number, end: number): string => {
    if (native) return native.call(viewOf(buffer, start, end), options)
    const parts: string[] = []
    for (let at = start; at < end; at += partBytes) {
      parts.push(core.ask('bytesAs', bytesToText(viewOf(buffer, at, Math.min(at + partBytes, end))), encoding))
    }
    return parts.join('')
  }

/** Only QuickJS-ng has these. */
const { toBase64, toHex } = Object(Uint8Array.prototype)

export const asciiSlice = sliceAs('ascii')
export const base64Slice = sliceAs('base64', toBase64)
export const base64urlSlice = sliceAs('base64url', toBase64, { alphabet: 'base64url', omitPadding: true })
export const hexSlice = sliceAs('hex', toHex)
export const utf16leSlice = sliceAs('utf16le')
export const latin1Slice = (buffer: Uint8Array, start: number, end: number) => bytesToText(viewOf(buffer, start, end))

export const asciiToBytes = (text: string) => (text.length < short ? textToBytes(text) : encode(text, 'latin1'))
export const base64ToBytes = (text: string) => encode(text, 'base64')
export const utf16leToBytes = (text: string, room: number) => encode(text.slice(0, room >> 1), 'utf16le')
export const hexWrite = (buffer: Uint8Array, text: string, offset: number, length: number): number =>
  blitBuffer(encode(text, 'hex'), buffer, offset, length)

/** At most `room` bytes, of whole characters. */
export function utf8ToBytes(text: string, room = Infinity): Uint8Array {
  const isPlain = text.length < short && !/[\u0080-\uffff]/.test(text)
  const bytes = isPlain ? textToBytes(text) : encode(text, 'utf8')
  if (bytes.length <= room) return bytes
  let end = room
  while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--
  return bytes.subarray(0, end)
}

export function utf8Slice(buffer: Uint8Array, start: number, end: number): string {
  const bytes = viewOf(buffer, start, end)
  if (bytes.length < short && bytes.every((byte) => byte < 0x80)) return Reflect.apply(String.fromCharCode, null, bytes)
  decoder ??= new (core.use('encoding').TextDecoder)('utf-8', { ignoreBOM: true })
  return decoder.decode(bytes)
}

export function blitBuffer(source: Uint8Array, target: Uint8Array, offset: number, length: number): number {
  const count = Math.max(0, Math.min(length, source.length, target.length - offset))
  target.set(count === source.length ? source : source.subarray(0, count), offset)
  return count
}
