import { originOf } from '../../protocol/call.ts'
import type { LoaderError } from '../../protocol/errors.ts'
import type { Pending } from '../pending.ts'
import { type Fault, faultError } from './faults.ts'

const firstPauseMilliseconds = 500
const longestPauseMilliseconds = 5000

/** Crashes in a row. Past the allowance, each one doubles a pause in which nothing is tried. */
class Streak {
  fault: Fault | undefined
  #count = 0
  #pausedUntil = 0
  readonly #allowance: number

  constructor(allowance: number) {
    this.#allowance = allowance
  }

  add(fault: Fault): void {
    this.fault = fault
    const excess = ++this.#count - this.#allowance
    const pause = excess < 0 ? 0 : Math.min(firstPauseMilliseconds * 2 ** excess, longestPauseMilliseconds)
    this.#pausedUntil = performance.now() + pause
  }

  reset(): void {
    this.fault = undefined
    this.#count = 0
  }

  /** The last fault, told as the reason for not trying. */
  refusal(): Fault | undefined {
    const left = this.fault ? Math.ceil(this.#pausedUntil - performance.now()) : 0
    if (!this.fault || left <= 0) return undefined
    const detail = `${this.fault.detail} (${this.#count} crashes in a row, so it is not tried again for ${left} ms)`
    return { ...this.fault, detail }
  }
}

/** Fails requests at once where loaders keep dying, so that there is no storm of restarts. */
export class Breaker {
  /** One bad request is paused first, before it can take every other request down with it. */
  readonly #ofRequest = new Streak(3)
  readonly #ofChain = new Streak(5)
  #origin: number | undefined

  recordCrash(fault: Fault, pending: Pending): void {
    if (!this.#isLastCulprit(pending)) this.#ofRequest.reset()
    else if (!fault.recurs) this.#ofChain.reset()
    this.#origin = originOf(pending.call)
    this.#ofRequest.add(fault)
    this.#ofChain.add(fault)
  }

  recordAnswer(pending: Pending): void {
    this.#ofChain.reset()
    if (this.#isLastCulprit(pending)) this.#ofRequest.reset()
  }

  refusal(pending: Pending): LoaderError | undefined {
    const isSame = this.#isLastCulprit(pending)
    const fault = this.#ofChain.refusal() ?? (isSame ? this.#ofRequest.refusal() : undefined)
    return fault && faultError(fault, pending)
  }

  #isLastCulprit({ call }: Pending): boolean {
    return this.#origin !== undefined && originOf(call) === this.#origin
  }
}
