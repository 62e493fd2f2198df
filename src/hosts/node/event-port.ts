// Brings trace events from Node's hooks thread while the process exits, when the event loop no longer turns.

import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads'
import type { TraceEvent } from '../../protocol/events.ts'
import { newWords } from '../../protocol/plan.ts'

/** More than a service waits for its own threads. */
const patienceMilliseconds = 15_000

export function serveEvents(port: MessagePort, take: () => TraceEvent[]): void {
  port.on('message', (isAnswered: Int32Array) => {
    port.postMessage(take())
    Atomics.store(isAnswered, 0, 1)
    Atomics.notify(isAnswered, 0)
  })
  port.unref()
}

export function fetchEvents(port: MessagePort): TraceEvent[] {
  const isAnswered = newWords(1)
  port.postMessage(isAnswered)
  Atomics.wait(isAnswered, 0, 0, patienceMilliseconds)
  return receiveMessageOnPort(port)?.message ?? []
}
