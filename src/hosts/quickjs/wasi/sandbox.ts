import { getOrInsert } from '../../../system/maps.ts'
import { isException, undefinedValue, type Value } from '../../../wasi/binding.ts'
import type { StaticImport } from '../../../wasi/compiled.ts'
import type { CopyingBinding, NativeArguments } from '../../../wasi/copying.ts'
import { type Code, type GuestRuntime, runtimeName } from '../contract.ts'
import { checkTime } from '../deadline.ts'
import {
  Engine,
  type EngineHooks,
  type EngineLimits,
  type Linker,
  type OwnEngine,
  promiseStates,
  Rejections,
} from '../engine.ts'
import type { ModuleGraph } from '../modules/graph.ts'
import { BytecodeLinker, type Linkable } from './linker.ts'
import { type Driver, Family, Machine } from './machine.ts'

/** quickjs-wasi, in an instance of its own. A guest is stopped by a host exception thrown through the engine. */
export class WasiEngine extends Engine implements OwnEngine, Linkable, Driver {
  readonly binding: CopyingBinding
  readonly isMetered: boolean
  override readonly mapsStacks = true
  readonly rejections = new Rejections(this.budget)
  readonly #family: Family
  readonly #machine: Machine
  readonly #isFork: boolean
  readonly #firstSize: number
  #hooks!: EngineHooks
  /** In a fork, its origin's until it has its own. */
  #linker!: BytecodeLinker
  #runtime = undefinedValue
  #hasWaited = false
  /** The namespace whose functions are called. */
  #exports: Value | undefined

  constructor(limits: EngineLimits, origin?: WasiEngine) {
    super(limits.memoryLimit)
    this.isMetered = limits.isMetered
    this.#family = origin ? origin.#family : new Family(limits)
    this.#machine = origin ? this.#family.copyOf(origin.#machine) : new Machine(limits)
    this.#machine.driver = this
    this.binding = this.#machine.binding
    this.#isFork = origin !== undefined
    this.#firstSize = this.binding.memorySize
    if (!origin) return
    this.#linker = origin.#linker
    this.#runtime = origin.#runtime
    this.#hasWaited = origin.#hasWaited
    this.seedRandom()
  }

  get memoryUsed(): number {
    return this.binding.memoryUsed
  }

  fork(): OwnEngine {
    return new WasiEngine(this.#family.limits, this)
  }

  recycle(): void {
    // One that has grown would be too large for the next fork.
    this.#family.leave(this.#isFork && this.binding.memorySize === this.#firstSize ? this.#machine : undefined)
  }

  start(runtime: Code, graph: ModuleGraph, hooks: EngineHooks): Linker {
    this.#linker = new BytecodeLinker(this, graph, this.#linker)
    this.#hooks = hooks
    if (this.#isFork) return this.#linker
    const install = this.attempt(() => this.#evaluate(runtime))
    this.#runtime = this.attempt(() => this.binding.call(install, this.#machine.functions))
    return this.#linker
  }

  call(method: keyof GuestRuntime, argument?: number | string): string {
    return this.#takeText(this.attempt(() => this.#invoke(method, `${argument}`)))
  }

  callExport(name: string, args: NativeArguments, call: number): { value: unknown } | boolean {
    const { binding } = this
    this.#exports ??= this.attempt(() => this.#invoke('exports'))
    const result = this.attempt(() => {
      const callee = binding.functionOf(this.#exports as Value, name) ?? this.#invoke('findExport', name)
      return isException(callee) ? callee : binding.apply(callee, args)
    })
    const primitive = this.enter(() => binding.primitiveOf(result))
    if (primitive) return primitive
    return this.#takeText(this.attempt(() => this.#invoke('holdResult', result, `${call}`))) === 'true'
  }

  copyResult(): { value: unknown } | undefined {
    const { binding, budget } = this
    const result = this.attempt(() => this.#invoke('takeResult'))
    const refuse = (bytes: number): void => budget.afford(bytes, 'copy a value')
    const copy = this.enter(() => binding.copyOut(result, budget.room, refuse))
    if (copy) binding.free(result)
    else this.attempt(() => this.#invoke('holdResult', result, '0'))
    return copy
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
    const reason = this.rejections.takeFirst((value) => this.binding.keep(value))
    if (reason !== undefined) throw this.#toHostError(reason)
  }

  attempt(action: () => Value): Value {
    const value = this.enter(action)
    if (isException(value)) throw this.#toHostError(this.binding.takeException())
    return value
  }

  fillMeta(module: Value, id: number): void {
    this.attempt(() => this.#invoke('fillMeta', this.binding.metaOf(module), String(id)))
  }

  importModule(base: string, request: StaticImport): Value {
    return this.#invoke('importModule', JSON.stringify([base, ...request]))
  }

  answer(name: Value, json: Value): Value {
    return this.enter(() => {
      const result = this.#hooks.call(this.binding.textOf(name), this.binding.textOf(json))
      this.throwIfStopped()
      // The host's time uses no fuel.
      if (this.isMetered) checkTime()
      if (result === undefined) return undefinedValue
      if (typeof result === 'string') return this.binding.newString(result)
      return result instanceof Uint8Array ? this.binding.newArrayBuffer(result) : this.#evaluate(result)
    })
  }

  #evaluate({ kind, name, source, bytecode: given }: Code): Value {
    const { binding } = this
    const shared = this.#isFork && kind === 'script' && name === runtimeName ? this.#family.bytecode : undefined
    const bytecode = given ?? shared?.get(source)
    const code = bytecode ? binding.read(bytecode) : binding.compileLinked(kind, name, source)
    if (isException(code)) return code
    if (!bytecode) shared?.set(source, binding.write(code, Buffer.from))
    return kind === 'module' ? this.#evaluateModule(code) : binding.evaluate(code)
  }

  #evaluateModule(module: Value): Value {
    const binding = this.binding
    const rejections = this.rejections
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

  /** Takes over the values among `args`. */
  #invoke(method: keyof GuestRuntime, ...args: (string | Value)[]): Value {
    return this.enter(() => {
      const { binding } = this
      const callee = getOrInsert(this.#family.methods, method, () => {
        const found = binding.property(this.#runtime, method)
        // The runtime keeps it alive.
        binding.free(found)
        return found
      })
      const values = args.map((value) => (typeof value === 'string' ? binding.newString(value) : value))
      return binding.call(callee, values)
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
