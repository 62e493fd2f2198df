import { pathOfKey } from '../../files/paths.ts'
import { uptime } from '../../system/clock.ts'
import { type NativeArguments, toNativeArguments } from '../../wasi/copying.ts'
import type { ErrorRecord } from './contract.ts'
import { Deadline } from './deadline.ts'
import type { OwnEngine } from './engine.ts'
import { cannotFork, codedError, type GuestError } from './errors.ts'
import { applicationResolver } from './globals/application.ts'
import type { HostFunctions } from './globals/arguments.ts'
import { globalFunctions } from './globals/index.ts'
import { GuestHost } from './guest-host.ts'
import { type CallLimits, Loop } from './loop.ts'
import { Catalog } from './modules/catalog.ts'
import type { Lease } from './modules/lease.ts'
import type { Plan } from './plan.ts'
import { pack, unpack } from './values.ts'

/** What a program is loaded for: to run to its end, to be called, or only to be forked. */
export type Use = 'run' | 'calls' | 'forks'

/** A copy of a call's arguments. Text is their packed form. */
export type Arguments = NativeArguments | string

export const copyArguments = (args: readonly unknown[], isNative: boolean): Arguments =>
  (isNative && toNativeArguments(args)) || JSON.stringify(pack(args, 'args'))

/** A guest with its engine, its modules, its globals and its event loop. */
export class Program {
  readonly plan: Plan
  readonly loop: Loop
  readonly engine: OwnEngine
  exitCode = 0
  /** Set if it has called `process.exit`. */
  exit: GuestError | undefined
  /** Called when it has ended, however that was. The promise is of its service's closing. */
  onEnd: ((reason: unknown, released: Promise<void> | undefined) => void) | undefined
  readonly #lease: Lease
  readonly #catalog: Catalog
  readonly #host: GuestHost
  /** Where its clock starts. A fork's timers count from its origin's. */
  readonly #started: number
  #globals: HostFunctions | undefined
  #afterEntry: ((id: number) => void) | undefined
  #entry: number | undefined
  #isFetching = false

  constructor(plan: Plan, engine: OwnEngine, lease: Lease, origin?: Program) {
    this.plan = plan
    this.engine = engine
    this.#lease = lease
    this.#started = origin ? origin.#started : uptime()
    const resolver = plan.application ? applicationResolver(lease, plan.application) : lease
    this.#catalog = new Catalog(resolver, plan.options.modules, plan.compiling, origin ? origin.#catalog : undefined)
    this.loop = new Loop(
      {
        engine,
        hasTimers: () => this.#host.hasTimers,
        isWaitingForHost: () => this.#isFetching || this.#host.calls.pending > 0,
        beginTurn: () => {
          this.#host.imports.line = undefined
          this.#catalog.endStretch()
        },
        report: (error) => this.#functions().write?.('stderr', `Uncaught ${Object(error).stack ?? error}\n`, null),
        ended: (reason) => {
          this.release(reason)
          engine.recycle?.()
        },
      },
      origin?.loop,
    )
    const settled = (id: number, error: Error | undefined) => (error ? engine.stop(error) : this.#afterEntry?.(id))
    const options = { settled, scheduler: this.loop, globals: () => this.#functions() }
    this.#host = new GuestHost(engine, this.#catalog, options, origin ? origin.#host : undefined)
  }

  /** Evaluates the preloads and the entry. */
  async load(use: Use): Promise<void> {
    const { loop, engine } = this
    const host = this.#host
    const { entry, preloads, timeLimit, options } = this.plan
    let current = entry
    const evaluate = async (index: number, call: number): Promise<void> => {
      const isPreload = index < preloads.length
      current = preloads[index] ?? entry
      this.#afterEntry = (id) => {
        this.#afterEntry = undefined
        if (isPreload) return void evaluate(index + 1, call)
        this.#entry = id
        if (use !== 'run') engine.call('prepareCalls', id)
        if (use === 'forks') loop.freeze()
        loop.decide(call, { value: undefined })
      }
      this.#isFetching = true
      const answers = await (options.blocking ? undefined : host.fetchEntry(current))
      this.#isFetching = false
      loop.runNow(() => engine.call('evaluateEntry', host.loadEntry(current, answers, isPreload)), call)
    }
    const begin = (call: number): void => {
      engine.call('installGlobals')
      void evaluate(0, call)
    }
    const unsettled = () =>
      codedError('ERR_UNSETTLED_TOP_LEVEL_AWAIT', `A top-level await under ${current} can never settle`)
    await loop.call({ begin, unsettled, isLoad: true, waitsForIdle: use === 'run' }, { timeLimit })
  }

  /** A call that is `alone` cannot be settled by what a later one does. */
  call(name: string, args: Arguments, limits: CallLimits, isAlone: boolean): unknown {
    const { engine } = this
    const begin = (call: number): void => {
      const result =
        typeof args === 'string'
          ? engine.call('callExport', `[${call},${JSON.stringify(name)},${args}]`) === 'true'
          : engine.callExport?.(name, args, call)
      if (result) this.loop.decide(call, result === true ? this.#takeResult() : result)
    }
    const isBounded = !isAlone && (limits.timeLimit !== Infinity || limits.signal !== undefined)
    const unsettled = () => codedError('ERR_UNSETTLED_CALL', `The promise that ${name} returned can never settle`)
    return this.loop.call({ begin, unsettled: isBounded ? undefined : unsettled }, limits)
  }

  /** To be called between turns. */
  fork(): Program {
    const { engine } = this
    if (!engine.fork) throw cannotFork()
    if (engine.stopped) throw engine.stopped.reason
    const fork = new Program(this.plan, engine.fork(), this.#lease.fork(), this)
    // They would do all that is left of them a second time.
    const { openCalls } = this.loop
    if (openCalls.length > 0) fork.loop.dropTimers(openCalls)
    return fork
  }

  /** Lets go of the service, and leaves the engine for `copyExports`. */
  release(reason?: unknown): void {
    this.loop.freeze()
    this.#host.calls.close()
    const released = this.#lease.release()
    this.onEnd?.(reason, released)
  }

  copyExports(): Record<string, unknown> {
    const { engine } = this
    // Getters among the exports are guest code, and get a time limit of their own.
    const deadline = new Deadline(this.plan.timeLimit, this.loop.account, engine)
    const json = deadline.enforce(() => engine.call('copyExports', this.#entry))
    return unpack(engine.budget.read(json), engine.budget.guard) as Record<string, unknown>
  }

  #takeResult(): { value: unknown } {
    const { engine } = this
    return (
      engine.copyResult?.() ?? { value: unpack(engine.budget.read(engine.call('packResult')), engine.budget.guard) }
    )
  }

  /** Many forks never call any. */
  #functions(): HostFunctions {
    if (this.#globals) return this.#globals
    const { engine, loop } = this
    const host = this.#host
    const { entry, application, options } = this.plan
    const exit = (): void => {
      const error = codedError('ERR_SANDBOX_EXITED', `The program has exited with the code ${this.exitCode}`)
      this.exit = Object.assign(error, { exitCode: this.exitCode })
      engine.stop(this.exit)
    }
    const read = (url: string) =>
      this.#lease.resolve({ referrer: entry, specifier: url, attributes: { type: 'bytes' } })
    const files = application ? { root: application, read } : undefined
    const argv = ['loadline', pathOfKey(entry) ?? entry, ...(options.args ?? [])]
    this.#globals = {
      ...globalFunctions({ ...options, argv, files, exit, budget: engine.budget, calls: host.calls }),
      exit,
      now: () => uptime() - this.#started,
      owner: () => loop.owner,
      seedRandom: () => engine.seedRandom(),
      setExitCode: (code) => {
        this.exitCode = Number(code)
      },
      uncaught: (error) => loop.fail(host.errorFromGuest(error as ErrorRecord)),
      callSettled: (call) => loop.decide(Number(call), this.#takeResult()),
      callFailed: (call, error) => loop.decide(Number(call), { error: host.errorFromGuest(error as ErrorRecord) }),
    }
    return this.#globals
  }
}
