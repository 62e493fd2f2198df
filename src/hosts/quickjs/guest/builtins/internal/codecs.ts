// What the buffer package does byte by byte, an interpreter does slowly. The build has it call these instead.
import type { Core } from '../../parts.ts'

declare const core: Core

/** Below this length, a call to the host costs more than it saves. */
const short = 48
let decoder: TextDecoder | undefined

/** At most `room` bytes, of whole characters. */
export function utf8ToBytes(text: string, room = Infinity): Uint8Array {
  const isPlain = text.length < short && !/[\u0080-\uffff]/.test(text)
  const bytes = isPlain ? new Uint8Array(text.length) : new (core.use('encoding').TextEncoder)().encode(text)
  if (isPlain) for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at)
  if (bytes.length <= room) return bytes
  let end = room
  while (((bytes[end] ?? 0) & 0xc0) === 0x80) end--
  return bytes.subarray(0, end)
}

export function utf8Slice(buffer: Uint8Array, start: number, end: number): string {
  const bytes = new Uint8Array(buffer.buffer, buffer.byteOffset + start, Math.min(end, buffer.length) - start)
  if (bytes.length < short && bytes.every((byte) => byte < 0x80)) return Reflect.apply(String.fromCharCode, null, bytes)
  decoder ??= new (core.use('encoding').TextDecoder)('utf-8', { ignoreBOM: true })
  return decoder.decode(bytes)
}

export function blitBuffer(source: Uint8Array | number[], target: Uint8Array, offset: number, length: number): number {
  const count = Math.max(0, Math.min(length, source.length, target.length - offset))
  target.set(count === source.length ? source : source.slice(0, count), offset)
  return count
}
