// What earlier runs learned from the default resolver and the compilers, as the host and the loader thread both see it.
// Nothing is believed until its basis has been checked against the disk.
import { type Basis, ofReferrer } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import { JournalReader } from '../files/journal-reader.ts'
import { JournalWriter } from '../files/journal-writer.ts'
import { folderOfKey } from '../files/paths.ts'
import { openStore, type Store } from '../files/store.ts'
import { type Call, edgeOf, scopeOf } from '../protocol/call.ts'
import { Flag } from '../protocol/frames.ts'
import { isCompiledSource, type RequestScope } from '../protocol/messages.ts'
import type { ChainSettings } from '../protocol/plan.ts'
import type { Edge } from '../service/module-map.ts'
import { digest } from '../system/hash.ts'

export type KnownEdge = Pick<Edge, 'key' | 'type' | 'flags'>

export interface KnownBody {
  readonly bytes: Uint8Array
  readonly basis: Basis
  /** The specifiers of its static imports that have no attributes. */
  readonly imports: string[]
}

/** Longer names, like those with a query or of `data:` URLs, are more likely a guest's own than a program's. */
const longestSpecifier = 1024
export const isPlainFile = (key: string): boolean => key.startsWith('file:') && !key.includes('?') && !key.includes('#')

/** Two installations of one build may have different compilers. */
const compilersName = `compilers ${new URL('.', import.meta.url)}`

export class Memory {
  readonly reader: JournalReader
  readonly writer: JournalWriter
  readonly disk: Disk
  readonly #settings: ChainSettings
  #lastScope = ''
  #scopeTerms: string | undefined
  /** Requests come in runs, and the same string is found faster than an equal one. */
  #askers: { referrer: string | null; confinement: string; own: string; folder: string } | undefined
  #compilers: string | undefined

  constructor(settings: ChainSettings, disk = new Disk(true)) {
    const { run, roots, cacheFolder, cacheSize, timeout, heapMegabytes, hostFunctions, prefetchWidth, ...deciding } =
      settings
    this.disk = disk
    this.#settings = settings
    const store = openStore(settings) as Store
    // Which folder that is matters only to named loaders, and a chain with those has no memory.
    const untrustedFrom = settings.untrustedFrom !== undefined
    const name = JSON.stringify(['modules', buildId, process.version, { ...deciding, untrustedFrom }])
    this.reader = new JournalReader(store, name)
    this.writer = new JournalWriter(store, name)
  }

  edge(call: Call): KnownEdge | undefined {
    const name = edgeOf(call)
    const shared = this.reader.get(this.askersOf(call, true), name, this.disk)
    const values = (shared ?? this.reader.get(this.askersOf(call, false), name, this.disk))?.values
    return values && { key: values[0] as string, type: values[1] as string, flags: Number(values[2]) }
  }

  body(call: Call, edge: KnownEdge): KnownBody | undefined {
    const found = this.reader.getBytes(this.#groupOf(call, edge), edge.key, this.disk)
    if (!found) return undefined
    const [record, bytes] = found
    return { bytes, basis: edge.flags & Flag.Derived ? record.basis : '', imports: record.values }
  }

  /** The specifiers of a body's static imports, if it is kept. */
  importsOf(call: Call, edge: KnownEdge): string[] | undefined {
    return this.reader.get(this.#groupOf(call, edge), edge.key, this.disk)?.values
  }

  isWorthKeeping({ referrer, specifier }: Call, { key, flags }: KnownEdge): boolean {
    const isKept = flags & Flag.HasBody ? isPlainFile(key) : key.startsWith('node:')
    return isKept && specifier.length <= longestSpecifier && (referrer === null || isPlainFile(referrer))
  }

  keepEdge(call: Call, { key, type, flags }: KnownEdge, basis: Basis): void {
    const isShared = !basis.includes(ofReferrer)
    this.writer.add(this.askersOf(call, isShared), edgeOf(call), [key, type, String(flags)], basis)
  }

  keepBody(call: Call, edge: KnownEdge, { bytes, basis, imports }: KnownBody): void {
    this.writer.add(this.#groupOf(call, edge), edge.key, imports, basis, bytes)
  }

  /** Names the compilers as they are installed, if a run has used those. They are checked once, and not with each body. */
  get compilers(): string | undefined {
    this.#compilers ??= this.reader.get('\0', compilersName, this.disk)?.values[0]
    return this.#compilers
  }

  keepCompilers(basis: Basis): void {
    this.#compilers = digest(basis).slice(0, 16)
    this.writer.add('\0', compilersName, [this.#compilers], basis)
  }

  /** Who gets the same answer: this referrer alone or, if `isShared`, all of its folder that have its rules. */
  askersOf(call: Call, isShared: boolean): string {
    const { referrer } = call
    const confinement = this.#confinementOf(call)
    let askers = this.#askers
    if (askers?.referrer !== referrer || askers.confinement !== confinement) {
      const own = confinement + (referrer ?? '')
      const url = referrer && folderOfKey(referrer)
      const folder = url ? `${isCompiledSource(referrer)} ${confinement}${url}` : own
      this.#askers = askers = { referrer, confinement, own, folder }
    }
    return isShared ? askers.folder : askers.own
  }

  /** A compiler looks at other files as its asker would, so what it makes is that asker's kind's alone. */
  #groupOf(call: Call, { type, flags }: KnownEdge): string {
    return `\0${flags} ${type}${flags & Flag.Derived ? `\0${this.compilers} ${call.platform}${this.#confinementOf(call)}` : ''}`
  }

  /** An answer for a guest holds under the roots and the limit that it was judged by, and its basis has the rest of that verdict. */
  #confinementOf({ platform, scope }: Call): string {
    if (scope !== this.#lastScope) {
      this.#lastScope = scope
      this.#scopeTerms = scope ? `${this.#termsOf(scopeOf(scope))}\n` : undefined
    }
    return platform === 'node' ? '' : (this.#scopeTerms ?? `${this.#settings.roots.join('\0')}\n`)
  }

  /** A scope's own root is stricter about links than the same root of the service. */
  #termsOf({ root, memoryLimit }: RequestScope): string {
    return JSON.stringify([root ?? this.#settings.roots, memoryLimit])
  }
}
