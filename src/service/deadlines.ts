import { originOf } from '../protocol/call.ts'
import { Certainty, type HoldingFrame, Kind } from '../protocol/frames.ts'
import { type Fault, faultError, runningOn, timeout } from './faults.ts'
import type { Pending, Requests } from './requests.ts'
import { type ChainThreads, type LoaderThread, loaderOn } from './threads.ts'

/** Finds the requests that have run out of time, and the loader that is to blame for each. */
export class Deadlines {
  readonly #requests: Requests
  /** Present while the threads are being asked. */
  probe: Probe | undefined
  /** When a loader that still responds first let a request time out. Its threads go once no request needs them. */
  suspectSince: number | undefined

  constructor(requests: Requests) {
    this.#requests = requests
  }

  /** Fails an overdue request where that is enough. Returns a fault if the threads have to be replaced now. */
  check(threads: ChainThreads, now: number): Fault | undefined {
    const probe = this.probe
    if (probe && !probe.isOver(now)) return undefined
    const fault = probe && !probe.pending.isSettled ? this.#judge(threads, probe, now) : undefined
    const overdue = fault ? undefined : this.#requests.inFlight().find(({ deadline }) => deadline <= now)
    this.probe = overdue && new Probe(threads, overdue)
    return fault
  }

  #judge(threads: ChainThreads, probe: Probe, now: number): Fault | undefined {
    const { pending } = probe
    const stuck = probe.stuck()
    if (stuck) {
      const culprits = runningOn(threads, stuck.thread, this.#requests.inFlight())
      const [culprit = pending] = culprits
      if (culprit.deadline <= now) return timeout(stuck.loader, culprit, 'it is in a loop or a blocking call', culprits)
      // The thread is busy with another request, which has a right to its own time.
      pending.deadline = culprit.deadline
      return undefined
    }
    if (pending.isWithdrawn) return void this.#requests.fail(pending, 'withdrawn')
    const { awaited } = this.#requests.hostFunctions
    const why = awaited ? `a promise from host.${awaited}() has not settled` : 'its promise has not settled'
    // Behind prefetches, it has not had a fair try.
    const fault = timeout(probe.holder(), pending, why, probe.isBehindPrefetch ? [] : [pending])
    // After a second timeout, of a request that came after the first, the loader is not getting better by itself.
    if (probe.isBehindPrefetch || pending.sentAt > (this.suspectSince ?? now)) return fault
    this.suspectSince ??= now
    this.#requests.fail(pending, faultError(fault, pending))
    return undefined
  }
}

/** A thread that says nothing for this long is in a loop or a blocking call. */
const patienceMilliseconds = 100

/** Asks every thread who holds a request that has run out of time. */
class Probe {
  readonly pending: Pending
  /** Whether the request may only have been waiting behind prefetches. */
  isBehindPrefetch = false
  readonly #id: number
  readonly #threads: ChainThreads
  readonly #end = performance.now() + patienceMilliseconds
  readonly #replies = new Map<LoaderThread, { loader: string | null; certainty: Certainty }>()

  constructor(threads: ChainThreads, pending: Pending) {
    this.pending = pending
    this.#id = pending.id
    this.#threads = threads
    for (const thread of threads.all) threads.send([Kind.Probe, this.#id, originOf(pending.call)], thread)
  }

  record(thread: LoaderThread, [, id, loader, certainty, otherPrefetches]: HoldingFrame): void {
    if (id !== this.#id) return
    this.#replies.set(thread, { loader, certainty })
    this.isBehindPrefetch ||= otherPrefetches > 0
  }

  isOver(now: number): boolean {
    return this.#replies.size === this.#threads.all.length || now >= this.#end
  }

  /** The loader furthest up the chain that does not respond, unless one beyond it holds the request. */
  stuck(): { thread: LoaderThread; loader: string } | undefined {
    const certaintyOf = (thread: LoaderThread): Certainty => this.#replies.get(thread)?.certainty ?? Certainty.Stuck
    const thread = this.#threads.all.findLast((candidate) => certaintyOf(candidate) >= Certainty.Sure)
    if (!thread || certaintyOf(thread) !== Certainty.Stuck) return undefined
    return { thread, loader: this.#replies.get(thread)?.loader ?? loaderOn(thread) }
  }

  /** The loader furthest up the chain that holds the request. Those below it only wait for it. */
  holder(): string {
    const replies = this.#threads.all.map((thread) => this.#replies.get(thread))
    const furthest = (certainty: Certainty): string | null | undefined =>
      replies.findLast((reply) => reply?.certainty === certainty)?.loader
    return furthest(Certainty.Sure) ?? furthest(Certainty.Possible) ?? loaderOn(this.#threads.first)
  }
}
