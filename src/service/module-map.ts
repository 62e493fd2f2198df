import { formOf } from '../protocol/call.ts'
import { decodeData, type EncodedData } from '../protocol/data.ts'
import { Flag, type PrefetchedFrame, type ResultFrame, splitNames } from '../protocol/frames.ts'
import type { ResolvedModule } from '../protocol/messages.ts'
import type { Delivered } from '../protocol/plan.ts'
import { NameTable } from '../system/name-table.ts'

/** The chain's answer to one request. */
export interface Edge {
  readonly key: string
  readonly flags: number
  readonly type: string
  readonly data: EncodedData
  /** The request that it answers. */
  referrer: string | null
  name: string
  /** The answer that brought the key's body, which may be this one. */
  module: Edge | undefined
  /** Only on the answer that brought it. */
  body: Uint8Array | undefined
  /** The bytecode of that body, if it came with any. */
  compiled: Uint8Array | undefined
  /** Whether its body has been handed out. */
  isUsed: boolean
  /** Above 0 while it is a prefetched answer that nobody has asked for. */
  weight: number
}

/** A restarted chain is told of this many bodies. For any others it may run a body function again, in vain. */
const recentBodies = 50_000

/** Every answer so far. The first body of a key stands, until it is dropped. */
export class ModuleMap {
  size = 0
  /** By form and key, the answer that brought the body. */
  #modules = new NameTable<Edge | undefined>()
  #edges = new NameTable<Edge | undefined>()
  readonly #sideFiles = new Map<string, string>()
  #next: { key: string; compiled: Uint8Array } | undefined

  get edgeCount(): number {
    return this.#edges.size
  }

  get delivered(): Delivered {
    const recent = this.#modules.values.slice(-recentBodies).filter((module) => module !== undefined)
    return { forms: recent.map(({ flags }) => formOf(flags)), keys: recent.map(({ key }) => key) }
  }

  edge(referrer: string | null, name: string): Edge | undefined {
    return this.#edges.get(referrer, name)
  }

  edges(): Edge[] {
    return this.#edges.values.filter((edge) => edge !== undefined)
  }

  /** The answer that brought the body of a module. */
  module(key: string): Edge | undefined {
    return this.#modules.get(null, key)
  }

  modules(): Edge[] {
    return this.#modules.values.filter((module) => module !== undefined)
  }

  /** Paths and keys of the other things that a key's body was made from. */
  sideFilesOf(key: string): string[] {
    return splitNames(this.#sideFiles.get(key) ?? '')
  }

  setSideFiles(key: string, joined: string): void {
    this.#sideFiles.set(key, joined)
  }

  /** Keeps bytecode for the body that comes next. */
  expectCompiled(key: string, compiled: Uint8Array | undefined): void {
    this.#next = compiled && { key, compiled }
  }

  /** Takes in a result and its body. The chain sends a body only once, so even a late one is kept. */
  accept(frame: ResultFrame | PrefetchedFrame, body: Uint8Array | undefined): Edge {
    const edge: Edge = {
      flags: frame[2],
      key: frame[3],
      type: frame[4],
      data: frame[5],
      referrer: null,
      name: '',
      module: undefined,
      body: undefined,
      compiled: undefined,
      isUsed: false,
      weight: 0,
    }
    if (body && !this.#moduleOf(edge)) {
      edge.module = edge
      edge.body = body
      if (this.#next?.key === edge.key) edge.compiled = this.#next.compiled
      this.#modules.set(formOf(edge.flags), edge.key, edge)
      this.size++
    }
    this.#next = undefined
    return edge
  }

  remember(edge: Edge): void {
    this.#edges.set(edge.referrer, edge.name, edge)
  }

  lacksBody(edge: Edge): boolean {
    return (edge.flags & Flag.HasBody) !== 0 && !this.#moduleOf(edge)
  }

  toResult(edge: Edge, withBody: boolean): ResolvedModule {
    const module = this.#moduleOf(edge)
    if (module && withBody) module.isUsed = true
    const body = withBody ? module?.body : undefined
    const { key } = edge
    const { type } = module ?? edge
    const data = decodeData(edge.data)
    // No spread: on Node 20, one that adds a property makes a new hidden class each time.
    return body && module?.compiled ? { key, type, body, data, compiled: module.compiled } : { key, type, body, data }
  }

  /**
   * Drops these modules with every answer from or to them, and all that was prefetched and never asked for.
   * Returns the keys whose bodies are gone.
   */
  drop(keys: ReadonlySet<string>): string[] {
    this.#next = undefined
    const dropped = new Set(keys)
    for (const module of this.modules()) {
      if (module.isUsed && !keys.has(module.key)) continue
      dropped.add(module.key)
      this.#modules.set(formOf(module.flags), module.key, undefined)
      module.body = module.compiled = undefined
      this.size--
    }
    for (const key of keys) this.#sideFiles.delete(key)
    for (const { referrer, name, key, weight } of this.edges()) {
      if (weight > 0 || keys.has(key) || keys.has(referrer as string)) this.#edges.set(referrer, name, undefined)
    }
    return [...dropped]
  }

  clear(): void {
    this.#modules = new NameTable()
    this.#edges = new NameTable()
    this.#sideFiles.clear()
    this.size = 0
  }

  #moduleOf(edge: Edge): Edge | undefined {
    if (!edge.module?.body) edge.module = this.#modules.get(formOf(edge.flags), edge.key)
    return edge.module
  }
}
