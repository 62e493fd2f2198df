// QuickJS has a hook for unhandled rejections, which the library does not expose. This sets it from outside, and so
// relies on the exact build that package.json names.
import type { JSContextPointer, JSValuePointer, QuickJSEmscriptenModule } from 'quickjs-emscripten-core'
import { toWasmFunction } from '../../../system/wasm-function.ts'

/** The export of QTS_RecoverableLeakCheck, which nothing calls. */
export const tableExport = 'B'

/** Patches the binary in place, so that `tableExport` is its table of functions. */
export function exportingTable(binary: Buffer<ArrayBuffer>): Buffer<ArrayBuffer> {
  // An export is a name, a kind (0 for a function, 1 for a table) and an index of one or two bytes.
  const kind = binary.indexOf(`\x01${tableExport}\0`) + 2
  binary.set((binary[kind + 1] as number) < 128 ? [1, 0] : [1, 128, 0], kind)
  return binary
}

export interface Build {
  wasm: QuickJSEmscriptenModule
  memory: WebAssembly.Memory
  table: WebAssembly.Table
}

/** Holds the promises that are rejected and have no handler, the oldest first. */
export class RejectionTracker {
  /** How many rejections there have been. */
  count = 0
  /** Whether the engine is running an `import()` itself, as it does for code given to `eval`. */
  isImporting = false
  #latest: [previous?: bigint, last?: bigint] = []
  readonly #unhandled = new Map<bigint, { promise: JSValuePointer; reason: bigint; order: number }>()
  readonly #build: Build
  readonly #context: JSContextPointer

  /** The runtime must have no interrupt handler yet. */
  constructor(build: Build, runtime: number, context: JSContextPointer) {
    this.#build = build
    this.#context = context
    const { wasm, memory, table } = build
    const scratch = wasm._malloc(8) as JSValuePointer
    const track = (_context: number, promise: bigint, reason: bigint, isHandled: number) => {
      if (isHandled) return this.#handle(promise, reason)
      this.#latest = [this.#latest[1], promise]
      new DataView(memory.buffer).setBigInt64(scratch, promise, true)
      this.#unhandled.set(promise, { promise: this.#call('DupValuePointer', scratch), reason, order: this.count++ })
    }
    const slot = table.grow(1)
    table.set(slot, toWasmFunction('ivvii>', track))

    // In JSRuntime, the hook follows the interrupt handler and its argument.
    const fields = new Uint32Array(memory.buffer, runtime, 128)
    const before = fields.slice()
    ;(wasm as unknown as Exports)._QTS_RuntimeEnableInterruptHandler?.(runtime)
    fields[fields.findIndex((field, index) => field !== before[index]) + 2] = slot
  }

  /** The oldest one's reason, which the caller has to free. */
  firstReason(): JSValuePointer | undefined {
    for (const { promise } of this.#unhandled.values()) return this.#call('PromiseResult', promise)
    return undefined
  }

  /** Drops those with this reason, from the rejection numbered `since` on. */
  forget(reason: number, since = 0): void {
    const value = new DataView(this.#build.memory.buffer).getBigInt64(reason, true)
    for (const [key, entry] of this.#unhandled) if (entry.reason === value && entry.order >= since) this.#drop(key)
  }

  /** A module that throws rejects a promise for its body, then one for its evaluation. `import()` handles only that. */
  #handle(promise: bigint, reason: bigint): void {
    const [body = 0n, evaluation] = this.#latest
    if (this.isImporting && promise === evaluation && this.#unhandled.get(body)?.reason === reason) this.#drop(body)
    this.#drop(promise)
  }

  #drop(key: bigint): void {
    const entry = this.#unhandled.get(key)
    this.#unhandled.delete(key)
    if (entry) this.#call('FreeValuePointer', entry.promise)
  }

  #call(name: string, value: JSValuePointer): JSValuePointer {
    return (this.#build.wasm as unknown as Exports)[`_QTS_${name}`]?.(this.#context, value) as JSValuePointer
  }
}

type Exports = Record<string, (...pointers: number[]) => number>
