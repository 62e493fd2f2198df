import { Binding, isException, undefinedValue, type Value } from '../../../wasi/binding.ts'
import { engineBytes } from '../../../wasi/instance.ts'
import { compileEngine, compileInterpreter } from '../compile.ts'
import { type Code, type GuestRuntime, hostFunctionName } from '../contract.ts'
import {
  Engine,
  type EngineHooks,
  type EngineLimits,
  type Linker,
  promiseStates,
  Rejections,
  type Sandbox,
} from '../engine.ts'
import type { ModuleGraph } from '../modules/graph.ts'
import { BytecodeLinker, type Linkable } from './linker.ts'

/** This build's frames are larger, and the same `stackSize` has to link imports that nest as deeply. */
const stackFactor = 1.25

let compiled: WebAssembly.Module | undefined

/** quickjs-wasi, in an instance of its own. A guest is stopped by a host exception thrown through the engine. */
export class WasiSandbox extends Engine implements Sandbox, Linkable {
  readonly binding: Binding
  override readonly mapsStacks = true
  readonly #rejections = new Rejections(this.budget)
  #hooks!: EngineHooks
  #linker!: BytecodeLinker
  #runtime = undefinedValue
  #hasWaited = false

  constructor({ memoryLimit, stackSize, poll }: EngineLimits) {
    super(memoryLimit)
    const isFirst = compiled === undefined
    compiled ??= compileEngine(engineBytes())
    this.binding = new Binding(compiled, {
      memoryLimit,
      stackSize: stackSize * stackFactor,
      outOfMemory: () => this.runOutOfMemory(memoryLimit),
    })
    if (isFirst) {
      const nothing = this.binding.compileLinked('script', '', '')
      compileInterpreter(() => this.binding.evaluate(nothing))
    }
    this.binding.onRejection((promise, reason, isHandled) => {
      if (isHandled) this.#rejections.delete(promise)
      else this.#rejections.add(this.binding.keep(promise), reason, () => this.binding.free(promise))
    })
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
    const host = binding.newFunction(hostFunctionName, (name, json) => this.enter(() => this.#answer(name, json)))
    const install = this.attempt(() => this.#evaluate(runtime))
    this.#runtime = this.attempt(() => binding.call(install, [host, ...this.#createNatives()]))
  }

  call(method: keyof GuestRuntime, argument?: number): string {
    return this.#takeText(this.attempt(() => this.#invoke(method, `${argument}`)))
  }

  runJobs(): void {
    if (!this.enter(() => this.binding.runJobs())) throw this.#toHostError(this.binding.takeException())
  }

  columnUnit(): 'byte' {
    return 'byte'
  }

  seedRandom(): void {
    this.binding.seedRandom()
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
    const result = this.#hooks.call(this.binding.textOf(name), this.binding.textOf(json))
    this.throwIfStopped()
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
    const state = promiseStates[binding.stateOf(promise)]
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

  #createNatives(): Value[] {
    const { binding } = this
    return [
      binding.newFunction('forgetRejections', (reason) => {
        this.#rejections.forget(reason)
        return undefinedValue
      }),
      binding.newFunction('stateOf', (promise) => binding.newString(promiseStates[binding.stateOf(promise)] ?? '')),
      binding.newFunction('resultOf', (promise) => binding.resultOf(promise)),
    ]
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
