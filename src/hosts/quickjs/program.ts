import type { Deadline } from './deadline.ts'
import type { HostResult, Sandbox } from './engine.ts'
import { codedError } from './errors.ts'
import { Fetches } from './globals/fetch.ts'
import { createGlobals, type Globals, type GlobalsOptions } from './globals/index.ts'
import { GuestHost, script } from './guest-host.ts'
import type { Catalog } from './modules/catalog.ts'
import { decode } from './values.ts'

/** The reason for which `process.exit` stops the engine. */
class Exit {
  readonly code: number

  constructor(code: number) {
    this.code = code
  }
}

/** Runs one entry to its end: the guest's jobs, then its timers and the host's promises, turn by turn. */
export class Program {
  readonly #engine: Sandbox
  readonly #globals: Globals
  readonly #host: GuestHost
  readonly #fetches: Fetches | undefined
  #afterPreload: (() => void) | undefined
  readonly #tasks: (() => void)[] = []
  #wake: (() => void) | undefined
  #evaluatedEntry: number | undefined

  constructor(engine: Sandbox, catalog: Catalog, globals: Omit<GlobalsOptions, 'mapFrames'>) {
    this.#engine = engine
    const schedule = (task: () => void): void => {
      this.#tasks.push(task)
      this.#wake?.()
    }
    const settleFetch = (id: number) => schedule(() => engine.call('settleFetch', `[${id}]`))
    this.#fetches = globals.files && new Fetches(globals.files, settleFetch)
    this.#globals = createGlobals(
      { ...globals, mapFrames: (text) => this.#host.mapFrames(text) },
      this.#fetches?.functions,
    )
    this.#host = new GuestHost(engine, catalog, {
      settled: (id, error) => {
        if (error) engine.stop(error)
        else if (this.#afterPreload) schedule(this.#afterPreload)
        else this.#evaluatedEntry = id
      },
      schedule,
      otherCall: (name, json) => this.#answer(name, json),
    })
    engine.call('installGlobals')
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
      while (delay >= 0 || tasks.length > 0 || host.functions.pending > 0 || this.#fetches?.pending) {
        await this.#pause(tasks.length > 0 ? 0 : Math.min(delay < 0 ? Infinity : delay, deadline.check()))
        signal?.throwIfAborted()
        for (const task of tasks.splice(0)) turn(task)
        delay = turn(() => engine.call('nextTimerDelay') === '0' && engine.call('runNextTimer'))
      }
      if (this.#evaluatedEntry === undefined) {
        throw codedError('ERR_UNSETTLED_TOP_LEVEL_AWAIT', `A top-level await under ${current} can never settle`)
      }
      return deadline.enforce(() => Number(engine.call('exitCode')))
    } catch (error) {
      this.#evaluatedEntry = undefined
      engine.stop(error)
      if (error instanceof Exit) return error.code
      throw error
    } finally {
      signal?.removeEventListener('abort', wake)
    }
  }

  copyExports(): Record<string, unknown> {
    if (this.#evaluatedEntry === undefined) return {}
    return decode(JSON.parse(this.#engine.call('copyExports', `[${this.#evaluatedEntry}]`))) as Record<string, unknown>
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

  #answer(name: string, json: string): HostResult {
    if (name === 'globals') return script(this.#globals.source)
    if (name === 'script') return script(json)
    if (name === 'fetchBody') return this.#fetches?.takeBody(JSON.parse(json)[0])
    if (name === 'exit') this.#engine.stop(new Exit(Number(JSON.parse(json)[0])))
    else if (name === 'uncaught') this.#engine.stop(this.#host.errorFromGuest(JSON.parse(json)[0]))
    else return this.#globals.call(name, json)
    return undefined
  }
}
