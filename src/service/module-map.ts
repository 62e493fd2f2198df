import { slotOf } from '../protocol/call.ts'
import type { EncodedData } from '../protocol/data-format.ts'
import { decodeData } from '../protocol/decode-data.ts'
import { EdgeMap } from '../protocol/edge-map.ts'
import { Flag, type PrefetchedFrame, type ResultFrame } from '../protocol/frames.ts'
import type { ResolvedModule } from '../protocol/messages.ts'

interface Module {
  readonly type: string
  readonly body: Uint8Array
}

/** The chain's answer to one request. */
export interface Edge {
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

/** Every answer so far. The first body of a key stands. */
export class ModuleMap {
  readonly #modules = new Map<string, Module>()
  readonly #slots: string[] = []
  readonly #edges = new EdgeMap<Edge>()

  get size(): number {
    return this.#modules.size
  }

  get delivered(): string[] {
    return this.#slots.slice(-recentSlots)
  }

  edge(referrer: string | null, name: string): Edge | undefined {
    return this.#edges.get(referrer, name)
  }

  /** Takes in a result and its body. The chain sends a body only once, so even a late one is kept. */
  accept(frame: ResultFrame | PrefetchedFrame, body: Uint8Array | undefined): Edge {
    const edge: Edge = { flags: frame[2], key: frame[3], type: frame[4], data: frame[5], module: undefined, weight: 0 }
    if (!this.#moduleOf(edge) && body) {
      const slot = slotFor(edge)
      edge.module = { type: edge.type, body }
      this.#modules.set(slot, edge.module)
      this.#slots.push(slot)
    }
    return edge
  }

  remember(referrer: string | null, name: string, edge: Edge): void {
    this.#edges.set(referrer, name, edge)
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
    this.#modules.clear()
    this.#slots.length = 0
    this.#edges.clear()
  }

  #moduleOf(edge: Edge): Module | undefined {
    edge.module ??= this.#modules.get(slotFor(edge))
    return edge.module
  }
}

const slotFor = ({ key, flags }: Edge): string => slotOf(key, (flags & Flag.Content) !== 0)
