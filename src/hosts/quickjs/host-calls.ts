// A guest's calls to the functions of the host's modules, and any call of its that ends later.
import type { Budget } from './budget.ts'
import { failureMark, type HostResult } from './contract.ts'
import type { ErrorExchange } from './errors.ts'
import type { Arrival } from './modules/imports.ts'
import { type Packed, pack, refuse, unpack } from './values.ts'

/** What a call that has not ended costs the host beside its arguments. */
const callWeight = 512
/** Work also has a signal, and a place in a queue. */
const workWeight = 4096

const packResult = (result: unknown): string => JSON.stringify(pack(result, 'result'))

export type Outcome = HostResult | Arrival

/** Whoever gives a guest its turns. */
export interface Scheduler {
  /** The number of the host's call that the turn under way belongs to. */
  readonly owner: number
  /** The numbers of the host's calls that have not ended. */
  readonly openCalls?: readonly number[]
  /** Runs a task in a turn of the guest's. */
  schedule(task: () => void, owner: number): void
}

/** The guest's side of the calls. */
export interface Caller {
  readonly budget: Budget
  readonly errors: ErrorExchange
  readonly scheduler: Scheduler
  settle(call: number, outcome: Outcome): void
}

/** A call whose outcome the guest does not have yet. A fork that is made meanwhile gets the same. */
interface OpenCall {
  readonly id: number
  readonly owner: number
  readonly weight: number
  readonly waiters: Set<HostCalls>
  readonly work: AbortController | undefined
  makeOutcome?: () => Outcome
}

export type HostFunction = (...args: unknown[]) => unknown

/** A module's exports, with the place in `functions` of each function among them. */
export function packModule(name: string, exports: object, functions: HostFunction[]): Packed {
  return pack(exports, name, {
    substitute: (value, problem, holder) =>
      typeof value === 'function'
        ? { index: functions.push(value.bind(holder)) - 1, name: value.name }
        : refuse(value, problem),
  })
}

export class HostCalls {
  readonly #functions: HostFunction[] = []
  readonly #open = new Map<number, OpenCall>()
  #caller: Caller | undefined
  #lastCall = 0

  constructor(caller: Caller, origin?: HostCalls) {
    this.#caller = caller
    if (!origin) return
    this.#functions = origin.#functions.slice()
    this.#lastCall = origin.#lastCall
    // What the origin's open calls wait for goes on only in the origin.
    const owners = origin.#caller?.scheduler.openCalls ?? []
    for (const call of origin.#open.values()) if (!owners.includes(call.owner)) this.#await(call)
  }

  /** Calls whose outcome the guest does not have yet. */
  get pending(): number {
    return this.#open.size
  }

  expose(name: string, exports: object): Packed {
    return packModule(name, exports, this.#functions)
  }

  /** Gives the packed result, or a number from `later`. */
  callFunction(index: number, args: Packed): HostResult {
    try {
      const result = this.#functions[index]?.(...(unpack(args, this.#caller?.budget.guard) as unknown[]))
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return packResult(result)
      return String(this.later(Promise.resolve(result), packResult))
    } catch (thrown) {
      return this.#failure(thrown)
    }
  }

  /** The number for the guest's `outcomeOf`. The guest pays for its arguments, and then for the outcome, until it has that. */
  later<T>(promise: Promise<T>, toOutcome: (value: T) => Outcome): number {
    return this.#add(promise, toOutcome, callWeight + (this.#caller?.budget.message ?? 0))
  }

  /** As `later`, for work that should stop once neither the guest nor a fork waits for it. Then its signal aborts. */
  work<T>(start: (signal: AbortSignal) => Promise<T>, toOutcome: (value: T) => Outcome): number {
    const controller = new AbortController()
    const weight = workWeight + (this.#caller?.budget.message ?? 0)
    this.#caller?.budget.afford(weight, 'keep its calls that have not ended')
    return this.#add(start(controller.signal), toOutcome, weight, controller)
  }

  /** Ends a call from `work` at once, as a failure. */
  cancel(id: number): void {
    const call = this.#open.get(id)
    if (call?.work && this.#leave(call)) this.#end(call, () => this.#failure(new Error('The call was cancelled')))
  }

  /** A promise of the host's may outlive the guest, and must then neither keep it alive nor be copied for it. */
  close(): void {
    this.#caller = undefined
    for (const call of this.#open.values()) this.#leave(call)
    this.#open.clear()
  }

  #add<T>(promise: Promise<T>, toOutcome: (value: T) => Outcome, weight: number, work?: AbortController): number {
    const owner = this.#caller?.scheduler.owner ?? 0
    const call = { id: ++this.#lastCall, owner, weight, work, waiters: new Set<never>() }
    HostCalls.#watch(call, promise, toOutcome)
    this.#await(call)
    return call.id
  }

  /** Whether the guest was still waiting for the call to end. */
  #leave({ waiters, work, makeOutcome }: OpenCall): boolean {
    if (!waiters.delete(this) || makeOutcome) return false
    if (waiters.size === 0) work?.abort()
    return true
  }

  static #watch<T>(call: OpenCall, promise: Promise<T>, toOutcome: (value: T) => Outcome): void {
    const end = (makeOutcome: () => Outcome): void => {
      call.makeOutcome = makeOutcome
      for (const waiter of call.waiters) waiter.#end(call, makeOutcome)
    }
    promise.then(
      (value) => end(() => toOutcome(value)),
      (thrown) =>
        end(() => {
          throw thrown
        }),
    )
  }

  #await(call: OpenCall): void {
    this.#caller?.budget.hold(call.weight, 'keep its calls that have not ended')
    this.#open.set(call.id, call)
    if (call.makeOutcome) this.#end(call, call.makeOutcome)
    else call.waiters.add(this)
  }

  #end(call: OpenCall, makeOutcome: () => Outcome): void {
    const caller = this.#caller
    if (!caller) return
    const { budget } = caller
    let outcome: Outcome
    try {
      outcome = makeOutcome()
    } catch (thrown) {
      outcome = this.#failure(thrown)
    }
    const size = typeof outcome === 'string' || outcome instanceof Uint8Array ? outcome.length : 0
    budget.release(call.weight)
    try {
      budget.hold(size, 'keep the results of its calls')
    } catch {
      // The guest has been stopped, and its next turn says why.
      this.close()
    }
    caller.scheduler.schedule(() => {
      this.#open.delete(call.id)
      budget.release(size)
      caller.settle(call.id, outcome)
    }, call.owner)
  }

  #failure(thrown: unknown): string {
    return failureMark + this.#caller?.errors.toGuest(thrown, 'with fields')
  }
}
