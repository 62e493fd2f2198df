// The service: it answers from the module map, and asks the chain for what that lacks.
import { type Call, callFromEdge, edgeOf, toCall } from '../protocol/call.ts'
import { decodeData } from '../protocol/data.ts'
import { LoaderError, refusal } from '../protocol/errors.ts'
import { Flag, Kind } from '../protocol/frames.ts'
import { limits } from '../protocol/limits.ts'
import { type ModuleRequest, type ResolvedModule, wantsContent } from '../protocol/messages.ts'
import { checkOption } from '../protocol/options.ts'
import type { MapLayer } from '../protocol/source-text.ts'
import { now } from '../system/clock.ts'
import { digest } from '../system/hash.ts'
import { EntryRoots } from './entry-roots.ts'
import { type Edge, ModuleMap, toKey } from './module-map.ts'
import { type Configuration, checkResolveOptions, configure } from './options.ts'
import { Positions } from './positions.ts'
import { closedError, Pending, Requests } from './requests.ts'
import { supervise } from './supervisor.ts'
import { type Connect, ownThreads } from './threads.ts'
import { recording } from './tracing.ts'
import type { LoaderService, ResolveOptions, ServiceOptions, SharedChain } from './types.ts'

const sharing = () => require('../sharing/hosts.ts') as typeof import('../sharing/hosts.ts')

/** Starts the loader threads and returns at once. An idle service uses no CPU and does not keep the process alive. */
export function createLoaderService(options: ServiceOptions = {}): LoaderService {
  if (options?.shared !== undefined) return openService(sharing().join(options))
  const configuration = configure(options)
  return openService({ options, configuration, connect: ownThreads(configuration) })
}

export interface ServiceSetup {
  readonly options: ServiceOptions
  readonly configuration: Configuration
  readonly connect: Connect
  /** The module map, or a wrapper of it. */
  readonly map?: ModuleMap
}

export function openService({ options, configuration, connect, map = new ModuleMap() }: ServiceSetup): LoaderService {
  const requests = new Requests<Edge>(configuration.host, map, connect, supervise)
  const positions = new Positions(map, resolveSync, askForLayers)
  const entryRoots = options.root === undefined ? new EntryRoots(configuration.settings) : undefined
  const counts = { requests: 0, prefetched: 0 }
  let offer: { handle(): SharedChain; withdraw(): void } | undefined
  let closing: Promise<void> | undefined

  function resolveSync(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    const call = begin(request, options)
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
    return finish(edge, withBody)
  }

  async function resolve(request: ModuleRequest, options?: ResolveOptions): Promise<ResolvedModule> {
    const call = begin(request, options)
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
    return finish(edge, withBody)
  }

  function begin(request: ModuleRequest, options: ResolveOptions | undefined): Call {
    counts.requests++
    try {
      if (options !== undefined) checkResolveOptions(options)
      return toCall(request)
    } catch (error) {
      if (!(error instanceof LoaderError)) throw error
      throw Object.assign(error, { specifier: request?.specifier, referrer: request?.referrer })
    }
  }

  function lookUp(call: Call): Edge | undefined {
    if (closing) throw closedError(call)
    // Prefetched answers wait on the bus, and so does word of a death that this request must not be blamed for.
    requests.pump()
    const edge = map.edge(call.referrer, edgeOf(call))
    // Prefetch asks without `data`, so its answer is not the answer to a request that has some.
    return edge?.weight && call.data !== null ? undefined : edge
  }

  function ask(call: Call, known: Edge | undefined, options: ResolveOptions | undefined): Pending<Edge> {
    if (closing) throw closedError(call)
    if (map.edgeCount >= limits.serviceAnswers) {
      throw refusal(call, 'ERR_LIMIT_EXCEEDED', `the service holds ${map.edgeCount} answers, which is its limit`)
    }
    const root = entryRoots?.admit(call)
    if (root) requests.threads?.send([Kind.AddRoot, root])
    const flags =
      map.wants |
      (options?.body === false ? 0 : Flag.WithBody) |
      (options?.compile ? Flag.Compile : 0) |
      // A host that sends `data` will send it for the imports too, and prefetch cannot know what.
      (configuration.prefetch && call.data === null ? Flag.Prefetch : 0)
    return requests.submit(new Pending(call, flags, options?.timeout ?? configuration.settings.timeout, known))
  }

  function finish(edge: Edge, withBody: boolean): ResolvedModule {
    if (edge.weight > 0) {
      counts.prefetched++
      map.consume(edge)
    }
    return map.toResult(edge, withBody)
  }

  /** The engine will not get to what was prefetched, and by its next try those files may have been edited too. */
  function failed(error: unknown, call: Call, withBody: boolean): unknown {
    const isLoad = withBody && !wantsContent(call.attributes) && requests.size === 0 && !closing
    if (isLoad && (map.unconsumed > 0 || requests.threads?.isPrefetching)) requests.invalidate(new Set(), false)
    return error
  }

  function askForLayers({ referrer, name, key, type, body = new Uint8Array() }: Edge): MapLayer[] {
    const { timeout } = configuration.settings
    const pending = new Pending<Edge>(callFromEdge(referrer, name), Flag.Layers, timeout, {
      key,
      type,
      digest: digest(body),
    })
    return closing ? [] : (decodeData(requests.block(requests.submit(pending))?.data ?? null) as MapLayer[])
  }

  function invalidate(...names: (string | URL)[]): string[] {
    for (const name of names)
      checkOption('A key', name, ['a string or a URL', (one) => typeof one === 'string' || one instanceof URL])
    if (closing) return []
    const changed = names.map((name) => toKey(String(name)))
    requests.pump()
    const dependents = map.dependentsOf(changed)
    // Loaders may hold a changed file that never reached the map.
    requests.invalidate(new Set([...dependents, ...changed]), true)
    return [...dependents]
  }

  function share(): SharedChain {
    if (closing) throw new LoaderError('Cannot share a loader service that is closed', { code: 'ERR_SERVICE_CLOSED' })
    offer ??= sharing().offer(options, configuration, requests)
    return offer.handle()
  }

  function close(): Promise<void> {
    if (!closing) {
      closing = requests.close()
      offer?.withdraw()
      map.clear()
    }
    return closing
  }

  const { base: root, rootPackage, cacheFolder: cache = false } = configuration.settings
  const service: LoaderService = {
    options: { ...options, root, ...(rootPackage && { rootPackage }), cache },
    resolveSync,
    resolve,
    invalidate,
    sources: () => map.sources(),
    originalPosition: (position) => positions.original(position),
    statistics: () => ({
      ...counts,
      blockingWaits: requests.blockingWaits,
      modules: map.size,
      restarts: requests.restarts,
    }),
    takeEvents: () => [],
    share,
    close,
    [Symbol.asyncDispose]: close,
  }
  return configuration.settings.trace ? recording(service, map, requests) : service
}
