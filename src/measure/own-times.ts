// What each loader itself spent, from a service's events: over many requests, or step by step for one.
import {
  type BodyEvent,
  createLoaderService,
  type HookEvent,
  type ModuleRequest,
  type ServiceOptions,
  type TraceEvent,
} from '../index.ts'
import { checkOptions, groupBy } from '../loader/index.ts'
import { serviceRules } from '../service/options.ts'
import { type Summary, sum, summarise } from './statistics.ts'

export interface LoaderTimes {
  loader: string
  thread: string
  /** Each call of its `resolve`, without the wait for its parent. */
  hook: Summary
  /** Each run of its body function, likewise. */
  body: Summary
  /** Each body that the disk cache gave in place of that function. */
  cacheHits: Summary
  /** Bodies that the disk cache was asked for, and did not have. */
  cacheMisses: number
  /** Its part of the requests' time, from 0 to 1. */
  share: number
}

export interface Split {
  /** In the order in which requests reached them. */
  loaders: LoaderTimes[]
  /** What is left of each request: buses, queues, waking threads, and the tracing itself. */
  transport: Summary & { share: number }
}

const ownTime = ({ own }: HookEvent | BodyEvent): number => own

/** A chain may name one loader twice, and a pool has several of it. */
const instanceOf = ({ loader, place, thread }: HookEvent | BodyEvent): string => `${loader}\n${place}\n${thread}`

/** Divides the time of requests that were made one at a time. The events are in order of their start. */
export function splitTime(events: readonly TraceEvent[]): Split {
  const calls = events.filter((event) => event.event === 'hook' || event.event === 'body')
  const remainders: number[] = []
  let total = 0
  for (const event of events) {
    if (event.event === 'request') {
      total += event.end - event.start
      remainders.push(event.end - event.start)
    } else if (event.event === 'hook' || event.event === 'body') {
      // Loaders that work side by side can spend more than the request took.
      remainders.push(Math.max(0, (remainders.pop() ?? 0) - ownTime(event)))
    }
  }
  return {
    loaders: Array.from(groupBy(calls, instanceOf).values(), (own) => timesOf(own, total)),
    transport: { ...summarise(remainders), share: sum(remainders) / total },
  }
}

function timesOf(events: (HookEvent | BodyEvent)[], total: number): LoaderTimes {
  const { loader, thread } = events[0] as HookEvent | BodyEvent
  const bodies = events.filter((event) => event.event === 'body')
  return {
    loader,
    thread,
    hook: summarise(events.filter(({ event }) => event === 'hook').map(ownTime)),
    body: summarise(bodies.filter(({ cache }) => cache !== 'hit').map(ownTime)),
    cacheHits: summarise(bodies.filter(({ cache }) => cache === 'hit').map(ownTime)),
    cacheMisses: bodies.filter(({ cache }) => cache === 'miss').length,
    share: sum(events.map(ownTime)) / total,
  }
}

/** One call of a loader's `resolve`. `start` and `end` count from the start of the request. */
export interface Step extends Omit<HookEvent, 'event' | 'origin' | 'ran' | 'paused'> {
  /** How many loaders were waiting for it. */
  depth: number
}

export interface Explanation {
  /** The chain's answer, unless it failed. */
  key?: string
  type?: string
  /** What `resolveSync` threw, if it did. */
  error?: Error
  /** In the order in which they began. */
  steps: Step[]
  /** The loaders that were not asked, since their filters did not match. */
  skipped: string[]
}

/** Sends one request through a fresh chain, and tells what each loader did. No body is asked for. */
export async function explain(request: ModuleRequest, options: ServiceOptions = {}): Promise<Explanation> {
  checkOptions(options, serviceRules)
  const service = createLoaderService({ ...options, prefetch: false, trace: true })
  try {
    let outcome: Omit<Explanation, 'steps' | 'skipped'>
    try {
      const { key, type } = service.resolveSync(request, { body: false })
      outcome = { key, type }
    } catch (error) {
      outcome = { error: error as Error }
    }
    const events = service.takeEvents()
    const zero = events.find(({ event }) => event === 'request')?.start ?? 0
    const hooks = events.filter((event) => event.event === 'hook')
    const skipped = events.flatMap((event) => (event.event === 'skip' ? event.loader : [])).reverse()
    return { ...outcome, steps: toSteps(hooks, zero), skipped }
  } finally {
    await service.close()
  }
}

function toSteps(hooks: HookEvent[], zero: number): Step[] {
  const order = [...new Set(hooks.map(instanceOf))]
  const busyUntil = order.map(() => 0)
  return hooks.map((hook) => {
    const { event, origin, start, end, ran, paused, ...told } = hook
    const place = order.indexOf(instanceOf(hook))
    busyUntil[place] = Math.max(busyUntil[place] as number, end)
    const depth = busyUntil.slice(0, place).filter((until) => until > start).length
    return { ...told, start: start - zero, end: end - zero, depth }
  })
}
