import type { QuickJSContext, QuickJSHandle, VmCallResult } from 'quickjs-emscripten-core'
import { relyOnMembers } from '../../../system/reliance.ts'
import { type Code, type GuestRuntime, type HostResult, hostFunctionName, internalPrefix } from '../contract.ts'
import { Engine, type EngineHooks, type Linker } from '../engine.ts'
import type { ModuleGraph } from '../modules/graph.ts'
import { SourceLinker } from './linker.ts'

type Result = VmCallResult<QuickJSHandle>

/** The library swallows an error from the normalizer, so it gets this name instead, and the loader fails. */
const failedName = `${internalPrefix}failed`
const compilerName = `${internalPrefix}compiler`
const endName = `${internalPrefix}end`

/** The engine's loader cuts source at a NUL. An escape means the same in a string, a template or a pattern. */
function escapeNul(source: string): string {
  if (!source.includes('\0')) return source
  return source.replace(/\\.|\0/gs, (found) => (found.endsWith('\0') ? '\\x00' : found))
}

/** Drives a quickjs-emscripten context, of either engine build. */
export class ContextEngine extends Engine {
  protected readonly context: QuickJSContext
  #linker!: SourceLinker
  protected hooks!: EngineHooks
  #runtime!: QuickJSHandle
  #normalizeFailure: unknown
  #isCompiled = false

  constructor(context: QuickJSContext, memoryLimit = Infinity) {
    super(memoryLimit)
    this.context = context
    relyOnMembers("quickjs-emscripten's runtime", context.runtime, ['contextMap'])
    // If memory grows during a job, the library reads the job's context as undefined and leaks a new one.
    this.#contextsByPointer().set(undefined, context)
  }

  start(runtime: Code, graph: ModuleGraph, hooks: EngineHooks): Linker {
    const { context } = this
    this.#linker = new SourceLinker(graph, (name) => this.compile(name))
    this.hooks = hooks
    context.runtime.setModuleLoader(
      (name) => this.load(name),
      (base, specifier) => this.normalize(base, specifier),
    )
    const host = context.newFunction(hostFunctionName, (name, json) => this.answer(name, json))
    const install = context.unwrapResult(this.evaluate(runtime))
    const natives = this.createNatives()
    this.#runtime = context.unwrapResult(context.callFunction(install, context.undefined, host, ...natives))
    for (const handle of [install, host, ...natives]) handle.dispose()
    return this.#linker
  }

  call(method: keyof GuestRuntime, argument?: number | string): string {
    return this.callForHandle(method, argument).consume(this.context.getString)
  }

  callForHandle(method: keyof GuestRuntime, argument?: number | string): QuickJSHandle {
    return this.unwrap(this.#invoke(method, `${argument}`))
  }

  /**
   * The library's `compileOnly` reads an uninitialised pointer and corrupts memory. So this evaluates code that
   * imports the module and then one that fails, which stops the engine before it links anything.
   */
  protected compile(name: string): void {
    this.#isCompiled = false
    const source = `import${JSON.stringify(name)};import"${endName}"`
    const result = this.evaluate({ kind: 'module', name: compilerName, source })
    if (this.#isCompiled) result.error?.dispose()
    else this.unwrap(result)
  }

  columnUnit(): 'byte' | 'code point' {
    const { context } = this
    const stackAfter = (letter: string): string =>
      context.unwrapResult(context.evalCode(`\n'${letter}';new Error().stack`)).consume(context.getString)
    return stackAfter('é') === stackAfter('e') ? 'code point' : 'byte'
  }

  runJobs(): void {
    const { error } = this.enter(() => this.context.runtime.executePendingJobs())
    if (error) this.unwrap({ error })
  }

  /** Gives the context back to its owner. */
  release(reason: unknown): void {
    this.stop(reason)
    this.#runtime.dispose()
    this.context.runtime.removeModuleLoader()
    this.#contextsByPointer().delete(undefined)
  }

  protected createNatives(): QuickJSHandle[] {
    return []
  }

  protected normalize(base: string, specifier: string): string {
    try {
      return base === compilerName ? specifier : this.#linker.normalize(base, specifier)
    } catch (error) {
      this.#normalizeFailure = error
      return failedName
    }
  }

  protected load(name: string): string | { error: Error } {
    try {
      if (name === failedName) throw this.#normalizeFailure
      if (name !== endName) return escapeNul(this.#linker.takeSource())
      this.#isCompiled = true
      return { error: this.context.true as unknown as Error }
    } catch (error) {
      // The library takes a handle here too, which keeps `code` where a host error would lose it.
      return { error: this.toGuestError(error) as unknown as Error }
    }
  }

  protected answer(name: QuickJSHandle, json: QuickJSHandle): QuickJSHandle | Result | undefined {
    try {
      this.throwIfStopped()
      return this.#toGuest(this.hooks.call(this.context.getString(name), this.context.getString(json)))
    } catch (error) {
      return { error: this.toGuestError(error) }
    }
  }

  protected toGuestError(error: unknown): QuickJSHandle {
    if (this.stopped) return this.context.newError(error as Error)
    const result = this.#invoke('createError', this.hooks.errorToGuest(error))
    return result.error ?? result.value
  }

  #toGuest(result: HostResult): QuickJSHandle | Result | undefined {
    if (result === undefined) return undefined
    if (typeof result === 'string') return this.context.newString(result)
    // The library copies from any view, although its types ask for a whole buffer.
    if (result instanceof Uint8Array) return this.context.newArrayBuffer(result as unknown as ArrayBuffer)
    return this.evaluate(result)
  }

  protected evaluate({ kind, name, source }: Code): Result {
    return this.enter(() => this.context.evalCode(source, name, { type: kind === 'module' ? 'module' : 'global' }))
  }

  /** Takes over a handle. */
  #invoke(method: keyof GuestRuntime, value: string | QuickJSHandle): Result {
    return this.enter(() => {
      const argument = typeof value === 'string' ? this.context.newString(value) : value
      return argument.consume((handle) => this.context.callMethod(this.#runtime, method, [handle]))
    })
  }

  protected unwrap(result: Result): QuickJSHandle {
    if (!result.error) return result.value
    const description = this.context.unwrapResult(this.#invoke('describeError', result.error))
    throw this.hooks.errorFromGuest(description.consume(this.context.getString))
  }

  #contextsByPointer(): Map<number | undefined, QuickJSContext> {
    return (this.context.runtime as unknown as { contextMap: Map<number | undefined, QuickJSContext> }).contextMap
  }
}
