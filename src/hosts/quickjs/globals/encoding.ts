import { asBytes, asCount, asText, type HostFunctions } from './arguments.ts'

/** No encoding has a character of more than four bytes. */
const MAX_UNFINISHED_BYTES = 3

/** The guest drops the byte order mark, as only it knows where a stream starts. */
const decoderFor = (encoding: unknown, fatal = false) => new TextDecoder(asText(encoding), { fatal, ignoreBOM: true })

/** Gives the text, and how many bytes at the end the guest must send again. So the host keeps no decoder alive. */
function decodePart(encoding: unknown, fatal: boolean, bytes: Buffer): [text: string, unfinished: number] {
  // This encoding has modes, so a part cannot be decoded without all that came before.
  if (encoding === 'iso-2022-jp') return ['', bytes.length]
  const text = decoderFor(encoding, fatal).decode(bytes, { stream: true })
  for (let unfinished = 0; unfinished <= Math.min(MAX_UNFINISHED_BYTES, bytes.length); unfinished++) {
    if (decoderFor(encoding).decode(bytes.subarray(0, bytes.length - unfinished)) === text) return [text, unfinished]
  }
  return ['', bytes.length]
}

export const encodingFunctions: HostFunctions = {
  encode: (text, encoding = 'utf8') => Buffer.from(asText(text), asText(encoding) as BufferEncoding).toString('latin1'),
  encodeInto(text, room) {
    const bytes = Buffer.alloc(Math.min(asCount(room), Buffer.byteLength(asText(text))))
    const { read, written } = new TextEncoder().encodeInto(asText(text), bytes)
    return [read, bytes.toString('latin1', 0, written)]
  },
  encodingOf: (label) => decoderFor(label).encoding,
  decode: (encoding, fatal, bytes, stream) =>
    stream
      ? decodePart(encoding, fatal === true, asBytes(bytes))
      : [decoderFor(encoding, fatal === true).decode(asBytes(bytes)), 0],
  atob: (text) => atob(asText(text)),
  btoa: (text) => btoa(asText(text)),
}
