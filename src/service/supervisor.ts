import { Flag, type Frame, Kind } from '../protocol/frames.ts'
import { Status } from '../protocol/plan.ts'
import { now } from '../system/clock.ts'
import { Deadlines } from './deadlines.ts'
import { Breakers, type Fault, faultError, lostChain, reportedDeath, silentDeath } from './faults.ts'
import type { Pending, Requests, Supervision } from './requests.ts'
import type { ChainThreads, LoaderThread } from './threads.ts'

export const supervise = (requests: Requests): Supervision => new Supervisor(requests)

/**
 * Called when a loader dies or sticks, and needs no help from the event loop. It replaces the threads, fails the
 * request at fault and sends the others again. Where it cannot tell which is at fault, it sends them one at a time,
 * without prefetch, so that the culprit shows itself.
 */
class Supervisor implements Supervision {
  readonly #requests: Requests
  readonly #breaker = new Breakers()
  #deadlines: Deadlines
  /** Present while requests go one at a time: those that wait for their turn. */
  #queue: Pending[] | undefined
  /** A fault that no request has been blamed for yet. */
  #unexplained: Fault | undefined

  constructor(requests: Requests) {
    this.#requests = requests
    this.#deadlines = new Deadlines(requests)
  }

  get isProbing(): boolean {
    return this.#deadlines.probe !== undefined
  }

  submit(pending: Pending): void {
    // A host function's own request cannot wait behind the one that called it.
    if (this.#queue && !this.#requests.hostFunctions.isBusy) this.#queue.push(pending)
    else this.#send(pending)
    this.moveOn()
  }

  noteReply(pending: Pending): void {
    this.#breaker.recordAnswer(pending)
  }

  receive(thread: LoaderThread, frame: Frame): void {
    if (frame[0] === Kind.Holding) this.#deadlines.probe?.record(thread, frame)
    else if (frame[0] === Kind.Died) this.#recover(this.#requests.threads as ChainThreads, reportedDeath(frame))
  }

  check(): void {
    const { threads } = this.#requests
    const fault = threads && this.#faultOf(threads)
    if (fault) this.#recover(threads, fault)
    this.moveOn()
  }

  recall(): readonly Pending[] {
    // The requests in flight get new deadlines.
    this.#deadlines.probe = undefined
    return this.#queue ?? []
  }

  moveOn(): void {
    const requests = this.#requests
    if (requests.size > 0) return
    if (this.#deadlines.suspectSince !== undefined) this.#dismiss()
    while (this.#queue && requests.size === 0) {
      const next = this.#queue.shift()
      if (!next) this.#queue = undefined
      // One that waited here may have been withdrawn.
      else if (!next.isSettled) this.#send(next)
    }
    if (this.#unexplained && !this.#queue) {
      process.emitWarning(faultError(this.#unexplained))
      this.#unexplained = undefined
    }
  }

  #faultOf(threads: ChainThreads): Fault | undefined {
    const [death] = threads.all.flatMap((thread) => {
      const ending = thread.ending()
      return ending ? silentDeath(threads, thread, ending) : []
    })
    if (!death && !threads.isAbandoned) return this.#deadlines.check(threads, now())
    // Its last words, if it had any, were sent before it ended.
    threads.pump()
    if (threads !== this.#requests.threads) return undefined
    return death && threads.use !== 'borrowed' ? death : lostChain(threads)
  }

  #send(pending: Pending): void {
    const refusal = this.#breaker.refusal(pending)
    if (this.#queue) pending.flags &= ~Flag.Prefetch
    if (refusal) this.#requests.fail(pending, refusal)
    else this.#requests.send(pending)
  }

  #recover(threads: ChainThreads, fault: Fault): void {
    const inFlight = this.#requests.recall()
    const wasAlone = this.#queue !== undefined && threads.use === 'alone'
    const culprits = new Set(wasAlone ? inFlight : fault.culprits(inFlight))
    const isCrash = fault.code === 'ERR_LOADER_CRASHED'
    // Stray errors are for the owner to report, and a sharer's request fails on that sharer.
    const isRunning = threads.all.some(({ status }) => Atomics.load(status, Status.Running))
    const isAnothers = threads.use === 'borrowed' || (threads.use === 'shared' && isRunning)
    // A prefetch that failed is nobody's business until its module is asked for.
    const isExplained = culprits.size > 0 || !isCrash || fault.recurs || threads.isPrefetching || isAnothers
    this.#unexplained = isExplained ? undefined : fault
    this.#dismiss()

    const [first] = culprits
    if (first && isCrash) this.#breaker.recordCrash(fault, first)
    for (const culprit of culprits) this.#requests.fail(culprit, faultError(fault, culprit))
    const others = inFlight.filter((pending) => !culprits.has(pending))
    if (wasAlone) return
    if (this.#queue) this.#queue.unshift(...others)
    else if (!first || others.some(({ attempts }) => attempts > 2)) this.#queue = others
    else for (const pending of others) this.#send(pending)
  }

  #dismiss(): void {
    this.#requests.dismissThreads(true)
    this.#deadlines = new Deadlines(this.#requests)
  }
}
