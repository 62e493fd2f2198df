import type { BodyEvent, HookEvent, TraceEvent } from '../index.ts'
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

export const ownTime = ({ start, end, waiting }: HookEvent | BodyEvent): number => end - start - waiting

/** A chain may name one loader twice, and each then has its own thread. */
export const instanceOf = ({ loader, thread }: HookEvent | BodyEvent): string => `${loader}\n${thread}`

/** Divides the time of requests that were made one at a time. The events are in order of their start. */
export function splitTime(events: readonly TraceEvent[]): Split {
  const byInstance = new Map<string, (HookEvent | BodyEvent)[]>()
  const remainders: number[] = []
  let total = 0
  for (const event of events) {
    if (event.event === 'request') {
      total += event.end - event.start
      remainders.push(event.end - event.start)
    } else if (event.event !== 'start') {
      const own = byInstance.get(instanceOf(event)) ?? []
      byInstance.set(instanceOf(event), own)
      own.push(event)
      // Loaders that work side by side can spend more than the request took.
      remainders.push(Math.max(0, (remainders.pop() ?? 0) - ownTime(event)))
    }
  }
  return {
    loaders: Array.from(byInstance.values(), (own) => timesOf(own, total)),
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
