// A scope has answers of its own, so that one guest's confinement and policy never serve another, and it pays for what
// the service holds on its behalf. What it pays depends on its own requests alone, never on its neighbours or on timing.
import { type Call, edgeOf } from '../protocol/call.ts'
import { isOverMemoryLimit, overMemoryLimit, refusal } from '../protocol/errors.ts'
import { Flag } from '../protocol/frames.ts'
import { type ModuleRequest, type RequestScope, type ResolvedModule, wantsContent } from '../protocol/messages.ts'
import { checkOptions } from '../protocol/options.ts'
import { NameTable } from '../system/name-table.ts'
import type { Answers } from './answers.ts'
import type { EntryRoots } from './entry-roots.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import { checkFolder, scopeRules } from './options.ts'
import { Positions } from './positions.ts'
import type { Requests } from './requests.ts'
import { moduleWeight, SharedBodies } from './shared-bodies.ts'
import type { Position, ResolveOptions, Scope, ScopeOptions } from './types.ts'

interface ScopesSetup {
  begin(request: ModuleRequest, options?: ResolveOptions, scope?: string): Call
  readonly answers: Answers
  readonly map: ModuleMap
  readonly requests: Requests
  /** Present if the service has no root of its own. */
  readonly entryRoots: EntryRoots | undefined
  readonly idleBytes: number | undefined
}

/** What a request costs beside its text, on both sides of the bus. */
const requestWeight = 384
/** A specifier crosses the bus, and comes back as a key and, if it is a `data:` URL, as a body too. */
const copiesOnTheWay = 3

/** Roughly its length in a URL. */
const escapedLength = (text: string): number => text.length + 5 * (Buffer.byteLength(text) - text.length)

export class Scopes {
  readonly #setup: ScopesSetup
  readonly #bodies: SharedBodies
  readonly #open = new Set<OpenScope>()

  constructor(setup: ScopesSetup) {
    this.#setup = setup
    this.#bodies = new SharedBodies(setup.map, setup.requests, setup.idleBytes)
  }

  open(options: ScopeOptions): Scope {
    const scope = new OpenScope(this.#setup, this.#bodies, checkOptions(options, scopeRules) as ScopeOptions)
    const close = (): void => {
      if (this.#open.delete(scope)) scope.close()
    }
    this.#open.add(scope)
    return {
      resolveSync: (request, given) => scope.resolveSync(request, given),
      resolve: (request, given) => scope.resolve(request, given),
      originalPosition: (position, given) => scope.originalPosition(position, given?.maxWait),
      get root() {
        return scope.root
      },
      get memoryUsed() {
        return scope.memoryUsed
      },
      close,
      [Symbol.dispose]: close,
    }
  }

  /** Guests go on running modules that are about to be dropped, and the chain will no longer have their source maps. */
  keepMapsOf(keys: ReadonlySet<string>): void {
    for (const scope of this.#open) scope.keepMapsOf(keys)
  }
}

class OpenScope {
  memoryUsed = 0
  root: string | undefined
  readonly #setup: ScopesSetup
  readonly #bodies: SharedBodies
  readonly #options: ScopeOptions & { root: string | undefined }
  readonly #limit: number
  readonly #positions: Positions
  /** For each distinct request, failed ones too, whether its key has been paid for. */
  #asked = new NameTable<boolean>()
  readonly #held = new Set<Edge>()
  /** The code that it runs under each key, whatever the service has by now. */
  readonly #running = new Map<string, Edge>()
  /** What its calls carry. It is made at the first request, which may decide the root. */
  #text = ''
  /** A body is refused only once it has been made, so after that nothing new is. */
  #isFull = false
  #isClosed = false

  constructor(setup: ScopesSetup, bodies: SharedBodies, options: ScopeOptions) {
    this.#setup = setup
    this.#bodies = bodies
    this.#options = { ...options, root: options.root === undefined ? undefined : checkFolder('root', options.root) }
    this.root = this.#options.root
    this.#limit = options.memoryLimit ?? Infinity
    this.#positions = new Positions(
      (module, maxWait) => setup.answers.layersOf(module, this.#text, maxWait),
      (request, given) => this.#readOnce(request, given),
      this.#limit,
    )
  }

  resolveSync(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    const call = this.#admit(request, options)
    try {
      return this.#charge(call, this.#setup.answers.answerSync(call, options))
    } catch (error) {
      throw this.#failed(error, call, options)
    }
  }

  async resolve(request: ModuleRequest, options?: ResolveOptions): Promise<ResolvedModule> {
    const call = this.#admit(request, options)
    try {
      const { answers, map } = this.#setup
      const result = await answers.answer(call, options)
      // Another scope may have let the body go since, and then this one could neither hold it nor pay for it.
      const edge = result.body && map.edge(call)
      return edge && map.lacksBody(edge) ? this.resolve(request, options) : this.#charge(call, result)
    } catch (error) {
      // Another request has failed meanwhile, and the scope has started afresh.
      const isOvertaken = call.scope !== this.#text && (error as NodeJS.ErrnoException).code === 'ERR_SERVICE_CLOSED'
      if (isOvertaken) return this.resolve(request, options)
      throw this.#failed(error, call, options)
    }
  }

  originalPosition(position: Position, maxWait: number | undefined): Position | undefined {
    return this.#positions.original(position, this.#running.get(position.key), maxWait)
  }

  keepMapsOf(keys: ReadonlySet<string>): void {
    for (const key of keys) {
      const module = this.#running.get(key)
      if (module) this.#positions.keep(module)
    }
  }

  close(): void {
    this.#isClosed = true
    if (this.#text) this.#setup.requests.withdraw(this.#text)
    if (this.#text) this.#bodies.release(this.#text, this.#held, this.#setup.map.closeScope(this.#text))
    this.#asked = new NameTable()
    this.#held.clear()
    this.#running.clear()
  }

  /** Checks a request, and pays for it before any loader works on it. */
  #admit(request: ModuleRequest, options: ResolveOptions | undefined): Call {
    const call = this.#begin(request, options)
    const name = edgeOf(call)
    const isPaid = this.#asked.get(call.referrer, name)
    if (this.#isFull && !isPaid) throw overMemoryLimit(call, this.#limit)
    if (isPaid === undefined) {
      const weight = requestWeight + (call.referrer?.length ?? 0) + name.length
      if (this.memoryUsed + weight + copiesOnTheWay * escapedLength(call.specifier) > this.#limit)
        throw overMemoryLimit(call, this.#limit)
      this.memoryUsed += weight
      this.#asked.set(call.referrer, name, false)
    }
    return call
  }

  #begin(request: ModuleRequest, options: ResolveOptions | undefined): Call {
    const { begin, map, entryRoots } = this.#setup
    const call = begin(request, options, this.#text)
    if (this.#isClosed) throw refusal(call, 'ERR_SERVICE_CLOSED', 'its scope is closed')
    if (this.#text) return call
    const { name, memoryLimit, root = entryRoots?.rootFor(call) } = this.#options
    this.root = root
    const id = Math.random().toString(36).slice(2)
    this.#text = JSON.stringify({ id, name, root, memoryLimit } satisfies RequestScope)
    map.openScope(this.#text)
    return { ...call, scope: this.#text }
  }

  /** Pays for an answer's key and body. A body that it cannot pay for is let go at once. */
  #charge(call: Call, result: ResolvedModule): ResolvedModule {
    const module = result.body && this.#moduleOf(call, result)
    const isNew = module !== undefined && !this.#held.has(module)
    const name = edgeOf(call)
    const isPaid = this.#asked.get(call.referrer, name)
    const weight = (isPaid ? 0 : result.key.length) + (isNew ? moduleWeight + (result.body?.length ?? 0) : 0)
    if (this.#isClosed || this.memoryUsed + weight > this.#limit) {
      if (isNew) this.#bodies.release('', [], [module])
      if (this.#isClosed) throw refusal(call, 'ERR_SERVICE_CLOSED', 'its scope is closed')
      throw overMemoryLimit(call, this.#limit)
    }
    this.memoryUsed += weight
    if (!isPaid) this.#asked.set(call.referrer, name, true)
    if (!isNew) return result
    this.#held.add(module)
    this.#bodies.hold(module)
    if (!(module.flags & Flag.Content) && !this.#running.has(module.key)) this.#running.set(module.key, module)
    return result
  }

  #moduleOf({ attributes }: Call, { key }: ResolvedModule): Edge | undefined {
    return this.#setup.map.module(key, wantsContent(attributes) ? Flag.Content : 0)
  }

  /** For a source map, which would go stale if it were kept: nothing says that it changes with its module. */
  #readOnce(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    const call = this.#begin(request, options)
    const result = this.#setup.answers.answerSync(call, options)
    const module = this.#moduleOf(call, result)
    if (module) this.#bodies.release('', [], [module])
    return result
  }

  /**
   * After a failed load the engine will not get to what was prefetched, and by its next try those files may have been
   * edited. So the scope goes on under another text, and all that comes for the old one is let go. No other scope notices.
   */
  #failed(error: unknown, call: Call, options: ResolveOptions | undefined): unknown {
    const { map, requests } = this.#setup
    const old = this.#text
    if (isOverMemoryLimit(error)) {
      this.#isFull = true
      this.#asked.set(call.referrer, edgeOf(call), false)
    }
    const isLoad = options?.body !== false && !wantsContent(call.attributes) && !this.#isClosed
    const mayHavePrefetched = map.unconsumed > 0 || requests.threads?.isPrefetching
    if (
      !isLoad ||
      !mayHavePrefetched ||
      requests.inFlight().some((other) => other.call.scope === old && !other.isWithdrawn)
    )
      return error
    const { round = 0, ...scope } = JSON.parse(old)
    this.#text = JSON.stringify({ ...scope, round: round + 1 })
    this.#bodies.release(old, [], map.closeScope(old, this.#text))
    return error
  }
}
