import { Event, EventTarget, setErrorHandler, setWarningHandler } from 'event-target-shim'
import type { Core } from './parts.ts'

const namedError = (name: string, message: string) => Object.assign(new Error(message), { name })

export function create({ use }: Core): object {
  setWarningHandler(() => {})
  // As in Node, a listener's error is uncaught, and the other listeners still run.
  setErrorHandler((error) =>
    use('timers').setImmediate(() => {
      throw error
    }),
  )

  class CustomEvent extends Event {
    readonly detail: unknown

    constructor(type: string, init?: { cancelable?: boolean; detail?: unknown }) {
      super(type, init)
      this.detail = init?.detail ?? null
    }
  }

  /** Dispatches an event, also to the handler in the target's `on<type>` property. */
  function fire(target: InstanceType<typeof EventTarget>, type: string, fields?: object): void {
    const handler: unknown = Reflect.get(target, `on${type}`)
    if (typeof handler === 'function') target.addEventListener(type, handler.bind(target), { once: true })
    target.dispatchEvent(Object.assign(new Event(type), fields))
  }

  let abort: (signal: AbortSignal, reason: unknown) => void

  class AbortSignal extends EventTarget {
    #reason: unknown
    onabort: unknown = null

    static {
      abort = (signal, reason = namedError('AbortError', 'This operation was aborted')) => {
        if (signal.aborted) return
        signal.#reason = reason
        fire(signal, 'abort')
      }
    }

    static abort(reason?: unknown): AbortSignal {
      const signal = new AbortSignal()
      abort(signal, reason)
      return signal
    }

    static timeout(delay: number): AbortSignal {
      const signal = new AbortSignal()
      const expire = () => abort(signal, namedError('TimeoutError', 'The operation was aborted due to timeout'))
      use('timers').setTimeout(expire, delay).unref()
      return signal
    }

    static any(sources: Iterable<AbortSignal>): AbortSignal {
      const signal = new AbortSignal()
      for (const source of sources) {
        if (source.aborted) abort(signal, source.reason)
        else source.addEventListener('abort', () => abort(signal, source.reason))
      }
      return signal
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

  class AbortController {
    readonly signal = new AbortSignal()

    abort(reason?: unknown): void {
      abort(this.signal, reason)
    }
  }

  return { AbortController, AbortSignal, CustomEvent, Event, EventTarget, fire }
}
