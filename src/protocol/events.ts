// What a service with `trace: true` records. docs/measuring.md describes them for users.
import type { Attributes, RequestKind } from './messages.ts'

interface Timed {
  /** `'engine'`, or the loaders of a thread or process with its number. */
  thread: string
  /** Milliseconds on a monotonic clock that all threads and processes of a machine share. */
  start: number
  end: number
  /** The same for all that is done for one import, whoever asked first and however loaders rewrite it. */
  origin: number
  error?: { code: string; message: string }
}

interface Asked {
  referrer: string | null
  specifier: string
  kind: RequestKind
  attributes: Attributes
}

/** One call of `resolveSync` or `resolve`. */
export interface RequestEvent extends Timed, Asked {
  event: 'request'
  key?: string
  type?: string
  /** Of the body, if one was asked for. */
  bytes?: number
  /** Where the answer was when it was asked for. `'chain'` includes a prefetch that was still under way. */
  answeredBy: 'map' | 'prefetch' | 'chain'
  blocked: boolean
}

/** Where the time of a hook or a body function went, in milliseconds. */
export interface Spent extends Pick<Timed, 'start' | 'end'> {
  /** With a call to the parent open. */
  waiting: number
  /** Running, or awaiting something other than the parent. Time in a queue behind other calls is no part of it. */
  own: number
  /** The part of `own` in which its code ran. */
  running: number
  /** When its code ran, and when the rest of `own` was: a start and an end for each period. */
  ran: number[]
  paused: number[]
}

interface Named {
  loader: string
  /** Of its entry, such as `loaders[1]`, which tells two uses of one loader apart. */
  place: string
}

interface OfLoader extends Timed, Named, Spent {}

/** One call of a loader's `resolve`. */
export interface HookEvent extends OfLoader, Asked {
  event: 'hook'
  key?: string
  type?: string
  /** What it did about the body: `'passed'` on its parent's, returned one of its `'own'`, or `'none'`. */
  body?: 'passed' | 'own' | 'none'
  /** How often it asked its parent. */
  asked: number
}

/** One run of a loader's body function, or its answer from the disk cache. */
export interface BodyEvent extends OfLoader {
  event: 'body'
  key: string
  type: string
  bytes?: number
  cache?: 'hit' | 'miss'
}

/** A loader's import and factory. */
export interface StartEvent extends Omit<Timed, 'origin'>, Named {
  event: 'start'
}

/** A request that a loader was not asked about, since its filter did not match. */
export interface SkipEvent extends Timed, Asked {
  event: 'skip'
  loader: string
}

export type TraceEvent = RequestEvent | HookEvent | BodyEvent | StartEvent | SkipEvent

/** A thread keeps this many until they are taken, and then no more. */
export const maxEvents = 1_000_000

export function errorOf(thrown: unknown): { code: string; message: string } {
  const { code, message } = Object(thrown)
  return { code: String(code), message: String(message) }
}
