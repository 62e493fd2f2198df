import { Deadline } from './deadline.ts'
import { closedError } from './errors.ts'
import { Lease } from './modules/lease.ts'
import { type CallOptions, checkCall, KiB, type RunOptions, usualMemoryLimit } from './options.ts'
import { makePlan, type Plan, serviceOf } from './plan.ts'
import { copyArguments, Program, type Use } from './program.ts'
import { WasiEngine } from './wasi/sandbox.ts'

export interface SandboxUsage {
  /** The most bytes that its engine has had in use, which is what `memoryLimit` bounds. */
  memory: number
  /** Milliseconds that it has computed. Waiting does not count. */
  time: number
}

/** A loaded program, whose state lasts from one call to the next. */
export interface Sandbox extends AsyncDisposable {
  /** Calls one of the entry's exported functions. Arguments and result are copied. */
  call<Result = unknown>(name: string, args?: readonly unknown[], options?: CallOptions): Promise<Result>
  /** A sandbox in the same state, and apart from then on. Calls that are open go on only in this one. */
  fork(): Promise<Sandbox>
  usage(): SandboxUsage
  /** Rejects its open calls, and frees it. Its forks live on. */
  close(): Promise<void>
}

class OpenSandbox implements Sandbox {
  /** Until it has ended. */
  #program: Program | undefined
  #end: { reason: unknown; usage: SandboxUsage; released: Promise<void> | undefined } | undefined

  constructor(program: Program, signal?: AbortSignal) {
    this.#program = program
    const abort = (): void => this.#program?.loop.end(signal?.reason)
    program.onEnd = (reason, released) => {
      signal?.removeEventListener('abort', abort)
      this.#end = { reason, usage: this.usage(), released }
      this.#program = undefined
    }
    signal?.addEventListener('abort', abort)
    if (signal?.aborted) abort()
  }

  /** Throws why it has ended, if it has. */
  get #living(): Program {
    if (this.#program) return this.#program
    throw this.#end?.reason
  }

  async call<Result>(name: string, args: readonly unknown[] = [], options: CallOptions = {}): Promise<Result> {
    checkCall(name, args, options)
    const copy = copyArguments(args, this.#living.engine.callExport !== undefined)
    const { timeLimit = this.#living.plan.timeLimit, signal } = options
    // A host function has made this call, and its guest has the thread.
    if (Deadline.isInTurn) await undefined
    return this.#living.call(name, copy, { timeLimit, signal }, false) as Result
  }

  async fork(): Promise<Sandbox> {
    if (Deadline.isInTurn) await undefined
    return new OpenSandbox(this.#living.fork())
  }

  usage(): SandboxUsage {
    const program = this.#program
    return program
      ? { memory: program.engine.memoryUsed, time: program.loop.account.total }
      : { memory: 0, time: 0, ...this.#end?.usage }
  }

  async close(): Promise<void> {
    this.#program?.loop.end(closedError('sandbox'))
    // From inside a host function, it ends once the engine has been left.
    if (!this.#end) await undefined
    await this.#end?.released
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}

const emscripten = () => require('./emscripten/sandbox.ts') as typeof import('./emscripten/sandbox.ts')

/** A program that has run nothing yet. One that `stays` will be called, each time with a time limit of its own. */
async function startProgram(plan: Plan, stays: boolean): Promise<Program> {
  const { options, entry, compiling } = plan
  const { memoryLimit = usualMemoryLimit, stackSize = 256 * KiB, modules = {} } = options
  const scope = { root: options.service && options.root, name: options.name, memoryLimit: Math.floor(memoryLimit) }
  const lease = new Lease({ service: serviceOf(plan), ownsService: !options.service, scope })
  try {
    // Loaders get to work while the engine starts. The program asks again, and that reports any failure.
    if (!Object.hasOwn(modules, entry)) lease.resolve({ referrer: null, specifier: entry }, compiling).catch(() => {})
    const limits = { memoryLimit, stackSize, isMetered: stays }
    return new Program(plan, compiling ? new WasiEngine(limits) : await emscripten().createEngine(limits), lease)
  } catch (error) {
    await lease.release()
    throw error
  }
}

export async function openSandbox(plan: Plan, use: Use): Promise<{ sandbox: Sandbox; program: Program }> {
  const program = await startProgram(plan, use !== 'run')
  const sandbox = new OpenSandbox(program, plan.options.signal)
  try {
    await program.load(use)
  } catch (error) {
    await sandbox.close()
    if (use !== 'run' || !program.exit || error !== program.exit) throw error
  }
  return { sandbox, program }
}

/** Loads a program into a new QuickJS sandbox, on this thread, and keeps it for calls to its exports. */
export const createSandbox = async (entry: string | URL, options: RunOptions = {}): Promise<Sandbox> =>
  (await openSandbox(makePlan(entry, options), 'calls')).sandbox

export interface RunResult {
  /** A copy of the entry's exports, without functions, made when first read. Empty after `process.exit`. */
  readonly exports: Record<string, unknown>
  readonly exitCode: number
}

/** Runs a program in a new QuickJS sandbox, on this thread, until it and its timers are done. */
export async function run(entry: string | URL, options: RunOptions = {}): Promise<RunResult> {
  const { sandbox, program } = await openSandbox(makePlan(entry, options), 'run')
  // A program that is released keeps its engine, until its exports have been copied.
  let unread = program.engine.stopped ? undefined : program
  unread?.release()
  await sandbox.close()
  let exports = {}
  return {
    exitCode: program.exitCode,
    get exports() {
      exports = unread?.copyExports() ?? exports
      unread = undefined
      return exports
    },
  }
}
