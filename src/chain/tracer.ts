// Records what the loaders of one realm do. A service that does not trace has none of this.
import { isMainThread, threadId } from 'node:worker_threads'
import type { ParentResult } from '../loader/types.ts'
import type { Call } from '../protocol/call.ts'
import { errorOf, type HookEvent, maxEvents, type TraceEvent } from '../protocol/events.ts'
import type { Content } from '../protocol/frames.ts'
import type { ModuleRequest } from '../protocol/messages.ts'
import { sharedClock } from '../system/clock.ts'
import type { Answer, LazyBody } from './body.ts'
import type { Made } from './result.ts'
import type { Visit } from './stage.ts'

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

  skip(loader: string, { origin, referrer, specifier, kind, attributes }: Call): void {
    const [start, thread] = [this.now(), this.thread]
    this.add({ event: 'skip', thread, loader, origin, start, end: start, referrer, specifier, kind, attributes })
  }

  take(): TraceEvent[] {
    return this.#events.splice(0)
  }

  /** Visits that record their hook and their body function. */
  wrap(Base: typeof Visit): typeof Visit {
    const tracer = this
    return class TracedVisit extends Base {
      /** Of the hook, and later of the body function. */
      #span = startSpan(tracer, this.stage.name, this.origin)
      #cache: Made['cache']

      override async answer(): Promise<Answer> {
        const span = this.#span
        const end = (outcome: Partial<HookEvent>): void => {
          const { referrer, specifier, kind, attributes } = this.call
          const asked = { referrer, specifier, kind, attributes, asked: this.parentRequests }
          tracer.add({ event: 'hook', ...span.times(), ...asked, ...outcome })
        }
        try {
          const answer = await super.answer()
          end({
            key: this.key,
            type: this.type,
            body: this.ownBody !== undefined ? 'own' : answer.body ? 'passed' : 'none',
          })
          return answer
        } catch (error) {
          end({ error: errorOf(error) })
          throw error
        }
      }

      override async make(origin: number): Promise<Content> {
        const span = startSpan(tracer, this.stage.name, origin)
        const end = (outcome: object): void =>
          tracer.add({ event: 'body', ...span.times(), key: this.key, type: this.type, cache: this.#cache, ...outcome })
        this.#span = span
        try {
          const content = await super.make(origin)
          end({ bytes: Buffer.byteLength(content) })
          return content
        } catch (error) {
          end({ error: errorOf(error) })
          throw error
        }
      }

      override async callBody(origin: number): Promise<Made> {
        const made = await super.callBody(origin)
        this.#cache = made.cache
        return made
      }

      override askParent(request: ModuleRequest): Promise<ParentResult> {
        return this.#span.wait(() => super.askParent(request))
      }

      override read(body: LazyBody): Promise<Content> {
        return this.#span.wait(() => super.read(body))
      }
    }
  }
}

/** Times one hook or body function, and the part of it that is spent waiting for the parent. */
function startSpan({ now, thread }: Tracer, loader: string, origin: number) {
  const start = now()
  let waiting = 0
  let openWaits = 0
  let waitingSince = 0

  /** Waits that overlap count once. */
  async function wait<T>(forParent: () => T | Promise<T>): Promise<T> {
    if (openWaits++ === 0) waitingSince = now()
    try {
      return await forParent()
    } finally {
      if (--openWaits === 0) waiting += now() - waitingSince
    }
  }

  function times() {
    const end = now()
    return { thread, loader, origin, start, end, waiting: waiting + (openWaits > 0 ? end - waitingSince : 0) }
  }

  return { wait, times }
}
