// Copies values between host and guest as JSON. The same code runs on both sides.

/** JSON's own primitives stand for themselves; all else is a tag and its content. */
export type Encoded = null | boolean | number | string | [tag: string, content?: unknown]

export type AnyFunction = (...args: unknown[]) => unknown

const views = {
  Uint8Array,
  Uint8ClampedArray,
  Int8Array,
  Uint16Array,
  Int16Array,
  Uint32Array,
  Int32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
  DataView,
}

function bytesToText(bytes: Uint8Array): string {
  const pieces: string[] = []
  for (let at = 0; at < bytes.length; at += 4096) pieces.push(String.fromCharCode(...bytes.subarray(at, at + 4096)))
  return pieces.join('')
}

function textToBuffer(text: string): ArrayBuffer {
  const bytes = new Uint8Array(text.length)
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at)
  return bytes.buffer
}

function refuse(value: unknown): never {
  throw new TypeError(`A ${typeof value} cannot be copied between host and guest`)
}

/** `substitute` decides what becomes of a function or a symbol. */
export function encode(root: unknown, substitute: (value: unknown, holder: unknown) => Encoded = refuse): Encoded {
  const seen = new Map<object, number>()
  const visit = (value: unknown, holder?: unknown): Encoded => {
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value
    if (value === undefined) return ['undefined']
    if (Object.is(value, -0)) return ['number', '-0']
    if (typeof value === 'number') return Number.isFinite(value) ? value : ['number', String(value)]
    if (typeof value === 'bigint') return ['bigint', String(value)]
    if (typeof value !== 'object') return substitute(value, holder)
    if (seen.has(value)) return ['seen', seen.get(value)]
    seen.set(value, seen.size)
    if (Array.isArray(value)) return ['array', Array.from(value, (item) => visit(item, value))]
    if (value instanceof Set) return ['set', Array.from(value, (item) => visit(item))]
    if (value instanceof Map) return ['map', Array.from(value, ([key, item]) => [visit(key), visit(item)])]
    if (value instanceof Date) return ['date', String(value.getTime())]
    if (value instanceof RegExp) return ['regexp', [value.source, value.flags]]
    if (value instanceof ArrayBuffer) return ['buffer', bytesToText(new Uint8Array(value))]
    if (ArrayBuffer.isView(value)) {
      const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
      return ['view', [Reflect.get(value, Symbol.toStringTag), bytesToText(bytes)]]
    }
    const isError = value instanceof Error
    const keys = isError ? new Set(['name', 'message', ...Object.keys(value)]) : Object.keys(value)
    return [isError ? 'error' : 'object', Array.from(keys, (key) => [key, visit(Reflect.get(value, key), value)])]
  }
  return visit(root)
}

/** `revive` makes a function from what `substitute` put in its place. */
export function decode(root: Encoded, revive?: (content: unknown) => AnyFunction): unknown {
  const seen: unknown[] = []
  const remember = <T>(value: T): T => {
    seen.push(value)
    return value
  }
  const visit = (encoded: Encoded): unknown => {
    if (!Array.isArray(encoded)) return encoded
    const [tag, content] = encoded
    switch (tag) {
      case 'number':
        return Number(content)
      case 'bigint':
        return BigInt(content as string)
      case 'seen':
        return seen[Number(content)]
      case 'function':
        return revive?.(content)
      case 'date':
        return remember(new Date(Number(content)))
      case 'regexp':
        return remember(new RegExp(...(content as [string, string])))
      case 'buffer':
        return remember(textToBuffer(String(content)))
      case 'view': {
        const [name, text] = content as ['Uint8Array', string]
        return remember(new (Object.hasOwn(views, name) ? views[name] : Uint8Array)(textToBuffer(String(text))))
      }
      case 'array': {
        const array = remember<unknown[]>([])
        for (const item of content as Encoded[]) array.push(visit(item))
        return array
      }
      case 'set': {
        const set = remember(new Set())
        for (const item of content as Encoded[]) set.add(visit(item))
        return set
      }
      case 'map': {
        const map = remember(new Map())
        for (const [key, item] of content as [Encoded, Encoded][]) map.set(visit(key), visit(item))
        return map
      }
      case 'error':
      case 'object': {
        const object = remember(tag === 'error' ? new Error() : {})
        // Defined, not assigned, so that `__proto__` is a key like any other.
        for (const [key, item] of content as [string, Encoded][]) {
          Object.defineProperty(object, key, {
            value: visit(item),
            writable: true,
            enumerable: true,
            configurable: true,
          })
        }
        return object
      }
      default:
        return undefined
    }
  }
  return visit(root)
}
