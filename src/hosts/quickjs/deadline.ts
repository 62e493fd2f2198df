// Time limits. Guests take turns on a thread, and each call pays for its own turns and for the time between turns.
import type { Script } from 'node:vm'
import { uptime } from '../../system/clock.ts'
import type { OwnEngine } from './engine.ts'
import { type GuestError, limitExceeded } from './errors.ts'

/**
 * Milliseconds past the deadline at which V8 ends whatever is running. No request starts after the deadline, and each
 * times out at it, so the service has this long to finish and is never the one that is ended.
 */
const grace = 500
export const longestTimer = 2 ** 31 - 1

let trampoline: { script: Script; context: { action?: (() => unknown) | undefined } } | undefined

/** That of the turn under way on this thread. */
let current: Deadline | undefined
/** Milliseconds that all turns on this thread have taken. */
let busyTime = 0

/** Milliseconds that one sandbox has computed. */
export interface Account {
  total: number
  /** The part that belonged to no open call. It may be work for any of them, so all pay for it. */
  unowned: number
}

/** Ends the guest whose turn it is, if its time is up or it has been cancelled. */
export const checkTime = (): void => current?.check()

/** For a request that blocks during a turn. */
export function requestOptions(): { maxWait: number } | undefined {
  if (!current || current.endOfTurn === Infinity) return undefined
  const left = current.endOfTurn - uptime()
  return { maxWait: left > 0 ? Math.min(Math.ceil(left) + 2, longestTimer) : 0 }
}

export class Deadline {
  /** When time is up for the turn under way. */
  endOfTurn = Infinity
  readonly #limit: number
  readonly #account: Account
  readonly #engine: OwnEngine
  /** A word that another thread sets to stop the guest. */
  readonly #cancelled: Int32Array | undefined
  readonly #start: number
  #ownTime = 0

  /** To be made between turns. It stops the engine, as the guest must not get to catch the error. */
  constructor(limit: number, account: Account, engine: OwnEngine, cancelled?: Int32Array) {
    this.#limit = limit
    this.#account = account
    this.#engine = engine
    this.#cancelled = cancelled
    this.#start = uptime() - busyTime + account.unowned
  }

  static get isInTurn(): boolean {
    return current !== undefined
  }

  /** Milliseconds, between turns. */
  left(time = uptime()): number {
    return this.#limit - (time - busyTime + this.#account.unowned - this.#start) - this.#ownTime
  }

  check(): void {
    if (this.endOfTurn !== Infinity && uptime() >= this.endOfTurn) throw this.expire()
    if (!this.#cancelled || Atomics.load(this.#cancelled, 0) === 0) return
    const error = new Error('The call was cancelled')
    this.#engine.stop(error)
    throw error
  }

  expire(): Error {
    const error = limitExceeded(`The program ran out of time: its timeLimit is ${this.#limit} ms`)
    this.#engine.stop(error)
    return error
  }

  /** Runs a turn. Unless the engine is metered, its native loops never poll, so V8 has to end them. */
  enforce<T>(action: () => T): T {
    const outer = current
    const start = uptime()
    const left = this.left(start)
    if (left <= 0) throw this.expire()
    current = this
    this.endOfTurn = start + left
    try {
      return this.#engine.isMetered || left === Infinity ? action() : this.#watch(action, left)
    } finally {
      current = outer
      const time = uptime() - start
      this.#ownTime += time
      this.#account.total += time
      if (!outer) busyTime += time
    }
  }

  #watch<T>(action: () => T, left: number): T {
    const vm = process.getBuiltinModule('node:vm')
    trampoline ??= { script: new vm.Script('action()'), context: vm.createContext() }
    const { script, context } = trampoline
    context.action = action
    try {
      const timeout = Math.min(Math.ceil(left), longestTimer) + grace
      return script.runInContext(context, { timeout, displayErrors: false })
    } catch (error) {
      throw (error as GuestError | undefined)?.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? this.expire() : error
    } finally {
      context.action = undefined
    }
  }
}
