import { slotOf } from '../protocol/call.ts'
import type { EncodedData } from '../protocol/data-format.ts'
import { decodeData } from '../protocol/decode-data.ts'
import { EdgeMap } from '../protocol/edge-map.ts'
import { NameFilter } from '../protocol/fingerprint.ts'
import { Flag, type PrefetchedFrame, type ResultFrame } from '../protocol/frames.ts'
import type { ResolvedModule } from '../protocol/messages.ts'

interface Module {
  readonly slot: string
  readonly type: string
  readonly body: Uint8Array
}

/** The chain's answer to one request. */
export interface Edge {
  referrer: string | null
  name: string
  readonly key: string
  readonly type: string
  readonly data: EncodedData
  readonly flags: number
  module: Module | undefined
  /** Above 0 while it is a prefetched answer that nobody has asked for. */
  weight: number
}

/** A restarted chain is told of this many bodies. For any others it may run a body function again, in vain. */
const recentSlots = 50_000

/**
 * Every answer so far. The first body of a key stands. New entries are indexed late, while the next request is with
 * the loaders or when one of them may be wanted, so that a request does not wait for a large Map to grow.
 */
export class ModuleMap {
  #modules: Module[] = []
  #unindexedEdges: Edge[] = []
  readonly #modulesBySlot = new Map<string, Module>()
  readonly #edges = new EdgeMap<Edge>()
  readonly #slots = new NameFilter()
  readonly #names = new NameFilter()

  get size(): number {
    return this.#modules.length
  }

  get delivered(): string[] {
    return this.#modules.slice(-recentSlots).map(({ slot }) => slot)
  }

  edge(referrer: string | null, name: string): Edge | undefined {
    if (!this.#names.mayHave(name)) return undefined
    this.index()
    return this.#edges.get(referrer, name)
  }

  /** Takes in a result and its body. The chain sends a body only once, so even a late one is kept. */
  accept(frame: ResultFrame | PrefetchedFrame, body: Uint8Array | undefined): Edge {
    const [, , flags, key, type, data] = frame
    const edge: Edge = { referrer: null, name: '', flags, key, type, data, module: undefined, weight: 0 }
    if (body && !this.#moduleOf(edge)) {
      edge.module = { slot: slotFor(edge), type, body }
      this.#modules.push(edge.module)
      this.#slots.add(edge.module.slot)
    }
    return edge
  }

  remember(referrer: string | null, name: string, edge: Edge): void {
    edge.referrer = referrer
    edge.name = name
    this.#unindexedEdges.push(edge)
    this.#names.add(name)
  }

  index(): void {
    for (let next = this.#modulesBySlot.size; next < this.#modules.length; next++) {
      const module = this.#modules[next] as Module
      this.#modulesBySlot.set(module.slot, module)
    }
    if (this.#unindexedEdges.length === 0) return
    for (const edge of this.#unindexedEdges) this.#edges.set(edge.referrer, edge.name, edge)
    this.#unindexedEdges = []
  }

  lacksBody(edge: Edge): boolean {
    return (edge.flags & Flag.HasBody) !== 0 && !this.#moduleOf(edge)
  }

  toResult(edge: Edge, withBody: boolean): ResolvedModule {
    const module = this.#moduleOf(edge)
    const body = withBody ? module?.body : undefined
    return { key: edge.key, type: (module ?? edge).type, body, data: decodeData(edge.data) }
  }

  clear(): void {
    this.#modules = []
    this.#unindexedEdges = []
    this.#modulesBySlot.clear()
    this.#edges.clear()
  }

  #moduleOf(edge: Edge): Module | undefined {
    if (edge.module) return edge.module
    const slot = slotFor(edge)
    if (!this.#slots.mayHave(slot)) return undefined
    this.index()
    edge.module = this.#modulesBySlot.get(slot)
    return edge.module
  }
}

const slotFor = ({ key, flags }: Edge): string => slotOf(key, (flags & Flag.Content) !== 0)
