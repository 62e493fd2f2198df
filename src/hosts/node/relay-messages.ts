// What passes between our hooks on the program's thread and their stand-ins on Node's hooks thread.
import type { MessagePort } from 'node:worker_threads'
import type { Context, HookName, Outcome } from './internals.ts'

export interface RelaySetup {
  port: MessagePort
  /** Wakes the program's thread. */
  bell: Int32Array
  /** One word, set once the program's thread answers also while it is blocked. */
  isOpen: Int32Array
}

/** To the program's thread: start a hook, or go on with it now that the next one has returned or thrown. */
export type Question = { id: number } & (
  | { name: HookName; subject: string; context: Context }
  | { outcome: Outcome }
  | { code: unknown }
)

/** To the hooks thread: call the next hook, or end. `last` is whatever the next hook last returned or threw. */
export type Reply = { id: number } & (
  | { next: [subject: string, changes?: Context] }
  | { outcome: Outcome }
  | { error: unknown; fields: object }
  | { last: true }
)

/** A view would take all of its buffer along, which other bodies share. */
export function withOwnSource<Holder extends Pick<Outcome, 'source'>>(holder: Holder): Holder {
  const { source } = holder
  if (!ArrayBuffer.isView(source)) return holder
  return { ...holder, source: new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice() }
}

export function ring(word: Int32Array): void {
  Atomics.add(word, 0, 1)
  Atomics.notify(word, 0)
}
