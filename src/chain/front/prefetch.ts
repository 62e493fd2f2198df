import { staticImports } from '../../loader/static-imports.ts'
import { type Call, edgeOf, originOf, toCall } from '../../protocol/call.ts'
import type { ModuleRequest, Platform } from '../../protocol/messages.ts'
import { NameTable } from '../../system/name-table.ts'
import type { Activity } from '../realm/activity.ts'
import { type Content, textOf } from '../source.ts'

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

/** Asked by the host itself, or prefetched in vain: either way prefetch leaves it alone. */
const left = 'left'
const sent = Promise.resolve()

/** Resolves the static imports of delivered bodies before the engine asks for them. */
export class Prefetcher {
  readonly #fetch: (call: Call) => Promise<number>
  readonly #activity: Activity
  #edges = new NameTable<Promise<void> | typeof left>()
  /** A stack, because engines go depth first. */
  readonly #waiting: Call[] = []
  /** The imports of the bodies sent since the last batch, in order. The first of them belongs on top of the stack. */
  readonly #found: Call[] = []
  #isUsed = false
  readonly #inFlight = new Set<Call>()
  #unconsumed = 0
  maxInFlight = 128
  /** Called when there is work for `start`. */
  onWork = (): void => {}

  /** `fetch` resolves an edge, sends it to the host and returns its weight. */
  constructor(fetch: (call: Call) => Promise<number>, activity: Activity) {
    this.#fetch = fetch
    this.#activity = activity
  }

  get hasWork(): boolean {
    const isAnyLeft = this.#waiting.length > 0 || this.#found.length > 0
    return isAnyLeft && this.#inFlight.size < this.maxInFlight && this.#unconsumed < maxUnconsumed
  }

  /** `imports` are the body's, if they are known already. */
  follow(key: string, body: Content, platform: Platform, imports?: ModuleRequest[]): void {
    try {
      const calls = (imports ?? staticImports(key, partToScan(body))).map(({ specifier, attributes }) =>
        toCall({ referrer: key, specifier, attributes, platform }),
      )
      for (const call of calls) this.#found.push(call)
      this.#isUsed ||= calls.length > 0
    } catch {
      // The engine reports bad source in its own words, when it gets there.
    }
    if (this.hasWork) this.onWork()
  }

  /** The host asks for an edge. Returns its prefetch, if one is in flight or on its way to the host. */
  claim(call: Call, consumed: number): Promise<void> | undefined {
    this.#unconsumed -= consumed
    if (!this.#isUsed || call.kind !== 'import') return undefined
    const edge = edgeOf(call)
    const state = this.#edges.get(call.referrer, edge)
    if (state === undefined) this.#edges.set(call.referrer, edge, left)
    // Prefetch asks without `data`, so its answer is not the answer to a request that has some.
    return state === left || call.data !== null ? undefined : state
  }

  start(): void {
    while (this.#found.length > 0) this.#waiting.push(this.#found.pop() as Call)
    for (let started = 0; started < batchSize && this.#waiting.length > 0 && this.hasWork; ) {
      const call = this.#waiting.pop() as Call
      const edge = edgeOf(call)
      if (this.#edges.get(call.referrer, edge) !== undefined) continue
      started++
      call.origin = originOf(call)
      this.#inFlight.add(call)
      this.#activity.countPrefetches(1)
      const edges = this.#edges
      const finish = (state: Promise<void> | typeof left): void => {
        edges.set(call.referrer, edge, state)
        this.#inFlight.delete(call)
        this.#activity.countPrefetches(-1)
        if (this.hasWork) this.onWork()
      }
      const fetching = this.#fetch(call).then((weight) => {
        this.#unconsumed += weight
        finish(sent)
      })
      // A failure is not kept: if the host ever asks, the loaders answer as things are then.
      fetching.catch(() => finish(left))
      edges.set(call.referrer, edge, fetching)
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
}
