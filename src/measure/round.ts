import { createLoaderService, type ModuleRequest, type ServiceOptions, type TraceEvent } from '../index.ts'
import { requestId } from '../loader/index.ts'
import { sum } from './statistics.ts'

export interface MeasuredRequest extends ModuleRequest {
  /** `false` asks for the key and type only. */
  body?: boolean
}

export interface Workload {
  readonly requests: readonly MeasuredRequest[]
  /** Whether a failure is part of the workload, as a program's try for an optional dependency is. */
  mayFail(request: MeasuredRequest): boolean
}

/** Times are in milliseconds. */
export interface Round {
  /** From the creation of the service to its first answer. */
  startUp: number
  /** Of each request in the first pass, and in the later ones. */
  cold: number[]
  warm: number[]
  /** Of a whole warm pass. */
  medianPass: number
  /** Those of the warm passes, if the chain is traced. */
  events: TraceEvent[]
}

const warmUpShare = 0.3

/** Each request once, since the service would answer a repeat from its map. */
export function distinct(requests: readonly MeasuredRequest[]): MeasuredRequest[] {
  const byIdentity = new Map<string, MeasuredRequest>()
  for (const request of requests) {
    const identity = requestId(request)
    const first = byIdentity.get(identity)
    byIdentity.set(identity, { ...(first ?? request), body: first?.body || request.body !== false })
  }
  return [...byIdentity.values()]
}

/**
 * Sends a workload through a chain once, and then again and again for `time`, if there is any. Each round has threads
 * of its own: one set can be lucky for its whole life, which would look like a difference.
 */
export async function playRound(chain: ServiceOptions, { requests, mayFail }: Workload, time = 0): Promise<Round> {
  const { Bench } = await import('tinybench')
  const createdAt = performance.now()
  const service = createLoaderService({ ...chain, prefetch: false })
  const keys = new Set<string>()
  const passes: { times: number[]; events: TraceEvent[] }[] = []

  function timeRequest(request: MeasuredRequest, body = request.body): number {
    const start = performance.now()
    try {
      keys.add(service.resolveSync(request, { body }).key)
    } catch (error) {
      if (!mayFail(request)) throw error
    }
    return performance.now() - start
  }

  /** Makes the service and every loader thread forget their answers and bodies. */
  function forget(): void {
    service.invalidate(...new Set([...keys, ...service.sources()]))
    keys.clear()
  }

  const awaitChain = () => timeRequest(requests[0] as MeasuredRequest, false)
  const timePass = () => requests.map((request) => timeRequest(request))

  function warmPass() {
    const start = performance.now()
    forget()
    // Threads forget in their own time, which must not fall on the next request.
    awaitChain()
    forget()
    if (chain.trace) service.takeEvents()
    const times = timePass()
    passes.push({ times, events: chain.trace ? service.takeEvents() : [] })
    // Only the requests make the sample, but all of the pass uses up the time.
    return { overriddenDuration: sum(times), overriddenIterationCost: performance.now() - start }
  }

  try {
    awaitChain()
    const startUp = performance.now() - createdAt
    forget()
    const cold = timePass()
    const warmupTime = time * warmUpShare
    // A long cold pass has warmed the threads already.
    const warmup = sum(cold) < warmupTime
    const bench = new Bench({
      time: time - warmupTime,
      iterations: 1,
      warmup,
      warmupTime,
      warmupIterations: 1,
      throws: true,
    })
    bench.add('pass', warmPass, { async: false, beforeAll: () => void passes.splice(0) })
    const result = time > 0 ? bench.runSync()[0]?.result : undefined
    return {
      startUp,
      cold,
      warm: passes.flatMap(({ times }) => times),
      medianPass: result?.state === 'completed' ? result.latency.p50 : 0,
      events: passes.flatMap(({ events }) => events),
    }
  } finally {
    await service.close()
  }
}
