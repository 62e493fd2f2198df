// Import maps as the HTML standard has them. The libraries for it let `a/../../z.js` leave a prefix.
import { isRecord, type LoaderError } from '../src/loader/index.ts'
import { failure } from './errors.ts'
import { urlOf } from './urls.ts'

/** From a specifier or a prefix to its URL, or to the reason why it is blocked. */
type Entries = Map<string, string | { blocked: string }>

/** The standard names the web's schemes. An application's own origin has folders just as they do. */
const hasFolders = (url: URL): boolean => url.host !== '' || url.protocol === 'file:'

export class ImportMap {
  readonly #imports: Entries = new Map()
  readonly #scopes = new Map<string, Entries>()
  readonly #integrity = new Map<string, string>()

  /** Takes a map or its JSON. Where there are several, as a page may have, the earlier entry stands. */
  add(source: unknown, base: string, name: string): this {
    const invalid = (problem: string, cause?: unknown) =>
      failure('ERR_INVALID_IMPORT_MAP', `The import map in ${name} is invalid: ${problem}`, cause)
    const membersOf = (value: unknown, what: string): [string, unknown][] => {
      if (!isRecord(value)) throw invalid(`${what} must be an object.`)
      return Object.entries(value)
    }
    let map = source
    try {
      if (typeof source === 'string') map = JSON.parse(source)
    } catch (cause) {
      throw invalid((cause as Error).message, cause)
    }
    const { imports = {}, scopes = {}, integrity = {} } = Object.fromEntries(membersOf(map, 'the whole'))
    addAbsent(this.#imports, entriesOf(membersOf(imports, '"imports"'), base))

    const byScope = new Map<string, Entries>()
    for (const [scope, members] of membersOf(scopes, '"scopes"')) {
      const entries = entriesOf(membersOf(members, `the scope "${scope}"`), base)
      const url = URL.parse(scope, base)
      if (url) byScope.set(url.href, entries)
    }
    for (const [url, entries] of byScope) this.#scopes.set(url, addAbsent(this.#scopes.get(url) ?? new Map(), entries))

    for (const [specifier, hashes] of membersOf(integrity, '"integrity"')) {
      const url = urlOf(specifier, base)
      // A browser only warns of these, and the module then runs unchecked.
      if (!url) throw invalid(`"${specifier}" in "integrity" must be a URL, or start with ./, ../ or /.`)
      if (typeof hashes !== 'string') throw invalid(`the integrity of "${specifier}" must be a string.`)
      if (!this.#integrity.has(url.href)) this.#integrity.set(url.href, hashes)
    }
    return this
  }

  /** The URL that the map gives a specifier, or `undefined` if no entry matches. */
  resolve(specifier: string, referrer: string | undefined): string | undefined {
    const url = urlOf(specifier, referrer)
    const name = url?.href ?? specifier
    const names = !url || hasFolders(url) ? withPrefixes(name) : [name]
    for (const entries of [...this.#scopesOf(referrer), this.#imports]) {
      for (const match of names) {
        const target = entries.get(match)
        if (target === undefined) continue
        if (typeof target !== 'string') throw blocked(specifier, `the entry for '${match}' ${target.blocked}`)
        if (match === name) return target
        const mapped = URL.parse(name.slice(match.length), target)?.href
        if (!mapped?.startsWith(target)) throw blocked(specifier, `it does not stay under the address of '${match}'`)
        return mapped
      }
    }
    return undefined
  }

  /**
   * Checks a module's bytes against the hashes for its URLs: the one requested, and the key that it led to. It cannot
   * wait for a body function, which does not run if the key was first reached by a URL that has no hash.
   */
  async checkIntegrity(
    urls: (string | undefined)[],
    read: () => Promise<Uint8Array | string | undefined>,
  ): Promise<void> {
    for (const url of new Set(urls)) {
      const hashes = url && this.#integrity.get(url)
      const problem = hashes && mismatch(hashes, await read())
      if (problem) throw failure('ERR_INTEGRITY', `${url} fails the import map's integrity: ${problem}`)
    }
  }

  get hasIntegrity(): boolean {
    return this.#integrity.size > 0
  }

  #scopesOf(referrer: string | undefined): Entries[] {
    if (referrer === undefined || this.#scopes.size === 0) return []
    const scopes = referrer.startsWith('data:') ? [referrer] : withPrefixes(referrer)
    return scopes.flatMap((scope) => this.#scopes.get(scope) ?? [])
  }
}

/** The name, and then each start of it that ends in a slash, longest first. */
function withPrefixes(name: string): string[] {
  const names = [name]
  for (let end = name.length - 1; end > 0; end--) if (name[end - 1] === '/') names.push(name.slice(0, end))
  return names
}

function entriesOf(members: [string, unknown][], base: string): Entries {
  const entries: Entries = new Map()
  for (const [key, address] of members) {
    if (key !== '') entries.set(urlOf(key, base)?.href ?? key, targetOf(key, address, base))
  }
  return entries
}

function targetOf(key: string, address: unknown, base: string): string | { blocked: string } {
  if (address === null) return { blocked: 'is null' }
  const url = typeof address === 'string' ? urlOf(address, base)?.href : undefined
  if (url === undefined) return { blocked: 'must be a URL, or start with ./, ../ or /' }
  return key.endsWith('/') && !url.endsWith('/') ? { blocked: 'must end with a slash, as its key does' } : url
}

function addAbsent(entries: Entries, added: Entries): Entries {
  for (const [key, target] of added) if (!entries.has(key)) entries.set(key, target)
  return entries
}

const blocked = (specifier: string, reason: string): LoaderError =>
  failure('ERR_IMPORT_DENIED', `The import map blocks '${specifier}': ${reason}.`)

/** As in a browser, only the strongest algorithm counts, and any one of its hashes will do. */
function mismatch(hashes: string, content: Uint8Array | string | undefined): string | undefined {
  if (content === undefined) return 'it has no body to check.'
  const listed = [...hashes.matchAll(/(?<!\S)(sha\d+)-([\w+/=-]+)/gi)]
  const of = (algorithm: string) => listed.filter(([, name]) => name?.toLowerCase() === algorithm)
  const algorithm = ['sha512', 'sha384', 'sha256'].find((name) => of(name).length > 0)
  if (!algorithm) return `'${hashes}' has no sha256, sha384 or sha512 hash.`
  const actual = process.getBuiltinModule('node:crypto').hash(algorithm, content, 'buffer')
  if (of(algorithm).some(([, , hash = '']) => actual.equals(Buffer.from(hash, 'base64')))) return undefined
  return `expected ${hashes}, but its content has ${algorithm}-${actual.toString('base64')}.`
}
