import type { Script } from 'node:vm'
import type { GuestError } from './errors.ts'
import { limitExceeded } from './errors.ts'
import type { Resolver } from './modules/catalog.ts'

/**
 * Milliseconds past the deadline at which V8 ends whatever is running. No request starts after the deadline, and each
 * times out at it, so the service has this long to finish and is never the one that is ended.
 */
const grace = 500
const longestTimer = 2 ** 31 - 1

let trampoline: { script: Script; context: { action?: (() => unknown) | undefined } } | undefined

/** A guest's time limit. With an infinite one, it costs nothing. */
export class Deadline {
  readonly #limit: number
  readonly #end: number

  constructor(limit: number) {
    this.#limit = limit
    this.#end = limit === Infinity ? limit : Date.now() + limit
  }

  /** Milliseconds left. Throws if there are none. */
  check(): number {
    const left = this.#end === Infinity ? longestTimer : this.#end - Date.now()
    if (left <= 0) throw this.#error()
    return Math.min(Math.ceil(left), longestTimer)
  }

  /** Runs an entry into the engine. Native loops, as in sorting or searching, never poll, so V8 has to end them. */
  enforce<T>(action: () => T): T {
    if (this.#end === Infinity) return action()
    const vm = process.getBuiltinModule('node:vm')
    trampoline ??= { script: new vm.Script('action()'), context: vm.createContext() }
    const { script, context } = trampoline
    const timeout = this.check() + grace
    context.action = action
    try {
      return script.runInContext(context, { timeout, displayErrors: false })
    } catch (error) {
      throw (error as GuestError | undefined)?.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? this.#error() : error
    } finally {
      context.action = undefined
    }
  }

  requestOptions(): { maxWait?: number } {
    return this.#end === Infinity ? {} : { maxWait: Math.min(Math.max(this.#end - Date.now(), 0) + 2, longestTimer) }
  }

  /** The service, with no request allowed past the deadline. `expired` ends the guest, which could catch an error. */
  bound(service: Resolver, expired: (error: Error) => void): Resolver {
    if (this.#end === Infinity) return service
    return {
      originalPosition: (position) =>
        Date.now() < this.#end ? service.originalPosition(position, this.requestOptions()) : undefined,
      resolveSync: (request, options) => {
        try {
          this.check()
          return service.resolveSync(request, { ...options, ...this.requestOptions() })
        } catch (error) {
          if (Date.now() < this.#end) throw error
          expired(this.#error())
          throw this.#error()
        }
      },
    }
  }

  #error(): Error {
    return limitExceeded(`The program ran out of time: its timeLimit is ${this.#limit} ms`)
  }
}
