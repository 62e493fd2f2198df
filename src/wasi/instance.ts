// A running copy of quickjs-wasi: its file, its memory and the limits on that, and the ways in and out.
import { relyOnBuild } from '../system/reliance.ts'
import { type Signature, toWasmFunction } from '../system/wasm-function.ts'
import { engineFile } from './engine-file.ts'
import { markLocalTimes, seedRandom, zoneOffset } from './mends.ts'
import { pollImport } from './metering.ts'

/** A JSValue: a tag in the high half, and a pointer or an integer in the low one. */
export type Value = bigint

type Functions<Names extends string, Result> = Record<Names, (...args: (number | Value)[]) => Result>
type Exports = {
  memory: WebAssembly.Memory
  __indirect_function_table: WebAssembly.Table
  __stack_pointer: WebAssembly.Global
} & Functions<
  | `JS_${'Eval' | 'EvalFunction' | 'ReadObject' | 'Call' | 'Throw' | 'DupValue' | 'JSONStringify' | 'AtomToValue'}`
  | `JS_Get${'Exception' | 'Property' | 'PropertyStr' | 'PropertyUint32' | 'ImportMeta' | 'ModuleNamespace'}`
  | `JS_New${'Number' | 'StringLen' | 'ArrayBufferCopy' | 'CFunctionData2'}`
  | `JS_Promise${'Result' | 'Then'}`,
  Value
> &
  Functions<
    | `JS_New${'Runtime' | 'Context' | 'CModule'}`
    | `JS_Set${'MaxStackSize' | 'InterruptHandler' | 'HostPromiseRejectionTracker' | 'DynamicImportFunc'}`
    | `JS_Set${'ModuleLoaderFunc2' | 'ModuleNormalizeFunc2' | 'GCThreshold'}`
    | `JS_${'WriteObject' | 'ToCStringLen2' | 'FreeCString' | 'FreeValue' | 'ExecutePendingJob' | 'PromiseState'}`
    | `JS_${'FinishDynamicImport' | 'IsFunction' | 'ToFloat64'}`
    | `JS_${'New' | 'Dup' | 'Free'}Atom`
    | `js_${'malloc' | 'free' | 'strdup'}`
    | '_initialize'
    | 'malloc'
    | 'free',
    number
  >

/** The stack comes first in memory, and grows down from here. */
const stackTop = 1024 * 1024
/** The engine must notice an overflow before the stack is used up. */
const largestStack = 896 * 1024
const largestHeadroom = 32 * 1024 * 1024
/** Offsets in JSMallocFunctions, with which a JSRuntime starts. */
const allocators = { calloc: 0, malloc: 4, realloc: 12 }
/** How far before its characters a JSString has its length. */
const stringHeaderSize = 24
/** Where a JSContext has the state of `Math.random`. */
const randomStateField = 280
const pageSize = 65_536
/** More than the allocator writes past the end of a block. */
const blockMargin = 64
/** Turns of a metered binary's loops between two polls, which is well under a millisecond. */
const fuel = 50_000

export interface Limits {
  memoryLimit: number
  stackSize: number
  /** Throws through the engine. Were an allocation to fail instead, a guest could catch that and try again. */
  outOfMemory(): never
  /** Called whenever the engine takes more memory, which is the only sign of life that its parser gives. */
  allocating?(): void
  /** Called now and then by the interpreter, and by the loops of a metered binary. It throws to end the code. */
  poll?(): undefined
}

export function engineBytes(): Buffer<ArrayBuffer> {
  const binary = engineFile()
  const known = 'its C API, the tags of JSValue and the fields of JSModuleDef and other structures'
  relyOnBuild('quickjs-wasi', binary, 676_730, known)
  markLocalTimes(binary)
  return binary
}

const notSupported = 52

/** The guest gets the time and the time zone. The rest is unused, or is for files and streams. */
function systemImports(module: WebAssembly.Module, heap: () => Buffer, poll: Limits['poll']): WebAssembly.Imports {
  const provided: Record<string, (...args: never[]) => number> = {
    clock_time_get(_clock: number, _precision: bigint, result: number) {
      heap().writeBigUInt64LE(BigInt(Date.now()) * 1_000_000n, result)
      return 0
    },
    random_get(start: number, length: number) {
      // Only ever a seed, which is not worth the time that node:crypto takes to load.
      for (let at = start; at < start + length; at++) heap()[at] = Math.random() * 256
      return 0
    },
    [pollImport]() {
      poll?.()
      return fuel
    },
    host_get_timezone_offset: (high: number, low: number) => zoneOffset(high * 2 ** 32 + (low >>> 0)),
  }
  const imports: Record<string, WebAssembly.ModuleImports> = {}
  for (const { module: space, name } of WebAssembly.Module.imports(module)) {
    imports[space] = { ...imports[space], [name]: provided[name] ?? (() => notSupported) }
  }
  return imports
}

/** One WebAssembly instance, with one runtime and one context. */
export class Instance {
  protected readonly c: Exports
  protected readonly runtime: number
  protected readonly context: number
  #bytes = Buffer.alloc(0)
  /** Nothing has been allocated past this. */
  #top: number
  #touched = 0

  constructor(module: WebAssembly.Module, limits: Limits) {
    const c = new WebAssembly.Instance(
      module,
      systemImports(module, () => this.heap, limits.poll),
    ).exports as Exports
    this.c = c
    c._initialize()
    this.runtime = c.JS_NewRuntime()
    this.context = c.JS_NewContext(this.runtime)
    c.JS_SetMaxStackSize(this.runtime, Math.min(limits.stackSize, largestStack))
    if (limits.poll) c.JS_SetInterruptHandler(this.runtime, this.callback('ii>i', limits.poll), 0)
    this.#limitMemory(limits)
    // Memory that grows in small steps costs a system call for each, and loading makes no garbage to collect.
    const headroom = Math.min(limits.memoryLimit / 4, largestHeadroom)
    this.#top = c.malloc(headroom)
    c.free(this.#top)
    c.JS_SetGCThreshold(this.runtime, headroom)
  }

  get memorySize(): number {
    return this.heap.length
  }

  /** The most that has been in use. */
  get memoryUsed(): number {
    return Math.min(this.#top + blockMargin, this.memorySize)
  }

  /** The same, counting the states that it had before. The rest of its memory takes no room. */
  get memoryTouched(): number {
    return Math.max(this.#touched, this.memoryUsed)
  }

  /**
   * Takes on the state of an instance that has the same callbacks and at least as much memory, and keeps nothing of its
   * own. Neither may be running.
   */
  become(other: Instance): void {
    const { memory, __stack_pointer: stackPointer } = this.c
    // The allocator takes the end of memory for the end of its own.
    if (other.memorySize > this.memorySize) memory.grow((other.memorySize - this.memorySize) / pageSize)
    const { heap } = this
    const used = other.memoryUsed
    heap.fill(0, 0, stackTop).fill(0, used, Math.max(used, this.memoryUsed))
    other.heap.copy(heap, stackTop, stackTop, used)
    other.heap.copy(heap, heap.length - blockMargin, heap.length - blockMargin)
    // An exception that was thrown through the engine has left it where it was.
    stackPointer.value = stackTop
    this.#touched = this.memoryTouched
    this.#top = other.#top
  }

  seedRandom(): void {
    seedRandom(this.c.memory, this.context + randomStateField)
  }

  /** Growth empties the old view. */
  protected get heap(): Buffer {
    if (this.#bytes.length === 0) this.#bytes = Buffer.from(this.c.memory.buffer)
    return this.#bytes
  }

  /** Small objects come from the engine's own arenas, so these calls are few. */
  #limitMemory({ memoryLimit, outOfMemory, allocating }: Limits): void {
    const guard = (field: number, signature: Signature, sizeOf: (first: number, second: number) => number): void => {
      const allocate = this.c.__indirect_function_table.get(this.heap.readUInt32LE(this.runtime + field))
      const slot = this.callback(signature, (opaque: number, first: number, second: number) => {
        allocating?.()
        const size = sizeOf(first >>> 0, second >>> 0)
        const start = size > memoryLimit ? 0 : allocate(opaque, first, second) >>> 0
        if (start > 0) this.#top = Math.max(this.#top, start + size)
        return size > 0 && (start === 0 || start + size > memoryLimit) ? outOfMemory() : start
      })
      this.heap.writeUInt32LE(slot, this.runtime + field)
    }
    guard(allocators.calloc, 'iii>i', (count, size) => count * size)
    guard(allocators.malloc, 'ii>i', (size) => size)
    guard(allocators.realloc, 'iii>i', (_old, size) => size)
  }

  protected callback(signature: Signature, action: (...args: never[]) => unknown): number {
    const table = this.c.__indirect_function_table
    const slot = table.grow(1)
    table.set(slot, toWasmFunction(signature, action))
    return slot
  }

  /** The engine's C strings are the inside of a JSString, whose length does not stop at a NUL. */
  protected textAt(start: number): string {
    return this.heap.toString('utf8', start, start + this.heap.readUInt32LE(start - stringHeaderSize))
  }

  /** Lends `use` a copy in the engine's memory, with a NUL after it. */
  protected withText<T>(content: string | Uint8Array, use: (start: number, length: number) => T): T {
    const length = Buffer.byteLength(content)
    const start = this.c.js_malloc(this.context, length + 1)
    const heap = this.heap
    if (typeof content === 'string') heap.write(content, start, length)
    else heap.set(content, start)
    heap[start + length] = 0
    const result = use(start, length)
    this.release(start)
    return result
  }

  protected release(start: number): void {
    this.c.js_free(this.context, start)
  }
}
