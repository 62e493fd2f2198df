import { type Core, typeError } from '../parts.ts'
import { createEventTarget } from './event-target.ts'
import { checkInternal, defineGetters, expose, internal, toSequence } from './interfaces.ts'

export function create(core: Core): object {
  const { use } = core
  const { Event, EventTarget, ...helpers } = createEventTarget(core)
  const exception = (message: string, name: string) => new (use('exception').DOMException)(message, name)

  /** A class of events with more fields, each of which has a default. */
  function eventWith(defaults: Record<string, unknown>) {
    return class Extended extends Event {
      readonly #fields: Record<string, unknown> = {}

      constructor(...args: [type: string, init?: Record<string, unknown>]) {
        super(...args)
        for (const [name, usual] of Object.entries(defaults)) {
          const value = args[1]?.[name]
          this.#fields[name] = value === undefined ? usual : value
        }
      }

      static {
        defineGetters(Extended, Object.keys(defaults).join(' '), (event, name) => event.#fields[name])
      }
    }
  }

  let abort!: (signal: AbortSignal, reason: unknown) => void
  let whenAborted!: (signal: AbortSignal, step: () => void) => () => void

  class AbortSignal extends EventTarget {
    #reason: unknown
    readonly #steps = new Set<() => void>()
    /** For a signal made by `any`. None of its sources was made that way. */
    #following: { sources: Set<AbortSignal>; reference: WeakRef<AbortSignal>; hasListeners: boolean } | undefined
    /** A source may outlive any number of these, so it keeps alive only those that something listens to. */
    readonly #dependents = new Map<WeakRef<AbortSignal>, AbortSignal | undefined>()
    #sweepAt = 16

    constructor(token?: unknown) {
      super()
      checkInternal(token)
    }

    static {
      abort = (signal, reason = exception('This operation was aborted', 'AbortError')) => {
        const dependents = [...signal.#dependents.keys()].flatMap((reference) => reference.deref() ?? [])
        const signals = [signal, ...dependents].filter((each) => each.#reason === undefined)
        signal.#dependents.clear()
        // Every one is aborted before any listener runs.
        for (const each of signals) each.#reason = reason
        for (const each of signals) {
          each.#tellSources()
          for (const step of each.#steps) step()
          each.#steps.clear()
          helpers.fire(each, new Event('abort'))
        }
      }

      whenAborted = (signal, step) => {
        if (!(#steps in signal)) {
          // A library's own signal.
          const target: EventTarget = signal
          target.addEventListener('abort', step)
          return () => target.removeEventListener('abort', step)
        }
        signal.#steps.add(step)
        signal.#tellSources()
        return () => {
          signal.#steps.delete(step)
          signal.#tellSources()
        }
      }
    }

    static abort(reason?: unknown): AbortSignal {
      const signal = new AbortSignal(internal)
      abort(signal, reason)
      return signal
    }

    static timeout(delay: number): AbortSignal {
      if (typeof delay !== 'number' || !(delay >= 0)) throw typeError('The delay must be a number that is not negative')
      const signal = new AbortSignal(internal)
      const expire = () => abort(signal, exception('The operation was aborted due to timeout', 'TimeoutError'))
      use('timers')
        .setTimeout(expire, Math.min(delay, 2 ** 31 - 1))
        .unref()
      return signal
    }

    static any(given: Iterable<AbortSignal>): AbortSignal {
      const signals = toSequence(given)
      if (!signals.every((each) => each instanceof AbortSignal)) throw typeError('Each signal must be an AbortSignal')
      const signal = new AbortSignal(internal)
      signal.#reason = signals.find((each) => each.aborted)?.reason
      if (!signal.aborted) signal.#follow(new Set(signals.flatMap((each) => [...(each.#following?.sources ?? [each])])))
      return signal
    }

    #follow(sources: Set<AbortSignal>): void {
      this.#following = { sources, reference: new WeakRef(this), hasListeners: false }
      helpers.watchListeners(this, AbortSignal.#noteListeners)
      for (const source of sources) source.#sweep()
      this.#tellSources()
    }

    static #noteListeners(type: string, hasAny: boolean, signal: AbortSignal): void {
      if (type === 'abort' && signal.#following) signal.#following.hasListeners = hasAny
      signal.#tellSources()
    }

    #tellSources(): void {
      if (!this.#following) return
      const { sources, reference, hasListeners } = this.#following
      const isWanted = !this.aborted && (hasListeners || this.#steps.size > 0)
      for (const source of sources) source.#dependents.set(reference, isWanted ? this : undefined)
    }

    #sweep(): void {
      if (this.#dependents.size < this.#sweepAt) return
      for (const reference of this.#dependents.keys()) if (!reference.deref()) this.#dependents.delete(reference)
      this.#sweepAt = 2 * this.#dependents.size + 16
    }

    get aborted(): boolean {
      return this.#reason !== undefined
    }

    get reason(): unknown {
      return this.#reason
    }

    throwIfAborted(): void {
      if (this.aborted) throw this.#reason
    }
  }
  helpers.defineHandler(AbortSignal, 'abort')

  class AbortController {
    readonly #signal = new AbortSignal(internal)

    get signal(): AbortSignal {
      return this.#signal
    }

    abort(reason?: unknown): void {
      abort(this.#signal, reason)
    }
  }

  const classes = {
    AbortController,
    AbortSignal,
    Event,
    EventTarget,
    CustomEvent: eventWith({ detail: null }),
    ErrorEvent: eventWith({ message: '', filename: '', lineno: 0, colno: 0, error: undefined }),
    MessageEvent: eventWith({ data: null, origin: '', lastEventId: '', source: null, ports: Object.freeze([]) }),
    PromiseRejectionEvent: eventWith({ promise: undefined, reason: undefined }),
  }
  const shown = {
    AbortController: 'signal',
    AbortSignal: 'aborted',
    Event: 'type defaultPrevented cancelable timeStamp',
  }
  return { ...expose(classes, shown), ...helpers, whenAborted }
}
