import { isAbsolute } from 'node:path'
import { pathToFileURL } from 'node:url'
import { type Basis, sideFilesIn } from '../files/basis.ts'
import { pathOfKey } from '../files/paths.ts'
import { type Call, edgeOf, formOf } from '../protocol/call.ts'
import { decodeData, type EncodedData } from '../protocol/data.ts'
import {
  Flag,
  type Frame,
  type InvalidateFrame,
  Kind,
  type PrefetchedFrame,
  type ReleaseFrame,
  type ResultFrame,
} from '../protocol/frames.ts'
import { byLoader, type ResolvedModule } from '../protocol/messages.ts'
import type { Delivered } from '../protocol/plan.ts'
import { groupBy } from '../system/maps.ts'
import { NameTable } from '../system/name-table.ts'
import type { Pending, Recipient } from './requests.ts'

/** To whom a body has been handed out, as bits. */
export enum User {
  Nobody = 0,
  Scope = 1,
  Service = 2,
}

/** The chain's answer to one request. */
export interface Edge {
  readonly key: string
  readonly flags: number
  readonly type: string
  readonly data: EncodedData
  /** The request that it answers. */
  readonly referrer: string | null
  readonly name: string
  readonly scope: string
  /** The answer that brought the key's body, which may be this one. */
  module: Edge | undefined
  /** Only on the answer that brought it, like the next four. */
  body: Uint8Array | undefined
  compiled: Uint8Array | undefined
  readonly bodyBasis: Basis
  usedBy: User
  isDropped: boolean
  /** Above 0 while it is a prefetched answer that nobody has asked for. */
  weight: number
  /** What a prefetched answer and its body rest on, if the program may have run since, until they have been checked. */
  unchecked: Basis
  uncheckedBody: Basis
}

/** A restarted chain is told of this many bodies. For any others it may run a body function again, in vain. */
const recentBodies = 50_000

export const toKey = (name: string): string => (isAbsolute(name) ? pathToFileURL(name).href : name)

/** Every answer so far. The first answer to a request stands, and so does the first body of a key, until dropped. */
export class ModuleMap implements Recipient<Edge> {
  /** Flags for every request. */
  readonly wants: number = 0
  /** Prefetched weight that nobody has asked for. */
  unconsumed = 0
  /** Whether any answer has ever come that must be checked before it is used. */
  hasUnchecked = false
  hasMetLoader = false
  /** Called for a body that came for a closed scope, and was not kept. */
  onRefused: ((key: string) => void) | undefined
  /** By form and key, the answer that brought the body. */
  #modules = new NameTable<Edge>()
  /** The answers of the service itself, and of each open scope. */
  readonly #edges = new Map([['', new NameTable<Edge>()]])
  /** Counts invalidations. What the chain began in an earlier generation may be stale, and is ignored. */
  #generation = 0
  /** In this generation, and from these threads. */
  #bodiesReceived = 0
  /** Prefetched weight that has been asked for since the chain was last told. */
  #consumed = 0
  /** Bodies that came too late for their request. */
  readonly #strays: Edge[] = []
  /** The compiled form of the body that comes next. */
  #nextCompiled: Uint8Array | undefined

  get size(): number {
    return this.#modules.size
  }

  /** `undefined` for a scope that is not open. */
  edgeCount(scope: string): number | undefined {
    return this.#edges.get(scope)?.size
  }

  edge(call: Call): Edge | undefined {
    return this.#edges.get(call.scope)?.get(call.referrer, edgeOf(call))
  }

  /** The answer that brought the body of a module, or with `Flag.Content` its content. */
  module(key: string, flags = 0): Edge | undefined {
    return this.#modules.get(formOf(flags), key)
  }

  lacksBody(edge: Edge): boolean {
    return (edge.flags & Flag.HasBody) !== 0 && !this.moduleOf(edge)
  }

  toResult(edge: Edge, withBody: boolean): ResolvedModule {
    const module = this.moduleOf(edge)
    if (module && withBody) module.usedBy |= edge.scope ? User.Scope : User.Service
    const body = withBody ? module?.body : undefined
    const { key } = edge
    const { type } = module ?? edge
    const data = edge.data ? decodeData(edge.data) : undefined
    // No spread: on Node 20, one that adds a property makes a new hidden class each time.
    const result =
      body && module?.compiled ? { key, type, body, data, compiled: module.compiled } : { key, type, body, data }
    return edge.flags & Flag.ByLoader ? Object.defineProperty(result, byLoader, {}) : result
  }

  /** Makes a prefetched answer a real one, and gives its share of the prefetch budget back. */
  consume(edge: Edge): void {
    this.#consumed += edge.weight
    this.unconsumed -= edge.weight
    edge.weight = 0
  }

  takeConsumed(): number {
    const consumed = this.#consumed
    this.#consumed = 0
    return consumed
  }

  delivered(): Delivered {
    this.#consumed = this.#bodiesReceived = 0
    this.#nextCompiled = undefined
    const recent = this.#modules.values().slice(-recentBodies)
    const forms = recent.map(({ flags }) => formOf(flags))
    return { generation: this.#generation, forms, keys: recent.map(({ key }) => key) }
  }

  take(frame: Frame, body: Uint8Array | undefined, pending: Pending | undefined): Edge | undefined {
    const compiled = this.#nextCompiled
    this.#nextCompiled = frame[0] === Kind.Compiled ? body : undefined
    if (frame[0] === Kind.Covered) return pending && this.edge(pending.call)
    if ((frame[0] !== Kind.Result && frame[0] !== Kind.Prefetched) || frame[9] !== this.#generation) return undefined
    const edge = newEdge(frame, pending?.call)
    this.hasUnchecked ||= edge.unchecked !== '' || edge.uncheckedBody !== ''
    this.hasMetLoader ||= (edge.flags & Flag.ByLoader) !== 0
    const edges = this.#edges.get(edge.scope)
    if (body) {
      this.#bodiesReceived++
      // The chain sends a body only once, so even a late one is kept.
      if (edges) this.#addBody(edge, body, compiled)
      else this.onRefused?.(edge.key)
      if (edge.module && edge.name === '') this.#strays.push(edge)
    }
    if (frame[0] === Kind.Prefetched) this.unconsumed += edge.weight
    else if (!pending || pending.flags & Flag.Layers) return edge
    const standing = edges?.get(edge.referrer, edge.name)
    // An answer that was only prefetched gives way to one that was asked for.
    const loser = !edges || (standing && (standing.weight === 0 || edge.weight > 0)) ? edge : standing
    if (loser) this.consume(loser)
    if (loser === edge) return standing
    edges?.set(edge.referrer, edge.name, edge)
    return edge
  }

  /** Takes an answer that did not come from the chain. */
  addKnown(call: Call, { key, type, flags }: Pick<Edge, 'key' | 'type' | 'flags'>): Edge {
    const edge = newEdge([Kind.Result, 0, flags, key, type, null, '', '', '', 0], call)
    this.#edges.get(call.scope)?.set(edge.referrer, edge.name, edge)
    return edge
  }

  /** Takes the body that the answer to a call lacks, and returns its module. */
  addKnownBody(call: Call, { key, type, flags }: Edge, body: Uint8Array, bodyBasis: Basis): Edge {
    const module = newEdge([Kind.Result, 0, flags, key, type, null, '', '', bodyBasis, 0], call)
    this.#addBody(module, body, undefined)
    return module
  }

  /** The keys of the modules, and of their side files. */
  sources(): string[] {
    return [
      ...new Set(this.#modules.values().flatMap(({ key, bodyBasis }) => [key, ...sideFilesIn(bodyBasis).map(toKey)])),
    ]
  }

  /** The keys that are made from these, with a query or as a side file, and all that import those. */
  dependentsOf(changed: readonly string[]): Set<string> {
    const isChanged = changedBy(changed)
    // A module outlives the edges to it, which go when its importers are dropped.
    const modules = this.#modules.values()
    const edges = [...this.#edges.values()].flatMap((ofScope) => ofScope.values())
    const edgesTo = groupBy(edges, ({ key }) => key)
    const named = Array.from(edgesTo.keys(), (key) => ({ key, bodyBasis: '' }))
    const keys = new Set([...modules, ...named].filter(isChanged).map(({ key }) => key))
    // A set's iterator visits what is added meanwhile.
    for (const key of keys) for (const { referrer } of edgesTo.get(key) ?? []) if (referrer !== null) keys.add(referrer)
    return keys
  }

  /** Drops these modules with every answer from or to them, and all that was prefetched and never asked for. */
  invalidate(keys: ReadonlySet<string>, filesChanged: boolean): InvalidateFrame {
    const dropped = new Set(keys)
    for (const module of this.#modules.values()) {
      if (module.usedBy && !keys.has(module.key)) continue
      dropped.add(module.key)
      this.drop(module)
    }
    for (const edges of this.#edges.values()) {
      for (const { referrer, name, key, weight } of edges.values()) {
        if (weight > 0 || keys.has(key) || keys.has(referrer as string)) edges.delete(referrer, name)
      }
    }
    const frame: InvalidateFrame = [
      Kind.Invalidate,
      filesChanged ? 1 : 0,
      JSON.stringify([...dropped]),
      this.#bodiesReceived,
    ]
    this.#generation++
    this.#consumed = this.unconsumed = this.#bodiesReceived = 0
    return frame
  }

  drop(module: Edge): void {
    this.#modules.delete(formOf(module.flags), module.key)
    module.isDropped = true
  }

  openScope(scope: string): void {
    this.#edges.set(scope, new NameTable())
  }

  /** Returns the modules that its answers led to. With a `successor`, those that it has asked for become that one's. */
  closeScope(scope: string, successor?: string): Edge[] {
    const edges = this.#edges.get(scope) ?? new NameTable()
    const dropped = edges.values().filter(({ weight }) => weight > 0 || !successor)
    this.#edges.delete(scope)
    for (const edge of dropped) this.consume(edge)
    if (successor) {
      for (const { referrer, name } of dropped) edges.delete(referrer, name)
      this.#edges.set(successor, edges)
    }
    return [...dropped.flatMap((edge) => this.moduleOf(edge) ?? []), ...this.#strays.splice(0)]
  }

  /** The frame that has the chain let go of a closed scope, and of those of these keys that have no body here. */
  releaseFrame(scope: string, keys: readonly string[]): ReleaseFrame {
    const gone = keys.filter((key) => !this.module(key) && !this.module(key, Flag.Content))
    return [Kind.Release, scope, JSON.stringify(gone), '[]', this.#bodiesReceived]
  }

  clear(): void {
    this.#modules = new NameTable()
    this.#edges.clear()
  }

  #addBody(edge: Edge, body: Uint8Array, compiled: Uint8Array | undefined): void {
    if (this.moduleOf(edge)) return
    edge.module = edge
    edge.body = body
    edge.compiled = compiled
    this.#modules.set(formOf(edge.flags), edge.key, edge)
  }

  moduleOf(edge: Edge): Edge | undefined {
    if (!edge.module || edge.module.isDropped) edge.module = this.#modules.get(formOf(edge.flags), edge.key)
    return edge.module
  }
}

/** Whether a module is one of these keys, with any query, or rests on one. */
function changedBy(changed: readonly string[]): (module: Pick<Edge, 'key' | 'bodyBasis'>) => boolean {
  const names = new Set(changed.flatMap((key) => [key, pathOfKey(key)]))
  const isNamed = (name: string): boolean => names.has(name) || names.has(name.replace(/[?#].*/s, ''))
  return ({ key, bodyBasis }) => isNamed(key) || sideFilesIn(bodyBasis).some(isNamed)
}

function newEdge(frame: ResultFrame | PrefetchedFrame, call: Call | undefined): Edge {
  const isPrefetched = frame[0] === Kind.Prefetched
  const isUnchecked = (frame[2] & Flag.WithBasis) !== 0
  return {
    flags: frame[2] & ~Flag.WithBasis,
    key: frame[3],
    type: frame[4],
    data: frame[5],
    referrer: isPrefetched ? frame[10] : (call?.referrer ?? null),
    name: isPrefetched ? frame[11] : call ? edgeOf(call) : '',
    scope: isPrefetched ? frame[12] : (call?.scope ?? ''),
    module: undefined,
    body: undefined,
    compiled: undefined,
    bodyBasis: frame[2] & Flag.Derived ? frame[8] : '',
    usedBy: User.Nobody,
    isDropped: false,
    weight: isPrefetched ? frame[1] : 0,
    unchecked: isUnchecked ? frame[7] : '',
    uncheckedBody: isUnchecked ? frame[8] : '',
  }
}
