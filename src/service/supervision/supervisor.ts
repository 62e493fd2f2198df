import type { LoaderError } from '../../protocol/errors.ts'
import type { TraceEvent } from '../../protocol/events.ts'
import { Flag, type Frame, Kind } from '../../protocol/frames.ts'
import { wantsContent } from '../../protocol/messages.ts'
import type { ChainAddress } from '../../protocol/sharing.ts'
import { Status } from '../../protocol/status.ts'
import { now, within } from '../../system/clock.ts'
import { Exchange } from '../exchange.ts'
import { HostFunctions } from '../host-functions.ts'
import type { ModuleMap } from '../module-map.ts'
import type { Configuration } from '../options/options.ts'
import type { Pending } from '../pending.ts'
import { Crew, type CrewListener, isAbandoned } from '../threads/crew.ts'
import type { CrewThread } from '../threads/loader-thread.ts'
import { Breaker } from './breaker.ts'
import { Deadlines } from './deadlines.ts'
import { closedError, type Fault, faultError, isPrefetching, lostChain, reportedDeath, silentDeath } from './faults.ts'

/** How often deadlines and threads are checked while a request waits. */
export const checkMilliseconds = 20
/** For a loader's `close` hook, and then for a thread in a native call, which cannot be interrupted. */
const closeMilliseconds = 2000
const collectMilliseconds = 10_000

/**
 * Sees every request through to an answer or an error, with no help from the event loop. When a loader dies or sticks,
 * it replaces the threads, fails the request at fault and sends the others again. Where it cannot tell which is at
 * fault, it sends them one at a time, without prefetch, so that the culprit shows itself.
 */
export class Supervisor {
  readonly exchange: Exchange
  readonly hostFunctions: HostFunctions
  restarts = 0
  readonly #configuration: Configuration
  readonly #map: ModuleMap
  readonly #breaker = new Breaker()
  readonly #deadlines: Deadlines
  readonly #dismissals = new Set<Promise<void>>()
  #crew: Crew | undefined
  /** Present while requests go one at a time: those that wait for their turn. */
  #queue: Pending[] | undefined
  /** A fault that no request has been blamed for yet. */
  #unexplained: Fault | undefined
  #hasBrokenPrefetch = false
  #eventBatches: string[] = []
  #nextCheck = 0

  constructor(configuration: Configuration, map: ModuleMap, shared?: ChainAddress) {
    this.#configuration = configuration
    this.#map = map
    this.hostFunctions = new HostFunctions(configuration.host)
    this.exchange = new Exchange(map, (pending) => this.#onReply(pending))
    this.#deadlines = new Deadlines(this.exchange, this.hostFunctions)
    this.#crew = this.#newCrew(shared && !isAbandoned(shared) ? shared : undefined)
  }

  /** Opens the threads to other hosts. Those that replace them are this host's alone, until it shares again. */
  share(): ChainAddress {
    this.pump()
    this.#checkThreads()
    return this.#liveCrew().share()
  }

  submit(pending: Pending): void {
    // A host function's own request cannot wait behind the one that called it.
    if (this.#queue && !this.hostFunctions.isBusy) this.#queue.push(pending)
    else this.#send(pending)
    this.#moveOn()
  }

  /** Nobody waits for it any more. */
  withdraw(pending: Pending, error: LoaderError): void {
    this.#queue = this.#queue?.filter((other) => other !== pending)
    this.exchange.fail(pending, error)
  }

  /** Drops these modules, and all that was prefetched and never asked for, here and in the chain. */
  invalidate(keys: ReadonlySet<string>, filesChanged: boolean): void {
    const frame = this.exchange.invalidate(keys, filesChanged)
    if (this.#crew) this.#crew.send(this.#crew.first, frame)
    else this.exchange.forgetChain()
    this.#deadlines.cancelProbe()
    const recalled = this.exchange.recall()
    for (const pending of [...recalled, ...(this.#queue ?? [])]) {
      if (!(pending.wants & Flag.Layers) && keys.has(pending.known?.key as string)) pending.known = undefined
    }
    for (const pending of recalled) this.#send(pending)
  }

  /** Fails the promises of host functions, which cannot settle while this thread blocks. */
  breakDeadlock(): void {
    // The promise may be for another host's request. If it is not, the deadline says so.
    if (this.#crew?.first.status(Status.Sharers)) return
    // A prefetch may be waiting for one, and what it makes of the failure must not stand as an answer.
    if (this.#crew && isPrefetching(this.#crew) && !this.#hasBrokenPrefetch) {
      this.#hasBrokenPrefetch = true
      this.invalidate(new Set(), false)
    }
    this.hostFunctions.breakDeadlock()
  }

  /** Takes in what the threads have sent. */
  pump(): void {
    this.#crew?.pump()
    this.#moveOn()
  }

  /** Blocks until there may be something to pump or to check. */
  wait(): void {
    this.#crew?.wait(checkMilliseconds)
  }

  broadcast(frame: Frame): void {
    for (const thread of this.#crew?.threads ?? []) this.#crew?.send(thread, frame)
  }

  /** Blocks until every thread has handed over its trace events, or has had time enough. */
  collectEvents(): TraceEvent[] {
    const crew = this.#crew
    if (crew && !crew.isBorrowed) {
      const expected = this.#eventBatches.length + crew.threads.length
      this.broadcast([Kind.Events, ''])
      const end = now() + collectMilliseconds
      while (crew === this.#crew && this.#eventBatches.length < expected && now() < end) {
        this.wait()
        this.pump()
      }
    }
    return this.#eventBatches.splice(0).flatMap((json) => JSON.parse(json) as TraceEvent[])
  }

  /** Looks for dead threads and for requests past their deadline. */
  check(): void {
    const time = now()
    const isDue = time >= this.#nextCheck
    if (!isDue && !this.#deadlines.isProbing) return
    if (isDue) {
      this.#nextCheck = time + checkMilliseconds / 2
      this.#checkThreads()
    }
    const crew = this.#crew
    const fault = crew && this.#deadlines.check(crew, time)
    if (fault) this.#recover(crew, fault)
    this.#moveOn()
  }

  async close(): Promise<void> {
    this.pump()
    for (const pending of [...this.exchange.recall(), ...(this.#queue?.splice(0) ?? [])]) {
      this.exchange.fail(pending, closedError(pending.call))
    }
    if (!this.#crew?.isBorrowed) this.#crew?.abandon()
    const closable = this.#crew?.threads.filter((thread) => thread.hasCloseHook) ?? []
    try {
      if (closable.length > 0) await within(closeMilliseconds, Promise.all(closable.map((one) => one.closeLoaders())))
    } finally {
      this.#dismiss(false)
      await within(closeMilliseconds, Promise.all(this.#dismissals))
    }
  }

  #liveCrew(): Crew {
    if (!this.#crew) this.restarts++
    this.#crew ??= this.#newCrew()
    return this.#crew
  }

  #newCrew(address?: ChainAddress): Crew {
    const listener: CrewListener = {
      receive: (thread, frame, body) => this.#receive(thread, frame, body),
      wake: () => {
        if (this.#crew?.isAbandoned) this.#checkThreads()
        this.pump()
        if (this.#deadlines.isProbing) this.check()
      },
      onExit: () => {
        this.#checkThreads()
        this.#moveOn()
      },
    }
    return new Crew(this.#configuration, this.#map.delivered, listener, address)
  }

  #onReply(pending: Pending): void {
    this.#breaker.recordAnswer(pending)
    this.#hasBrokenPrefetch = false
    const isFailedLoad = pending.error && pending.wants === Flag.WithBody && !wantsContent(pending.call.attributes)
    if (!isFailedLoad || this.exchange.size > 0) return
    // The engine will not get to what was prefetched, and by its next try those files may have been edited too.
    if (this.exchange.hasUnconsumed || isPrefetching(this.#crew as Crew)) this.invalidate(new Set(), false)
  }

  #send(pending: Pending): void {
    const refusal = this.#breaker.refusal(pending)
    if (refusal) {
      this.exchange.fail(pending, refusal)
      return
    }
    const crew = this.#liveCrew()
    crew.send(crew.first, this.exchange.frameFor(pending, this.#configuration.prefetch && !this.#queue))
    this.exchange.markSent(pending)
  }

  #receive(thread: CrewThread, frame: Frame, body: Uint8Array | undefined): void {
    const crew = this.#crew as Crew
    if (frame[0] === Kind.HostCall) this.hostFunctions.call(frame, (reply) => crew.send(thread, reply))
    else if (frame[0] === Kind.Holding) this.#deadlines.record(thread, frame)
    else if (frame[0] === Kind.Died) this.#recover(crew, reportedDeath(frame))
    else if (frame[0] === Kind.Events) this.#eventBatches.push(frame[1])
    else if (frame[0] === Kind.HasProcess) thread.hasProcess = true
    else if (frame[0] === Kind.Closable) thread.hasCloseHook = true
    else this.exchange.receive(frame, body)
  }

  /** Does what had to wait until no request was in flight. */
  #moveOn(): void {
    if (this.exchange.size > 0) return
    if (this.#deadlines.hasSuspect) this.#dismiss()
    while (this.#queue && this.exchange.size === 0) {
      const next = this.#queue.shift()
      if (next) this.#send(next)
      else this.#queue = undefined
    }
    if (this.#unexplained && !this.#queue) {
      process.emitWarning(faultError(this.#unexplained))
      this.#unexplained = undefined
    }
  }

  #checkThreads(): void {
    const crew = this.#crew
    if (!crew) return
    const dead = crew.threads.find((thread) => !thread.isAlive())
    if (!dead && !crew.isAbandoned) return
    // Its last words, if it had any, were sent before it ended.
    crew.pump()
    if (crew !== this.#crew) return
    const { heapMegabytes } = this.#configuration.settings
    this.#recover(crew, dead && !crew.isBorrowed ? silentDeath(crew, dead, heapMegabytes) : lostChain(crew))
  }

  #recover(crew: Crew, fault: Fault): void {
    const inFlight = this.exchange.recall()
    const wasAlone = this.#queue !== undefined && !crew.isShared
    const culprits = new Set(wasAlone ? inFlight : fault.culprits(inFlight))
    const isCrash = fault.code === 'ERR_LOADER_CRASHED'
    // A prefetch that failed is nobody's business until its module is asked for.
    // Stray errors are for the owner to report, and a sharer's request fails on that sharer.
    const isAnothers = crew.isBorrowed || (crew.isShared && crew.threads.some((one) => one.status(Status.Running)))
    const isExplained = culprits.size > 0 || !isCrash || fault.recurs || isPrefetching(crew) || isAnothers
    this.#unexplained = isExplained ? undefined : fault
    this.#dismiss()

    const [first] = culprits
    if (first && isCrash) this.#breaker.recordCrash(fault, first)
    for (const culprit of culprits) this.exchange.fail(culprit, faultError(fault, culprit))
    const others = inFlight.filter((pending) => !culprits.has(pending))
    if (wasAlone) return
    if (this.#queue) this.#queue.unshift(...others)
    else if (!first || others.some(({ attempts }) => attempts > 2)) this.#queue = others
    else for (const pending of others) this.#send(pending)
  }

  #dismiss(isFaulty = true): void {
    if (isFaulty) this.#crew?.abandon()
    const dismissal = this.#crew?.dismiss()
    if (dismissal) this.#dismissals.add(dismissal)
    void dismissal?.then(() => this.#dismissals.delete(dismissal))
    this.hostFunctions.abandon()
    this.exchange.forgetChain()
    this.#deadlines.reset()
    this.#crew = undefined
  }
}
