// QuickJS has a hook for unhandled rejections, which the library does not expose. This sets it from outside, and so
// relies on the exact build that package.json names.

import type { JSContextPointer, JSRuntimePointer, JSValuePointer } from 'quickjs-emscripten-core'
import { toWasmFunction } from '../../../system/wasm-function.ts'
import type { Budget } from '../budget.ts'
import { Rejections } from '../engine.ts'
import type { Build } from './build.ts'

export class RejectionTracker extends Rejections {
  /** Whether the engine is running an `import()` itself, as it does for code given to `eval`. */
  isImporting = false
  #latest: [previous?: bigint, last?: bigint] = []
  readonly #build: Build
  readonly #context: JSContextPointer
  readonly #scratch: JSValuePointer

  /** The runtime must have no interrupt handler yet. */
  constructor(build: Build, runtime: JSRuntimePointer, context: JSContextPointer, budget: Budget) {
    super(budget)
    this.#build = build
    this.#context = context
    const { wasm, ffi, memory, table } = build
    this.#scratch = wasm._malloc(8) as JSValuePointer
    const track = (_context: number, promise: bigint, reason: bigint, isHandled: number) => {
      if (isHandled) return this.#handle(promise, reason)
      this.#latest = [this.#latest[1], promise]
      const kept = this.keep(promise)
      this.add(promise, reason, () => ffi.QTS_FreeValuePointer(context, kept))
    }
    const slot = table.grow(1)
    table.set(slot, toWasmFunction('ivvii>', track))

    // In JSRuntime, the hook follows the interrupt handler and its argument.
    const fields = new Uint32Array(memory.buffer, runtime, 128)
    const before = fields.slice()
    ffi.QTS_RuntimeEnableInterruptHandler(runtime)
    fields[fields.findIndex((field, index) => field !== before[index]) + 2] = slot
  }

  /** A value in the library's form, which the caller has to free. */
  keep(value: bigint): JSValuePointer {
    new DataView(this.#build.memory.buffer).setBigInt64(this.#scratch, value, true)
    return this.#build.ffi.QTS_DupValuePointer(this.#context, this.#scratch)
  }

  /** As `forget`, for a reason in the library's form. */
  forgetAt(reason: number, since?: number): void {
    this.forget(new DataView(this.#build.memory.buffer).getBigInt64(reason, true), since)
  }

  /** A module that throws rejects a promise for its body, then one for its evaluation. `import()` handles only that. */
  #handle(promise: bigint, reason: bigint): void {
    const [body = 0n, evaluation] = this.#latest
    if (this.isImporting && promise === evaluation && this.reasonOf(body) === reason) this.delete(body)
    this.delete(promise)
  }
}
