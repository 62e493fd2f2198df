import { Certainty } from '../protocol/frames.ts'
import { isUsers, type LoaderPlan, Status } from '../protocol/plan.ts'

/** A hook, body function or start-up that has not finished. */
export interface Task {
  readonly stage: number
  /** Absent for start-up, which holds up every request. */
  readonly origin: number | undefined
  readonly isBody: boolean
  /** Of two tasks for one request, the later is further up the chain. */
  readonly serial: number
  /** Its place in the list of open tasks. */
  index: number
}

/** What a thread's loaders are doing, so that a timeout or a death can be pinned on the right loader and request. */
export class Activity {
  /** Calls to other threads that have not returned. */
  awaitedCalls = 0
  readonly status: Int32Array
  /** The loaders' names, by their numbers. */
  readonly names: string[]
  readonly #open: Task[] = []
  readonly #isUsers: boolean[]
  #serial = 0
  #hasServed = false

  constructor(loaders: readonly LoaderPlan[], status: Int32Array) {
    this.names = loaders.map(({ use }) => use)
    this.#isUsers = loaders.map(isUsers)
    this.status = status
    this.status[Status.Loader] = Math.max(0, this.#isUsers.indexOf(true))
  }

  /** Gives a number to a loader that starts later than the thread. */
  register(name: string): number {
    return this.names.push(name) - 1
  }

  /** A user's loader that was to run elsewhere runs here. */
  adopt(stage: number): void {
    this.#isUsers[stage] = true
  }

  get hasUsersCode(): boolean {
    return this.#isUsers.includes(true)
  }

  nameOf(stage: number): string {
    return this.names[stage] as string
  }

  /** The loader that last had control. */
  get loader(): string {
    return this.nameOf(this.status[Status.Loader] as number)
  }

  get isIdle(): boolean {
    return this.#open.length === 0
  }

  /** Whether nothing here seems to wait for a timer or for I/O, so that the thread may block for a moment. */
  get waitsOnlyForThreads(): boolean {
    return this.#open.length <= this.awaitedCalls
  }

  countPrefetches(change: number): void {
    Atomics.add(this.status, Status.Prefetching, change)
  }

  begin(stage: number, origin: number | undefined, isBody: boolean): Task {
    const task = { stage, origin, isBody, serial: ++this.#serial, index: this.#open.length }
    this.#open.push(task)
    this.resume(stage)
    return task
  }

  end(task: Task): void {
    if (task.origin !== undefined) this.#hasServed = true
    const last = this.#open.pop() as Task
    if (last === task) return
    last.index = task.index
    this.#open[task.index] = last
  }

  resume(stage: number, isAtFault = false): void {
    if (isAtFault || this.#isUsers[stage]) this.status[Status.Loader] = stage
  }

  /** Marks the request whose code is on the stack, and returns the mark that it replaced. */
  mark(origin: number): number {
    const previous = this.status[Status.Running] as number
    this.status[Status.Running] = origin
    return previous
  }

  /** The requests that may have caused a death now. `undefined` means all: a loader is still starting. */
  suspects(isStrayError: boolean): number[] | undefined {
    if (this.#open.some((task) => task.origin === undefined)) return undefined
    const running = this.status[Status.Running] as number
    if (running !== 0) return [running]
    // A timer or promise may have been left behind by a request that is long done.
    if (isStrayError && this.#hasServed) return []
    return [...new Set(this.#open.map((task) => task.origin as number))]
  }

  /** The loader furthest up the chain that has this request open: those below it are only waiting. */
  holderOf(origin: number): [loader: string | null, certainty: Certainty] {
    const sure = this.#open.filter((task) => (task.origin ?? origin) === origin)
    const holders = sure.length > 0 ? sure : this.#open.filter((task) => task.isBody)
    if (holders.length === 0) return [null, Certainty.None]
    const { stage } = holders.reduce((furthest, task) => (task.serial > furthest.serial ? task : furthest))
    return [this.nameOf(stage), sure.length > 0 ? Certainty.Sure : Certainty.Possible]
  }
}
