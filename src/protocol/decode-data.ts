import { copyBytes, type EncodedData, errorFields, fromUtf16, Tag, type Tree } from './data-format.ts'
import { LoaderError } from './errors.ts'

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
