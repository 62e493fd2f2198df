import { failure } from '../errors.ts'
import type { ImportMap } from './import-map.ts'

const strongestFirst = ['sha512', 'sha384', 'sha256']

/**
 * Checks a module's bytes against the map's hashes for its URLs: the one requested, and the key that it led to.
 * It cannot wait for a body function, which does not run if the key was first reached by a URL that has no hash.
 */
export async function checkIntegrity(
  map: ImportMap,
  urls: readonly (string | undefined)[],
  read: () => Promise<Uint8Array | string | undefined>,
): Promise<void> {
  for (const url of new Set(urls)) {
    const hashes = url && map.integrityOf(url)
    const problem = hashes && mismatch(hashes, await read())
    if (problem) throw failure('ERR_INTEGRITY', `${url} fails the import map's integrity: ${problem}`)
  }
}

/** As in a browser, only the strongest algorithm counts, and any one of its hashes will do. */
function mismatch(hashes: string, content: Uint8Array | string | undefined): string | undefined {
  if (content === undefined) return 'it has no body to check.'
  const listed = [...hashes.matchAll(/(?<!\S)(sha\d+)-([\w+/=-]+)/gi)]
  const of = (algorithm: string) => listed.filter(([, name]) => name?.toLowerCase() === algorithm)
  const algorithm = strongestFirst.find((name) => of(name).length > 0)
  if (!algorithm) return `'${hashes}' has no sha256, sha384 or sha512 hash.`
  const actual = process.getBuiltinModule('node:crypto').hash(algorithm, content, 'buffer')
  if (of(algorithm).some(([, , hash = '']) => actual.equals(Buffer.from(hash, 'base64')))) return undefined
  return `expected ${hashes}, but its content has ${algorithm}-${actual.toString('base64')}.`
}
