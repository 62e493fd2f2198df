// A guest's calls to the functions of the host's modules, and any call of its that ends later.
import type { Budget } from './budget.ts'
import { failureMark, type HostResult } from './contract.ts'
import type { ErrorExchange } from './errors.ts'
import { type Packed, pack, refuse, unpack } from './values.ts'

/** What a call that has not ended costs the host beside its arguments. */
const callWeight = 512

const packResult = (result: unknown): string => JSON.stringify(pack(result, 'result'))

/** The guest's side of the calls. */
export interface Caller {
  readonly budget: Budget
  readonly errors: ErrorExchange
  /** Runs a task in a turn of the guest's. */
  schedule(task: () => void): void
  settle(call: number, outcome: HostResult): void
}

export class HostCalls {
  /** Calls whose promise has not settled. */
  pending = 0
  readonly #functions: ((...args: unknown[]) => unknown)[] = []
  #caller: Caller | undefined
  #lastCall = 0
  #ending: AbortController | undefined

  constructor(caller: Caller) {
    this.#caller = caller
  }

  /** Aborts when the guest ends, for work that should end with it. */
  get ended(): AbortSignal {
    this.#ending ??= new AbortController()
    return this.#caller ? this.#ending.signal : AbortSignal.abort()
  }

  /** A module's exports, with a number for each function among them. */
  expose(name: string, exports: object): Packed {
    return pack(exports, name, {
      substitute: (value, problem, holder) =>
        typeof value === 'function'
          ? { index: this.#functions.push(value.bind(holder)) - 1, name: value.name }
          : refuse(value, problem),
    })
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
  later<T>(promise: Promise<T>, toOutcome: (value: T) => HostResult): number {
    const call = ++this.#lastCall
    const weight = callWeight + (this.#caller?.budget.message ?? 0)
    this.pending++
    promise.then(
      (value) => this.#end(call, weight, () => toOutcome(value)),
      (thrown) => this.#end(call, weight, () => this.#failure(thrown)),
    )
    this.#caller?.budget.hold(weight, 'keep its calls that have not ended')
    return call
  }

  /** A promise of the host's may outlive the guest, and must then neither keep it alive nor be copied for it. */
  close(): void {
    this.#caller = undefined
    this.#ending?.abort()
  }

  #end(call: number, weight: number, makeOutcome: () => HostResult): void {
    const caller = this.#caller
    if (!caller) return
    const { budget } = caller
    let outcome: HostResult
    try {
      outcome = makeOutcome()
    } catch (thrown) {
      outcome = this.#failure(thrown)
    }
    const size = typeof outcome === 'string' || outcome instanceof Uint8Array ? outcome.length : 0
    this.pending--
    budget.release(weight)
    try {
      budget.hold(size, 'keep the results of its calls')
    } catch {
      // The guest has been stopped, and its next turn says why.
      this.close()
    }
    caller.schedule(() => {
      budget.release(size)
      caller.settle(call, outcome)
    })
  }

  #failure(thrown: unknown): string {
    return failureMark + this.#caller?.errors.toGuest(thrown, 'with fields')
  }
}
