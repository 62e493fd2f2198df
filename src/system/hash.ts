/** A quick 32-bit hash of a name. Never 0. */
export function fingerprint(name: string, seed = 0): number {
  let hash = seed
  for (let i = 0; i < name.length; i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1)
    hash ^= hash >>> 15
  }
  return hash || 1
}

let crypto: typeof import('node:crypto') | undefined

/** SHA-256, in hexadecimal. node:crypto takes milliseconds to load, so a run that hashes nothing goes without it. */
export function digest(content: string | Uint8Array): string {
  crypto ??= require('node:crypto') as typeof import('node:crypto')
  return crypto.hash('sha256', content)
}
