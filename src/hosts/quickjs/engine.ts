// What the host needs of a QuickJS build, and what the builds share. Only text and bytes cross, so no handle can leak.
import type { NativeArguments } from '../../wasi/copying.ts'
import { Budget } from './budget.ts'
import type { Code, GuestRuntime, HostResult } from './contract.ts'
import { codedError, limitExceeded } from './errors.ts'
import type { GuestModule, ModuleGraph } from './modules/graph.ts'

/** What an engine asks of its host. */
export interface EngineHooks {
  call(name: string, json: string): HostResult
  errorToGuest(error: unknown): string
  errorFromGuest(json: string): Error
  /** Gives the frames of a stack their original positions. */
  mapStack(stack: string): string
}

/** How modules get into an engine. */
export interface Linker {
  /** Loads a module and all that it imports, and evaluates nothing. After a failure, it can be tried again. */
  load(module: GuestModule): void
  /** A script whose value is the function that holds a CommonJS module. This sets the module's `headLength`. */
  commonjsFunction(module: GuestModule): Code
  /** Whether code that the host's caller evaluated may be evaluating its imports now. */
  readonly isServingCaller?: boolean
  /** Only some engines can tell. */
  isEvaluating?(module: GuestModule): boolean
}

export interface EngineLimits {
  /** Bytes of memory for the whole engine. */
  memoryLimit: number
  /** Bytes of the engine's own stack. */
  stackSize: number
  /** Whether native loops have to poll too. That makes a time limit cheap to set, and the engine slower to start. */
  isMetered: boolean
}

/** By the number that QuickJS has for each. */
export const promiseStates = ['pending', 'fulfilled', 'rejected'] as const

export abstract class Engine {
  readonly budget: Budget
  /** Whether the guest's own `error.stack` has original positions. If not, a stack is mapped as it reaches the host. */
  readonly mapsStacks: boolean = false
  stopped: { reason: unknown } | undefined

  constructor(memoryLimit: number) {
    this.budget = new Budget(memoryLimit, (reason) => this.stop(reason))
  }

  /** Evaluates the guest's runtime, calls its function with the host function and any `Natives`, and keeps the result. */
  abstract start(runtime: Code, graph: ModuleGraph, hooks: EngineHooks): Linker
  /** Calls a method of the guest's runtime, and gives its result as text. */
  abstract call(method: keyof GuestRuntime, argument?: number | string): string
  abstract runJobs(): void
  /** What columns in its stack traces count. QuickJS-ng counts bytes of UTF-8. */
  abstract columnUnit(): 'byte' | 'code point'

  /** Ends the guest for good. Calls into it, those under way too, throw `reason`. */
  stop(reason: unknown): void {
    this.stopped ??= { reason }
  }

  runOutOfMemory(limit: number): never {
    this.stop(limitExceeded(`The program ran out of memory: its memoryLimit is ${limit} bytes`))
    throw this.stopped?.reason
  }

  protected throwIfStopped(): void {
    if (this.stopped) throw this.stopped.reason
  }

  /** An exception that comes out of WebAssembly has skipped the engine's clean-up, so nothing may run after it. */
  protected enter<T>(action: () => T): T {
    this.throwIfStopped()
    try {
      const result = action()
      this.throwIfStopped()
      return result
    } catch (error) {
      this.stop(explainFailure(error))
      throw this.stopped?.reason
    }
  }
}

function explainFailure(error: unknown): unknown {
  if (error instanceof RangeError) return limitExceeded('The program is nested too deeply: stack overflow')
  if (!(error instanceof WebAssembly.RuntimeError)) return error
  return codedError('ERR_ENGINE_CRASHED', `QuickJS crashed: ${error.message}`, error)
}

/** An engine of our own, which can run a whole program. */
export interface OwnEngine extends Engine {
  /** Whether it polls whatever it is doing. If not, V8 has to end what runs too long. */
  readonly isMetered: boolean
  /** The most bytes that it has had in use. */
  readonly memoryUsed: number
  /** An engine in the same state, which is ready once it has been started. This one must be at rest. */
  fork?(): OwnEngine
  /** As the guest's `callExport`, with no JSON. It gives a result itself if that is quick. */
  callExport?(name: string, args: NativeArguments, call: number): { value: unknown } | boolean
  /** Takes the result that the guest holds, unless it has to be packed. */
  copyResult?(): { value: unknown } | undefined
  /** Says that it will never be entered again, and is not running. */
  recycle?(): void
  /** Throws the reason of the oldest rejected promise that has no handler, once. To be called when no jobs are left. */
  throwUnhandledRejection(): void
  /** Gives `Math.random` a sequence of its own from here on. */
  seedRandom(): void
}

/** What the host needs to keep track of one. */
const rejectionWeight = 256

/** The promises that are rejected and have no handler, the oldest first. A value is the 64 bits of its JSValue. */
export class Rejections {
  /** How many there have been. */
  count = 0
  readonly #unhandled = new Map<bigint, { reason: bigint; order: number; release(): void }>()
  readonly #budget: Budget

  constructor(budget: Budget) {
    this.#budget = budget
  }

  /** The engine keeps the promise, and so its reason, alive until `release` is called. */
  add(promise: bigint, reason: bigint, release: () => void): void {
    this.#budget.hold(rejectionWeight, 'keep its unhandled rejections')
    this.#unhandled.set(promise, { reason, order: this.count++, release })
  }

  delete(promise: bigint): void {
    this.#unhandled.get(promise)?.release()
    if (this.#unhandled.delete(promise)) this.#budget.release(rejectionWeight)
  }

  reasonOf(promise: bigint): bigint | undefined {
    return this.#unhandled.get(promise)?.reason
  }

  /** Forgets the oldest, once `keep` has saved its reason from being freed. */
  takeFirst<Kept>(keep: (reason: bigint) => Kept): Kept | undefined {
    if (this.#unhandled.size === 0) return undefined
    const [promise, { reason }] = this.#unhandled.entries().next().value as [bigint, { reason: bigint }]
    const kept = keep(reason)
    this.delete(promise)
    return kept
  }

  /** Drops those with this reason, from the one numbered `since` on. */
  forget(reason: bigint, since = 0): void {
    for (const [promise, entry] of this.#unhandled) {
      if (entry.reason === reason && entry.order >= since) this.delete(promise)
    }
  }
}
