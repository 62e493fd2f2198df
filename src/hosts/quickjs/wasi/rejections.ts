import type { Binding, Value } from '../../../wasi/binding.ts'

/** Holds the promises that are rejected and have no handler, the oldest first. */
export class Rejections {
  /** How many there have been. */
  count = 0
  readonly #unhandled = new Map<Value, { reason: Value; order: number }>()
  readonly #binding: Binding

  constructor(binding: Binding) {
    this.#binding = binding
    binding.onRejection((promise, reason, isHandled) => {
      if (isHandled) this.#drop(promise)
      else this.#unhandled.set(binding.keep(promise), { reason, order: this.count++ })
    })
  }

  /** Borrowed from its promise. */
  firstReason(): Value | undefined {
    return this.#unhandled.values().next().value?.reason
  }

  /** Drops those with this reason, from the one numbered `since` on. */
  forget(reason: Value, since = 0): void {
    for (const [promise, entry] of this.#unhandled)
      if (entry.reason === reason && entry.order >= since) this.#drop(promise)
  }

  #drop(promise: Value): void {
    if (this.#unhandled.delete(promise)) this.#binding.free(promise)
  }
}
