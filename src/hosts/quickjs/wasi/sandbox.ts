import { Binding, isException, undefinedValue, type Value } from '../../../wasi/binding.ts'
import { engineBytes } from '../../../wasi/system.ts'
import { compileEngine, compileInterpreter } from '../compile.ts'
import type { Code, EngineHooks, EngineLimits, GuestRuntime, HostResult, Linker, Natives, Sandbox } from '../engine.ts'
import { hostFunctionName } from '../engine.ts'
import { outOfMemory } from '../errors.ts'
import type { ModuleGraph } from '../modules/graph.ts'
import { Stoppable } from '../stoppable.ts'
import { BytecodeLinker, type Linkable } from './linker.ts'
import { Rejections } from './rejections.ts'

/** This build's frames are larger, and the same `stackSize` has to link imports that nest as deeply. */
const stackFactor = 1.25

let compiled: WebAssembly.Module | undefined

/** quickjs-wasi, in an instance of its own. A guest is stopped by a host exception thrown through the engine. */
export class WasiSandbox extends Stoppable implements Sandbox, Linkable {
  readonly binding: Binding
  readonly #rejections: Rejections
  #hooks!: EngineHooks
  #linker!: BytecodeLinker
  #runtime = undefinedValue
  #hasWaited = false

  constructor({ memoryLimit, stackSize, poll }: EngineLimits) {
    super()
    const isFirst = compiled === undefined
    compiled ??= compileEngine(engineBytes())
    this.binding = new Binding(compiled, {
      memoryLimit,
      stackSize: stackSize * stackFactor,
      outOfMemory: () => {
        this.stop(outOfMemory(memoryLimit))
        throw this.stopped?.reason
      },
    })
    if (isFirst) {
      const nothing = this.binding.compileLinked('script', '', '')
      compileInterpreter(() => this.binding.evaluate(nothing))
    }
    this.#rejections = new Rejections(this.binding)
    this.binding.onInterrupt(poll)
    this.binding.onImport((base, request) => this.#invoke('importModule', JSON.stringify([base, ...request])))
  }

  createLinker(graph: ModuleGraph): Linker {
    this.#linker = new BytecodeLinker(this, graph)
    return this.#linker
  }

  start(runtime: Code, hooks: EngineHooks): void {
    const { binding } = this
    this.#hooks = hooks
    const host = binding.newFunction(hostFunctionName, (name, json) => this.#answer(name, json))
    const install = this.attempt(() => this.#evaluate(runtime))
    this.#runtime = this.attempt(() => binding.call(install, [host, this.#createNatives()]))
  }

  call(name: string, json = '[]'): string {
    return this.#takeText(this.attempt(() => this.#invoke('dispatch', name, json)))
  }

  runJobs(): void {
    if (!this.enter(() => this.binding.runJobs())) throw this.#toHostError(this.binding.takeException())
  }

  columnUnit(): 'byte' {
    return 'byte'
  }

  throwUnhandledRejection(): void {
    this.throwIfStopped()
    const reason = this.#rejections.firstReason()
    if (reason !== undefined) throw this.#toHostError(this.binding.keep(reason))
  }

  attempt(action: () => Value): Value {
    const value = this.enter(action)
    if (isException(value)) throw this.#toHostError(this.binding.takeException())
    return value
  }

  fillMeta(module: Value, id: number): void {
    this.attempt(() => this.#invoke('fillMeta', this.binding.metaOf(module), String(id)))
  }

  #answer(name: Value, json: Value): Value {
    const { binding } = this
    try {
      const result = this.#hooks.call(binding.textOf(name), binding.textOf(json))
      return this.enter(() => this.#toGuest(result))
    } catch (error) {
      this.throwIfStopped()
      const made = this.#invoke('createError', this.#hooks.errorToGuest(error))
      return isException(made) ? made : binding.throw(made)
    }
  }

  #toGuest(result: HostResult): Value {
    if (result === undefined) return undefinedValue
    if (typeof result === 'string') return this.binding.newString(result)
    return result instanceof Uint8Array ? this.binding.newArrayBuffer(result) : this.#evaluate(result)
  }

  #evaluate({ kind, name, source, bytecode }: Code): Value {
    const { binding } = this
    const code = bytecode ? binding.read(bytecode) : binding.compileLinked(kind, name, source)
    if (isException(code)) return code
    return kind === 'module' ? this.#evaluateModule(code) : binding.evaluate(code)
  }

  #evaluateModule(module: Value): Value {
    const binding = this.binding
    const rejections = this.#rejections
    this.#linker.prepare(this.#hasWaited)
    const since = rejections.count
    const promise = binding.evaluate(module)
    if (isException(promise)) return promise
    const state = binding.stateOf(promise)
    let result: Value
    if (state === 'rejected') {
      // A module that throws leaves rejected promises of the engine's own, which nothing can handle.
      const reason = binding.resultOf(promise)
      rejections.forget(reason, since)
      result = binding.throw(reason)
    } else {
      this.#hasWaited ||= state === 'pending'
      const namespace = binding.namespaceOf(module)
      result = state === 'pending' && !isException(namespace) ? binding.after(promise, namespace) : namespace
    }
    binding.free(promise)
    return result
  }

  #createNatives(): Value {
    const { binding } = this
    const natives: Record<keyof Natives, Value> = {
      forgetRejections: binding.newFunction('forgetRejections', (reason) => {
        this.#rejections.forget(reason)
        return undefinedValue
      }),
      peekPromise: binding.newFunction('peekPromise', (promise) => {
        const state = binding.stateOf(promise)
        // What only inherits from Promise has no state. The throw makes it print as a plain object.
        if (!state) return binding.throw(binding.newString('Not a promise'))
        return binding.newArray(state === 'pending' ? [] : [binding.newString(state), binding.resultOf(promise)])
      }),
    }
    return binding.newObject(natives)
  }

  /** Takes over the values among `args`. */
  #invoke(method: keyof GuestRuntime, ...args: (string | Value)[]): Value {
    return this.enter(() => {
      const { binding } = this
      const callee = binding.property(this.#runtime, method)
      const values = args.map((value) => (typeof value === 'string' ? binding.newString(value) : value))
      const result = binding.call(callee, values)
      binding.free(callee)
      return result
    })
  }

  #takeText(value: Value): string {
    return this.enter(() => {
      const text = this.binding.textOf(value)
      this.binding.free(value)
      return text
    })
  }

  #toHostError(error: Value): unknown {
    const description = this.#invoke('describeError', error)
    // Only a full stack keeps the guest from describing an error.
    if (isException(description)) return new RangeError('Maximum call stack size exceeded')
    return this.#hooks.errorFromGuest(this.#takeText(description))
  }
}
