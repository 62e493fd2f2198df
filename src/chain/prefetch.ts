import { type Ask, type Call, edgeOf, originOf, toCall } from '../protocol/call.ts'
import { type Content, Flag } from '../protocol/frames.ts'
import type { ModuleRequest } from '../protocol/messages.ts'
import { staticImports } from '../protocol/source-text.ts'
import { NameTable } from '../system/name-table.ts'
import type { Activity } from './activity.ts'
import { textOf } from './body.ts'

/** Stands for the id of a request that the host has not made. */
export const prefetchId = 0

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

/** Settles with what a prefetch threw, or with nothing once it is on its way to the host. */
type Outcome = Promise<unknown>

/** Asked by the host itself, or prefetched in vain: either way prefetch leaves it alone. */
const left = 'left'
const sent: Outcome = Promise.resolve()
/** A prefetch wants what the request that led to it did. */
const inheritedFlags = Flag.WithBody | Flag.Prefetch | Flag.Compile | Flag.WithBasis

interface PrefetchSetup {
  readonly activity: Activity
  readonly prefetchWidth: number
  wake(): void
}

/** Resolves the static imports of delivered bodies before the engine asks for them. */
export class Prefetcher {
  readonly #fetch: (ask: Ask) => Outcome
  readonly #setup: PrefetchSetup
  #edges = new NameTable<Outcome | typeof left>()
  /** A stack, because engines go depth first. */
  readonly #waiting: Ask[] = []
  /** The imports of the bodies sent since the last batch, in order. The first of them belongs on top of the stack. */
  readonly #found: Ask[] = []
  #isUsed = false
  readonly #inFlight = new Set<Call>()
  #unconsumed = 0

  constructor(fetch: (ask: Ask) => Outcome, setup: PrefetchSetup) {
    this.#fetch = fetch
    this.#setup = setup
  }

  /** Whether `run` has anything to start. */
  isReady(): boolean {
    const isAnyLeft = this.#waiting.length > 0 || this.#found.length > 0
    return isAnyLeft && this.#inFlight.size < this.#setup.prefetchWidth && this.#unconsumed < maxUnconsumed
  }

  /** `imports` are the body's, if they are known already. */
  follow({ flags, call: { platform } }: Ask, key: string, body: Content, imports?: ModuleRequest[]): void {
    try {
      for (const { specifier, attributes } of imports ?? staticImports(key, partToScan(body))) {
        const call = toCall({ referrer: key, specifier, attributes, platform })
        this.#found.push({ id: prefetchId, flags: flags & inheritedFlags, call, known: undefined })
        this.#isUsed = true
      }
    } catch {
      // The engine reports bad source in its own words, when it gets there.
    }
    if (this.isReady()) this.#setup.wake()
  }

  /** Counts what the host is sent unasked, until it says that it has used that. */
  charge(weight: number): number {
    this.#unconsumed += weight
    return weight
  }

  /** The host asks for an edge. Returns its prefetch, if one is in flight or on its way to the host. */
  claim(call: Call, consumed: number): Outcome | undefined {
    this.#unconsumed -= consumed
    if (!this.#isUsed || call.kind !== 'import') return undefined
    const edge = edgeOf(call)
    const state = this.#edges.get(call.referrer, edge)
    if (state === undefined) this.#edges.set(call.referrer, edge, left)
    // Prefetch asks without `data`, so its answer is not the answer to a request that has some.
    return state === left || call.data !== null ? undefined : state
  }

  run(): void {
    while (this.#found.length > 0) this.#waiting.push(this.#found.pop() as Ask)
    for (let started = 0; started < batchSize && this.#waiting.length > 0 && this.isReady(); ) {
      const ask = this.#waiting.pop() as Ask
      const edge = edgeOf(ask.call)
      if (this.#edges.get(ask.call.referrer, edge) !== undefined) continue
      started++
      this.#start(ask, edge)
    }
  }

  /** How many are in flight for other edges than this one. */
  countOthers(origin: number): number {
    return [...this.#inFlight].filter((call) => call.origin !== origin).length
  }

  /** The host has dropped all that it had not asked for. */
  reset(): void {
    this.#edges = new NameTable()
    this.#waiting.length = this.#found.length = 0
    this.#unconsumed = 0
  }

  #start(ask: Ask, edge: string): void {
    const { call } = ask
    const { activity, wake } = this.#setup
    const edges = this.#edges
    call.origin = originOf(call)
    this.#inFlight.add(call)
    activity.countPrefetches(1)
    const outcome = this.#fetch(ask)
    edges.set(call.referrer, edge, outcome)
    void outcome.then((error) => {
      // A failure is not kept: if the host ever asks, the loaders answer as things are then.
      edges.set(call.referrer, edge, error === undefined ? sent : left)
      this.#inFlight.delete(call)
      activity.countPrefetches(-1)
      if (this.isReady()) wake()
    })
  }
}
