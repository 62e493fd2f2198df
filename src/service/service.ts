// The service: it answers from the module map, and asks the chain for what that lacks.
import { saveJournals } from '../files/journal-writer.ts'
import { type Call, callFromEdge, toCall } from '../protocol/call.ts'
import { decodeData } from '../protocol/data.ts'
import { LoaderError, refusal } from '../protocol/errors.ts'
import { Flag, Kind } from '../protocol/frames.ts'
import { limits } from '../protocol/limits.ts'
import { type ModuleRequest, type ResolvedModule, wantsContent } from '../protocol/messages.ts'
import { checkOption } from '../protocol/options.ts'
import type { MapLayer } from '../protocol/source-text.ts'
import { now } from '../system/clock.ts'
import { digest } from '../system/hash.ts'
import { answersFrom } from '../warm/answers.ts'
import { Memory } from '../warm/memory.ts'
import { scoutFor } from '../warm/scout.ts'
import { type Answers, compiling } from './answers.ts'
import { admitRoot } from './entry-roots.ts'
import { Freshness } from './freshness.ts'
import { type Edge, ModuleMap, toKey } from './module-map.ts'
import { type Configuration, checkEntryRequest, checkResolveOptions, configure } from './options.ts'
import { Positions } from './positions.ts'
import { closedError, Pending, Requests } from './requests.ts'
import { type MapKeeper, openScope } from './scopes.ts'
import { SharedBodies } from './shared-bodies.ts'
import type { Connect } from './threads.ts'
import { recording } from './tracing.ts'
import type { LoaderService, ResolveOptions, ServiceOptions, SharedChain } from './types.ts'

// A warm run needs none of these.
const supervise = (requests: Requests) =>
  (require('./supervisor.ts') as typeof import('./supervisor.ts')).supervise(requests)
const threads = () => require('./threads.ts') as typeof import('./threads.ts')
const sharing = () => require('../sharing/hosts.ts') as typeof import('../sharing/hosts.ts')

/** Starts the loader threads and returns at once. An idle service uses no CPU and does not keep the process alive. */
export function createLoaderService(options: ServiceOptions = {}): LoaderService {
  if (options?.shared !== undefined) return openService(...sharing().join(options))
  const configuration = configure(options)
  return openService(configuration, (...host) => threads().ownThreads(configuration)(...host))
}

/** `map` may be a wrapper of the module map. */
export function openService(configuration: Configuration, connect: Connect, map = new ModuleMap()): LoaderService {
  const { options, settings } = configuration
  const requests = new Requests<Edge>(configuration.host, map, connect, supervise)
  const rootlessAt = options.root === undefined ? settings.base : undefined
  const counts = { requests: 0, prefetched: 0 }
  const plain: Answers = { answerSync, answer, layersOf, originalOf: (_module, _position, find) => find() }
  const freshness = new Freshness(map, settings)
  // Whoever wants every basis gets them from the chain.
  const memory = settings.isWarm && !map.wants ? new Memory(settings, freshness.disk) : undefined
  const traced = settings.trace ? recording(plain, map, requests) : undefined
  const scout = memory && configuration.prefetch ? scoutFor(memory, requests) : undefined
  const uncompiled = memory ? answersFrom(memory, freshness, map, scout, plain) : (traced ?? plain)
  const compiled = compiling(uncompiled, map, settings)
  const answers: Answers = {
    ...uncompiled,
    answerSync: (call, options) => (options?.compile ? compiled : uncompiled).answerSync(call, options),
    answer: (call, options) => (options?.compile ? compiled : uncompiled).answer(call, options),
  }
  if (!memory || memory.reader.isEmpty) requests.liveThreads()
  const mapKeepers = new Set<MapKeeper>()
  let bodies: SharedBodies | undefined
  let offer: { handle(): SharedChain; withdraw(): void } | undefined
  let closing: Promise<void> | undefined

  function answerSync(call: Call, options?: ResolveOptions): ResolvedModule {
    const withBody = options?.body !== false
    const giveUpAt = options?.maxWait && now() + options.maxWait
    let edge = lookUp(call)
    try {
      while (!edge || (withBody && map.lacksBody(edge))) {
        requests.checkNesting(call)
        edge = requests.block(requests.awaitedLike(call) ?? ask(call, edge, options), giveUpAt)
      }
    } catch (error) {
      throw failed(error, call, withBody)
    }
    return finish(call, edge, options) ?? answerSync(call, options)
  }

  async function answer(call: Call, options?: ResolveOptions): Promise<ResolvedModule> {
    const withBody = options?.body !== false
    const giveUpAt = options?.maxWait && now() + options.maxWait
    let edge = lookUp(call)
    try {
      while (!edge || (withBody && map.lacksBody(edge))) {
        edge = await requests.await(requests.awaitedLike(call) ?? ask(call, edge, options), giveUpAt)
      }
    } catch (error) {
      throw failed(error, call, withBody)
    }
    return finish(call, edge, options) ?? answer(call, options)
  }

  function begin(request: ModuleRequest, options?: ResolveOptions, scope?: string): Call {
    counts.requests++
    try {
      if (options !== undefined) checkResolveOptions(options)
      const call = toCall(request, undefined, scope ?? '')
      if (request.referrer === undefined) checkEntryRequest(request)
      const root = scope === undefined && rootlessAt && admitRoot(call, settings)
      if (root) requests.threads?.send([Kind.AddRoot, root])
      return call
    } catch (error) {
      if (!(error instanceof LoaderError)) throw error
      throw Object.assign(error, { specifier: request?.specifier, referrer: request?.referrer })
    }
  }

  function lookUp(call: Call): Edge | undefined {
    if (closing) throw closedError(call)
    // Prefetched answers wait on the bus, and so does word of a death that this request must not be blamed for.
    requests.pump()
    const edge = map.edge(call)
    // Prefetch asks without `data`, so its answer is not the answer to a request that has some.
    return edge?.weight && call.data !== null ? undefined : edge
  }

  function ask(call: Call, known: Edge | undefined, options: ResolveOptions | undefined): Pending<Edge> {
    const count = map.edgeCount(call.scope)
    if (count === undefined) throw closedError(call)
    if (count >= limits.serviceAnswers) {
      throw refusal(call, 'ERR_LIMIT_EXCEEDED', `the service holds ${count} answers, which is its limit`)
    }
    const flags =
      map.wants |
      (options?.body === false ? 0 : Flag.WithBody) |
      (options?.compile ? Flag.Compile : 0) |
      // A host that sends `data` will send it for the imports too, and prefetch cannot know what.
      (configuration.prefetch && call.data === null ? Flag.Prefetch : 0)
    return requests.submit(new Pending(call, flags, options?.timeout ?? configuration.settings.timeout, known))
  }

  /** Nothing, if the answer was prefetched and has gone stale. It is then dropped with all else that was prefetched. */
  function finish(call: Call, edge: Edge, options: ResolveOptions | undefined): ResolvedModule | undefined {
    if (map.hasUnchecked && !freshness.stillHolds(call, edge, options)) return void requests.invalidate(new Set(), true)
    if (edge.weight > 0) {
      counts.prefetched++
      map.consume(edge)
    }
    return map.toResult(edge, options?.body !== false)
  }

  /** The engine will not get to what was prefetched, and by its next try those files may have been edited too. */
  function failed(error: unknown, call: Call, withBody: boolean): unknown {
    const isLoad = withBody && !call.scope && !wantsContent(call.attributes) && requests.size === 0 && !closing
    if (isLoad && (map.unconsumed > 0 || requests.threads?.isPrefetching)) requests.invalidate(new Set(), false)
    return error
  }

  function layersOf(module: Edge, scope: string, maxWait?: number): MapLayer[] {
    const { referrer, name, key, type, body = new Uint8Array() } = module
    const { timeout } = configuration.settings
    const pending = new Pending<Edge>(callFromEdge(referrer, name, scope), Flag.Layers, timeout, {
      key,
      type,
      digest: digest(body),
    })
    return closing
      ? []
      : (decodeData(requests.block(requests.submit(pending), maxWait && now() + maxWait)?.data ?? null) as MapLayer[])
  }

  function invalidate(...names: (string | URL)[]): string[] {
    for (const name of names)
      checkOption('A key', name, ['a string or a URL', (one) => typeof one === 'string' || one instanceof URL])
    if (closing) return []
    const changed = names.map((name) => toKey(String(name)))
    requests.pump()
    freshness.disk.doubt()
    const dependents = map.dependentsOf(changed)
    for (const keep of mapKeepers) keep(dependents)
    // Loaders may hold a changed file that never reached the map.
    requests.invalidate(new Set([...dependents, ...changed]), true)
    return [...dependents]
  }

  function share(): SharedChain {
    if (closing) throw new LoaderError('Cannot share a loader service that is closed', { code: 'ERR_SERVICE_CLOSED' })
    offer ??= sharing().offer(configuration, requests)
    return offer.handle()
  }

  function close(): Promise<void> {
    if (!closing) {
      closing = requests.close()
      offer?.withdraw()
      map.clear()
      saveJournals()
    }
    return closing
  }

  const { base: root, rootPackage, cacheFolder: cache = false } = configuration.settings
  const resolveSync: LoaderService['resolveSync'] = (request, options) =>
    answers.answerSync(begin(request, options), options)
  const positions = new Positions((module) => answers.layersOf(module, ''), resolveSync)
  return {
    options: { ...options, root, ...(rootPackage && { rootPackage }), cache },
    resolveSync,
    resolve: async (request, options) => answers.answer(begin(request, options), options),
    scope(given = {}) {
      bodies ??= new SharedBodies(map, requests, configuration.idleBytes)
      return openScope({ begin, answers, map, requests, rootlessAt, bodies, mapKeepers }, given)
    },
    invalidate,
    sources: () => map.sources(),
    originalPosition(position) {
      const module = map.module(position.key)
      return module && answers.originalOf(module, position, () => positions.original(position, module))
    },
    sourceMap: (key) => positions.composed(map.module(key)),
    statistics: () => ({
      ...counts,
      blockingWaits: requests.blockingWaits,
      modules: map.size,
      restarts: Math.max(0, requests.starts - 1),
    }),
    takeEvents: () => traced?.takeEvents() ?? [],
    share,
    close,
    [Symbol.asyncDispose]: close,
  }
}
