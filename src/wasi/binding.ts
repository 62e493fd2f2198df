// Code and values in quickjs-wasi, for the engine and for the compiler. It uses the C API that the package exports, and
// a few fields of the engine's structures, so it relies on the exact build that package.json names.
import type { Outline, StaticImport } from './compiled.ts'
import { Instance, type Limits, type Value } from './instance.ts'

export type { Value }
export type CodeKind = 'script' | 'module'

export const undefinedValue: Value = 3n << 32n
export const isException = (value: Value): boolean => value >> 32n === 6n
export const pointerOf = (value: Value): number => Number(value & 0xffffffffn)

export const mostArguments = 8
const moduleFlag = 1
const compileOnlyFlag = 32
const bytecodeFlag = 1
/** Offsets in JSModuleDef and its entries, and values of a module's status and an export's type. */
const moduleField = { requests: 12, exports: 24, imports: 48, isResolved: 93, status: 95, isAsync: 124 }
const requestField = { module: 4, size: 16 }
const importField = { variable: 0, name: 4, request: 8, size: 12 }
const exportField = { variableOrRequest: 0, type: 8, localName: 12, size: 20 }
const exportType = { local: 0, indirect: 1 }
const status = { evaluating: 3, evaluated: 5 }

/** Stands for every import of a new module, so that reading one never starts to load another. */
const placeholder = 'loadline:internal/placeholder'

/** An engine. Results belong to the caller, and may be `isException`. */
export class Binding extends Instance {
  protected readonly scratch: number
  /** The same. Growth empties it. */
  #slots: BigInt64Array = new BigInt64Array()
  readonly #placeholder: number
  /** Where the imports of the module being made go. With `'link'`, they are the names of modules that exist. */
  #imports: StaticImport[] | 'ignore' | 'link' = 'link'
  readonly #constantFunction = this.callback('iviiii>v', (...args: number[]) =>
    this.keep(this.heap.readBigInt64LE(args[5])),
  )

  constructor(module: WebAssembly.Module, limits: Limits) {
    super(module, limits)
    const { c } = this
    this.scratch = c.js_malloc(this.context, 8 * mostArguments)
    this.#placeholder = this.withText(placeholder, (text) => c.js_strdup(this.context, text))
    const placeholderModule = c.JS_NewCModule(this.context, this.#placeholder, 0)
    // Called for imports with attributes, which make another module of the same name.
    const load = this.callback('iiiv>i', () => placeholderModule)
    c.JS_SetModuleLoaderFunc2(this.runtime, 0, load, 0, 0)
    const normalize = (context: number, _base: number, specifier: number, attributes: Value) => {
      const imports = this.#imports
      if (typeof imports !== 'string') imports.push(this.#toImport(specifier, attributes))
      return c.js_strdup(context, imports === 'link' ? specifier : this.#placeholder)
    }
    c.JS_SetModuleNormalizeFunc2(this.runtime, this.callback('iiivi>i', normalize))
  }

  override become(other: Instance): void {
    super.become(other)
    this.#imports = 'link'
  }

  /** Compiles code whose imports are left for `link`. */
  compile(kind: CodeKind, name: string, source: string): { code: Value; outline: Outline } {
    const imports: StaticImport[] = []
    this.#imports = imports
    const code = this.compileLinked(kind, name, source)
    this.#imports = 'link'
    if (imports.length > 0 && !isException(code)) this.#forwardExports(code)
    return { code, outline: { imports, mayUseMeta: kind === 'module' && /\bmeta\b/.test(source) } }
  }

  /** Compiles code whose specifiers are the names of modules that the engine has. */
  compileLinked(kind: CodeKind, name: string, source: string): Value {
    const flags = compileOnlyFlag | (kind === 'module' ? moduleFlag : 0)
    return this.withText(source, (text, length) =>
      this.withText(name, (file) => this.c.JS_Eval(this.context, text, length, file, flags)),
    )
  }

  /** Gives bytecode, or with other `flags` a value's serial form, to `use`, which must not keep it. */
  write<T>(value: Value, use: (bytes: Buffer) => T, flags = bytecodeFlag): T | undefined {
    const start = this.c.JS_WriteObject(this.context, this.scratch, value, flags)
    if (start === 0) return void this.free(this.takeException())
    const result = use(this.heap.subarray(start, start + this.heap.readUInt32LE(this.scratch)))
    this.release(start)
    return result
  }

  /** The same as `compile`, from bytecode. The engine does not check it, so it must be our compiler's. */
  read(bytecode: Uint8Array): Value {
    this.#imports = 'ignore'
    const code = this.withText(bytecode, (start, size) => this.c.JS_ReadObject(this.context, start, size, bytecodeFlag))
    this.#imports = 'link'
    return code
  }

  /** Says what a module's imports are, in order. The engine's own way searches all modules for each, recursively. */
  link(module: Value, targets: readonly Value[]): void {
    const heap = this.heap
    const fields = pointerOf(module)
    let request = heap.readUInt32LE(fields + moduleField.requests)
    for (const target of targets) {
      heap.writeUInt32LE(pointerOf(target), request + requestField.module)
      request += requestField.size
    }
    heap[fields + moduleField.isResolved] = 1
  }

  isEvaluating(module: Value): boolean {
    return this.heap[pointerOf(module) + moduleField.status] === status.evaluating
  }

  /**
   * A module that waited for another's top-level await stays marked as waiting once it is done, and whatever imports
   * it later hangs. This clears the mark, and returns whether the module is done.
   */
  settle(module: Value): boolean {
    const isDone = this.heap[pointerOf(module) + moduleField.status] === status.evaluated
    if (isDone) this.heap[pointerOf(module) + moduleField.isAsync] = 0
    return isDone
  }

  /** Takes over `code`. A script gives its value, and a module a promise. */
  evaluate(code: Value): Value {
    return this.c.JS_EvalFunction(this.context, code)
  }

  namespaceOf(module: Value): Value {
    return this.c.JS_GetModuleNamespace(this.context, pointerOf(module))
  }

  metaOf(module: Value): Value {
    return this.c.JS_GetImportMeta(this.context, pointerOf(module))
  }

  /** Returns false if a job threw. */
  runJobs(): boolean {
    for (;;) {
      const outcome = this.c.JS_ExecutePendingJob(this.runtime, this.scratch)
      if (outcome <= 0) return outcome === 0
    }
  }

  /** Pending is 0, fulfilled 1 and rejected 2. What is no promise gives -1. */
  stateOf(promise: Value): number {
    return this.c.JS_PromiseState(this.context, promise)
  }

  resultOf(promise: Value): Value {
    return this.c.JS_PromiseResult(this.context, promise)
  }

  /** A promise of `value`, once `promise` is fulfilled. Takes over `value`. */
  after(promise: Value, value: Value): Value {
    this.#list([value])
    const constant = this.c.JS_NewCFunctionData2(this.context, this.#constantFunction, 0, 0, 0, 1, this.scratch)
    const result = this.c.JS_PromiseThen(this.context, promise, constant, undefinedValue)
    this.free(constant, value)
    return result
  }

  /** Takes over `args`, of which there may be `mostArguments`. */
  call(callee: Value, args: readonly Value[]): Value {
    const { c, context } = this
    // The engine copies the list before any code runs.
    this.#list(args)
    const result = c.JS_Call(context, callee, undefinedValue, args.length, this.scratch)
    for (const value of args) c.JS_FreeValue(context, value)
    return result
  }

  /** `action` borrows its two arguments. */
  newFunction(name: string, action: (first: Value, second: Value) => Value): Value {
    const callback = (_context: number, _this: Value, _count: number, list: number) =>
      action(this.heap.readBigInt64LE(list), this.heap.readBigInt64LE(list + 8))
    const slot = this.callback('iviiii>v', callback)
    return this.withText(name, (text) => this.c.JS_NewCFunctionData2(this.context, slot, text, 2, 0, 0, 0))
  }

  newString(text: string): Value {
    return this.withText(text, (start, length) => this.c.JS_NewStringLen(this.context, start, length))
  }

  newArrayBuffer(bytes: Uint8Array): Value {
    return this.withText(bytes, (start, length) => this.c.JS_NewArrayBufferCopy(this.context, start, length))
  }

  property(object: Value, name: string): Value {
    return this.withText(name, (text) => this.c.JS_GetPropertyStr(this.context, object, text))
  }

  textOf(value: Value): string {
    const start = this.c.JS_ToCStringLen2(this.context, 0, value, 0)
    if (start === 0) return ''
    const text = this.textAt(start)
    this.c.JS_FreeCString(this.context, start)
    return text
  }

  /** Takes over `error`, and returns what a host function returns to throw it. */
  throw(error: Value): Value {
    return this.c.JS_Throw(this.context, error)
  }

  takeException(): Value {
    return this.c.JS_GetException(this.context)
  }

  keep(value: Value): Value {
    return this.c.JS_DupValue(this.context, value)
  }

  free(...values: Value[]): void {
    for (const value of values) this.c.JS_FreeValue(this.context, value)
  }

  onRejection(track: (promise: Value, reason: Value, isHandled: boolean) => void): void {
    const tracker = (_context: number, promise: Value, reason: Value, isHandled: number) =>
      track(promise, reason, isHandled !== 0)
    this.c.JS_SetHostPromiseRejectionTracker(this.runtime, this.callback('ivvii>', tracker), 0)
  }

  /** `load` answers `import()` in the code named `base`, with a promise of a namespace. */
  onImport(load: (base: string, request: StaticImport) => Value): void {
    const importer = (context: number, base: number, specifier: number, token: Value, attributes: Value) => {
      const promise = load(this.textAt(base), this.#toImport(specifier, attributes))
      const error = isException(promise) ? this.takeException() : undefinedValue
      this.c.JS_FinishDynamicImport(context, token, promise, error)
    }
    this.c.JS_SetDynamicImportFunc(this.runtime, this.callback('iiivvi>', importer), 0)
  }

  /**
   * `import { a } from 'm'; export { a }` means `export { a } from 'm'`. The engine takes it for a binding of the
   * module's own, and then drops the name as ambiguous where `export *` finds it in both modules.
   */
  #forwardExports(module: Value): void {
    const { c, context } = this
    const namespace = this.withText('*', (text) => c.JS_NewAtom(context, text))
    const heap = this.heap
    const read = (at: number): number => heap.readUInt32LE(at)
    const entries = (list: number, size: number): number[] =>
      Array.from(
        { length: read(pointerOf(module) + list + 4) },
        (_, index) => read(pointerOf(module) + list) + index * size,
      )
    const imports = entries(moduleField.imports, importField.size)
    const byVariable = new Map(imports.map((entry) => [read(entry + importField.variable), entry]))
    for (const entry of entries(moduleField.exports, exportField.size)) {
      const isLocal = read(entry + exportField.type) === exportType.local
      const imported = isLocal && byVariable.get(read(entry + exportField.variableOrRequest))
      if (!imported || read(imported + importField.name) === namespace) continue
      c.JS_FreeAtom(context, read(entry + exportField.localName))
      heap.writeUInt32LE(c.JS_DupAtom(context, read(imported + importField.name)), entry + exportField.localName)
      heap.writeUInt32LE(read(imported + importField.request), entry + exportField.variableOrRequest)
      heap.writeUInt32LE(exportType.indirect, entry + exportField.type)
    }
  }

  #list(values: readonly Value[]): void {
    if (this.#slots.length === 0) this.#slots = new BigInt64Array(this.heap.buffer, this.scratch, mostArguments)
    for (let index = 0; index < values.length; index++) this.#slots[index] = values[index] as Value
  }

  #toImport(specifier: number, attributes: Value): StaticImport {
    if (attributes === undefinedValue) return [this.textAt(specifier)]
    const json = this.c.JS_JSONStringify(this.context, attributes, undefinedValue, undefinedValue)
    const request: StaticImport = [this.textAt(specifier), JSON.parse(this.textOf(json))]
    this.free(json)
    return request
  }
}
