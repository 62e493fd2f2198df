import type { Piscina } from 'piscina'
import { toPoolSize } from '../../../config/entries.ts'
import { decodeData } from '../../../protocol/data.ts'
import { newWords } from '../../../protocol/plan.ts'
import type { LoaderService } from '../../../service/types.ts'
import { Slots } from '../../../system/slots.ts'
import { cannotFork, closedError, codedError } from '../errors.ts'
import { type CallOptions, checkCall, type PoolOptions, poolRules } from '../options.ts'
import { makePlan, type Plan, serviceOf } from '../plan.ts'
import { copyArguments } from '../program.ts'
import type { Sandbox } from '../sandbox.ts'
import { unpack } from '../values.ts'
import type { Greeting, PoolCall, TaskResult } from './messages.ts'
import { serveThreads } from './owner.ts'

export interface PoolStatistics {
  threads: number
  /** Calls that have been given to a thread. */
  running: number
  /** Calls in the queue. */
  waiting: number
}

/** Threads that each hold one program, and give every call a fork of it. */
export interface SandboxPool extends AsyncDisposable, Pick<Sandbox, 'call'> {
  statistics(): PoolStatistics
  /** Rejects its open calls, and ends its threads. */
  close(): Promise<void>
}

const idleMilliseconds = 30_000

class Pool implements SandboxPool {
  readonly #plan: Plan
  readonly #service: LoaderService
  readonly #piscina: Piscina
  /** The queue is ours, since piscina takes a call out of its own only by ending the thread that may have it. */
  readonly #slots: Slots
  readonly #maxQueue: number
  readonly #open = new Set<(reason: unknown) => void>()
  readonly #abort = (): void => void this.#close(this.#plan.options.signal?.reason)
  #closing: { reason: unknown; done: Promise<void> } | undefined

  constructor(
    plan: Plan,
    { min, max }: { min: number; max: number },
    { callsPerThread = 1, maxQueue = 1024 }: PoolOptions,
  ) {
    const serve = serveThreads(plan)
    this.#plan = plan
    this.#slots = new Slots(max * callsPerThread)
    this.#maxQueue = maxQueue
    this.#service = serviceOf(plan)
    this.#piscina = new (require('piscina') as typeof import('piscina')).Piscina({
      filename: new URL('./pool-thread.js', import.meta.url).href,
      minThreads: min,
      maxThreads: max,
      concurrentTasksPerWorker: callsPerThread,
      idleTimeout: idleMilliseconds,
      // Waiting in Atomics would freeze a guest's timers and its calls to the host.
      atomics: 'disabled',
      recordTiming: false,
      execArgv: [],
    })
    this.#piscina.on('message', (greeting: Greeting) => serve(greeting, this.#service))
    // A thread has failed while it had no call, so it could not start, and neither would the next.
    this.#piscina.on('error', (error) => void this.#close(lostThread(error)))
    plan.options.signal?.addEventListener('abort', this.#abort)
  }

  async call<Result>(name: string, args: readonly unknown[] = [], options: CallOptions = {}): Promise<Result> {
    checkCall(name, args, options)
    const { timeLimit = this.#plan.timeLimit, signal } = options
    if (this.#closing) throw this.#closing.reason
    signal?.throwIfAborted()
    if (!this.#slots.hasRoom && this.#slots.waiting >= this.#maxQueue) {
      throw codedError('ERR_QUEUE_FULL', `The pool is busy, and its maxQueue of ${this.#maxQueue} calls is waiting`)
    }
    const task = { name, args: copyArguments(args, true), timeLimit, cancelled: signal && newWords(1) }
    return this.submit(task, signal) as Promise<Result>
  }

  submit(task?: PoolCall, signal?: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        const { cancelled } = task as { cancelled: Int32Array }
        Atomics.store(cancelled, 0, 1)
        Atomics.notify(cancelled, 0)
        reject(signal?.reason)
      }
      this.#open.add(reject)
      signal?.addEventListener('abort', abort)
      void this.#slots
        .use(() => this.#run(task), signal)
        .finally(() => {
          this.#open.delete(reject)
          signal?.removeEventListener('abort', abort)
        })
        .then(resolve, reject)
    })
  }

  statistics(): PoolStatistics {
    const { waiting } = this.#slots
    return { threads: this.#piscina.threads.length, running: this.#open.size - waiting, waiting }
  }

  close(): Promise<void> {
    return this.#close(closedError('pool'))
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #run(task: PoolCall | undefined): Promise<unknown> {
    if (this.#closing) return undefined
    const result: TaskResult = await this.#piscina.run(task).catch((error) => Promise.reject(lostThread(error)))
    if ('failure' in result) throw decodeData(result.failure)
    return unpack(JSON.parse(result.json))
  }

  #close(reason: unknown): Promise<void> {
    if (this.#closing) return this.#closing.done
    const { service, signal } = this.#plan.options
    signal?.removeEventListener('abort', this.#abort)
    for (const reject of this.#open) reject(reason)
    const done = this.#piscina.destroy().then(() => (service ? undefined : this.#service.close()))
    this.#closing = { reason, done }
    return done
  }
}

const lostThread = (cause: Error): Error =>
  codedError('ERR_ENGINE_CRASHED', `A thread of the pool has ended: ${cause.message}`, cause)

export async function createSandboxPool(entry: string | URL, options: PoolOptions = {}): Promise<SandboxPool> {
  const plan = makePlan(entry, options, poolRules)
  const threads = toPoolSize(options.threads ?? {}, 'options.threads')
  if (!plan.compiling) throw cannotFork()
  options.signal?.throwIfAborted()
  const pool = new Pool(plan, threads, options)
  try {
    // One thread starts even if `min` is 0, so that a broken program fails here.
    await Promise.all(Array.from({ length: Math.max(1, threads.min) }, () => pool.submit()))
    return pool
  } catch (error) {
    await pool.close()
    throw error
  }
}
