import { isMainThread, threadId } from 'node:worker_threads'
import type { Call } from '../../protocol/call.ts'
import {
  type BodyEvent,
  errorOf,
  type HookEvent,
  maxEvents,
  sharedClock,
  type TraceEvent,
} from '../../protocol/events.ts'
import type { Answer } from '../links/link.ts'
import type { Content } from '../source.ts'

/** Records what the loaders of one realm do. A service that does not trace has none. */
export class Tracer {
  readonly now = sharedClock()
  readonly thread: string
  #events: TraceEvent[] = []

  constructor(loaders: readonly string[]) {
    this.thread = `${loaders.join(', ')} (${isMainThread ? `process ${process.pid}` : `thread ${threadId}`})`
  }

  add(event: TraceEvent): void {
    if (this.#events.length < maxEvents) this.#events.push(event)
  }

  take(): TraceEvent[] {
    return this.#events.splice(0)
  }
}

/** Times one hook or body function, and the part of it that is spent waiting for the parent. */
export class Span {
  cache: BodyEvent['cache']
  readonly #tracer: Tracer
  readonly #loader: string
  readonly #origin: number
  readonly #start: number
  #waiting = 0
  #openWaits = 0
  #waitingSince = 0

  constructor(tracer: Tracer, loader: string, origin: number) {
    this.#tracer = tracer
    this.#loader = loader
    this.#origin = origin
    this.#start = tracer.now()
  }

  /** Waits that overlap count once. */
  async wait<T>(forParent: () => T | Promise<T>): Promise<T> {
    if (this.#openWaits++ === 0) this.#waitingSince = this.#tracer.now()
    try {
      return await forParent()
    } finally {
      if (--this.#openWaits === 0) this.#waiting += this.#tracer.now() - this.#waitingSince
    }
  }

  endHook(call: Call, asked: number, outcome: { answer: Answer; body: HookEvent['body'] } | { error: unknown }): void {
    const { referrer, specifier, kind, attributes } = call
    const result =
      'error' in outcome
        ? { error: errorOf(outcome.error) }
        : { key: outcome.answer.key, type: outcome.answer.type, body: outcome.body }
    this.#tracer.add({ event: 'hook', ...this.#times(), referrer, specifier, kind, attributes, asked, ...result })
  }

  endBody(key: string, type: string, outcome: { content: Content } | { error: unknown }): void {
    const times = this.#times()
    const result =
      'error' in outcome ? { error: errorOf(outcome.error) } : { bytes: Buffer.byteLength(outcome.content) }
    this.#tracer.add({ event: 'body', ...times, key, type, cache: this.cache, ...result })
  }

  #times(): Pick<HookEvent, 'thread' | 'loader' | 'origin' | 'start' | 'end' | 'waiting'> {
    const end = this.#tracer.now()
    const waiting = this.#waiting + (this.#openWaits > 0 ? end - this.#waitingSince : 0)
    return { thread: this.#tracer.thread, loader: this.#loader, origin: this.#origin, start: this.#start, end, waiting }
  }
}
