import type { ErrorExchange, ErrorRecord } from './errors.ts'
import type { AnyFunction, Encoded } from './values.ts'
import { decode, encode } from './values.ts'

export type CallOutcome = { value: Encoded } | { error: ErrorRecord }

/** The functions in the host's modules, which a guest calls by number. */
export class HostFunctions {
  /** Calls whose promise has not settled. */
  pending = 0
  readonly #functions: AnyFunction[] = []
  readonly #errors: ErrorExchange
  readonly #settle: (call: number, outcome: CallOutcome) => void
  #lastCall = 0

  constructor(errors: ErrorExchange, settle: (call: number, outcome: CallOutcome) => void) {
    this.#errors = errors
    this.#settle = settle
  }

  expose(exports: object): Encoded {
    return encode(exports, (value, holder) => {
      if (typeof value !== 'function') return encode(value)
      return ['function', [this.#functions.push(value.bind(holder)) - 1, value.name]]
    })
  }

  call(index: number, args: Encoded): { value: Encoded } | { call: number } {
    const result = this.#functions[index]?.(...(decode(args) as unknown[]))
    if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return { value: encode(result) }
    const call = ++this.#lastCall
    this.pending++
    Promise.resolve(result)
      .then((value) => ({ value: encode(value) }))
      .catch((error) => ({ error: this.#errors.toGuest(error) }))
      .then((outcome) => {
        this.pending--
        this.#settle(call, outcome)
      })
    return { call }
  }
}
