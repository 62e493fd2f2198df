// Serialisable values travel as a tree of values that msgpackr carries exactly. Anything else is tagged here or refused,
// because msgpackr alone silently changes -0, `__proto__` keys, lone surrogates, URLs, functions and more.
import { inspect, types as is } from 'node:util'
import { badArgument, LoaderError } from './errors.ts'
import { limits } from './limits.ts'

export type Tree = null | boolean | number | string | Uint8Array | Tree[]

/** `null` stands for `undefined`, so that the common case costs one byte. */
export type EncodedData = [Tree] | null

/** Recordings hold these numbers, so a new tag goes at the end. */
export enum Tag {
  Undefined,
  NegativeZero,
  BigInt,
  Utf16,
  Reference,
  Array,
  Object,
  BareObject,
  Map,
  Set,
  Date,
  RegExp,
  Url,
  Binary,
  Error,
}

/** Whether text survives UTF-8: lone surrogates do not, and decoders drop a leading byte order mark. */
export const survivesUtf8 = (text: string): boolean => text.isWellFormed() && text.charCodeAt(0) !== 0xfeff
export const toUtf16 = (text: string): Uint8Array => Buffer.from(text, 'utf16le')
export const fromUtf16 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('utf16le')

/** Not enumerable on an error, and yet what matters most. */
export const errorFields = ['name', 'message', 'stack', 'code', 'cause', 'errors']

/** A view of the bytes of a buffer or of another view. */
export function bytesOf(value: ArrayBuffer | ArrayBufferView): Uint8Array {
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value)
}

export const copyBytes = (value: object): Uint8Array<ArrayBuffer> => bytesOf(value as ArrayBuffer).slice()

/** Throws if any part cannot be serialised, with that part's path, starting from `name`. */
export function encodeData(value: unknown, name = 'data'): EncodedData {
  return value === undefined ? null : [new Encoder(name).encode(value, false)]
}

/** Never throws: a part of a thrown value that cannot be serialised becomes its description. */
export function encodeThrown(value: unknown): EncodedData {
  return [new Encoder('error').encode(value, true)]
}

class Encoder {
  readonly #ids = new Map<object, number>()
  readonly #path: (string | number)[] = []
  readonly #name: string

  constructor(name: string) {
    this.#name = name
  }

  encode(value: unknown, lenient: boolean): Tree {
    switch (typeof value) {
      case 'undefined':
        return [Tag.Undefined]
      case 'boolean':
        return value
      case 'number':
        return Object.is(value, -0) ? [Tag.NegativeZero] : value
      case 'bigint':
        return [Tag.BigInt, String(value)]
      case 'string':
        return survivesUtf8(value) ? value : [Tag.Utf16, toUtf16(value)]
      case 'object':
        return value === null ? null : this.#object(value, lenient)
      default:
        return this.#refuse(value, `a ${typeof value}`, lenient)
    }
  }

  #object(value: object, lenient: boolean): Tree {
    const seen = this.#ids.get(value)
    if (seen !== undefined) return [Tag.Reference, seen]
    if (this.#path.length >= limits.dataDepth) {
      if (lenient) return '…'
      const message = `${this.#name} is nested more than ${limits.dataDepth} levels deep`
      throw new LoaderError(message, { code: 'ERR_LIMIT_EXCEEDED' })
    }
    const tag = tagOf(value)
    if (typeof tag === 'string') return this.#refuse(value, tag, lenient)
    const id = this.#ids.size
    this.#ids.set(value, id)
    return [tag, id, ...this.#parts(tag, value, lenient)]
  }

  #parts(tag: Tag, value: object, lenient: boolean): Tree[] {
    const child = (key: string | number, read: () => unknown): Tree => {
      this.#path.push(key)
      const tree = this.encode(lenient ? readSafely(read) : read(), lenient)
      this.#path.pop()
      return tree
    }
    const fields = (keys: Iterable<string>): Tree[] =>
      [...keys].flatMap((key) => [this.encode(key, lenient), child(key, () => Reflect.get(value, key))])
    switch (tag) {
      case Tag.Array:
      case Tag.Set:
        return Array.from(value as Iterable<unknown>, (item, index) => child(index, () => item))
      case Tag.Map:
        return [...(value as Map<unknown, unknown>)].flatMap(([key, item], index) => {
          const label = typeof key === 'string' ? key : index
          return [child(label, () => key), child(label, () => item)]
        })
      case Tag.Date:
        return [(value as Date).getTime()]
      case Tag.RegExp:
        return fields(['source', 'flags'])
      case Tag.Url:
        return [(value as URL).href]
      case Tag.Binary:
        return [Buffer.isBuffer(value) ? 'Buffer' : Reflect.get(value, Symbol.toStringTag), copyBytes(value)]
      case Tag.Error:
        return fields(new Set([...errorFields.filter((key) => key in value), ...Object.keys(value)]))
      default:
        return fields(Object.keys(value))
    }
  }

  #refuse(value: unknown, what: string, lenient: boolean): Tree {
    if (lenient) return String(readSafely(() => inspect(value, { depth: 0 }))).toWellFormed()
    const steps = this.#path.map((key) => (/^[a-z_$][\w$]*$/i.test(`${key}`) ? `.${key}` : `[${JSON.stringify(key)}]`))
    const message = `${this.#name}${steps.join('')} is ${what}, which cannot be serialised`
    throw badArgument(message)
  }
}

/** The tag for an object, or what it is if it has none. */
function tagOf(value: object): Tag | string {
  if (Array.isArray(value)) {
    return Object.keys(value).length === value.length ? Tag.Array : 'an array with holes or named properties'
  }
  const prototype: object | null = Object.getPrototypeOf(value)
  // Not compared with Object.prototype, so that objects from a `vm` context pass.
  if (prototype === null || (Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, 'isPrototypeOf'))) {
    if (Object.getOwnPropertySymbols(value).length > 0) return 'an object with symbol keys'
    return prototype ? Tag.Object : Tag.BareObject
  }
  if (is.isMap(value)) return Tag.Map
  if (is.isSet(value)) return Tag.Set
  if (is.isDate(value)) return Tag.Date
  if (is.isRegExp(value)) return Tag.RegExp
  if (value instanceof URL) return Tag.Url
  if (value instanceof Error || is.isNativeError(value)) return Tag.Error
  if (ArrayBuffer.isView(value)) return is.isSharedArrayBuffer(value.buffer) ? 'a view of shared memory' : Tag.Binary
  return is.isArrayBuffer(value) ? Tag.Binary : `an instance of ${value.constructor?.name || 'a class'}`
}

function readSafely(read: () => unknown): unknown {
  try {
    return read()
  } catch {
    return '[unreadable]'
  }
}

const errorClasses: Record<string, ErrorConstructor> = { RangeError, ReferenceError, SyntaxError, TypeError, URIError }

/** Makes a new copy on every call. */
export function decodeData(data: EncodedData): unknown {
  return data === null ? undefined : decode(data[0], [])
}

function decode(tree: Tree, objects: unknown[]): unknown {
  if (!Array.isArray(tree)) return tree
  const [tag, first, ...parts] = tree
  const remember = <T>(object: T): T => {
    objects[first as number] = object
    return object
  }
  const fill = <T>(object: T, add: (object: T, key: unknown, value: unknown) => void): T => {
    remember(object)
    for (let i = 0; i < parts.length; i += 2) {
      add(object, decode(parts[i] as Tree, objects), decode(parts[i + 1] as Tree, objects))
    }
    return object
  }
  switch (tag as Tag) {
    case Tag.Undefined:
      return undefined
    case Tag.NegativeZero:
      return -0
    case Tag.BigInt:
      return BigInt(first as string)
    case Tag.Utf16:
      return fromUtf16(first as Uint8Array)
    case Tag.Reference:
      return objects[first as number]
    case Tag.Array: {
      const array = remember<unknown[]>([])
      for (const part of parts) array.push(decode(part, objects))
      return array
    }
    case Tag.Set: {
      const set = remember(new Set())
      for (const part of parts) set.add(decode(part, objects))
      return set
    }
    case Tag.Object:
    case Tag.BareObject:
      return fill(tag === Tag.Object ? {} : Object.create(null), (object, key, value) => define(object, key, value))
    case Tag.Map:
      return fill(new Map(), (map, key, value) => map.set(key, value))
    case Tag.Date:
      return remember(new Date(parts[0] as number))
    case Tag.RegExp:
      return remember(new RegExp(decode(parts[1] as Tree, objects) as string, parts[3] as string))
    case Tag.Url:
      return remember(new URL(parts[0] as string))
    case Tag.Binary:
      return remember(decodeBinary(parts[0] as string, copyBytes(parts[1] as Uint8Array).buffer))
    case Tag.Error:
      return fill(newError(String(parts[1])), (error, key, value) =>
        define(error, key, value, key === 'code' || !errorFields.includes(key as string)),
      )
  }
}

/** Assignment would take a `__proto__` key for the prototype. */
function define(object: object, key: unknown, value: unknown, enumerable = true): void {
  Object.defineProperty(object, key as string, { value, enumerable, writable: true, configurable: true })
}

function newError(name: string): Error {
  if (name === 'LoaderError') return new LoaderError('', { code: '' })
  return Object.hasOwn(errorClasses, name) ? new (errorClasses[name] as ErrorConstructor)() : new Error()
}

function decodeBinary(kind: string, buffer: ArrayBuffer): unknown {
  if (kind === 'ArrayBuffer') return buffer
  if (kind === 'Buffer') return Buffer.from(buffer)
  if (!/^(\w+\d\w*Array|DataView)$/.test(kind)) throw new TypeError(`${kind} is not a kind of binary data`)
  return new (Reflect.get(globalThis, kind) as Uint8ArrayConstructor)(buffer)
}
