import { fileURLToPath } from 'node:url'

/** The file that a key names, if it names one. A query or fragment is no part of it. */
export function pathOfKey(key: string): string | undefined {
  if (!key.startsWith('file:')) return undefined
  try {
    return fileURLToPath(key)
  } catch {
    // A loader may make up a key that no file could have.
    return undefined
  }
}
