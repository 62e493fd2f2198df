import type {
  JSContextPointer,
  JSRuntimePointer,
  JSValueConstPointer,
  JSValuePointer,
  QuickJSHandle,
  VmCallResult,
} from 'quickjs-emscripten-core'
import { relyOnMembers } from '../../../system/reliance.ts'
import { seedRandom } from '../../../wasi/mends.ts'
import type { Code } from '../contract.ts'
import { checkTime } from '../deadline.ts'
import { type EngineLimits, type OwnEngine, promiseStates } from '../engine.ts'
import { ContextEngine } from './adapter.ts'
import { type Build, copyIn, instantiate, randomStateField } from './build.ts'
import { RejectionTracker } from './rejections.ts'

/** Makes an engine in an instance of its own. */
export async function createEngine(limits: EngineLimits): Promise<OwnEngine> {
  const { QuickJSWASMModule } = require('quickjs-emscripten-core') as typeof import('quickjs-emscripten-core')
  let engine: SandboxEngine | undefined
  const build = await instantiate(limits.memoryLimit, {
    outOfMemory: () => engine?.runOutOfMemory(limits.memoryLimit),
    mapStack: (stack) => engine?.mapStack(stack) ?? stack,
  })
  engine = new SandboxEngine(new QuickJSWASMModule(build.wasm, build.ffi).newContext(), build, limits)
  return engine
}

/** What the library keeps to itself. */
interface ContextInternals {
  rt: { value: JSRuntimePointer }
  ctx: { value: JSContextPointer }
  ffi: Build['ffi']
  getFunction(id: number): (...args: QuickJSHandle[]) => QuickJSHandle | VmCallResult<QuickJSHandle> | undefined
  memory: { heapValueHandle(pointer: JSValuePointer): QuickJSHandle }
}

/**
 * Nobody else uses this instance, so a guest is stopped by a host exception thrown through the engine. Unlike the
 * engine's own interrupt, no guest can catch that.
 */
class SandboxEngine extends ContextEngine implements OwnEngine {
  readonly isMetered = false
  override readonly mapsStacks = true
  readonly #rejections: RejectionTracker
  readonly #internals: ContextInternals
  readonly #memory: WebAssembly.Memory
  #isNormalizing = false

  constructor(context: ContextEngine['context'], build: Build, limits: EngineLimits) {
    super(context, limits.memoryLimit)
    const { wasm, memory } = build
    relyOnMembers("quickjs-emscripten's context", context, ['ctx', 'ffi', 'getFunction', 'memory', 'rt'])
    this.#internals = context as unknown as ContextInternals
    const { rt, ctx } = this.#internals
    this.#rejections = new RejectionTracker(build, rt.value, ctx.value, this.budget)
    this.#memory = memory
    context.runtime.setMaxStackSize(limits.stackSize)
    context.runtime.setInterruptHandler(() => false)

    // The library writes to address 0 when it gets no memory.
    const malloc = wasm._malloc
    wasm._malloc = (size) => this.enter(() => malloc(size))

    // Its strings are copied a character at a time.
    let heap = Buffer.from(memory.buffer)
    wasm.lengthBytesUTF8 = (text) => Buffer.byteLength(text)
    wasm.stringToUTF8 = (text, pointer, size = 0) => {
      if (heap.length === 0) heap = Buffer.from(memory.buffer)
      heap[pointer + heap.write(text, pointer, size - 1)] = 0
    }

    // Its callbacks run in generators, and catch everything.
    const { callbacks } = wasm
    const replaced = ['callFunction', 'normalizeModule', 'loadModuleSource', 'shouldInterrupt']
    relyOnMembers("quickjs-emscripten's table of callbacks", callbacks, replaced)
    callbacks.callFunction = (_asyncify, _context, _self, count, values, id) =>
      this.enter(() => this.#callHost(id, count, values))
    callbacks.normalizeModule = (_asyncify, _runtime, _context, base, name) => copyIn(wasm, this.normalize(base, name))
    callbacks.loadModuleSource = (_asyncify, _runtime, _context, name) => {
      const source = this.load(name)
      if (typeof source === 'string') return copyIn(wasm, source)
      this.enter(() => context.throw(source.error))
      return 0 as never
    }
    callbacks.shouldInterrupt = () => {
      this.enter(checkTime)
      return 0
    }
  }

  /** Returns the function's result, which the engine then owns. */
  #callHost(id: number, count: number, values: JSValueConstPointer): JSValuePointer {
    const { context } = this
    const internals = this.#internals
    const args: QuickJSHandle[] = []
    for (let index = 0; index < count; index++) {
      // Never disposed of, since the engine keeps its arguments.
      args.push(internals.memory.heapValueHandle(internals.ffi.QTS_ArgvGetJSValueConstPointer(values, index) as never))
    }
    try {
      const result = internals.getFunction(id)(...args)
      if (!result) return 0 as JSValuePointer
      if ('error' in result && result.error) throw result.error
      return ('consume' in result ? result : result.value).value as JSValuePointer
    } catch (error) {
      this.throwIfStopped()
      return context.throw(error as Error)
    }
  }

  get memoryUsed(): number {
    return this.#memory.buffer.byteLength
  }

  seedRandom(): void {
    seedRandom(this.#memory, this.#internals.ctx.value + randomStateField)
  }

  mapStack(stack: string): string {
    return this.enter(() => this.hooks.mapStack(stack))
  }

  /** Known for this build, which may have been stopped by the time that its stack is printed. */
  override columnUnit(): 'code point' {
    return 'code point'
  }

  /** The host's own loads start outside the normalizer, so only the engine's `import()` compiles from inside it. */
  protected override compile(name: string): void {
    this.#rejections.isImporting ||= this.#isNormalizing
    super.compile(name)
  }

  protected override normalize(base: string, specifier: string): string {
    this.#isNormalizing = true
    const name = super.normalize(base, specifier)
    this.#isNormalizing = false
    return name
  }

  throwUnhandledRejection(): void {
    this.#rejections.isImporting = false
    this.throwIfStopped()
    const reason = this.enter(() => this.#rejections.takeFirst((value) => this.#rejections.keep(value)))
    if (reason !== undefined) this.unwrap({ error: this.#internals.memory.heapValueHandle(reason) })
  }

  /** A module that throws leaves rejected promises of the engine's own, which nothing can handle. */
  protected override evaluate(code: Code): ReturnType<ContextEngine['evaluate']> {
    const since = this.#rejections.count
    const result = super.evaluate(code)
    if (result.error && this.#rejections.count > since) this.#rejections.forgetAt(result.error.value, since)
    return result
  }

  protected override createNatives(): QuickJSHandle[] {
    const { context } = this
    const { ffi, ctx, memory } = this.#internals
    const stateOf = ({ value }: QuickJSHandle) => promiseStates[ffi.QTS_PromiseState(ctx.value, value)] ?? ''
    return [
      context.newFunction('forgetRejections', (reason) => this.#rejections.forgetAt(reason.value)),
      context.newFunction('stateOf', (promise) => context.newString(stateOf(promise))),
      context.newFunction('resultOf', ({ value }) => memory.heapValueHandle(ffi.QTS_PromiseResult(ctx.value, value))),
    ]
  }

  /** Keeps the library away from a stopped engine, until `callFunction` throws. */
  protected override answer(name: QuickJSHandle, json: QuickJSHandle): ReturnType<ContextEngine['answer']> {
    try {
      const result = super.answer(name, json)
      return this.stopped ? undefined : result
    } catch (error) {
      this.stop(error)
      return undefined
    }
  }

  protected override toGuestError(error: unknown): QuickJSHandle {
    this.throwIfStopped()
    return super.toGuestError(error)
  }
}
