let crypto: typeof import('node:crypto') | undefined

/** SHA-256, in hexadecimal. node:crypto takes milliseconds to load, so a run that hashes nothing goes without it. */
export function digest(content: string | Uint8Array): string {
  crypto ??= require('node:crypto') as typeof import('node:crypto')
  return crypto.hash('sha256', content)
}

let zlib: typeof import('node:zlib') | undefined

/** Tells damaged bytes, and nothing against an enemy. */
export function checksum(content: string | Uint8Array): number {
  zlib ??= process.getBuiltinModule('node:zlib')
  return zlib.crc32(content)
}
