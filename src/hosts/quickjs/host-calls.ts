// A guest's calls to the functions of the host's modules, and any call of its that ends later.
import { failureMark, type HostResult } from './contract.ts'
import type { ErrorExchange } from './errors.ts'
import { type Packed, pack, refuse, unpack } from './values.ts'

const packResult = (result: unknown): string => JSON.stringify(pack(result, 'result'))

export class HostCalls {
  /** Calls whose promise has not settled. */
  pending = 0
  readonly #functions: ((...args: unknown[]) => unknown)[] = []
  readonly #fail: (thrown: unknown) => string
  readonly #settle: (call: number, outcome: HostResult) => void
  #lastCall = 0

  constructor(errors: ErrorExchange, settle: (call: number, outcome: HostResult) => void) {
    this.#fail = (thrown) => failureMark + errors.toGuest(thrown, 'with fields')
    this.#settle = settle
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
      const result = this.#functions[index]?.(...(unpack(args) as unknown[]))
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return packResult(result)
      return String(this.later(Promise.resolve(result).then(packResult)))
    } catch (thrown) {
      return this.#fail(thrown)
    }
  }

  /** The number for the guest's `outcomeOf`. */
  later(promise: Promise<HostResult>): number {
    const call = ++this.#lastCall
    this.pending++
    promise.catch(this.#fail).then((outcome) => {
      this.pending--
      this.#settle(call, outcome)
    })
    return call
  }
}
