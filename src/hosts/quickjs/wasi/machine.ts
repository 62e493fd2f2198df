import { undefinedValue, type Value } from '../../../wasi/binding.ts'
import type { StaticImport } from '../../../wasi/compiled.ts'
import { CopyingBinding } from '../../../wasi/copying.ts'
import { engineBytes } from '../../../wasi/instance.ts'
import { meter } from '../../../wasi/metering.ts'
import { compileEngine, compileInterpreter } from '../compile.ts'
import { hostFunctionName } from '../contract.ts'
import { checkTime } from '../deadline.ts'
import { type EngineLimits, promiseStates, type Rejections } from '../engine.ts'

/** Whoever is using a machine now. */
export interface Driver {
  readonly rejections: Rejections
  answer(name: Value, json: Value): Value
  importModule(base: string, request: StaticImport): Value
  runOutOfMemory(limit: number): never
}

/** This build's frames are larger, and the same `stackSize` has to link imports that nest as deeply. */
const stackFactor = 1.25

/** By whether it is metered. */
const binaries = new Map<boolean, WebAssembly.Module>()

/** An instance with its callbacks. Those are the same in every machine, so one can take on the memory of another. */
export class Machine {
  readonly binding: CopyingBinding
  /** The host function, and then the `Natives`. */
  readonly functions: readonly Value[]
  driver: Driver | undefined

  constructor({ memoryLimit, stackSize, isMetered }: EngineLimits) {
    const driver = (): Driver => this.driver as Driver
    const isFirst = !binaries.has(isMetered)
    if (isFirst) binaries.set(isMetered, compileEngine(isMetered ? meter(engineBytes()) : engineBytes()))
    const binding = new CopyingBinding(binaries.get(isMetered) as WebAssembly.Module, {
      memoryLimit,
      stackSize: stackSize * stackFactor,
      outOfMemory: () => driver().runOutOfMemory(memoryLimit),
      poll: () => void (this.driver && checkTime()),
    })
    if (isFirst) {
      const nothing = binding.compileLinked('script', '', '')
      compileInterpreter(() => binding.evaluate(nothing))
    }
    binding.onRejection((promise, reason, isHandled) => {
      if (isHandled) driver().rejections.delete(promise)
      else driver().rejections.add(binding.keep(promise), reason, () => binding.free(promise))
    })
    binding.onImport((base, request) => driver().importModule(base, request))
    this.binding = binding
    this.functions = [
      binding.newFunction(hostFunctionName, (name, json) => driver().answer(name, json)),
      binding.newFunction('forgetRejections', (reason) => {
        driver().rejections.forget(reason)
        return undefinedValue
      }),
      binding.newFunction('stateOf', (promise) => binding.newString(promiseStates[binding.stateOf(promise)] ?? '')),
      binding.newFunction('resultOf', (promise) => binding.resultOf(promise)),
    ]
  }
}

/** Machines that wait for the next fork on this thread, the oldest first, with the family that used each last. */
const spares = new Map<Machine, Family>()
/** The latest stays whatever its size. */
const mostSpareBytes = 64 * 1024 * 1024

/** What a sandbox shares with its forks, and with theirs. */
export class Family {
  readonly limits: EngineLimits
  /** The methods of the guest's runtime, which are at the same addresses in all. */
  readonly methods = new Map<string, Value>()
  /** Parts of that runtime by their source, so that each fork need not parse them again. */
  readonly bytecode = new Map<string, Uint8Array | undefined>()
  #members = 1

  constructor(limits: EngineLimits) {
    this.limits = limits
  }

  /** To touch new memory takes ten times as long as the copy itself, so a used machine is much the better. */
  copyOf({ binding }: Machine): Machine {
    let spare: Machine | undefined
    for (const [machine, { limits }] of spares) {
      // Memory cannot shrink, and a machine's callbacks know their limit.
      if (machine.binding.memorySize <= binding.memorySize && limits.memoryLimit === this.limits.memoryLimit)
        spare = machine
    }
    const machine = spare ?? new Machine(this.limits)
    spares.delete(machine)
    machine.binding.become(binding)
    this.#members++
    return machine
  }

  /** A member has ended, and may leave its machine for another. */
  leave(machine: Machine | undefined): void {
    if (machine) {
      machine.driver = undefined
      spares.set(machine, this)
    }
    const isLast = --this.#members === 0
    let bytes = 0
    for (const [spare, family] of [...spares].reverse()) {
      const isOver = bytes > 0 && bytes + spare.binding.memoryTouched > mostSpareBytes
      if (isOver || (isLast && family === this)) spares.delete(spare)
      else bytes += spare.binding.memoryTouched
    }
  }
}
