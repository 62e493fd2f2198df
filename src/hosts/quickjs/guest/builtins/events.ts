// The package has the emitter. Its `once` takes no signal, and it lacks the other helpers.
import type { EventEmitter as Emitter } from 'node:events'
import { abortable, abortError } from './internal/abort.ts'

const EventEmitter = require('events/events.js') as typeof Emitter

type Source = Emitter | EventTarget
type Listener = (...args: unknown[]) => void

/** Gives what removes the listeners. As in Node, only an emitter's `error` events are failures. */
function listen(source: Source, listeners: Map<string, Listener>, fail: Listener): () => void {
  const isEmitter = 'on' in source
  if (isEmitter && !listeners.has('error')) listeners.set('error', fail)
  const each = (method: string) => {
    for (const entry of listeners) Reflect.apply(Reflect.get(source, method), source, entry)
  }
  each(isEmitter ? 'on' : 'addEventListener')
  return () => each(isEmitter ? 'removeListener' : 'removeEventListener')
}

const once = (source: Source, name: string, options?: { signal?: AbortSignal }): Promise<unknown[]> =>
  abortable(options?.signal, (resolve, reject) => listen(source, new Map([[name, (...args) => resolve(args)]]), reject))

function on(source: Source, name: string, options: { signal?: AbortSignal; close?: string[] } = {}) {
  const { signal, close = [] } = options
  if (signal?.aborted) throw abortError(signal)
  const queue: unknown[][] = []
  let ending: { error?: unknown } | undefined
  let wake: (() => void) | undefined

  function end(outcome: { error?: unknown }): void {
    ending ??= outcome
    stop()
    signal?.removeEventListener('abort', abort)
    wake?.()
  }
  const abort = (): void => end({ error: abortError(signal as AbortSignal) })
  const listeners = new Map<string, Listener>(close.map((event) => [event, () => end({})]))
  listeners.set(name, (...args) => {
    queue.push(args)
    wake?.()
  })
  const stop = listen(source, listeners, (error) => end({ error }))
  signal?.addEventListener('abort', abort)

  async function* events(): AsyncGenerator<unknown[]> {
    while (queue.length > 0 || !ending) {
      if (queue.length > 0) yield* queue.splice(0)
      else {
        await new Promise<void>((resolve) => {
          wake = resolve
        })
      }
    }
    if ('error' in ending) throw ending.error
  }
  const iterator = events()
  const finish = iterator.return.bind(iterator)
  // A generator's own `return` would wait behind a `next` that has no event yet.
  iterator.return = (value) => {
    end({})
    return finish(value)
  }
  return iterator
}

function addAbortListener(signal: AbortSignal, listener: () => void): Disposable {
  if (signal.aborted) queueMicrotask(listener)
  else signal.addEventListener('abort', listener, { once: true })
  return { [Symbol.dispose]: () => signal.removeEventListener('abort', listener) }
}

function setMaxListeners(count: number, ...sources: Source[]): void {
  if (sources.length === 0) EventEmitter.defaultMaxListeners = count
  // An EventTarget has no limit here.
  for (const source of sources) if ('on' in source) source.setMaxListeners(count)
}

export default Object.assign(EventEmitter, {
  on,
  once,
  addAbortListener,
  setMaxListeners,
  getMaxListeners: (emitter: Emitter): number => emitter.getMaxListeners(),
  getEventListeners: (emitter: Emitter, name: string): unknown[] => emitter.listeners(name),
})
