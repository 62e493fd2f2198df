// The requests that a host has in flight, and the two ways to wait for one: blocking, and in the event loop.
import { type Ask, type Call, frameOf, identityOf, type Known } from '../protocol/call.ts'
import { decodeData } from '../protocol/data.ts'
import { LoaderError, refusal } from '../protocol/errors.ts'
import type { TraceEvent } from '../protocol/events.ts'
import { Flag, type Frame, type InvalidateFrame, Kind } from '../protocol/frames.ts'
import { type Delivered, Status } from '../protocol/plan.ts'
import { now, within } from '../system/clock.ts'
import { HostFunctions } from './host-functions.ts'
import type { Configuration } from './options.ts'
import type { ChainThreads, Connect, LoaderThread } from './threads.ts'

/** A request that the chain has yet to answer. */
export class Pending<Answer = unknown> implements Ask {
  /** New each time it is sent, so that a late reply matches nothing. */
  id = 0
  sentAt = 0
  deadline = 0
  attempts = 0
  isSettled = false
  /** Nobody waits for it any more, and it is not sent again. */
  isWithdrawn = false
  answer: Answer | undefined
  error: LoaderError | undefined
  /** Present if it has ever been awaited. */
  awaited: { readonly settled: Promise<void>; waiters: number; end(): void } | undefined
  readonly call: Call
  flags: number
  readonly timeout: number
  /** The standing answer, if only its body or its source maps are missing. */
  known: Known | undefined

  constructor(call: Call, flags: number, timeout: number, known?: Known) {
    this.call = call
    this.flags = flags
    this.timeout = timeout
    this.known = known
  }
}

/** Whoever makes answers of the chain's replies. For a service, that is its module map. */
export interface Recipient<Answer> {
  /** What new threads must know. */
  delivered(): Delivered
  /** The prefetched weight that has been used since the last call. */
  takeConsumed(): number
  /** Takes every reply, also one that no request waits for. */
  take(frame: Frame, body: Uint8Array | undefined, pending: Pending<Answer> | undefined): Answer | undefined
  /** Drops these modules, and returns the frame that has the chain do the same. */
  invalidate(keys: ReadonlySet<string>, filesChanged: boolean): InvalidateFrame
}

/** It is made at the first fault, and from then on has a say in what is sent. */
export interface Supervision {
  readonly isProbing: boolean
  submit(pending: Pending): void
  /** A request has been answered, or has failed in the ordinary way. */
  noteReply(pending: Pending): void
  /** Takes a thread's last words, or its answer to a probe. */
  receive(thread: LoaderThread, frame: Frame): void
  /** Deals with threads that have ended and requests that are overdue. */
  check(): void
  /** Does what had to wait until no request was in flight. */
  moveOn(): void
  /** The requests that it holds back. Those in flight are about to be sent again. */
  recall(): readonly Pending[]
}

/** How often deadlines and threads are checked while a request waits. */
const checkMilliseconds = 20
/** For a loader's `close` hook, and then for a thread in a native call, which cannot be interrupted. */
const closeMilliseconds = 2000
const collectMilliseconds = 10_000
/** Host functions that block on the service, inside requests that called host functions. */
const maxNesting = 32

export const closedError = (call: Call): LoaderError =>
  refusal(call, 'ERR_SERVICE_CLOSED', 'the loader service is closed')

export class Requests<Answer = unknown> {
  readonly hostFunctions: HostFunctions
  /** Absent until they are needed, and from a fault until the next request. */
  threads: ChainThreads | undefined
  starts = 0
  blockingWaits = 0
  readonly #recipient: Recipient<Answer>
  readonly #connect: Connect
  readonly #supervise: (requests: Requests) => Supervision
  #supervision: Supervision | undefined
  readonly #inFlight = new Map<number, Pending<Answer>>()
  /** Callers who all give up before the timeout would never have a stuck loader replaced, so these keep their deadlines. */
  readonly #withdrawn = new Map<number, Pending<Answer>>()
  #lastId = 0
  /** The requests that this thread is blocked on, innermost last. */
  readonly #blockedOn: Pending[] = []
  /** By identity, the requests that are awaited. Later ones that are the same share them. */
  readonly #awaited = new Map<string, Pending<Answer>>()
  /** Checks deadlines, and keeps the process alive for as long as an answer is awaited. */
  #timer: NodeJS.Timeout | undefined
  #nextCheck = 0
  #hasBrokenPrefetch = false
  readonly #eventBatches: string[] = []
  readonly #dismissals = new Set<Promise<void>>()

  constructor(
    host: Configuration['host'],
    recipient: Recipient<Answer>,
    connect: Connect,
    supervise: (requests: Requests) => Supervision,
  ) {
    this.hostFunctions = new HostFunctions(host)
    this.#recipient = recipient
    this.#connect = connect
    this.#supervise = supervise
  }

  get size(): number {
    return this.#inFlight.size
  }

  inFlight(): Pending<Answer>[] {
    return [...this.#inFlight.values(), ...this.#withdrawn.values()]
  }

  /** The same request, if somebody awaits it already. */
  awaitedLike(call: Call): Pending<Answer> | undefined {
    return this.#awaited.size === 0 ? undefined : this.#awaited.get(identityOf(call))
  }

  submit(pending: Pending<Answer>): Pending<Answer> {
    if (this.#supervision) this.#supervision.submit(pending)
    else this.send(pending)
    return pending
  }

  send(pending: Pending<Answer>): void {
    if (pending.isWithdrawn) return
    // 0 is no id.
    pending.id = this.#lastId = (this.#lastId + 1) | 0 || 1
    this.liveThreads().send(frameOf(pending, pending.known ? 0 : this.#recipient.takeConsumed()))
    // The chain works on it meanwhile.
    pending.attempts++
    pending.sentAt = now()
    pending.deadline = pending.sentAt + pending.timeout
    this.#inFlight.set(pending.id, pending)
  }

  /** Refuses a blocking request, from inside a host function, that could never be answered. */
  checkNesting(call: Call): void {
    if (this.#blockedOn.length === 0) return
    if (this.#blockedOn.some((outer) => identityOf(outer.call) === identityOf(call))) {
      throw refusal(call, 'ERR_LOADER_DEADLOCK', 'a host function asked for the very module whose loader called it')
    }
    if (this.#blockedOn.length >= maxNesting) {
      throw refusal(call, 'ERR_LIMIT_EXCEEDED', `host functions and loaders call each other over ${maxNesting} deep`)
    }
  }

  block(pending: Pending<Answer>, giveUpAt?: number): Answer | undefined {
    this.blockingWaits++
    this.#blockedOn.push(pending)
    try {
      while (!pending.isSettled) {
        // With other requests about, a promise may belong to one of those, and may settle after this one is done.
        if (this.hostFunctions.open.size > 0 && this.#awaited.size <= (pending.awaited ? 1 : 0)) this.#breakDeadlock()
        this.threads?.wait(checkMilliseconds)
        this.pump()
        if (pending.isSettled) break
        this.#checkIfDue()
        if (giveUpAt !== undefined && now() >= giveUpAt && !pending.isSettled) throw this.#giveUp(pending)
      }
    } finally {
      this.#blockedOn.pop()
    }
    if (pending.error) throw pending.error
    return pending.answer
  }

  /** With another `name` than its identity, no other request shares it. */
  async await(
    pending: Pending<Answer>,
    giveUpAt?: number,
    name = identityOf(pending.call),
  ): Promise<Answer | undefined> {
    if (!pending.isSettled) {
      pending.awaited ??= this.#track(pending, name)
      const { awaited } = pending
      awaited.waiters++
      await (giveUpAt === undefined ? awaited.settled : within(giveUpAt - now(), awaited.settled))
      awaited.waiters--
      if (!pending.isSettled) throw this.#giveUp(pending)
    }
    if (pending.error) throw pending.error
    return pending.answer
  }

  /** Takes in what the threads have sent. */
  pump(): void {
    this.threads?.pump()
    this.#supervision?.moveOn()
  }

  /** Calls for supervision if a thread has ended or a request is overdue. */
  readonly check = (): void => {
    const { threads } = this
    const time = now()
    const isFaulty = threads && (threads.isAbandoned || threads.all.some((thread) => thread.ending()))
    if (isFaulty || this.#supervision?.isProbing || this.inFlight().some(({ deadline }) => deadline <= time)) {
      this.#supervisor().check()
    }
  }

  /** Drops these modules, and all that was prefetched and never asked for, here and in the chain. */
  invalidate(keys: ReadonlySet<string>, filesChanged: boolean): void {
    const frame = this.#recipient.invalidate(keys, filesChanged)
    this.threads?.send(frame)
    const recalled = this.recall()
    for (const pending of [...recalled, ...(this.#supervision?.recall() ?? [])]) {
      if (!(pending.flags & Flag.Layers) && keys.has(pending.known?.key as string)) pending.known = undefined
    }
    for (const pending of recalled) this.send(pending)
  }

  /** Fails what is awaited for a scope that has closed. */
  withdraw(scope: string): void {
    for (const pending of this.#awaited.values()) {
      const { call } = pending
      if (call.scope === scope) this.#withdraw(pending, refusal(call, 'ERR_SERVICE_CLOSED', 'its scope is closed'))
    }
  }

  /** Takes back every request in flight, to be sent again. */
  recall(): Pending<Answer>[] {
    const recalled = this.inFlight()
    this.#inFlight.clear()
    this.#withdrawn.clear()
    return recalled
  }

  /** The error names the request as the host made it, whatever loaders made of it on the way. */
  fail(pending: Pending, thrown: unknown): void {
    const { specifier, referrer } = pending.call
    const error =
      thrown instanceof LoaderError
        ? thrown
        : new LoaderError(String(thrown), { code: 'ERR_LOADER_FAILED', cause: thrown })
    pending.error = Object.assign(error, { specifier, referrer })
    this.#settle(pending)
  }

  liveThreads(): ChainThreads {
    if (this.threads) return this.threads
    this.starts++
    const threads = this.#connect(this.#recipient.delivered(), {
      receive: (thread, frame, body) => this.#receive(threads, thread, frame, body),
      wake: () => {
        this.pump()
        if (this.#supervision?.isProbing) this.check()
      },
      check: this.check,
    })
    this.threads = threads
    return threads
  }

  dismissThreads(isFaulty: boolean): void {
    const dismissal = this.threads?.dismiss(isFaulty)
    if (dismissal) this.#dismissals.add(dismissal)
    void dismissal?.then(() => this.#dismissals.delete(dismissal))
    this.hostFunctions.abandon()
    this.threads = undefined
  }

  /** Blocks until every thread has handed over its trace events, or has had time enough. */
  collectEvents(): TraceEvent[] {
    const { threads } = this
    if (threads && threads.use !== 'borrowed') {
      const expected = this.#eventBatches.length + threads.all.length
      for (const thread of threads.all) threads.send([Kind.Events, ''], thread)
      const end = now() + collectMilliseconds
      while (threads === this.threads && this.#eventBatches.length < expected && now() < end) {
        threads.wait(checkMilliseconds)
        this.pump()
      }
    }
    return this.#eventBatches.splice(0).flatMap((json) => JSON.parse(json) as TraceEvent[])
  }

  async close(): Promise<void> {
    this.pump()
    for (const pending of [...this.recall(), ...(this.#supervision?.recall() ?? [])]) {
      this.fail(pending, closedError(pending.call))
    }
    try {
      if (this.threads) await within(closeMilliseconds, this.threads.closeLoaders())
    } finally {
      this.dismissThreads(false)
      await within(closeMilliseconds, Promise.all(this.#dismissals))
    }
  }

  #receive(threads: ChainThreads, thread: LoaderThread, frame: Frame, body: Uint8Array | undefined): void {
    const kind = frame[0]
    if (kind === Kind.Result || kind === Kind.Covered || kind === Kind.Failure) {
      const pending = this.#inFlight.get(frame[1])
      const answer = this.#recipient.take(frame, body, pending)
      if (!pending) return void this.#withdrawn.delete(frame[1])
      pending.answer = answer
      if (kind === Kind.Failure) this.fail(pending, decodeData(frame[2]))
      else this.#settle(pending)
      this.#hasBrokenPrefetch = false
      this.#supervision?.noteReply(pending)
    } else if (kind === Kind.HostCall) this.hostFunctions.call(frame, (reply) => threads.send(reply, thread))
    else if (kind === Kind.Holding || kind === Kind.Died) this.#supervisor().receive(thread, frame)
    else if (kind === Kind.Events) this.#eventBatches.push(frame[1])
    else this.#recipient.take(frame, body, undefined)
  }

  #settle(pending: Pending): void {
    this.#inFlight.delete(pending.id)
    this.#withdrawn.delete(pending.id)
    pending.isSettled = true
    pending.awaited?.end()
  }

  #supervisor(): Supervision {
    this.#supervision ??= this.#supervise(this)
    return this.#supervision
  }

  #checkIfDue(): void {
    const time = now()
    if (time < this.#nextCheck && !this.#supervision?.isProbing) return
    this.#nextCheck = time + checkMilliseconds / 2
    this.check()
  }

  /** Fails the promises of host functions, which cannot settle while this thread blocks. */
  #breakDeadlock(): void {
    const { threads } = this
    // The promise may be for another host's request. If it is not, the deadline says so.
    if (threads && Atomics.load(threads.first.status, Status.Sharers)) return
    // A prefetch may be waiting for one, and what it makes of the failure must not stand as an answer.
    if (threads?.isPrefetching && !this.#hasBrokenPrefetch) {
      this.#hasBrokenPrefetch = true
      this.invalidate(new Set(), false)
    }
    this.hostFunctions.breakDeadlock()
  }

  /** No loader is at fault. The request is withdrawn unless another caller still waits for it. */
  #giveUp(pending: Pending): Error {
    const error = refusal(pending.call, 'ERR_LOADER_TIMEOUT', 'no answer came within maxWait')
    if (!pending.awaited?.waiters) this.#withdraw(pending, error)
    return error
  }

  #withdraw(pending: Pending, error: Error): void {
    const { id, call, flags, timeout, sentAt, deadline } = pending
    const isInFlight = this.#inFlight.has(id)
    this.fail(pending, error)
    const rest = { id, sentAt, deadline, isWithdrawn: true }
    if (isInFlight) this.#withdrawn.set(id, Object.assign(new Pending<Answer>(call, flags, timeout), rest))
  }

  #track(pending: Pending<Answer>, name: string): NonNullable<Pending['awaited']> {
    let resolve = (): void => {}
    const settled = new Promise<void>((given) => {
      resolve = given
    })
    this.#awaited.set(name, pending)
    this.#timer ??= setInterval(() => this.#onTimer(), checkMilliseconds)
    this.#timer.ref()
    const end = (): void => {
      this.#awaited.delete(name)
      if (this.#awaited.size === 0) this.#timer?.unref()
      resolve()
    }
    return { settled, waiters: 0, end }
  }

  #onTimer(): void {
    this.pump()
    this.#checkIfDue()
    if (this.#awaited.size > 0) return
    clearInterval(this.#timer)
    this.#timer = undefined
  }
}
