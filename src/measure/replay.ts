import type { Bench } from 'tinybench'
import { createLoaderService, type LoaderService, type ModuleRequest, type ServiceOptions } from '../index.ts'

export interface MeasuredRequest extends ModuleRequest {
  /** `false` asks for the key and type only. */
  body?: boolean
}

export interface Workload {
  readonly requests: readonly MeasuredRequest[]
  /** Whether a failure is part of the workload, as a program's try for an optional dependency is. */
  mayFail(request: MeasuredRequest): boolean
}

/** Each request once, since the service would answer a repeat from its map. */
export function distinct(requests: readonly MeasuredRequest[]): MeasuredRequest[] {
  const byIdentity = new Map<string, MeasuredRequest>()
  for (const request of requests) {
    const { referrer = null, specifier, kind = 'import', attributes = {}, platform = 'sandbox' } = request
    const identity = JSON.stringify([referrer, specifier, kind, platform, Object.entries(attributes).sort()])
    const first = byIdentity.get(identity)
    byIdentity.set(identity, { ...(first ?? request), body: first?.body || request.body !== false })
  }
  return [...byIdentity.values()]
}

/** Sends a workload through one set of loader threads, again and again. */
export class Replay {
  readonly service: LoaderService
  /** Milliseconds from the creation of the service to its first answer. */
  readonly startUp: number
  readonly #Bench: typeof Bench
  readonly #workload: Workload
  readonly #keys = new Set<string>()

  /** Does `work` with fresh threads, and ends them. */
  static async with<T>(options: ServiceOptions, workload: Workload, work: (replay: Replay) => T): Promise<T> {
    const { Bench } = await import('tinybench')
    const createdAt = performance.now()
    const service = createLoaderService({ ...options, prefetch: false })
    try {
      return work(new Replay(service, workload, createdAt, Bench))
    } finally {
      await service.close()
    }
  }

  private constructor(service: LoaderService, workload: Workload, createdAt: number, bench: typeof Bench) {
    this.#Bench = bench
    this.service = service
    this.#workload = workload
    this.#awaitChain()
    this.startUp = performance.now() - createdAt
    this.#forget()
  }

  /** Times every request once, one at a time. */
  pass(): number[] {
    const { requests } = this.#workload
    let next = 0
    const ask = (): void => {
      const request = requests[next++] as MeasuredRequest
      this.#ask(request, request.body)
    }
    const bench = new this.#Bench({
      iterations: requests.length,
      time: 0,
      warmup: false,
      retainSamples: true,
      throws: true,
    })
    const result = bench.add('request', ask, { async: false }).runSync()[0]?.result
    if (result?.state !== 'completed' || !result.latency.samples) throw new Error('The requests gave no samples')
    return result.latency.samples
  }

  /** Makes the service and every loader thread forget the last pass: its answers and its bodies. */
  rewind(): void {
    this.#forget()
    // Threads forget in their own time, which must not fall on the next request.
    this.#awaitChain()
    this.#forget()
  }

  #awaitChain(): void {
    this.#ask(this.#workload.requests[0] as MeasuredRequest, false)
  }

  #forget(): void {
    this.service.invalidate(...new Set([...this.#keys, ...this.service.sources()]))
    this.#keys.clear()
  }

  #ask(request: MeasuredRequest, body: boolean | undefined): void {
    try {
      this.#keys.add(this.service.resolveSync(request, { body }).key)
    } catch (error) {
      if (!this.#workload.mayFail(request)) throw error
    }
  }
}

/** Calls `work` once, and then until the milliseconds have passed. */
export function repeatFor<T>(milliseconds: number, work: () => T): T[] {
  const end = performance.now() + milliseconds
  const results = [work()]
  while (performance.now() < end) results.push(work())
  return results
}
