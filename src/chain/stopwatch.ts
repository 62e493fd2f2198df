// Finds what each call of a loader really spends. With prefetch a hundred calls take turns on one thread, and each
// lasts as long as all of them, so a call is charged for two things only: the time that its code runs, and the time
// until what it awaits is ready. It follows a call's callbacks and promises through Node's async hooks.
import type { Spent } from '../protocol/events.ts'
import { relyOnMembers } from '../system/reliance.ts'

/** Periods that are closer than this are listed as one, since every `await` makes a gap. */
const shortestGap = 0.01

const owner = Symbol('the account that a callback is charged to')
const due = Symbol('when a timer is due')

interface Resource {
  [owner]?: Account | undefined
  [due]?: number
  _idleTimeout?: number
}

/** The time of one hook or body function. */
export class Account {
  readonly #spent: Spent
  #openWaits = 0
  #waitingSince = 0
  /** When it last ran, or had an answer from its parent. */
  #pausedAt: number
  #isClosed = false

  constructor(start: number) {
    this.#spent = { start, end: start, waiting: 0, own: 0, running: 0, ran: [], paused: [] }
    this.#pausedAt = start
  }

  /** What is left of the pause after `readyAt` was spent in a queue, behind other calls. */
  resume(readyAt: number): void {
    if (this.#openWaits === 0) this.#charge(this.#spent.paused, this.#pausedAt, readyAt)
  }

  ran(from: number, to: number): void {
    if (this.#charge(this.#spent.ran, from, to)) this.#spent.running += to - from
    this.#pausedAt = to
  }

  /** Waits for the parent that overlap count once. */
  beginWait(time: number): void {
    if (this.#openWaits++ === 0) this.#waitingSince = time
  }

  endWait(time: number): void {
    if (--this.#openWaits === 0) this.#spent.waiting += time - this.#waitingSince
    this.#pausedAt = time
  }

  close(end: number): Spent {
    const spent = this.#spent
    this.#isClosed = true
    return { ...spent, end, waiting: spent.waiting + (this.#openWaits > 0 ? end - this.#waitingSince : 0) }
  }

  #charge(periods: number[], from: number, to: number): boolean {
    if (this.#isClosed || to <= from) return false
    this.#spent.own += to - from
    if (from - (periods.at(-1) ?? Number.NEGATIVE_INFINITY) < shortestGap) periods[periods.length - 1] = to
    else periods.push(from, to)
    return true
  }
}

/** Charges a thread's time to the account whose code is on top of the stack. There is one for each thread. */
export class Stopwatch {
  readonly #now: () => number
  /** The accounts of the code further down the stack. */
  readonly #below: (Account | undefined)[] = []
  #current: Account | undefined
  #since = 0
  /** What wakes a call now was not ready before this: the thread's last look for events, or the last timer to come due. */
  #readyAt = 0
  readonly #timing = process.getBuiltinModule('node:perf_hooks').performance.nodeTiming
  #idleTime = 0
  #turn = { count: 0, start: 0 }

  constructor(now: () => number) {
    const { createHook, executionAsyncResource } = process.getBuiltinModule('node:async_hooks')
    const timer = setTimeout(() => {})
    relyOnMembers('A timer', timer, ['_idleTimeout'])
    clearTimeout(timer)
    this.#now = now
    createHook({
      init: (_id, type, _trigger, resource: Resource) => {
        resource[owner] = this.#current
        if (type === 'Timeout') resource[due] = now() + Number(resource._idleTimeout)
      },
      before: () => {
        const resource: Resource = executionAsyncResource()
        if (this.#below.length === 0) this.#noteWaking(resource)
        this.#enter(resource[owner])
      },
      after: () => this.#leave(),
    }).enable()
  }

  /** Charges `work`, and all that it sets going, to an account, or with `undefined` to nobody. */
  run<T>(account: Account | undefined, work: () => T): T {
    this.#enter(account)
    try {
      return work()
    } finally {
      this.#leave()
    }
  }

  /** Says that something has just arrived for which the thread may have blocked, outside its event loop. */
  readonly noteArrival = (): void => {
    this.#readyAt = this.#now()
  }

  #noteWaking(resource: Resource): void {
    const time = this.#now()
    const { idleTime, uvMetricsInfo } = this.#timing
    const turns = (uvMetricsInfo?.loopCount ?? 0) - this.#turn.count
    if (idleTime > this.#idleTime || turns > 1) this.#readyAt = time
    // What had been ready as the last turn of the event loop began was handled in it.
    else if (turns === 1) this.#readyAt = Math.max(this.#readyAt, this.#turn.start)
    this.#readyAt = Math.max(this.#readyAt, Math.min(resource[due] ?? 0, time))
    if (turns > 0) this.#turn = { count: this.#turn.count + turns, start: time }
    this.#idleTime = idleTime
  }

  #enter(account: Account | undefined): void {
    this.#below.push(this.#current)
    if (account !== this.#current) account?.resume(this.#readyAt)
    this.#switchTo(account)
  }

  #leave(): void {
    this.#switchTo(this.#below.pop())
  }

  #switchTo(account: Account | undefined): void {
    if (account === this.#current) return
    const time = this.#now()
    this.#current?.ran(this.#since, time)
    this.#current = account
    this.#since = time
  }
}
