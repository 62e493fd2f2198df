import { type Ask, type Call, edgeOf, originOf, scopeOf, toCall } from '../protocol/call.ts'
import { type Content, Flag, prefetchId } from '../protocol/frames.ts'
import { type ModuleRequest, types } from '../protocol/messages.ts'
import { staticImports, textOf, topLevelRequires } from '../protocol/source-text.ts'
import { NameTable } from '../system/name-table.ts'
import { orNothing } from '../system/or-nothing.ts'
import { Allowance } from './allowance.ts'
import type { Realm } from './realm.ts'

/** What an edge costs the host in memory beside its text and its body, roughly. */
export const edgeWeight = 512

/** Started between two looks at the bus, so that a request from the host never queues behind much. */
const batchSize = 16
/** Bytes that the host may hold without having asked for them. */
const maxUnconsumed = 64 * 1024 * 1024

/** The lexer needs three times a body's size in memory, and keeps most of that. */
const maxScanned = 2 * 1024 * 1024
const headSize = 128 * 1024
const upToLastImport = /^.*\b(?:from|import) ?(['"])[^'"\n]+\1(?=[;\r\n])/s

/** Of a very large body, only the imports at its start are prefetched. */
function partToScan(body: Content): string {
  if (body.length <= maxScanned) return textOf(body)
  const head = typeof body === 'string' ? body.slice(0, headSize) : body.subarray(0, headSize)
  return upToLastImport.exec(textOf(head))?.[0] ?? ''
}

export function importsIn(key: string, type: string, body: Content): ModuleRequest[] {
  try {
    return (type === types.commonjs ? topLevelRequires : staticImports)(key, partToScan(body))
  } catch {
    // The engine reports bad source in its own words, when it gets there.
    return []
  }
}

/** With attributes, the same specifier names another module, which the program may import much later. */
export const isPlainImport = ({ kind, attributes }: ModuleRequest): boolean => kind !== 'require' && !attributes

/** Settles with what a prefetch threw, or with nothing once it is on its way to the host. */
type Outcome = Promise<unknown>

/** Asked by the host itself, or prefetched in vain: either way prefetch leaves it alone. */
const left = 'left'
const sent: Outcome = Promise.resolve()
/** A prefetch wants what the request that led to it did. */
const inheritedFlags = Flag.WithBody | Flag.Prefetch | Flag.Compile | Flag.WithBasis

/** What prefetch has done for one scope. */
interface Progress {
  edges: NameTable<Outcome | typeof left>
  /** The static imports that it has been through, by the key of their module. */
  readonly followed: Map<string, readonly ModuleRequest[]>
  readonly allowance: Allowance | undefined
}

export interface PrefetchSetup {
  readonly realm: Realm
  /** Wakes the thread, which has prefetches to start. */
  wake(): void
  /** Whether the host can answer this by itself, so that it need not be prefetched. */
  isKnownToHost?(call: Call): boolean
}

/** Resolves the static imports and top-level `require` calls of delivered bodies before the engine asks for them. */
export class Prefetcher {
  readonly #fetch: (ask: Ask) => Outcome
  readonly #setup: PrefetchSetup
  /** By scope, from its first request until it is closed. */
  readonly #progress = new Map<string, Progress>()
  /** A stack, because engines go depth first. */
  readonly #waiting: Ask[] = []
  /** The imports of the bodies sent since the last batch, in order. The first of them belongs on top of the stack. */
  readonly #found: Ask[] = []
  readonly #inFlight = new Set<Call>()
  #unconsumed = 0

  constructor(fetch: (ask: Ask) => Outcome, setup: PrefetchSetup) {
    this.#fetch = fetch
    this.#setup = setup
  }

  /** Whether `run` has anything to start. */
  isReady(): boolean {
    const isAnyLeft = this.#waiting.length > 0 || this.#found.length > 0
    return (
      isAnyLeft && this.#inFlight.size < this.#setup.realm.settings.prefetchWidth && this.#unconsumed < maxUnconsumed
    )
  }

  follow({ flags, call: { platform, scope } }: Ask, key: string, imports: readonly ModuleRequest[]): void {
    const progress = imports.length > 0 ? this.#progress.get(scope) : undefined
    if (!progress) return
    progress.followed.set(key, imports)
    for (const { specifier, attributes, kind } of imports) {
      const text = key.length + 2 * specifier.length + (attributes ? JSON.stringify(attributes).length : 0)
      if (progress.allowance?.spend(edgeWeight + text) === false) break
      // The engine meets a request that is past a limit when it gets there.
      const call = orNothing(() => toCall({ referrer: key, specifier, attributes, kind, platform }, undefined, scope))
      // The program runs before it comes to a `require`, so the host has to check the answer.
      const wanted = (flags & inheritedFlags) | (kind === 'require' ? Flag.WithBasis : 0)
      if (call) this.#found.push({ id: prefetchId, flags: wanted, call, known: undefined })
    }
    if (this.isReady()) this.#setup.wake()
  }

  /** Takes a request that the host expects to make. */
  add(ask: Ask): void {
    this.expect(ask.call)
    this.#found.push(ask)
  }

  followOnce(ask: Ask, key: string, imports: readonly ModuleRequest[]): void {
    if (!this.#progress.get(ask.call.scope)?.followed.has(key)) this.follow(ask, key, imports)
  }

  /** An engine asks for these as soon as it has their module, before any code runs that could write a file. */
  isStaticImport({ scope, referrer, specifier, kind }: Call): boolean {
    const imports = kind === 'import' ? this.#progress.get(scope)?.followed.get(referrer as string) : undefined
    return imports?.some((one) => one.specifier === specifier && isPlainImport(one)) === true
  }

  /** Counts what the host is sent unasked, until it says that it has used that. */
  charge(weight: number): number {
    this.#unconsumed += weight
    return weight
  }

  /** The host asks for an edge. Returns its prefetch, if one is in flight or on its way to the host. */
  claim(call: Call, consumed: number): Outcome | undefined {
    this.#unconsumed -= consumed
    const { edges, followed } = this.#progressOf(call.scope)
    if (followed.size === 0) return undefined
    const edge = edgeOf(call)
    const state = edges.get(call.referrer, edge)
    if (state === undefined) edges.set(call.referrer, edge, left)
    // Prefetch asks without `data`, so its answer is not the answer to a request that has some.
    return state === left || call.data !== null ? undefined : state
  }

  /** The host asks for a body, which no prefetch has brought but whose imports may be followed. */
  expect({ scope }: Call): undefined {
    this.#progressOf(scope)
  }

  run(): void {
    while (this.#found.length > 0) this.#waiting.push(this.#found.pop() as Ask)
    for (let started = 0; started < batchSize && this.#waiting.length > 0 && this.isReady(); ) {
      const ask = this.#waiting.pop() as Ask
      const edge = edgeOf(ask.call)
      const { edges, allowance } = this.#progress.get(ask.call.scope) ?? {}
      if (!edges || allowance?.spend(0) === false || edges.get(ask.call.referrer, edge) !== undefined) continue
      if (this.#setup.isKnownToHost?.(ask.call)) continue
      started++
      this.#start(ask, edge, edges)
    }
  }

  /** Starts no more for a scope. */
  end(scope: string): void {
    if (scope) this.#progress.delete(scope)
  }

  hasEnded(scope: string): boolean {
    return scope !== '' && !this.#progress.has(scope)
  }

  allowanceOf(scope: string): Allowance | undefined {
    return this.#progress.get(scope)?.allowance
  }

  /** How many are in flight for other edges than this one. */
  countOthers(origin: number): number {
    return [...this.#inFlight].filter((call) => call.origin !== origin).length
  }

  /** The host has dropped all that it had not asked for. */
  reset(): void {
    for (const progress of this.#progress.values()) progress.edges = new NameTable()
    this.#waiting.length = this.#found.length = 0
    this.#unconsumed = 0
  }

  #progressOf(scope: string): Progress {
    const known = this.#progress.get(scope)
    if (known) return known
    const limit = scope ? scopeOf(scope).memoryLimit : undefined
    const allowance = limit ? new Allowance(limit) : undefined
    const progress: Progress = { edges: new NameTable(), followed: new Map(), allowance }
    this.#progress.set(scope, progress)
    return progress
  }

  #start(ask: Ask, edge: string, edges: Progress['edges']): void {
    const { call } = ask
    const { realm, wake } = this.#setup
    call.origin = originOf(call)
    realm.activity.countPrefetches(1)
    const outcome = this.#fetch(ask)
    this.#inFlight.add(call)
    edges.set(call.referrer, edge, outcome)
    void outcome.then((error) => {
      // A failure is not kept: if the host ever asks, the loaders answer as things are then.
      edges.set(call.referrer, edge, error === undefined ? sent : left)
      this.#inFlight.delete(call)
      realm.activity.countPrefetches(-1)
      if (this.isReady()) wake()
    })
  }
}
