let crypto: typeof import('node:crypto') | undefined

/** SHA-256, in hexadecimal. node:crypto takes milliseconds to load, so a run that hashes nothing goes without it. */
export function digest(content: string | Uint8Array): string {
  crypto ??= require('node:crypto') as typeof import('node:crypto')
  return crypto.hash('sha256', content)
}

/**
 * 53 bits that tell damaged or different bytes, and nothing against an enemy. Loading node:zlib for its checksum would
 * be a tenth of a small warm run.
 */
export function checksum(bytes: Uint8Array): number {
  const { buffer, byteOffset, length } = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes)
  const words = new Int32Array(buffer, byteOffset, length >>> 2)
  let mixed = length
  let sum = 0
  for (let at = words.length << 2; at < length; at++) mixed = Math.imul(mixed, 257) + (bytes[at] as number)
  for (let at = 0; at < words.length; at++) {
    mixed = Math.imul(mixed ^ (words[at] as number), 0x9e3779b1)
    mixed ^= mixed >>> 15
    sum = (sum + mixed) | 0
  }
  return (sum >>> 11) * 2 ** 32 + (mixed >>> 0)
}
