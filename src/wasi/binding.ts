// Every call into quickjs-wasi, for the engine and for the compiler. It uses the C API that the package's WebAssembly
// exports, and a few fields of the engine's structures, so it relies on the exact build that package.json names.
import type { Outline, StaticImport } from './compiled.ts'
import { type Signature, systemImports, toWasmFunction } from './system.ts'

/** A JSValue: a tag in the high half, and a pointer or an integer in the low one. */
export type Value = bigint
export type CodeKind = 'script' | 'module'

type Functions<Names extends string, Result> = Record<Names, (...args: (number | Value)[]) => Result>
type Exports = { memory: WebAssembly.Memory; __indirect_function_table: WebAssembly.Table } & Functions<
  | `JS_${'Eval' | 'EvalFunction' | 'ReadObject' | 'Call' | 'Throw' | 'DupValue' | 'JSONStringify'}`
  | `JS_Get${'Exception' | 'PropertyStr' | 'ImportMeta' | 'ModuleNamespace'}`
  | `JS_New${'StringLen' | 'ArrayBufferCopy' | 'CFunctionData2' | 'Object' | 'ArrayFrom'}`
  | `JS_Promise${'Result' | 'Then'}`,
  Value
> &
  Functions<
    | `JS_New${'Runtime' | 'Context' | 'CModule'}`
    | `JS_Set${'MaxStackSize' | 'InterruptHandler' | 'HostPromiseRejectionTracker' | 'DynamicImportFunc'}`
    | `JS_Set${'ModuleLoaderFunc2' | 'ModuleNormalizeFunc2' | 'PropertyStr' | 'GCThreshold'}`
    | `JS_${'WriteObject' | 'ToCStringLen2' | 'FreeCString' | 'FreeValue' | 'ExecutePendingJob' | 'PromiseState'}`
    | 'JS_FinishDynamicImport'
    | `js_${'malloc' | 'free' | 'strdup'}`
    | '_initialize'
    | 'malloc'
    | 'free',
    number
  >

export const undefinedValue: Value = 3n << 32n
export const isException = (value: Value): boolean => value >> 32n === 6n
const pointerOf = (value: Value): number => Number(value & 0xffffffffn)

const moduleFlag = 1
const compileOnlyFlag = 32
const bytecodeFlag = 1
const promiseStates = ['pending', 'fulfilled', 'rejected'] as const
/** The build has 1 MiB of stack, and the engine must notice an overflow before that is used up. */
const largestStack = 896 * 1024
const largestHeadroom = 32 * 1024 * 1024

/** Offsets in JSMallocFunctions, with which a JSRuntime starts. */
const allocators = { calloc: 0, malloc: 4, realloc: 12 }
/** Offsets in JSModuleDef and JSReqModuleEntry, and values of a module's status. */
const moduleField = { requests: 12, isResolved: 93, status: 95, isAsync: 124 }
const requestField = { module: 4, size: 16 }
const status = { evaluating: 3, evaluated: 5 }
/** How far before its characters a JSString has its length. */
const stringHeaderSize = 24

/** Stands for every import of a new module, so that reading one never starts to load another. */
const placeholder = 'loadline:internal/placeholder'

export interface BindingLimits {
  memoryLimit: number
  stackSize: number
  /** Throws through the engine. Were an allocation to fail instead, a guest could catch that and try again. */
  outOfMemory(): never
  /** Called whenever the engine takes more memory, which is the only sign of life that its parser gives. */
  allocating?(): void
}

/** One WebAssembly instance with one context. Results belong to the caller, and may be `isException`. */
export class Binding {
  readonly #c: Exports
  readonly #runtime: number
  readonly #context: number
  readonly #scratch: number
  readonly #placeholder: number
  #bytes = Buffer.alloc(0)
  /** Where the imports of the module being made go. With `'link'`, they are the names of modules that exist. */
  #imports: StaticImport[] | 'ignore' | 'link' = 'link'
  #constantFunction: number | undefined

  constructor(module: WebAssembly.Module, limits: BindingLimits) {
    const c = new WebAssembly.Instance(
      module,
      systemImports(module, () => this.#heap),
    ).exports as Exports
    this.#c = c
    c._initialize()
    this.#runtime = c.JS_NewRuntime()
    this.#context = c.JS_NewContext(this.#runtime)
    c.JS_SetMaxStackSize(this.#runtime, Math.min(limits.stackSize, largestStack))
    this.#limitMemory(limits)
    // Memory that grows in small steps costs a system call for each, and loading makes no garbage to collect.
    const headroom = Math.min(limits.memoryLimit / 4, largestHeadroom)
    c.free(c.malloc(headroom))
    c.JS_SetGCThreshold(this.#runtime, headroom)
    this.#scratch = c.js_malloc(this.#context, 8)
    this.#placeholder = this.#copyIn(placeholder)
    const placeholderModule = c.JS_NewCModule(this.#context, this.#placeholder, 0)
    // Called for imports with attributes, which make another module of the same name.
    const load = this.#callback('iiiv>i', () => placeholderModule)
    c.JS_SetModuleLoaderFunc2(this.#runtime, 0, load, 0, 0)
    const normalize = (context: number, _base: number, specifier: number, attributes: Value) => {
      const imports = this.#imports
      if (typeof imports !== 'string') imports.push(this.#toImport(specifier, attributes))
      return c.js_strdup(context, imports === 'link' ? specifier : this.#placeholder)
    }
    c.JS_SetModuleNormalizeFunc2(this.#runtime, this.#callback('iiivi>i', normalize))
  }

  get memorySize(): number {
    return this.#heap.length
  }

  /** Compiles code whose imports are left for `link`. */
  compile(kind: CodeKind, name: string, source: string): { code: Value; outline: Outline } {
    const imports: StaticImport[] = []
    this.#imports = imports
    const code = this.compileLinked(kind, name, source)
    this.#imports = 'link'
    return { code, outline: { imports, mayUseMeta: kind === 'module' && /\bmeta\b/.test(source) } }
  }

  /** Compiles code whose specifiers are the names of modules that the engine has. */
  compileLinked(kind: CodeKind, name: string, source: string): Value {
    const length = Buffer.byteLength(source)
    const text = this.#copyIn(source, length)
    const file = this.#copyIn(name)
    const flags = compileOnlyFlag | (kind === 'module' ? moduleFlag : 0)
    const code = this.#c.JS_Eval(this.#context, text, length, file, flags)
    this.#release(text)
    this.#release(file)
    return code
  }

  /** Gives the bytecode to `use`, which must not keep it. */
  write<T>(code: Value, use: (bytecode: Uint8Array) => T): T | undefined {
    const start = this.#c.JS_WriteObject(this.#context, this.#scratch, code, bytecodeFlag)
    if (start === 0) return undefined
    const result = use(this.#heap.subarray(start, start + this.#heap.readUInt32LE(this.#scratch)))
    this.#release(start)
    return result
  }

  /** The same as `compile`, from bytecode. The engine does not check it, so it must be our compiler's. */
  read(bytecode: Uint8Array): Value {
    const start = this.#copyIn(bytecode)
    this.#imports = 'ignore'
    const code = this.#c.JS_ReadObject(this.#context, start, bytecode.length, bytecodeFlag)
    this.#imports = 'link'
    this.#release(start)
    return code
  }

  /** Says what a module's imports are, in order. The engine's own way searches all modules for each, recursively. */
  link(module: Value, targets: readonly Value[]): void {
    const heap = this.#heap
    const fields = pointerOf(module)
    let request = heap.readUInt32LE(fields + moduleField.requests)
    for (const target of targets) {
      heap.writeUInt32LE(pointerOf(target), request + requestField.module)
      request += requestField.size
    }
    heap[fields + moduleField.isResolved] = 1
  }

  isEvaluating(module: Value): boolean {
    return this.#heap[pointerOf(module) + moduleField.status] === status.evaluating
  }

  /**
   * A module that waited for another's top-level await stays marked as waiting once it is done, and whatever imports
   * it later hangs. This clears the mark, and returns whether the module is done.
   */
  settle(module: Value): boolean {
    const isDone = this.#heap[pointerOf(module) + moduleField.status] === status.evaluated
    if (isDone) this.#heap[pointerOf(module) + moduleField.isAsync] = 0
    return isDone
  }

  /** Takes over `code`. A script gives its value, and a module a promise. */
  evaluate(code: Value): Value {
    return this.#c.JS_EvalFunction(this.#context, code)
  }

  namespaceOf(module: Value): Value {
    return this.#c.JS_GetModuleNamespace(this.#context, pointerOf(module))
  }

  metaOf(module: Value): Value {
    return this.#c.JS_GetImportMeta(this.#context, pointerOf(module))
  }

  /** Returns false if a job threw. */
  runJobs(): boolean {
    for (;;) {
      const outcome = this.#c.JS_ExecutePendingJob(this.#runtime, this.#scratch)
      if (outcome <= 0) return outcome === 0
    }
  }

  stateOf(promise: Value): (typeof promiseStates)[number] | undefined {
    return promiseStates[this.#c.JS_PromiseState(this.#context, promise)]
  }

  resultOf(promise: Value): Value {
    return this.#c.JS_PromiseResult(this.#context, promise)
  }

  /** A promise of `value`, once `promise` is fulfilled. Takes over `value`. */
  after(promise: Value, value: Value): Value {
    this.#constantFunction ??= this.#callback('iviiii>v', (...args: number[]) =>
      this.keep(this.#heap.readBigInt64LE(args[5])),
    )
    const constant = this.#withList([value], (data) =>
      this.#c.JS_NewCFunctionData2(this.#context, this.#constantFunction as number, 0, 0, 0, 1, data),
    )
    const result = this.#c.JS_PromiseThen(this.#context, promise, constant, undefinedValue)
    this.free(constant, value)
    return result
  }

  /** Takes over `args`. */
  call(callee: Value, args: readonly Value[]): Value {
    const result = this.#withList(args, (list) =>
      this.#c.JS_Call(this.#context, callee, undefinedValue, args.length, list),
    )
    this.free(...args)
    return result
  }

  /** `action` borrows its two arguments. */
  newFunction(name: string, action: (first: Value, second: Value) => Value): Value {
    const callback = (_context: number, _this: Value, _count: number, list: number) =>
      action(this.#heap.readBigInt64LE(list), this.#heap.readBigInt64LE(list + 8))
    const slot = this.#callback('iviiii>v', callback)
    return this.#withText(name, (text) => this.#c.JS_NewCFunctionData2(this.#context, slot, text, 2, 0, 0, 0))
  }

  /** Takes over the values. */
  newObject(properties: Record<string, Value>): Value {
    const object = this.#c.JS_NewObject(this.#context)
    for (const [name, value] of Object.entries(properties)) {
      this.#withText(name, (text) => this.#c.JS_SetPropertyStr(this.#context, object, text, value))
    }
    return object
  }

  /** Takes over the items. */
  newArray(items: readonly Value[]): Value {
    return this.#withList(items, (list) => this.#c.JS_NewArrayFrom(this.#context, items.length, list))
  }

  newString(text: string): Value {
    return this.#withText(text, (start, length) => this.#c.JS_NewStringLen(this.#context, start, length))
  }

  newArrayBuffer(bytes: Uint8Array): Value {
    return this.#withText(bytes, (start, length) => this.#c.JS_NewArrayBufferCopy(this.#context, start, length))
  }

  property(object: Value, name: string): Value {
    return this.#withText(name, (text) => this.#c.JS_GetPropertyStr(this.#context, object, text))
  }

  textOf(value: Value): string {
    const start = this.#c.JS_ToCStringLen2(this.#context, 0, value, 0)
    if (start === 0) return ''
    const text = this.#textAt(start)
    this.#c.JS_FreeCString(this.#context, start)
    return text
  }

  /** Takes over `error`, and returns what a host function returns to throw it. */
  throw(error: Value): Value {
    return this.#c.JS_Throw(this.#context, error)
  }

  takeException(): Value {
    return this.#c.JS_GetException(this.#context)
  }

  keep(value: Value): Value {
    return this.#c.JS_DupValue(this.#context, value)
  }

  free(...values: Value[]): void {
    for (const value of values) this.#c.JS_FreeValue(this.#context, value)
  }

  /** `poll` is called now and then while code runs. */
  onInterrupt(poll: () => void): void {
    const handler = this.#callback('ii>i', () => void poll())
    this.#c.JS_SetInterruptHandler(this.#runtime, handler, 0)
  }

  onRejection(track: (promise: Value, reason: Value, isHandled: boolean) => void): void {
    const tracker = (_context: number, promise: Value, reason: Value, isHandled: number) =>
      track(promise, reason, isHandled !== 0)
    this.#c.JS_SetHostPromiseRejectionTracker(this.#runtime, this.#callback('ivvii>', tracker), 0)
  }

  /** `load` answers `import()` in the code named `base`, with a promise of a namespace. */
  onImport(load: (base: string, request: StaticImport) => Value): void {
    const importer = (context: number, base: number, specifier: number, token: Value, attributes: Value) => {
      const promise = load(this.#textAt(base), this.#toImport(specifier, attributes))
      const error = isException(promise) ? this.takeException() : undefinedValue
      this.#c.JS_FinishDynamicImport(context, token, promise, error)
    }
    this.#c.JS_SetDynamicImportFunc(this.#runtime, this.#callback('iiivvi>', importer), 0)
  }

  /** Growth empties the old view. */
  get #heap(): Buffer {
    if (this.#bytes.length === 0) this.#bytes = Buffer.from(this.#c.memory.buffer)
    return this.#bytes
  }

  /** Small objects come from the engine's own arenas, so these calls are few. */
  #limitMemory({ memoryLimit, outOfMemory, allocating }: BindingLimits): void {
    const guard = (field: number, signature: Signature, sizeOf: (first: number, second: number) => number): void => {
      const allocate = this.#c.__indirect_function_table.get(this.#heap.readUInt32LE(this.#runtime + field))
      const slot = this.#callback(signature, (opaque: number, first: number, second: number) => {
        allocating?.()
        const size = sizeOf(first >>> 0, second >>> 0)
        const start = size > memoryLimit ? 0 : allocate(opaque, first, second) >>> 0
        return size > 0 && (start === 0 || start + size > memoryLimit) ? outOfMemory() : start
      })
      this.#heap.writeUInt32LE(slot, this.#runtime + field)
    }
    guard(allocators.calloc, 'iii>i', (count, size) => count * size)
    guard(allocators.malloc, 'ii>i', (size) => size)
    guard(allocators.realloc, 'iii>i', (_old, size) => size)
  }

  #callback(signature: Signature, action: (...args: never[]) => unknown): number {
    const table = this.#c.__indirect_function_table
    const slot = table.grow(1)
    table.set(slot, toWasmFunction(signature, action))
    return slot
  }

  #toImport(specifier: number, attributes: Value): StaticImport {
    if (attributes === undefinedValue) return [this.#textAt(specifier)]
    const json = this.#c.JS_JSONStringify(this.#context, attributes, undefinedValue, undefinedValue)
    const request: StaticImport = [this.#textAt(specifier), JSON.parse(this.textOf(json))]
    this.free(json)
    return request
  }

  /** The engine's C strings are the inside of a JSString, whose length does not stop at a NUL. */
  #textAt(start: number): string {
    return this.#heap.toString('utf8', start, start + this.#heap.readUInt32LE(start - stringHeaderSize))
  }

  #copyIn(content: string | Uint8Array, length = Buffer.byteLength(content)): number {
    const start = this.#c.js_malloc(this.#context, length + 1)
    const heap = this.#heap
    if (typeof content === 'string') heap.write(content, start, length)
    else heap.set(content, start)
    heap[start + length] = 0
    return start
  }

  #withText<T>(content: string | Uint8Array, use: (start: number, length: number) => T): T {
    const length = Buffer.byteLength(content)
    const start = this.#copyIn(content, length)
    const result = use(start, length)
    this.#release(start)
    return result
  }

  #withList<T>(values: readonly Value[], use: (start: number) => T): T {
    return this.#withText(new Uint8Array(BigInt64Array.from(values).buffer), use)
  }

  #release(start: number): void {
    this.#c.js_free(this.#context, start)
  }
}
