import { type Callback, type Core, checkCallback } from './parts.ts'

const longestDelay = 2 ** 31 - 1

/**
 * Timers set within this many milliseconds of each other, in one turn, are ordered as if set at once. Node sets them in microseconds;
 * an interpreter's slowness should not put a 2 ms timer ahead of a 1 ms one.
 */
const sameMoment = 10

interface Task {
  id: number
  run(): void
  /** The host's call that set it. */
  owner: number
  /** Undefined for an immediate. */
  delay?: number
  repeats: boolean
  keepsAlive: boolean
  isCleared: boolean
  /** Its place in the order, which `sequence` refines. It never runs before `due`. */
  rank: number
  sequence: number
  due: number
}

const precedes = (a: Task, b: Task): boolean => (a.rank - b.rank || a.sequence - b.sequence) < 0

/** A binary heap that can also remove any item in logarithmic time. */
class Heap {
  readonly #items: Task[] = []
  readonly #positions = new Map<Task, number>()

  get first(): Task | undefined {
    return this.#items[0]
  }

  add(item: Task): void {
    this.#settle(item, this.#items.push(item) - 1)
  }

  delete(item: Task): void {
    const position = this.#positions.get(item)
    if (position === undefined) return
    this.#positions.delete(item)
    const last = this.#items.pop() as Task
    if (last !== item) this.#settle(last, position)
  }

  #settle(item: Task, start: number): void {
    const items = this.#items
    let position = start
    for (;;) {
      let next = (position - 1) >> 1
      if (position === 0 || !precedes(item, items[next] as Task)) {
        next = 2 * position + 1
        if (next + 1 < items.length && precedes(items[next + 1] as Task, items[next] as Task)) next++
        if (next >= items.length || !precedes(items[next] as Task, item)) break
      }
      this.#put(items[next] as Task, position)
      position = next
    }
    this.#put(item, position)
  }

  #put(item: Task, position: number): void {
    this.#items[position] = item
    this.#positions.set(item, position)
  }
}

/** Node's event loop in small: ticks, then the immediates queued so far, then the timers due so far, and again. */
export function create({ ask }: Core) {
  const timeouts = new Heap()
  const immediates = new Heap()
  const waiting = new Map<number, Task>()
  const keepingAlive = new Set<Task>()
  let ticks: (() => void)[] = []
  let nextTick = 0
  let sequence = 0
  let moment = -Infinity
  let phase: { queue: Heap; started: number; lastSequence: number } | undefined

  const now = (): number => ask('now')
  const queueOf = (task: Task) => (task.delay === undefined ? immediates : timeouts)

  function unschedule(task: Task): void {
    queueOf(task).delete(task)
    waiting.delete(task.id)
    keepingAlive.delete(task)
  }

  function schedule(task: Task): void {
    unschedule(task)
    if (task.isCleared) return
    if (task.delay !== undefined) {
      const time = now()
      if (time - moment > sameMoment) moment = time
      task.rank = moment + task.delay
      task.due = time + task.delay
    }
    task.sequence = ++sequence
    queueOf(task).add(task)
    waiting.set(task.id, task)
    if (task.keepsAlive) keepingAlive.add(task)
  }

  class Timeout {
    readonly #task: Task

    constructor(callback: Callback, args: unknown[], delay?: number, repeats = false) {
      const run = () => callback.apply(this, args)
      this.#task = {
        id: ++sequence,
        run,
        owner: ask('owner'),
        delay,
        repeats,
        keepsAlive: true,
        isCleared: false,
        rank: 0,
        sequence,
        due: 0,
      }
      schedule(this.#task)
    }

    ref(): this {
      this.#task.keepsAlive = true
      if (waiting.has(this.#task.id)) keepingAlive.add(this.#task)
      return this
    }

    unref(): this {
      this.#task.keepsAlive = false
      keepingAlive.delete(this.#task)
      return this
    }

    hasRef(): boolean {
      return this.#task.keepsAlive
    }

    refresh(): this {
      schedule(this.#task)
      return this
    }

    close(): this {
      cancel(this.#task)
      return this
    }

    [Symbol.toPrimitive](): number {
      return this.#task.id
    }
  }

  function cancel(task: Task | undefined): void {
    if (!task) return
    task.isCleared = true
    unschedule(task)
  }

  function clear(timer: unknown): void {
    if (timer instanceof Timeout) timer.close()
    else if (typeof timer === 'number' || typeof timer === 'string') cancel(waiting.get(Number(timer)))
  }

  function toDelay(given: unknown): number {
    const delay = Number(given)
    return delay >= 1 && delay <= longestDelay ? Math.trunc(delay) : 1
  }

  /** Gives the same task until that has run. */
  function dueTask(): Task | undefined {
    for (let turns = 0; turns < 3; turns++) {
      const task = phase?.queue.first
      if (phase && task && task.sequence <= phase.lastSequence && task.due <= phase.started) return task
      phase = { queue: phase?.queue === immediates ? timeouts : immediates, started: now(), lastSequence: sequence }
    }
    return undefined
  }

  /** If one throws, the rest stay. */
  function runTicks(): boolean {
    if (ticks.length === 0) return false
    while (nextTick < ticks.length) {
      const tick = ticks[nextTick++] as () => void
      if (nextTick === ticks.length) [ticks, nextTick] = [[], 0]
      tick()
    }
    return true
  }

  return {
    setTimeout: (callback: unknown, delay?: unknown, ...args: unknown[]): { unref(): void } =>
      new Timeout(checkCallback(callback), args, toDelay(delay)),
    setInterval: (callback: unknown, delay?: unknown, ...args: unknown[]): object =>
      new Timeout(checkCallback(callback), args, toDelay(delay), true),
    setImmediate: (callback: unknown, ...args: unknown[]): object => new Timeout(checkCallback(callback), args),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,

    nextTick(callback: unknown, ...args: unknown[]): void {
      const tick = checkCallback(callback)
      ticks.push(() => tick(...args))
    },

    runTicks,

    nextDelay(): number {
      if (ticks.length > 0) return 0
      if (waiting.size === 0) return -1
      const next = immediates.first ? undefined : timeouts.first
      return next ? Math.max(0, Math.ceil(next.due - now())) : 0
    },

    hasReferenced: (): boolean => keepingAlive.size > 0,

    choose: (): number => dueTask()?.owner ?? -1,

    drop(owners: number[]): void {
      for (const task of waiting.values()) if (owners.includes(task.owner)) cancel(task)
    },

    run(): void {
      const task = dueTask()
      if (!task) return
      moment = -Infinity
      if (task.repeats) schedule(task)
      else unschedule(task)
      task.run()
      runTicks()
    },
  }
}
