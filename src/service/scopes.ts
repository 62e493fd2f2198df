// A scope has answers of its own, so that one guest's confinement and policy never serve another, and it pays for what
// the service holds on its behalf. What it pays depends on its own requests alone, never on its neighbours or on timing.
import { type Call, edgeOf } from '../protocol/call.ts'
import { isOverMemoryLimit, overMemoryLimit, refusal } from '../protocol/errors.ts'
import { Flag } from '../protocol/frames.ts'
import { type ModuleRequest, type RequestScope, type ResolvedModule, wantsContent } from '../protocol/messages.ts'
import { checkOptions } from '../protocol/options.ts'
import { NameTable } from '../system/name-table.ts'
import type { Answers } from './answers.ts'
import { rootFor } from './entry-roots.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import { checkFolder, scopeRules } from './options.ts'
import { Positions } from './positions.ts'
import type { Requests } from './requests.ts'
import { moduleWeight, type SharedBodies } from './shared-bodies.ts'
import type { ResolveOptions, Scope, ScopeOptions } from './types.ts'

/** Guests go on running modules that are about to be dropped, and the chain will no longer have their source maps. */
export type MapKeeper = (keys: ReadonlySet<string>) => void

interface ScopesSetup {
  begin(request: ModuleRequest, options?: ResolveOptions, scope?: string): Call
  readonly answers: Answers
  readonly map: ModuleMap
  readonly requests: Requests
  /** The service's base, if it has no root of its own. */
  readonly rootlessAt: string | undefined
  readonly bodies: SharedBodies
  /** Each open scope has one here. */
  readonly mapKeepers: Set<MapKeeper>
}

/** What a request costs beside its text, on both sides of the bus. */
const requestWeight = 384
/** A specifier crosses the bus, and comes back as a key and, if it is a `data:` URL, as a body too. */
const copiesOnTheWay = 3

/** Roughly its length in a URL. */
const escapedLength = (text: string): number => text.length + 5 * (Buffer.byteLength(text) - text.length)

export function openScope(setup: ScopesSetup, given: ScopeOptions): Scope {
  const { begin, answers, map, requests, rootlessAt, bodies, mapKeepers } = setup
  const settings = checkOptions(given, scopeRules) as ScopeOptions
  const { name: scopeName, memoryLimit } = settings
  const limit = memoryLimit ?? Infinity
  let root = settings.root === undefined ? undefined : checkFolder('root', settings.root)
  let memoryUsed = 0
  const positions = new Positions((module, maxWait) => answers.layersOf(module, text, maxWait), readOnce, limit)
  /** For each distinct request, failed ones too, whether its key has been paid for. */
  let asked = new NameTable<boolean>()
  const held = new Set<Edge>()
  /** The code that it runs under each key, whatever the service has by now. */
  const running = new Map<string, Edge>()
  /** What its calls carry. It is made at the first request, which may decide the root. */
  let text = ''
  /** A body is refused only once it has been made, so after that nothing new is. */
  let isFull = false
  let isClosed = false

  function resolveSync(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    const call = admit(request, options)
    try {
      return charge(call, answers.answerSync(call, options))
    } catch (error) {
      throw failed(error, call, options)
    }
  }

  async function resolve(request: ModuleRequest, options?: ResolveOptions): Promise<ResolvedModule> {
    const call = admit(request, options)
    try {
      const result = await answers.answer(call, options)
      // Another scope may have let the body go since, and then this one could neither hold it nor pay for it.
      const edge = result.body && map.edge(call)
      return edge && map.lacksBody(edge) ? resolve(request, options) : charge(call, result)
    } catch (error) {
      // Another request has failed meanwhile, and the scope has started afresh.
      const isOvertaken = call.scope !== text && (error as NodeJS.ErrnoException).code === 'ERR_SERVICE_CLOSED'
      if (isOvertaken) return resolve(request, options)
      throw failed(error, call, options)
    }
  }

  function keepMapsOf(keys: ReadonlySet<string>): void {
    for (const key of keys) {
      const module = running.get(key)
      if (module) positions.keep(module)
    }
  }

  function close(): void {
    if (isClosed) return
    isClosed = true
    mapKeepers.delete(keepMapsOf)
    if (text) requests.withdraw(text)
    if (text) bodies.release(text, held, map.closeScope(text))
    asked = new NameTable()
    held.clear()
    running.clear()
  }

  /** Checks a request, and pays for it before any loader works on it. */
  function admit(request: ModuleRequest, options: ResolveOptions | undefined): Call {
    const call = callFor(request, options)
    const name = edgeOf(call)
    const isPaid = asked.get(call.referrer, name)
    if (isFull && !isPaid) throw overMemoryLimit(call, limit)
    if (isPaid === undefined) {
      const weight = requestWeight + (call.referrer?.length ?? 0) + name.length
      if (memoryUsed + weight + copiesOnTheWay * escapedLength(call.specifier) > limit)
        throw overMemoryLimit(call, limit)
      memoryUsed += weight
      asked.set(call.referrer, name, false)
    }
    return call
  }

  function callFor(request: ModuleRequest, options: ResolveOptions | undefined): Call {
    const call = begin(request, options, text)
    if (isClosed) throw refusal(call, 'ERR_SERVICE_CLOSED', 'its scope is closed')
    if (text) return call
    root ??= rootlessAt && rootFor(call, rootlessAt)
    const id = Math.random().toString(36).slice(2)
    text = JSON.stringify({ id, name: scopeName, root, memoryLimit } satisfies RequestScope)
    map.openScope(text)
    return { ...call, scope: text }
  }

  /** Pays for an answer's key and body. A body that it cannot pay for is let go at once. */
  function charge(call: Call, result: ResolvedModule): ResolvedModule {
    const module = result.body && moduleOf(call, result)
    const isNew = module !== undefined && !held.has(module)
    const name = edgeOf(call)
    const isPaid = asked.get(call.referrer, name)
    const weight = (isPaid ? 0 : result.key.length) + (isNew ? moduleWeight + (result.body?.length ?? 0) : 0)
    if (isClosed || memoryUsed + weight > limit) {
      if (isNew) bodies.release('', [], [module])
      if (isClosed) throw refusal(call, 'ERR_SERVICE_CLOSED', 'its scope is closed')
      throw overMemoryLimit(call, limit)
    }
    memoryUsed += weight
    if (!isPaid) asked.set(call.referrer, name, true)
    if (!isNew) return result
    held.add(module)
    bodies.hold(module)
    if (!(module.flags & Flag.Content) && !running.has(module.key)) running.set(module.key, module)
    return result
  }

  function moduleOf({ attributes }: Call, { key }: ResolvedModule): Edge | undefined {
    return map.module(key, wantsContent(attributes) ? Flag.Content : 0)
  }

  /** For a source map, which would go stale if it were kept: nothing says that it changes with its module. */
  function readOnce(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    const call = callFor(request, options)
    const result = answers.answerSync(call, options)
    const module = moduleOf(call, result)
    if (module) bodies.release('', [], [module])
    return result
  }

  /**
   * After a failed load the engine will not get to what was prefetched, and by its next try those files may have been
   * edited. So the scope goes on under another text, and all that comes for the old one is let go. No other scope notices.
   */
  function failed(error: unknown, call: Call, options: ResolveOptions | undefined): unknown {
    const old = text
    if (isOverMemoryLimit(error)) {
      isFull = true
      asked.set(call.referrer, edgeOf(call), false)
    }
    const isLoad = options?.body !== false && !wantsContent(call.attributes) && !isClosed
    const mayHavePrefetched = map.unconsumed > 0 || requests.threads?.isPrefetching
    if (
      !isLoad ||
      !mayHavePrefetched ||
      requests.inFlight().some((other) => other.call.scope === old && !other.isWithdrawn)
    )
      return error
    const { round = 0, ...scope } = JSON.parse(old)
    text = JSON.stringify({ ...scope, round: round + 1 })
    bodies.release(old, [], map.closeScope(old, text))
    return error
  }

  mapKeepers.add(keepMapsOf)
  return {
    resolveSync,
    resolve,
    originalPosition: (position, given) => positions.original(position, running.get(position.key), given?.maxWait),
    get root() {
      return root
    },
    get memoryUsed() {
      return memoryUsed
    },
    close,
    [Symbol.dispose]: close,
  }
}
