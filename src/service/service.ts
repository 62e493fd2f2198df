import { type Call, callFromEdge, edgeOf, toCall } from '../protocol/call.ts'
import { decodeData } from '../protocol/data.ts'
import { invalid, LoaderError } from '../protocol/errors.ts'
import { Flag, Kind } from '../protocol/frames.ts'
import { limits } from '../protocol/limits.ts'
import type { ModuleRequest, ResolvedModule } from '../protocol/messages.ts'
import type { MapLayer } from '../protocol/source-map.ts'
import { now } from '../system/clock.ts'
import { dependentsOf, toKey } from './dependents.ts'
import { type Edge, ModuleMap } from './module-map.ts'
import { EntryRoots } from './options/entry-roots.ts'
import { checkTimeout, configure } from './options/options.ts'
import { Pending } from './pending.ts'
import { Positions } from './positions.ts'
import { Relay, relay } from './relay.ts'
import type { Offer } from './sharing/handle.ts'
import { closedError, refusal } from './supervision/faults.ts'
import { Supervisor } from './supervision/supervisor.ts'
import { recording } from './tracing.ts'
import type { LoaderService, ResolveOptions, ServiceOptions, SharedChain } from './types.ts'
import { Waiting } from './waiting.ts'

const sharing = () => require('./sharing/handle.ts') as typeof import('./sharing/handle.ts')

/** Starts the loader threads and returns at once. An idle service uses no CPU and does not keep the process alive. */
export function createLoaderService(given: ServiceOptions = {}): LoaderService {
  const joined = given?.shared === undefined ? undefined : sharing().join(given)
  const options = joined?.options ?? given
  const configuration = joined?.configuration ?? configure(options)
  const map = new ModuleMap()
  const supervisor = new Supervisor(configuration, map, joined?.address)
  const waiting = new Waiting(supervisor)
  const positions = new Positions(map, resolveSync, askForLayers)
  const entryRoots = options.root === undefined ? new EntryRoots(configuration.settings) : undefined
  const counts = { requests: 0, prefetched: 0 }
  let offer: Offer | undefined
  let closing: Promise<void> | undefined

  function resolveSync(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    const call = begin(request)
    const name = edgeOf(call)
    const wants = options?.body === false ? 0 : Flag.WithBody
    const giveUpAt = giveUpTime(options)
    let edge = lookUp(call, name)
    while (!edge || (wants && map.lacksBody(edge))) {
      waiting.checkNesting(call, name)
      edge = waiting.block(waiting.shared(call, name) ?? ask(call, name, wants, edge, options), giveUpAt)
    }
    return finish(edge, wants)
  }

  async function resolve(request: ModuleRequest, options?: ResolveOptions): Promise<ResolvedModule> {
    const call = begin(request)
    const name = edgeOf(call)
    const wants = options?.body === false ? 0 : Flag.WithBody
    const giveUpAt = giveUpTime(options)
    let edge = lookUp(call, name)
    while (!edge || (wants && map.lacksBody(edge))) {
      edge = await waiting.await(waiting.shared(call, name) ?? ask(call, name, wants, edge, options), giveUpAt)
    }
    return finish(edge, wants)
  }

  function begin(request: ModuleRequest): Call {
    counts.requests++
    try {
      return toCall(request)
    } catch (error) {
      if (!(error instanceof LoaderError)) throw error
      throw Object.assign(error, { specifier: request?.specifier, referrer: request?.referrer })
    }
  }

  function lookUp(call: Call, name: string): Edge | undefined {
    if (closing) throw closedError(call)
    // Prefetched answers wait on the bus, and so does word of a death that this request must not be blamed for.
    supervisor.pump()
    const edge = map.edge(call.referrer, name)
    if (!edge || edge.weight === 0) return edge
    // Prefetch asks without `data`, so its answer is not the answer to a request that has some.
    return call.data === null ? edge : undefined
  }

  function finish(edge: Edge, wants: number): ResolvedModule {
    if (edge.weight > 0) {
      counts.prefetched++
      supervisor.exchange.consume(edge)
    }
    return map.toResult(edge, wants !== 0)
  }

  function ask(call: Call, name: string, wants: number, known: Edge | undefined, options?: ResolveOptions): Pending {
    if (closing) throw closedError(call)
    if (map.edgeCount >= limits.serviceAnswers) {
      throw refusal(call, 'ERR_LIMIT_EXCEEDED', `the service holds ${map.edgeCount} answers, which is its limit`)
    }
    const timeout = options?.timeout === undefined ? configuration.timeout : checkTimeout('timeout', options.timeout)
    const root = entryRoots?.admit(call)
    if (root) supervisor.broadcast([Kind.AddRoot, root])
    const pending = new Pending(call, name, wants, timeout, known)
    pending.wantsBytecode = options?.compile === true
    supervisor.submit(pending)
    return pending
  }

  function askForLayers(module: Edge): MapLayer[] {
    const pending = ask(callFromEdge(module.referrer, module.name), module.name, Flag.Layers, module)
    return decodeData(waiting.block(pending, undefined).data) as MapLayer[]
  }

  function invalidate(...names: (string | URL)[]): string[] {
    for (const name of names) {
      if (typeof name !== 'string' && !(name instanceof URL)) throw invalid('A key', 'a string or a URL', name)
    }
    if (closing) return []
    const changed = names.map((name) => toKey(String(name)))
    supervisor.pump()
    const dependents = dependentsOf(changed, map)
    positions.forget(dependents)
    // Loaders may hold a changed file that never reached the map.
    supervisor.invalidate(new Set([...dependents, ...changed]), true)
    return [...dependents]
  }

  function share(): SharedChain {
    if (closing) throw new LoaderError('Cannot share a loader service that is closed', { code: 'ERR_SERVICE_CLOSED' })
    offer ??= new (sharing().Offer)(options, configuration, joined?.portable)
    return offer.handleFor(supervisor.share())
  }

  function close(): Promise<void> {
    if (!closing) {
      closing = supervisor.close()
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
    sources: () => [...new Set(map.modules().flatMap(({ key }) => [key, ...map.sideFilesOf(key).map(toKey)]))],
    originalPosition: (position) => positions.original(position),
    statistics: () => ({
      ...counts,
      blockingWaits: waiting.blockingWaits,
      modules: map.size,
      restarts: supervisor.restarts,
    }),
    takeEvents: () => [],
    share,
    close,
    [Symbol.asyncDispose]: close,
    ...{ [relay]: new Relay(map, supervisor, waiting, configuration.timeout) },
  }
  return configuration.settings.trace ? recording(service, map, supervisor) : service
}

function giveUpTime(options: ResolveOptions | undefined): number | undefined {
  return options?.maxWait === undefined ? undefined : now() + checkTimeout('maxWait', options.maxWait)
}
