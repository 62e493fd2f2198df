import { Deadline } from './deadline.ts'
import { closedError } from './errors.ts'
import { type CallOptions, checkCall, type RunOptions } from './options.ts'
import { makePlan, type Plan } from './plan.ts'
import { copyArguments, type Program, type Use } from './program.ts'
import { startProgram } from './start.ts'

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

export class OpenSandbox implements Sandbox {
  exitCode = 0
  /** Until it has ended. */
  #program: Program | undefined
  #end: { reason: unknown; usage: SandboxUsage; released: Promise<void> | undefined } | undefined
  readonly #timeLimit: number

  constructor(program: Program, timeLimit: number, signal?: AbortSignal) {
    this.#program = program
    this.#timeLimit = timeLimit
    const abort = (): void => this.#program?.loop.end(signal?.reason)
    program.onEnd = (reason, released) => {
      signal?.removeEventListener('abort', abort)
      this.#end = { reason, usage: this.usage(), released }
      this.exitCode = program.exitCode
      this.#program = undefined
    }
    signal?.addEventListener('abort', abort)
    if (signal?.aborted) abort()
  }

  /** Throws why it has ended, if it has. */
  get program(): Program {
    if (this.#program) return this.#program
    throw this.#end?.reason
  }

  async call<Result>(name: string, args: readonly unknown[] = [], options: CallOptions = {}): Promise<Result> {
    checkCall(name, args, options)
    const copy = copyArguments(args, this.program.engine.callExport !== undefined)
    const { timeLimit = this.#timeLimit, signal } = options
    // A host function has made this call, and its guest has the thread.
    if (Deadline.isInTurn) await undefined
    return this.program.call(name, copy, { timeLimit, signal }, false) as Result
  }

  async fork(): Promise<Sandbox> {
    if (Deadline.isInTurn) await undefined
    return new OpenSandbox(this.program.fork(), this.#timeLimit)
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

  /** Closes it, but gives the program, whose exports can still be copied. Nothing, if that has ended. */
  async retire(): Promise<Program | undefined> {
    const program = this.#program
    program?.release()
    await this.close()
    return program
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}

export async function openSandbox(plan: Plan, use: Use): Promise<OpenSandbox> {
  const program = await startProgram(plan, use !== 'run')
  const sandbox = new OpenSandbox(program, plan.timeLimit, plan.options.signal)
  try {
    await program.load(use)
  } catch (error) {
    await sandbox.close()
    if (use !== 'run' || !program.exit || error !== program.exit) throw error
  }
  return sandbox
}

/** Loads a program into a new QuickJS sandbox, on this thread, and keeps it for calls to its exports. */
export const createSandbox = async (entry: string | URL, options: RunOptions = {}): Promise<Sandbox> =>
  openSandbox(makePlan(entry, options), 'calls')
