let crypto: typeof import('node:crypto') | undefined

/** SHA-256, in hexadecimal. node:crypto takes milliseconds to load, so a run that hashes nothing goes without it. */
export function digest(content: string | Uint8Array): string {
  crypto ??= require('node:crypto') as typeof import('node:crypto')
  return crypto.hash('sha256', content)
}
