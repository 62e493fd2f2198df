import { formOf } from '../protocol/call.ts'
import type { EncodedData } from '../protocol/data-format.ts'
import { decodeData } from '../protocol/decode-data.ts'
import { Flag, type PrefetchedFrame, type ResultFrame } from '../protocol/frames.ts'
import type { ResolvedModule } from '../protocol/messages.ts'
import { NameTable } from '../protocol/name-table.ts'
import type { Delivered } from '../protocol/plan.ts'

/** The chain's answer to one request. */
export interface Edge {
  readonly key: string
  readonly flags: number
  readonly data: EncodedData
  /** The request that it first answered. */
  referrer: string | null
  name: string
  type: string
  body: Uint8Array | undefined
  /** Above 0 while it is a prefetched answer that nobody has asked for. */
  weight: number
}

/** A restarted chain is told of this many bodies. For any others it may run a body function again, in vain. */
const recentBodies = 50_000

/** Every answer so far. The first body of a key stands. */
export class ModuleMap {
  /** By form and key, the answer that brought the body. */
  #modules = new NameTable<Edge>()
  #edges = new NameTable<Edge>()

  get size(): number {
    return this.#modules.size
  }

  get delivered(): Delivered {
    return { forms: this.#modules.scopes.slice(-recentBodies), keys: this.#modules.names.slice(-recentBodies) }
  }

  edge(referrer: string | null, name: string): Edge | undefined {
    return this.#edges.get(referrer, name)
  }

  /** The answer that brought the body of a module. */
  module(key: string): Edge | undefined {
    return this.#modules.get(null, key)
  }

  /** Takes in a result and its body. The chain sends a body only once, so even a late one is kept. */
  accept(frame: ResultFrame | PrefetchedFrame, body: Uint8Array | undefined): Edge {
    const edge: Edge = {
      referrer: null,
      name: '',
      flags: frame[2],
      key: frame[3],
      type: frame[4],
      data: frame[5],
      body: undefined,
      weight: 0,
    }
    if (body && !this.#findBody(edge)) {
      edge.body = body
      this.#modules.set(formOf(edge.flags), edge.key, edge)
    }
    return edge
  }

  remember(edge: Edge): void {
    this.#edges.set(edge.referrer, edge.name, edge)
  }

  lacksBody(edge: Edge): boolean {
    return (edge.flags & Flag.HasBody) !== 0 && !this.#findBody(edge)
  }

  toResult(edge: Edge, withBody: boolean): ResolvedModule {
    const body = this.#findBody(edge)
    return { key: edge.key, type: edge.type, body: withBody ? body : undefined, data: decodeData(edge.data) }
  }

  clear(): void {
    this.#modules = new NameTable()
    this.#edges = new NameTable()
  }

  #findBody(edge: Edge): Uint8Array | undefined {
    const first = edge.body ? undefined : this.#modules.get(formOf(edge.flags), edge.key)
    if (first) {
      edge.type = first.type
      edge.body = first.body
    }
    return edge.body
  }
}
