import { type Call, callFromEdge, edgeOf, toCall } from '../protocol/call.ts'
import { decodeData } from '../protocol/decode-data.ts'
import { describeRequest, LoaderError } from '../protocol/errors.ts'
import { Flag, Kind } from '../protocol/frames.ts'
import { limits } from '../protocol/limits.ts'
import type { ModuleRequest, ResolvedModule } from '../protocol/messages.ts'
import { type MapLayer, sourceMapUrl } from '../protocol/source-map.ts'
import { EntryRoots } from './entry-roots.ts'
import { type Edge, ModuleMap } from './module-map.ts'
import { checkTimeout, configure } from './options.ts'
import { Pending } from './pending.ts'
import { Positions } from './positions.ts'
import { checkMilliseconds, closedError, Supervisor } from './supervisor.ts'
import type { LoaderService, Position, ResolveOptions, ServiceOptions, ServiceStatistics } from './types.ts'

/** Host functions that block on the service, inside requests that called host functions. */
const maxNesting = 32

interface Awaited {
  readonly pending: Pending
  readonly settled: Promise<void>
}

/** Starts the loader threads and returns at once. An idle service uses no CPU and does not keep the process alive. */
export function createLoaderService(options: ServiceOptions = {}): LoaderService {
  const configuration = configure(options)
  const map = new ModuleMap()
  const supervisor = new Supervisor(configuration, map)
  const entryRoots = options.root === undefined ? new EntryRoots(configuration.settings) : undefined
  const counts = { requests: 0, prefetched: 0, blockingWaits: 0 }
  /** The requests that this thread is blocked on, innermost last. */
  const blockedOn: Pending[] = []
  /** Requests from `resolve`, which later ones for the same edge share. */
  const awaited = new Map<string, Awaited>()
  let checkTimer: NodeJS.Timeout | undefined
  let closing: Promise<void> | undefined

  function resolveSync(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    const call = begin(request)
    const name = edgeOf(call)
    const withBody = options?.body !== false
    let edge = lookUp(call, name)
    while (!edge || (withBody && map.lacksBody(edge))) {
      checkNesting(call, name)
      edge = block(shared(call, name)?.pending ?? ask(call, name, edge, options))
    }
    return finish(edge, withBody)
  }

  async function resolve(request: ModuleRequest, options?: ResolveOptions): Promise<ResolvedModule> {
    const call = begin(request)
    const name = edgeOf(call)
    const withBody = options?.body !== false
    let edge = lookUp(call, name)
    while (!edge || (withBody && map.lacksBody(edge))) {
      const { pending, settled } = shared(call, name) ?? track(ask(call, name, edge, options))
      await settled
      edge = pending.outcome()
    }
    return finish(edge, withBody)
  }

  function begin(request: ModuleRequest): Call {
    counts.requests++
    try {
      return toCall(request)
    } catch (error) {
      if (error instanceof LoaderError)
        Object.assign(error, { specifier: request?.specifier, referrer: request?.referrer })
      throw error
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

  function finish(edge: Edge, withBody: boolean): ResolvedModule {
    if (edge.weight > 0) {
      counts.prefetched++
      supervisor.exchange.consume(edge)
    }
    return map.toResult(edge, withBody)
  }

  function shared(call: Call, name: string): Awaited | undefined {
    return awaited.size === 0 ? undefined : awaited.get(awaitedName(call, name))
  }

  function ask(
    call: Call,
    name: string,
    known: Edge | undefined,
    options?: ResolveOptions,
    wants: number = options?.body === false ? 0 : Flag.WithBody,
  ): Pending {
    if (closing) throw closedError(call)
    if (map.size >= limits.serviceModules) {
      throw refusal(call, 'ERR_LIMIT_EXCEEDED', `the service holds ${map.size} modules, which is its limit`)
    }
    const timeout = options?.timeout === undefined ? configuration.timeout : checkTimeout(options.timeout)
    const root = entryRoots?.admit(call)
    if (root) supervisor.broadcast([Kind.AddRoot, root])
    const pending = new Pending(call, name, wants, timeout, known)
    supervisor.submit(pending)
    return pending
  }

  function checkNesting(call: Call, name: string): void {
    if (blockedOn.length === 0) return
    if (blockedOn.some((outer) => outer.name === name && outer.call.referrer === call.referrer)) {
      throw refusal(call, 'ERR_LOADER_DEADLOCK', 'a host function asked for the very module whose loader called it')
    }
    if (blockedOn.length >= maxNesting) {
      throw refusal(call, 'ERR_LIMIT_EXCEEDED', `host functions and loaders call each other over ${maxNesting} deep`)
    }
  }

  function block(pending: Pending): Edge {
    counts.blockingWaits++
    blockedOn.push(pending)
    try {
      while (!pending.isSettled) {
        // With other requests about, a promise may belong to one of those, and may settle after this one is done.
        if (supervisor.hostFunctions.awaited && awaited.size <= (pending.onSettled ? 1 : 0)) {
          supervisor.hostFunctions.breakDeadlock()
        }
        supervisor.wait()
        supervisor.pump()
        if (!pending.isSettled) supervisor.check()
      }
    } finally {
      blockedOn.pop()
    }
    return pending.outcome()
  }

  /** The timer checks deadlines, and keeps the process alive for as long as an answer is awaited. */
  function track(pending: Pending): Awaited {
    if (pending.isSettled) return { pending, settled: Promise.resolve() }
    const name = awaitedName(pending.call, pending.name)
    const settled = new Promise<void>((resolve) => {
      pending.onSettled = () => {
        awaited.delete(name)
        if (awaited.size === 0) checkTimer?.unref()
        resolve()
      }
    })
    const tracked = { pending, settled }
    awaited.set(name, tracked)
    checkTimer ??= setInterval(onCheckTimer, checkMilliseconds)
    checkTimer.ref()
    return tracked
  }

  function onCheckTimer(): void {
    supervisor.pump()
    supervisor.check()
    if (awaited.size > 0) return
    clearInterval(checkTimer)
    checkTimer = undefined
  }

  const positions = new Positions({
    layersOf(key: string): MapLayer[] {
      const module = map.module(key)
      if (module && module.flags & Flag.Derived) {
        const call = callFromEdge(module.referrer, module.name)
        return decodeData(block(ask(call, module.name, module, {}, Flag.Layers)).data) as MapLayer[]
      }
      const url = module && sourceMapUrl(new TextDecoder().decode(module.body))
      return url ? [{ url }] : []
    },
    // Through the chain, so that a map is found wherever its module was, under the same confinement.
    fetch(url: string, referrer: string) {
      const { platform } = callFromEdge(null, map.module(referrer)?.name ?? '')
      const specifier = /^(\.{0,2}\/|[a-z][\w+.-]*:)/i.test(url) ? url : `./${url}`
      const { key, body } = resolveSync({ referrer, specifier, platform, attributes: { type: 'bytes' } })
      return { key, json: new TextDecoder().decode(body) }
    },
  })

  function originalPosition(position: Position): Position | undefined {
    return map.module(position.key) && positions.original(position)
  }

  function statistics(): ServiceStatistics {
    return { ...counts, modules: map.size, restarts: supervisor.restarts }
  }

  function close(): Promise<void> {
    if (!closing) {
      closing = supervisor.close()
      map.clear()
    }
    return closing
  }

  const { base: root, cacheFolder: cache = false } = configuration.settings
  return {
    options: { ...options, root, cache },
    resolveSync,
    resolve,
    originalPosition,
    statistics,
    close,
    [Symbol.asyncDispose]: close,
  }
}

const awaitedName = ({ referrer }: Call, name: string): string => `${referrer?.length} ${referrer}${name}`

function refusal(call: Call, code: string, reason: string): LoaderError {
  const { specifier, referrer } = call
  return new LoaderError(`Cannot resolve ${describeRequest(call)}: ${reason}`, { code, specifier, referrer })
}
