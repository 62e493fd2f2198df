// What went wrong with a chain, and which requests are to blame.
import { originOf, scopeOf } from '../protocol/call.ts'
import { errorFromText } from '../protocol/data.ts'
import { describeRequest, describeValue, LoaderError, quote } from '../protocol/errors.ts'
import type { DiedFrame } from '../protocol/frames.ts'
import { Status } from '../protocol/plan.ts'
import { now } from '../system/clock.ts'
import { BoundedMap, getOrInsert } from '../system/maps.ts'
import type { Pending } from './requests.ts'
import { type ChainThreads, type Ending, type LoaderThread, loaderOn } from './threads.ts'

export interface Fault extends Ending {
  readonly code: 'ERR_LOADER_CRASHED' | 'ERR_LOADER_TIMEOUT'
  readonly loader: string
  /** Those of the requests in flight that surely caused it, or that cannot succeed while it lasts. */
  culprits(inFlight: Pending[]): Pending[]
  /** Whether the next request is bound to meet it, so that it need not be reported now. */
  readonly recurs?: boolean
}

export function faultError({ code, loader, how, detail, cause }: Fault, pending?: Pending): LoaderError {
  const during = pending ? ` while resolving ${describeRequest(pending.call)}` : ''
  return new LoaderError(`Loader ${quote(loader)} ${how}${during}${detail}`, { code, loader, cause })
}

export function reportedDeath([, loader, how, encodedCause, encodedOrigins]: DiedFrame): Fault {
  const cause = errorFromText(encodedCause)
  const origins = JSON.parse(encodedOrigins) as number[] | null
  const said = cause instanceof Error ? String(cause) : describeValue(cause)
  return {
    code: 'ERR_LOADER_CRASHED',
    loader,
    how,
    detail: encodedCause ? `: ${said}` : '',
    cause,
    recurs: !origins,
    culprits(inFlight: Pending[]): Pending[] {
      if (!origins) return inFlight
      return origins.length === 1 ? ifSingle(inFlight.filter(({ call }) => originOf(call) === origins[0])) : []
    },
  }
}

export function silentDeath(threads: ChainThreads, thread: LoaderThread, ending: Ending): Fault {
  // A thread that never ran is no request's fault, and every request is bound to meet the same.
  const recurs = Atomics.load(thread.status, Status.HasBooted) === 0
  return {
    code: 'ERR_LOADER_CRASHED',
    loader: loaderOn(thread),
    ...ending,
    recurs,
    culprits: (inFlight) => (recurs ? inFlight : runningOn(threads, thread, inFlight)),
  }
}

/** Shared threads are gone for a reason that this host cannot know. A request that caused it will do so again. */
export const lostChain = ({ first }: ChainThreads): Fault => ({
  code: 'ERR_LOADER_CRASHED',
  loader: loaderOn(first),
  how: 'lost its thread',
  detail: '',
  recurs: true,
  culprits: () => [],
})

export function timeout(loader: string, pending: Pending, why: string, culprits: Pending[] = []): Fault {
  return {
    code: 'ERR_LOADER_TIMEOUT',
    loader,
    how: `timed out after ${Math.round(pending.timeout)} ms`,
    detail: `: ${why}. If it is only slow, raise the timeout`,
    culprits: () => culprits,
  }
}

/** The request that a stuck or dead thread was working on, where that can be told without asking it. */
export function runningOn(threads: ChainThreads, thread: LoaderThread, inFlight: Pending[]): Pending[] {
  const running = Atomics.load(thread.status, Status.Running)
  if (running !== 0) return ifSingle(inFlight.filter(({ call }) => originOf(call) === running))
  return threads.isPrefetching || threads.use !== 'alone' ? [] : ifSingle(inFlight)
}

const ifSingle = (suspects: Pending[]): Pending[] => (suspects.length === 1 ? suspects : [])

const firstPauseMilliseconds = 500
const longestPauseMilliseconds = 5000

/** Crashes in a row. Past an allowance, each one doubles a pause in which nothing is tried. */
interface Streak {
  readonly fault: Fault
  readonly origin: number
  readonly count: number
  readonly pausedUntil: number
}

function extended(streak: Streak | undefined, fault: Fault, { call }: Pending, allowance: number): Streak {
  const count = (streak?.count ?? 0) + 1
  const pause = Math.min(firstPauseMilliseconds * 2 ** (count - allowance), longestPauseMilliseconds)
  return { fault, origin: originOf(call), count, pausedUntil: count < allowance ? 0 : now() + pause }
}

/** Scopes whose crashes are remembered. */
const rememberedScopes = 256

/** One bad request is paused first, before it can take every other request down with it. */
interface Breaker {
  ofRequest?: Streak | undefined
  ofChain?: Streak | undefined
}

const streakOf = ({ ofRequest }: Breaker, { call }: Pending): Streak | undefined =>
  ofRequest && ofRequest.origin === originOf(call) ? ofRequest : undefined

/**
 * Fails requests at once where loaders keep dying, so that there is no storm of restarts. Each scope has a breaker, so
 * that a guest which crashes loaders is the only one to be refused.
 */
export class Breakers {
  readonly #common: Breaker = {}
  readonly #byScope = new BoundedMap<string, Breaker>(rememberedScopes)

  recordCrash(fault: Fault, pending: Pending): void {
    // A loader that cannot start is nobody's doing.
    const id = pending.call.scope && !fault.recurs ? scopeOf(pending.call.scope).id : ''
    const breaker = id ? getOrInsert(this.#byScope, id, (): Breaker => ({})) : this.#common
    const own = streakOf(breaker, pending)
    breaker.ofRequest = extended(own, fault, pending, 3)
    breaker.ofChain = extended(own && !fault.recurs ? undefined : breaker.ofChain, fault, pending, 5)
    this.#byScope.weigh(id, 1)
  }

  recordAnswer(pending: Pending): void {
    for (const breaker of this.#over(pending)) {
      breaker.ofChain = undefined
      if (streakOf(breaker, pending)) breaker.ofRequest = undefined
    }
  }

  /** The last fault, told as the reason for not trying. */
  refusal(pending: Pending): LoaderError | undefined {
    const time = now()
    const streaks = this.#over(pending).flatMap((breaker) => [breaker.ofChain, streakOf(breaker, pending)])
    const streak = streaks.find((one) => one && one.pausedUntil > time)
    if (!streak) return undefined
    const { fault, count, pausedUntil } = streak
    const why = `${count} crashes in a row, so it is not tried again for ${Math.ceil(pausedUntil - time)} ms`
    return faultError({ ...fault, detail: `${fault.detail} (${why})` }, pending)
  }

  #over({ call: { scope } }: Pending): Breaker[] {
    const own = scope && this.#byScope.get(scopeOf(scope).id)
    return own ? [this.#common, own] : [this.#common]
  }
}
