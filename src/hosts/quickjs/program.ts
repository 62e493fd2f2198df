import type { Deadline } from './deadline.ts'
import type { Engine, HostResult } from './engine.ts'
import { codedError } from './errors.ts'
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
  private readonly engine: Engine
  private readonly globals: Globals
  private readonly host: GuestHost
  private readonly tasks: (() => void)[] = []
  private wake: (() => void) | undefined
  private evaluatedEntry: number | undefined

  constructor(engine: Engine, catalog: Catalog, globals: Omit<GlobalsOptions, 'mapFrames'>) {
    this.engine = engine
    this.globals = createGlobals({ ...globals, mapFrames: (text) => this.host.mapFrames(text) })
    this.host = new GuestHost(engine, catalog, {
      settled: (id, error) => {
        if (error) engine.stop(error)
        else this.evaluatedEntry = id
      },
      schedule: (task) => {
        this.tasks.push(task)
        this.wake?.()
      },
      otherCall: (name, json) => this.answer(name, json),
    })
    engine.call('installGlobals')
  }

  /** Resolves to the exit code. */
  async run(specifier: string, deadline: Deadline): Promise<number> {
    const { engine, host, tasks } = this
    const turn = (task: () => void): number =>
      deadline.enforce(() => {
        task()
        engine.runJobs()
        return Number(engine.call('endTurn'))
      })
    try {
      let delay = turn(() => host.evaluateEntry(host.loadEntry(specifier)))
      while (delay >= 0 || tasks.length > 0 || host.functions.pending > 0) {
        await this.pause(tasks.length > 0 ? 0 : Math.min(delay < 0 ? Infinity : delay, deadline.check()))
        for (const task of tasks.splice(0)) turn(task)
        delay = turn(() => engine.call('endTurn') === '0' && engine.call('runNextTimer'))
      }
      if (this.evaluatedEntry === undefined) {
        throw codedError('ERR_UNSETTLED_TOP_LEVEL_AWAIT', `A top-level await under ${specifier} can never settle`)
      }
      return deadline.enforce(() => Number(engine.call('exitCode')))
    } catch (error) {
      this.evaluatedEntry = undefined
      engine.stop(error)
      if (error instanceof Exit) return error.code
      throw error
    }
  }

  copyExports(): Record<string, unknown> {
    if (this.evaluatedEntry === undefined) return {}
    return decode(JSON.parse(this.engine.call('copyExports', `[${this.evaluatedEntry}]`))) as Record<string, unknown>
  }

  /** Always lets the host's event loop turn. Ends early when a host's promise settles. */
  private pause(delay: number): Promise<void> {
    return new Promise((resolve) => {
      if (delay <= 0) return void setImmediate(resolve)
      const timer = setTimeout(resolve, delay)
      this.wake = () => {
        this.wake = undefined
        clearTimeout(timer)
        setImmediate(resolve)
      }
    })
  }

  private answer(name: string, json: string): HostResult {
    if (name === 'globals') return script(this.globals.source)
    if (name === 'script') return script(json)
    if (name === 'exit') this.engine.stop(new Exit(Number(JSON.parse(json)[0])))
    else if (name === 'uncaught') this.engine.stop(this.host.errorFromGuest(JSON.parse(json)[0]))
    else return this.globals.call(name, json)
    return undefined
  }
}
