import { inspect, types as is } from 'node:util'
import { copyBytes, type EncodedData, errorFields, survivesUtf8, Tag, type Tree, toUtf16 } from './data-format.ts'
import { badArgument, LoaderError } from './errors.ts'
import { limits } from './limits.ts'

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
