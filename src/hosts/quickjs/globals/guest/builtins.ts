import type { PeekPromise } from '../contract.ts'
import { packBytes } from './bytes.ts'

/** Which built-in an object is, and what it holds that is not a property. */
export type Builtin = [kind: string, contents: unknown[]]

const read = <Result>(prototype: object, name: PropertyKey, object: object): Result =>
  Reflect.get(prototype, name, object)

function describeFunction(value: object): Builtin {
  const { name } = value as { name: unknown }
  const ownName = typeof name === 'string' ? name : ''
  if (/^class[\s{]/.test(Function.prototype.toString.call(value))) {
    return ['Class', [ownName, `${Object.getPrototypeOf(value)?.name ?? ''}`]]
  }
  const tag = String(Reflect.get(value, Symbol.toStringTag))
  return [/^(Async)?(Generator)?Function$/.test(tag) ? tag : 'Function', [ownName]]
}

/** Only the first entries are shown; the others are distinct fillers, there to be counted. */
function entriesOf(collection: Map<unknown, unknown> | Set<unknown>, limit: number): unknown[] {
  const isMap = collection instanceof Map
  const items: unknown[] = []
  let count = 0
  const add = (value: unknown, key: unknown): void => {
    const isShown = count++ < limit
    items.push(isShown ? key : `\0${count}`)
    if (isMap) items.push(isShown ? value : 0)
  }
  Reflect.apply((isMap ? Map : Set).prototype.forEach, collection, [add])
  return items
}

function describe(value: object, limit: number, peekPromise?: PeekPromise): Builtin {
  if (typeof value === 'function') return describeFunction(value)
  if (Array.isArray(value)) return ['Array', [value.length]]
  if (value instanceof Error) return ['Error', []]
  if (value instanceof Map) return ['Map', entriesOf(value, limit)]
  if (value instanceof Set) return ['Set', entriesOf(value, limit)]
  if (value instanceof Date) return ['Date', [Date.prototype.getTime.call(value)]]
  if (value instanceof RegExp) return ['RegExp', [value.source, value.flags]]
  if (value instanceof DataView) return ['DataView', [value.buffer, value.byteOffset, value.byteLength]]
  if (ArrayBuffer.isView(value)) {
    const array = value as Uint8Array
    const items = Array.from({ length: Math.min(array.length, limit) }, (_, at) => array[at])
    return ['TypedArray', [read(Uint8Array.prototype, Symbol.toStringTag, array), array.length, ...items]]
  }
  if (value instanceof ArrayBuffer || value instanceof SharedArrayBuffer) {
    return ['ArrayBuffer', [value.byteLength, packBytes(value.slice(0, Math.max(limit, 1)))]]
  }
  if (value instanceof Promise) return ['Promise', peekPromise ? peekPromise(value) : ['unknown']]
  if (value instanceof WeakMap) return ['WeakMap', []]
  if (value instanceof WeakSet) return ['WeakSet', []]
  if (value instanceof WeakRef) return ['WeakRef', [value.deref()]]
  for (const { prototype } of [Number, String, Boolean, BigInt, Symbol]) {
    if (Object.prototype.isPrototypeOf.call(prototype, value))
      return ['Boxed', [Reflect.apply(prototype.valueOf, value, [])]]
  }
  const tag = Object.prototype.toString.call(value).slice('[object '.length, -1)
  return [tag === 'Arguments' || (tag === 'Module' && !Object.getPrototypeOf(value)) ? tag : 'Object', []]
}

export function describeBuiltin(value: object, limit: number, peekPromise?: PeekPromise): Builtin {
  try {
    return describe(value, limit, peekPromise)
  } catch {
    // It inherits from a built-in without being one.
    return ['Object', []]
  }
}
