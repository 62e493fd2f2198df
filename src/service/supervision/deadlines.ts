import type { HoldingFrame } from '../../protocol/frames.ts'
import type { Exchange } from '../exchange.ts'
import type { HostFunctions } from '../host-functions.ts'
import type { Crew } from '../threads/crew.ts'
import type { CrewThread } from '../threads/loader-thread.ts'
import { type Fault, faultError, runningOn, timeout } from './faults.ts'
import { Probe } from './probe.ts'

/** Finds the requests that have run out of time, and the loader that is to blame for each. */
export class Deadlines {
  readonly #exchange: Exchange
  readonly #hostFunctions: HostFunctions
  #probe: Probe | undefined
  /** When a loader that still responds first let a request time out. */
  #suspectSince: number | undefined

  constructor(exchange: Exchange, hostFunctions: HostFunctions) {
    this.#exchange = exchange
    this.#hostFunctions = hostFunctions
  }

  get isProbing(): boolean {
    return this.#probe !== undefined
  }

  /** Whether the threads should be replaced once the other requests are done with them. */
  get hasSuspect(): boolean {
    return this.#suspectSince !== undefined
  }

  record(thread: CrewThread, frame: HoldingFrame): void {
    this.#probe?.record(thread, frame)
  }

  /** Fails an overdue request where that is enough. Returns a fault if the threads have to be replaced now. */
  check(crew: Crew, now: number): Fault | undefined {
    const probe = this.#probe
    if (probe && !probe.isOver(now)) return undefined
    const fault = probe && !probe.pending.isSettled ? this.#judge(crew, probe, now) : undefined
    const overdue = fault ? undefined : this.#exchange.inFlight().find(({ deadline }) => deadline <= now)
    this.#probe = overdue && new Probe(crew, overdue)
    return fault
  }

  /** The requests in flight are being sent again, with new deadlines. */
  cancelProbe(): void {
    this.#probe = undefined
  }

  /** The threads are gone. */
  reset(): void {
    this.#probe = this.#suspectSince = undefined
  }

  #judge(crew: Crew, probe: Probe, now: number): Fault | undefined {
    const { pending } = probe
    const stuck = probe.stuck()
    if (stuck) {
      const culprits = runningOn(crew, stuck.thread, this.#exchange.inFlight())
      const [culprit = pending] = culprits
      if (culprit.deadline <= now) return timeout(stuck.loader, culprit, 'it is in a loop or a blocking call', culprits)
      // The thread is busy with another request, which has a right to its own time.
      pending.deadline = culprit.deadline
      return undefined
    }
    const { awaited } = this.#hostFunctions
    const why = awaited ? `a promise from host.${awaited}() has not settled` : 'its promise has not settled'
    // Behind prefetches, it has not had a fair try.
    const fault = timeout(probe.holder(), pending, why, probe.isBehindPrefetch ? [] : [pending])
    // After a second timeout, of a request that came after the first, the loader is not getting better by itself.
    if (probe.isBehindPrefetch || pending.sentAt > (this.#suspectSince ?? now)) return fault
    this.#suspectSince ??= now
    this.#exchange.fail(pending, faultError(fault, pending))
    return undefined
  }
}
