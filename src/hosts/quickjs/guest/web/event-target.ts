// Events as the DOM standard has them, for targets that are in no tree.
import { type Core, typeError } from '../parts.ts'
import { checkCount, defineConstants, defineGetters, toDictionary } from './interfaces.ts'
import type { WebParts } from './parts.ts'

interface Progress {
  target: object | null
  isDispatching: boolean
  isCanceled: boolean
  isInPassiveListener: boolean
  isTrusted: boolean
  /** `at once` also skips the other listeners of this phase. */
  stop: 'no' | 'after this phase' | 'at once'
}

interface Listener {
  callback: EventListenerOrEventListenerObject
  capture: boolean
  once: boolean
  passive: boolean
  /** Set for a listener that has a signal. */
  release?: () => void
  isRemoved?: boolean
}

type Targets = Pick<WebParts['events'], 'Event' | 'EventTarget' | 'defineHandler' | 'fire' | 'watchListeners'>
type Watcher = (type: string, hasAny: boolean, target: object) => void

/** The properties of an event that change. */
const fromProgress: Record<string, (progress: Progress) => unknown> = {
  target: ({ target }) => target,
  srcElement: ({ target }) => target,
  currentTarget: ({ target, isDispatching }) => (isDispatching ? target : null),
  eventPhase: ({ isDispatching }) => (isDispatching ? 2 : 0),
  defaultPrevented: ({ isCanceled }) => isCanceled,
  returnValue: ({ isCanceled }) => !isCanceled,
  isTrusted: ({ isTrusted }) => isTrusted,
}

const captures = (options: boolean | EventListenerOptions | undefined): boolean =>
  Boolean(typeof options === 'object' ? options?.capture : options)

export function createEventTarget({ ask, use }: Core): Targets {
  let progressOf!: (event: Event) => Progress

  class Event {
    declare readonly type: string
    readonly #fields: Required<EventInit> & { type: string; timeStamp: number }
    readonly #progress: Progress = {
      target: null,
      isDispatching: false,
      isCanceled: false,
      isInPassiveListener: false,
      isTrusted: false,
      stop: 'no',
    }

    static {
      progressOf = (event) => event.#progress
      defineGetters(Event, 'type bubbles cancelable composed timeStamp', (event, name) => event.#fields[name])
      defineGetters(Event, Object.keys(fromProgress).join(' '), (event, name) => fromProgress[name]?.(event.#progress))
    }

    constructor(...args: [type?: string, init?: EventInit]) {
      checkCount(args, 1)
      const [type, timeStamp] = [`${args[0]}`, ask<number>('now')]
      const { bubbles, cancelable, composed } = toDictionary(args[1])
      this.#fields = { type, bubbles: !!bubbles, cancelable: !!cancelable, composed: !!composed, timeStamp }
    }

    get cancelBubble(): boolean {
      return this.#progress.stop !== 'no'
    }

    set cancelBubble(stops: boolean) {
      if (stops) this.stopPropagation()
    }

    composedPath(): unknown[] {
      return this.#progress.isDispatching ? [this.#progress.target] : []
    }

    preventDefault(): void {
      this.#progress.isCanceled ||= this.#fields.cancelable && !this.#progress.isInPassiveListener
    }

    stopPropagation(): void {
      if (this.#progress.stop === 'no') this.#progress.stop = 'after this phase'
    }

    stopImmediatePropagation(): void {
      this.#progress.stop = 'at once'
    }
  }
  defineConstants(Event, { NONE: 0, CAPTURING_PHASE: 1, AT_TARGET: 2, BUBBLING_PHASE: 3 })

  /** As in Node, the error is uncaught once the code that is running has finished. */
  function reportError(error: unknown): void {
    use('timers').nextTick(() => {
      throw error
    })
  }

  let fire!: (target: EventTarget, event: Event) => void
  let watchListeners!: (target: EventTarget, watcher: Watcher) => void

  class EventTarget {
    readonly #listeners = new Map<string, Listener[]>()
    #watcher: Watcher | undefined

    static {
      fire = (target, event) => target.#dispatch(event, true)
      watchListeners = (target, watcher) => {
        target.#watcher = watcher
      }
    }

    addEventListener(...args: [string, Listener['callback'] | null, (boolean | AddEventListenerOptions)?]): void {
      checkCount(args, 2)
      const [type, callback, options] = [`${args[0]}`, args[1], args[2]]
      const capture = captures(options)
      const { once, passive, signal }: AddEventListenerOptions = Object(options)
      if (signal !== undefined && typeof signal?.aborted !== 'boolean') throw typeError('The signal is no AbortSignal')
      if (callback === null || callback === undefined) return
      if (Object(callback) !== callback) throw typeError('The listener must be a function or an object')
      if (signal?.aborted || this.#find(type, callback, capture)) return
      const listener: Listener = { callback, capture, once: !!once, passive: !!passive }
      if (signal) listener.release = use('events').whenAborted(signal, () => this.#remove(type, listener))
      if (!this.#listeners.get(type)?.push(listener)) this.#listeners.set(type, [listener])
      this.#watcher?.(type, true, this)
    }

    removeEventListener(...args: [string, Listener['callback'] | null, (boolean | EventListenerOptions)?]): void {
      checkCount(args, 2)
      const listener = this.#find(`${args[0]}`, args[1], captures(args[2]))
      if (listener) this.#remove(`${args[0]}`, listener)
    }

    dispatchEvent(event: Event): boolean {
      if (!(event instanceof Event)) throw typeError('The "event" argument must be an instance of Event')
      if (progressOf(event).isDispatching) {
        throw new (use('exception').DOMException)('The event is already being dispatched', 'InvalidStateError')
      }
      return this.#dispatch(event, false)
    }

    #find(type: string, callback: unknown, capture: boolean): Listener | undefined {
      return this.#listeners.get(type)?.find((each) => each.callback === callback && each.capture === capture)
    }

    #remove(type: string, listener: Listener): void {
      const listeners = this.#listeners.get(type) as Listener[]
      listeners.splice(listeners.indexOf(listener), 1)
      listener.isRemoved = true
      listener.release?.()
      if (listeners.length === 0) this.#listeners.delete(type)
      this.#watcher?.(type, listeners.length > 0, this)
    }

    #dispatch(event: Event, isTrusted: boolean): boolean {
      const progress = Object.assign(progressOf(event), { target: this, isDispatching: true, isTrusted })
      const listeners = [...(this.#listeners.get(event.type) ?? [])]
      for (const capture of [true, false]) {
        for (const listener of progress.stop === 'no' ? listeners : []) {
          if (listener.capture !== capture || listener.isRemoved || progress.stop === 'at once') continue
          if (listener.once) this.#remove(event.type, listener)
          progress.isInPassiveListener = listener.passive
          try {
            const { callback } = listener
            if (typeof callback === 'function') callback.call(this, event as never)
            else callback.handleEvent(event as never)
          } catch (error) {
            reportError(error)
          }
        }
      }
      Object.assign(progress, { isDispatching: false, isInPassiveListener: false, stop: 'no' })
      return !progress.isCanceled
    }
  }

  /** A handler keeps its place among the listeners when another replaces it. */
  function defineHandler({ prototype }: { prototype: object }, type: string): void {
    const handlers = new WeakMap<object, (event: unknown) => unknown>()
    function listener(this: object, event: globalThis.Event): void {
      if (handlers.get(this)?.call(this, event) === false) event.preventDefault()
    }
    Object.defineProperty(prototype, `on${type}`, {
      configurable: true,
      get() {
        return handlers.get(this) ?? null
      },
      set(this: EventTarget, handler) {
        if (typeof handler === 'function') {
          handlers.set(this, handler)
          this.addEventListener(type, listener)
        } else if (handlers.delete(this)) this.removeEventListener(type, listener)
      },
    })
  }

  return { Event, EventTarget, defineHandler, fire, reportError, watchListeners } as unknown as Targets
}
