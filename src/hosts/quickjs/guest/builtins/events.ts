// The package has the emitter. Its `once` takes no signal, and it lacks the other helpers.
import type { EventEmitter as Emitter } from 'node:events'
import { lazily } from './internal/globals.ts'

const EventEmitter = require('events/events.js') as typeof Emitter

function setMaxListeners(count: number, ...sources: (Emitter | EventTarget)[]): void {
  if (sources.length === 0) EventEmitter.defaultMaxListeners = count
  // An EventTarget has no limit here.
  for (const source of sources) if ('on' in source) source.setMaxListeners(count)
}

export default Object.assign(EventEmitter, {
  on: lazily('node:internal/event-helpers', 'on'),
  once: lazily('node:internal/event-helpers', 'once'),
  addAbortListener: lazily('node:internal/event-helpers', 'addAbortListener'),
  setMaxListeners,
  getMaxListeners: (emitter: Emitter): number => emitter.getMaxListeners(),
  getEventListeners: (emitter: Emitter, name: string): unknown[] => emitter.listeners(name),
})
