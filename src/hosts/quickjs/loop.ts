// A guest's event loop: its jobs, its timers and the host's promises, turn by turn, and the calls that they belong to.
import { type Account, Deadline, longestTimer } from './deadline.ts'
import type { OwnEngine } from './engine.ts'
import type { Scheduler } from './host-calls.ts'

export interface CallLimits {
  readonly timeLimit: number
  readonly signal?: AbortSignal | undefined
  /** A word that another thread sets to end the guest. */
  readonly cancelled?: Int32Array | undefined
}

/** What a call waits for. */
export interface Purpose {
  /** Its first turn. */
  begin(id: number): void
  /** For the load. All turns are its own, and any failure ends the guest. */
  readonly isLoad?: boolean
  /** Whether it also waits until the guest has nothing left to do. */
  readonly waitsForIdle?: boolean
  /** The error for when nothing is left that could settle it. Without this, it waits for what other calls may do. */
  readonly unsettled?: (() => Error) | undefined
}

type Result = { value: unknown } | { error: unknown }

interface Call {
  readonly id: number
  readonly purpose: Purpose
  readonly deadline: Deadline
  result: Result | undefined
  /** These are set if it outlasts its first turn. */
  end: ((result: Result) => void) | undefined
  timer: NodeJS.Timeout | undefined
}

/** What the loop needs to know of its guest, and tells it. */
export interface Guest {
  readonly engine: OwnEngine
  hasTimers(): boolean
  isWaitingForHost(): boolean
  beginTurn(): void
  /** A failure that belongs to no open call. */
  report(error: unknown): void
  /** Called once, between turns. */
  ended(reason: unknown): void
}

const nobody = 0

export class Loop implements Scheduler {
  owner = nobody
  readonly account: Account = { total: 0, unowned: 0 }
  readonly #guest: Guest
  readonly #engine: OwnEngine
  readonly #calls = new Map<number, Call>()
  readonly #decided: Call[] = []
  readonly #tasks: [task: () => void, owner: number][] = []
  #load: Call | undefined
  #lastId = nobody
  /** For each turn that no open call owns: the longest time limit that the guest has been given. */
  #unownedLimit = 0
  /** Milliseconds from the last turn until the guest's next timer, or -1. */
  #delay = -1
  #hasReferencedTimer = false
  #timer: NodeJS.Timeout | undefined
  #immediate: NodeJS.Immediate | undefined
  #isInTurn = false
  #isFrozen = false
  #hasEnded = false

  constructor(guest: Guest, origin?: Loop) {
    this.#guest = guest
    this.#engine = guest.engine
    if (!origin) return
    this.#lastId = origin.#lastId
    this.#unownedLimit = origin.#unownedLimit
    // The first turn finds out how long is left.
    this.#delay = Math.min(origin.#delay, 0)
    this.#hasReferencedTimer = origin.#hasReferencedTimer
    if (this.#delay === 0) this.#wakeSoon()
  }

  get openCalls(): number[] {
    return [...this.#calls.keys()]
  }

  /** To be called between turns. Gives the result itself if one turn was enough. */
  call(purpose: Purpose, { timeLimit, signal, cancelled }: CallLimits): unknown {
    if (this.#engine.stopped) throw this.#engine.stopped.reason
    signal?.throwIfAborted()
    if (timeLimit !== Infinity) this.#unownedLimit = Math.max(this.#unownedLimit, timeLimit)
    const deadline = new Deadline(timeLimit, this.account, this.#engine, cancelled)
    const id = ++this.#lastId
    const call: Call = { id, purpose, deadline, result: undefined, end: undefined, timer: undefined }
    this.#calls.set(id, call)
    if (purpose.isLoad) this.#load = call
    this.#turn(() => purpose.begin(id), id)
    this.#plan()
    if (this.#calls.has(id)) return this.#await(call, signal)
    const result = call.result as Result
    if ('error' in result) throw result.error
    return result.value
  }

  /** The call ends with the turn. Until then, a failure still overrules its value. */
  decide(id: number, result: Result): void {
    const call = this.#calls.get(id)
    if (!call || (call.result && ('error' in call.result || 'value' in result))) return
    call.result = result
    this.#decided.push(call)
  }

  /** The guest has thrown something that nothing of its own can catch. */
  fail(error: unknown): void {
    if (this.#load) this.#engine.stop(error)
    else if (this.#calls.has(this.owner)) this.decide(this.owner, { error })
    else this.#guest.report(error)
  }

  schedule(task: () => void, owner: number): void {
    if (this.#hasEnded) return
    this.#tasks.push([task, owner])
    this.#wakeSoon()
  }

  /** As `schedule`, from between turns, for a task that cannot come again and again. */
  runNow(task: () => void, owner: number): void {
    this.#turn(task, owner)
    this.#goOn()
  }

  /** Drops the timers of its origin's calls. */
  dropTimers(calls: readonly number[]): void {
    this.#turn(() => this.#engine.call('dropTimers', JSON.stringify(calls)), nobody)
  }

  /** Gives the guest no more turns, so that its forks all start alike. */
  freeze(): void {
    this.#isFrozen = true
    this.#sleep()
  }

  /** Ends the guest, and fails its open calls. From inside a turn, that happens once the engine has been left. */
  end(given: unknown): void {
    this.#engine.stop(given)
    if (this.#isInTurn || this.#hasEnded) return
    this.#hasEnded = true
    const reason = this.#engine.stopped?.reason
    // Until its stack is read, an error keeps alive all that was on it, and so the whole engine.
    void Object(reason).stack
    this.#tasks.length = 0
    this.#sleep()
    for (const call of this.#calls.values()) this.#finish(call, { error: reason })
    this.#guest.ended(reason)
  }

  #await(call: Call, signal: AbortSignal | undefined): Promise<unknown> {
    return new Promise((resolve, reject) => {
      // A host function may give the signal during a turn, and the guest goes on to the end of that.
      const abort = (): void => {
        this.#finish(call, { error: signal?.reason })
        if (!this.#isInTurn) this.#plan()
      }
      const watch = (): void => {
        const left = call.deadline.left()
        if (left <= 0) this.end(call.deadline.expire())
        else if (left !== Infinity) call.timer = setTimeout(watch, Math.min(Math.ceil(left), longestTimer))
      }
      call.end = (result) => {
        signal?.removeEventListener('abort', abort)
        clearTimeout(call.timer)
        if ('error' in result) reject(result.error)
        else resolve(result.value)
      }
      signal?.addEventListener('abort', abort)
      if (signal?.aborted) abort()
      else watch()
    })
  }

  #finish(call: Call, result: Result): void {
    if (!this.#calls.delete(call.id)) return
    if (call === this.#load) this.#load = undefined
    call.result = result
    call.end?.(result)
  }

  #turn(task: () => void, owner: number): void {
    if (this.#hasEnded || this.#isFrozen) return
    const { account } = this
    const call = this.#load ?? this.#calls.get(owner)
    const deadline = call?.deadline ?? new Deadline(this.#unownedLimit || Infinity, account, this.#engine)
    const before = account.total
    this.owner = call?.id ?? nobody
    this.#isInTurn = true
    this.#guest.beginTurn()
    try {
      deadline.enforce(() => this.#work(task))
    } catch (error) {
      this.#engine.stop(error)
    }
    this.#isInTurn = false
    if (!call) account.unowned += account.total - before
    if (this.#engine.stopped) this.end(undefined)
    for (let next = this.#decided.shift(); next; next = this.#decided.shift()) {
      if (!next.purpose.waitsForIdle) this.#finish(next, next.result as Result)
    }
  }

  /** Leaves no job, tick or unhandled rejection behind, whatever the guest throws on the way. */
  #work(task: () => void): void {
    const engine = this.#engine
    for (let step: (() => unknown) | undefined = task; ; step = undefined) {
      try {
        if (engine.stopped) return
        step?.()
        engine.runJobs()
        const delay = this.#guest.hasTimers() ? Number(engine.call('nextTimerDelay')) : -1
        if (delay === 0 && engine.call('runTicks') === 'true') continue
        engine.throwUnhandledRejection()
        this.#delay = delay
        this.#hasReferencedTimer = delay >= 0 && engine.call('hasReferencedTimer') === 'true'
        return
      } catch (error) {
        if (!engine.stopped) this.fail(error)
      }
    }
  }

  readonly #wake = (): void => {
    this.#sleep()
    for (const [task, owner] of this.#tasks.splice(0)) this.#turn(task, owner)
    // A loaded guest is kept alive by its host, as a server is by its socket, so its unreferenced timers run too.
    if (this.#delay >= 0 && !(this.#load && this.#isIdle())) this.#runTimer()
    this.#goOn()
  }

  #goOn(): void {
    if (this.#isIdle()) for (const call of this.#calls.values()) this.#giveUp(call)
    this.#plan(true)
  }

  #runTimer(): void {
    const engine = this.#engine
    let owner = nobody
    const choose = (): void => {
      owner = Number(engine.call('chooseTimer'))
    }
    // A turn's deadline is its owner's, so the timer is chosen in a turn before.
    if (!this.#load) this.#turn(choose, nobody)
    if (owner >= nobody) this.#turn(() => engine.call('runTimer'), owner)
  }

  #giveUp(call: Call): void {
    const error = call.result ? undefined : call.purpose.unsettled?.()
    if (error && call === this.#load) this.end(error)
    else if (error || call.result) this.#finish(call, call.result ?? { error })
  }

  #isIdle(): boolean {
    return !this.#hasReferencedTimer && this.#tasks.length === 0 && !this.#guest.isWaitingForHost()
  }

  /** Only a guest that somebody waits for keeps the process alive. */
  #plan(hasGivenUp = false): void {
    if (this.#hasEnded || this.#isFrozen || this.#immediate) return
    this.#sleep()
    const isAwaited = this.#calls.size > 0
    if (isAwaited && (this.#delay === 0 || (!hasGivenUp && this.#isIdle()))) this.#wakeSoon()
    else if (this.#delay >= 0) this.#timer = setTimeout(this.#wake, this.#delay)
    if (!isAwaited) this.#timer?.unref()
  }

  /** The host's event loop always gets to turn first. */
  #wakeSoon(): void {
    if (!this.#isFrozen) this.#immediate ??= setImmediate(this.#wake)
  }

  #sleep(): void {
    if (this.#timer) clearTimeout(this.#timer)
    if (this.#immediate) clearImmediate(this.#immediate)
    this.#timer = this.#immediate = undefined
  }
}
