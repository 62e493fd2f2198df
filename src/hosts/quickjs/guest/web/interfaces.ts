// What Web IDL asks of every class and method.
import { bytesOf, defineField } from '../../../../protocol/tagged.ts'
import { checkCallback, inspectSymbol, typeError } from '../parts.ts'

/** The method by which `structuredClone` copies an instance. It is null on a class that cannot be copied. */
export const cloneSymbol = /* @__PURE__ */ Symbol.for('loadline.clone')

/** The first argument of a constructor that programs may not call. */
export const internal = /* @__PURE__ */ Symbol('internal')

export function checkInternal(token: unknown): void {
  if (token !== internal) throw typeError('Illegal constructor', 'ERR_ILLEGAL_CONSTRUCTOR')
}

export function checkCount(args: { length: number }, least: number): void {
  if (args.length >= least) return
  throw typeError(`${least} argument${least > 1 ? 's' : ''} must be given, but got ${args.length}`, 'ERR_MISSING_ARGS')
}

export function toDictionary<T extends object>(value: T | null | undefined): Partial<T> {
  if (value === undefined || value === null || Object(value) === value) return value ?? {}
  throw typeError(`The options must be an object. Received ${typeof value}`)
}

export function toSequence<T>(value: Iterable<T>): T[] {
  if (Object(value) === value && Symbol.iterator in value) return [...value]
  throw typeError(`Expected an iterable object. Received ${typeof value}`)
}

export const toText = (value: unknown): string => (`${value}` as string & { toWellFormed(): string }).toWellFormed()

export const isBinary = (value: unknown): value is ArrayBuffer | ArrayBufferView =>
  value instanceof ArrayBuffer || ArrayBuffer.isView(value)

export function concat(chunks: (ArrayBuffer | ArrayBufferView)[]): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0))
  let at = 0
  for (const chunk of chunks) {
    bytes.set(bytesOf(chunk), at)
    at += chunk.byteLength
  }
  return bytes
}

/** Gives a class a property for each name, which can only be read. */
export function defineGetters<Instance>(
  { prototype }: { prototype: Instance },
  names: string,
  read: (instance: Instance, name: never) => unknown,
): void {
  for (const name of names.split(' ')) {
    function get(this: Instance): unknown {
      return read(this, name as never)
    }
    Object.defineProperty(prototype, name, { get, configurable: true })
  }
}

export function defineConstants(owner: { prototype: object }, constants: Record<string, number>): void {
  for (const [name, value] of Object.entries(constants)) {
    for (const holder of [owner, owner.prototype]) Object.defineProperty(holder, name, { value, enumerable: true })
  }
}

/** Gives a class that has `entries` the other ways to go through its pairs. */
export function iterateByEntries({ prototype }: { prototype: { entries(): Iterable<[string, unknown]> } }): void {
  const { entries } = prototype
  Object.assign(prototype, {
    *keys() {
      for (const [name] of entries.call(this)) yield name
    },
    *values() {
      for (const [, value] of entries.call(this)) yield value
    },
    forEach(callback: (...args: unknown[]) => void, thisArg?: unknown) {
      checkCallback(callback)
      for (const [name, value] of entries.call(this)) callback.call(thisArg, value, name, this)
    },
  })
  defineField(prototype, Symbol.iterator, entries)
}

type Inspect = (value: unknown, options: object) => string

/** Makes classes look like the platform's. `shown` has the properties that `console.log` prints of each, or gives them. */
export function expose<Classes extends Record<string, { prototype: object }>>(
  classes: Classes,
  shown: { [Name in keyof Classes]?: string | ((instance: Classes[Name]['prototype']) => object) } = {},
): Classes {
  for (const [name, owner] of Object.entries(classes)) {
    const { prototype } = owner
    // A bundler renames classes.
    Object.defineProperty(owner, 'name', { value: name })
    for (const key of Object.getOwnPropertyNames(prototype)) {
      if (key !== 'constructor') Object.defineProperty(prototype, key, { enumerable: true })
    }
    Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true })
    if (!(cloneSymbol in prototype)) defineField(prototype, cloneSymbol, null)
    const fields = shown[name]
    if (!fields) continue
    defineField(prototype, inspectSymbol, function (this: object, depth: number, options: object, inspect: Inspect) {
      if (depth < 0) return `[${this.constructor.name}]`
      const values =
        typeof fields === 'string'
          ? Object.fromEntries(fields.split(' ').map((key) => [key, Reflect.get(this, key)]))
          : fields(this)
      return `${this.constructor.name} ${inspect(values, options)}`
    })
  }
  return classes
}
