// Records what the loaders of one realm do. A service that does not trace has none of this.
import { isMainThread, threadId } from 'node:worker_threads'
import type { ParentResult } from '../loader/types.ts'
import type { Call } from '../protocol/call.ts'
import { errorOf, type HookEvent, maxEvents, type TraceEvent } from '../protocol/events.ts'
import type { Content } from '../protocol/frames.ts'
import type { ModuleRequest } from '../protocol/messages.ts'
import { sharedClock } from '../system/clock.ts'
import type { Answer, LazyBody } from './body.ts'
import type { Visit } from './stage.ts'
import { Account, Stopwatch } from './stopwatch.ts'

export class Tracer {
  readonly now = sharedClock()
  readonly thread: string
  readonly #stopwatch = new Stopwatch(this.now)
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

  /** A wait for a host function is the loader's own, but the carrying of the call is not. */
  callHost<T>(call: () => Promise<T>): Promise<T> {
    return this.#stopwatch.run(undefined, () => call().finally(this.#stopwatch.noteArrival))
  }

  /** Visits that record their hook and their body function. */
  wrap(Base: typeof Visit, place: string): typeof Visit {
    const tracer = this
    const { now, thread } = this
    const stopwatch = this.#stopwatch

    async function waitFor<T>(account: Account, parent: () => T | Promise<T>): Promise<T> {
      account.beginWait(now())
      try {
        return await parent()
      } finally {
        account.endWait(now())
      }
    }

    return class TracedVisit extends Base {
      /** Of the hook, and later of the body function. */
      #account = new Account(now())

      override async answer(): Promise<Answer> {
        const account = this.#account
        const end = (outcome: Partial<HookEvent>): void => {
          const { referrer, specifier, kind, attributes } = this.call
          const asked = { referrer, specifier, kind, attributes, asked: this.parentRequests }
          tracer.add({ event: 'hook', ...this.#close(account, this.origin), ...asked, ...outcome })
        }
        try {
          const answer = await stopwatch.run(account, () => super.answer())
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
        const account = new Account(now())
        const end = (outcome: object): void => {
          const made = { key: this.key, type: this.type, cache: this.made?.cache }
          tracer.add({ event: 'body', ...this.#close(account, origin), ...made, ...outcome })
        }
        this.#account = account
        try {
          const content = await stopwatch.run(account, () => super.make(origin))
          end({ bytes: Buffer.byteLength(content) })
          return content
        } catch (error) {
          end({ error: errorOf(error) })
          throw error
        }
      }

      override askParent(request: ModuleRequest): Promise<ParentResult> {
        return stopwatch.run(undefined, () => waitFor(this.#account, () => super.askParent(request)))
      }

      override read(body: LazyBody): Promise<Content> {
        return stopwatch.run(undefined, () => waitFor(this.#account, () => super.read(body)))
      }

      #close(account: Account, origin: number) {
        return { thread, loader: this.stage.name, place, origin, ...account.close(now()) }
      }
    }
  }
}
