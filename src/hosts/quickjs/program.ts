import type { ErrorRecord } from './contract.ts'
import type { Deadline } from './deadline.ts'
import type { Sandbox } from './engine.ts'
import { codedError } from './errors.ts'
import { type GlobalsOptions, globalFunctions } from './globals/index.ts'
import { GuestHost } from './guest-host.ts'
import type { Catalog } from './modules/catalog.ts'
import { unpack } from './values.ts'

/** The reason for which `process.exit` stops the engine. */
const exited = Symbol('exited')

type ProgramOptions = Omit<GlobalsOptions, 'budget' | 'calls' | 'exit'>

/** Runs one entry to its end: the guest's jobs, then its timers and the host's promises, turn by turn. */
export class Program {
  readonly #engine: Sandbox
  readonly #host: GuestHost
  #afterPreload: (() => void) | undefined
  readonly #tasks: (() => void)[] = []
  #wake: (() => void) | undefined
  #evaluatedEntry: number | undefined
  #exitCode = 0

  constructor(engine: Sandbox, catalog: Catalog, options: ProgramOptions) {
    this.#engine = engine
    const schedule = (task: () => void): void => {
      this.#tasks.push(task)
      this.#wake?.()
    }
    const host = new GuestHost(engine, catalog, {
      settled: (id, error) => {
        if (error) engine.stop(error)
        else if (this.#afterPreload) schedule(this.#afterPreload)
        else this.#evaluatedEntry = id
      },
      schedule,
    })
    this.#host = host
    const exit = (): void => engine.stop(exited)
    host.installGlobals({
      ...globalFunctions({ ...options, exit, budget: engine.budget, calls: host.calls }),
      exit,
      seedRandom: () => engine.seedRandom(),
      setExitCode: (code) => {
        this.#exitCode = Number(code)
      },
      uncaught: (error) => engine.stop(host.errorFromGuest(error as ErrorRecord)),
    })
  }

  /** Resolves to the exit code. */
  async run(specifier: string, deadline: Deadline, preloads: readonly string[], signal?: AbortSignal): Promise<number> {
    const engine = this.#engine
    const host = this.#host
    const tasks = this.#tasks
    const turn = (task: () => void): number =>
      deadline.enforce(() => {
        task()
        engine.runJobs()
        const delay = Number(engine.call('nextTimerDelay'))
        if (delay !== 0 || engine.call('hasTicks') === 'false') engine.throwUnhandledRejection()
        return delay
      })
    let current = specifier
    const evaluate = (index: number): void => {
      const isPreload = index < preloads.length
      current = preloads[index] ?? specifier
      this.#afterPreload = isPreload ? () => evaluate(index + 1) : undefined
      host.evaluateEntry(host.loadEntry(current, isPreload))
    }
    const wake = (): void => this.#wake?.()
    signal?.addEventListener('abort', wake)
    try {
      signal?.throwIfAborted()
      let delay = turn(() => evaluate(0))
      while (delay >= 0 || tasks.length > 0 || host.calls.pending > 0) {
        await this.#pause(tasks.length > 0 ? 0 : Math.min(delay < 0 ? Infinity : delay, deadline.check()))
        signal?.throwIfAborted()
        for (const task of tasks.splice(0)) turn(task)
        delay = turn(() => engine.call('nextTimerDelay') === '0' && engine.call('runNextTimer'))
      }
      if (this.#evaluatedEntry === undefined) {
        throw codedError('ERR_UNSETTLED_TOP_LEVEL_AWAIT', `A top-level await under ${current} can never settle`)
      }
      return this.#exitCode
    } catch (error) {
      this.#evaluatedEntry = undefined
      engine.stop(error)
      if (error === exited) return this.#exitCode
      throw error
    } finally {
      signal?.removeEventListener('abort', wake)
      host.calls.close()
      tasks.length = 0
    }
  }

  copyExports(): Record<string, unknown> {
    if (this.#evaluatedEntry === undefined) return {}
    const { budget } = this.#engine
    const json = this.#engine.call('copyExports', this.#evaluatedEntry)
    return unpack(budget.read(json), budget.guard) as Record<string, unknown>
  }

  /** Always lets the host's event loop turn. Ends early when a host's promise settles. */
  #pause(delay: number): Promise<void> {
    return new Promise((resolve) => {
      if (delay <= 0) return void setImmediate(resolve)
      const timer = setTimeout(resolve, delay)
      this.#wake = () => {
        this.#wake = undefined
        clearTimeout(timer)
        setImmediate(resolve)
      }
    })
  }
}
