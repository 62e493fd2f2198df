// Copies what Node would show of a value, for globals/revive.ts. Unlike a copy of data, it stops at a depth, calls no
// getter, and keeps classes, functions and symbols.
import { kindOf } from '../../../protocol/tagged.ts'
import { orNothing } from '../../../system/or-nothing.ts'
import type { Natives } from '../contract.ts'
import { bytesToText, packPrimitive } from '../values.ts'
import { inspectSymbol } from './parts.ts'

/** `object` is an index into the snapshot's objects. */
type Value = ReturnType<typeof packPrimitive> | { object: number | undefined } | { symbol: string }

type Property = [key: Value, value: Value, enumerable: boolean, accessors?: [get: boolean, set: boolean]]

interface ObjectSnapshot {
  /** Which built-in it is, whatever its class. */
  kind: string
  /** What that built-in holds: a date's time, a map's entries. */
  contents: Value[]
  /** Null without a prototype, empty if no prototype has a named constructor. */
  className: string | null
  tag?: string
  properties: Property[]
}

export interface Snapshot {
  values: Value[]
  objects: ObjectSnapshot[]
}

/** How much of a value will be shown, and so has to be copied. */
export interface Extent {
  depth: number
  maxArrayLength: number
  showHidden: boolean
  customInspect: boolean
}

interface Inspector {
  inspect(value: unknown, options?: object): string
  natives: Natives
}

/** Finding a typed array's named properties means listing every index, at many times the array's own size. */
const longestListed = 65_536
const uninitialized = {}

export const isObject = (value: unknown): value is object =>
  (typeof value === 'object' && value !== null) || typeof value === 'function'

const isIndex = (key: string | symbol): boolean => typeof key === 'string' && `${Number(key) >>> 0}` === key

const isEnumerable = (object: object, key: PropertyKey): boolean =>
  Object.prototype.propertyIsEnumerable.call(object, key)

const showing = (shown: Value): ObjectSnapshot => ({
  kind: 'Custom',
  contents: [shown],
  className: 'Object',
  properties: [],
})

/** Only such an object makes `Array.isArray` throw. */
const isRevokedProxy = (object: object): boolean => orNothing(() => Array.isArray(object)) === undefined

function descriptorOf(object: object, key: PropertyKey): PropertyDescriptor {
  try {
    return Object.getOwnPropertyDescriptor(object, key) ?? {}
  } catch {
    // An export of a module that is still waiting on a cycle.
    return { value: uninitialized, enumerable: true }
  }
}

function classNameOf(object: object): string | null {
  for (let holder: object | null = object; holder; holder = Object.getPrototypeOf(holder)) {
    const type = Object.getOwnPropertyDescriptor(holder, 'constructor')?.value
    if (typeof type === 'function' && type.name && isObject(type.prototype) && object instanceof type) {
      return String(type.name)
    }
  }
  return Object.getPrototypeOf(object) === null ? null : ''
}

/** QuickJS's stacks hold only the frames, where V8's begin with the name and message. */
function stackOf(error: Error): unknown {
  const { stack } = error
  if (typeof stack !== 'string' || !stack.startsWith('    at ')) return stack
  return `${Error.prototype.toString.call(error)}\n${stack.trimEnd()}`
}

function keysOf(object: object, kind: string, limit: number): (string | symbol)[] {
  if (kind === 'TypedArray' && (object as Uint8Array).length > longestListed) return []
  const keys = Reflect.ownKeys(object)
  if (kind !== 'Array' && kind !== 'TypedArray') return keys
  // Indices come first.
  const named = keys.findLastIndex(isIndex) + 1
  return [...keys.slice(0, kind === 'Array' ? Math.min(named, limit) : 0), ...keys.slice(named)]
}

/** Which built-in an object is, and what it holds that is not a property. */
type Builtin = [kind: string, contents: unknown[]]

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

function describe(value: object, limit: number, [, stateOf, resultOf]: Natives): Builtin {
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
    return ['TypedArray', [Reflect.get(Uint8Array.prototype, Symbol.toStringTag, array), array.length, ...items]]
  }
  if (value instanceof ArrayBuffer || value instanceof SharedArrayBuffer) {
    return ['ArrayBuffer', [value.byteLength, bytesToText(new Uint8Array(value.slice(0, Math.max(limit, 1))))]]
  }
  if (value instanceof Promise && stateOf(value)) return ['Promise', [stateOf(value), resultOf(value)]]
  if (value instanceof WeakMap) return ['WeakMap', []]
  if (value instanceof WeakSet) return ['WeakSet', []]
  if (value instanceof WeakRef) return ['WeakRef', [value.deref()]]
  for (const { prototype } of [Number, String, Boolean, BigInt, Symbol]) {
    if (Object.prototype.isPrototypeOf.call(prototype, value))
      return ['Boxed', [Reflect.apply(prototype.valueOf, value, [])]]
  }
  const tag = kindOf(value)
  return [tag === 'Arguments' || (tag === 'Module' && !Object.getPrototypeOf(value)) ? tag : 'Object', []]
}

/** Breadth first, so each object is met at its least depth. */
export function addToSnapshot(
  { values, objects }: Snapshot,
  root: unknown,
  extent: Extent,
  inspector: Inspector,
): void {
  const queue: [object: object, depth: number][] = []
  const indices = new Map<object, number>()
  const firstIndex = objects.length

  function encode(value: unknown, depth: number): Value {
    if (!isObject(value)) return typeof value === 'symbol' ? { symbol: value.description ?? '' } : packPrimitive(value)
    if (!indices.has(value)) indices.set(value, firstIndex + queue.push([value, depth]) - 1)
    return { object: indices.get(value) }
  }

  function copyProperties(object: object, kind: string, depth: number, limit: number): Property[] {
    const properties: Property[] = []
    // Past the last level, Node looks only at whether there is anything to show.
    const encodeMember = (value: unknown) => (depth < 0 && isObject(value) ? null : encode(value, depth - 1))
    for (const key of keysOf(object, kind, limit)) {
      const { value, get, set, enumerable = false } = descriptorOf(object, key)
      const isShown = enumerable || extent.showHidden || (kind === 'Error' && (key === 'cause' || key === 'errors'))
      if (!isShown) continue
      const name = encode(key, 0)
      properties.push(get || set ? [name, null, enumerable, [!!get, !!set]] : [name, encodeMember(value), enumerable])
      if (depth < 0 && kind !== 'Error') break
    }
    if (kind === 'Error') {
      const error = object as Error
      for (const [key, value] of Object.entries({ stack: stackOf(error), message: error.message, name: error.name })) {
        properties.push([key, encodeMember(value), isEnumerable(error, key)])
      }
    }
    return properties
  }

  function copy(object: object, depth: number): ObjectSnapshot {
    if (isRevokedProxy(object)) return showing('<Revoked Proxy>')
    if (object === uninitialized) return showing('<uninitialized>')
    const custom: unknown = extent.customInspect && Reflect.get(object, inspectSymbol)
    if (typeof custom === 'function' && object.constructor?.prototype !== object) {
      const options = { ...extent, depth, stylize: (text: string) => text }
      const shown: unknown = custom.call(object, depth, options, inspector.inspect)
      if (shown !== object) return showing(isObject(shown) ? encode(shown, depth) : String(shown))
    }
    // Node reads one item more than it shows, to choose the alignment.
    const limit = depth < 0 ? 0 : extent.maxArrayLength + 1
    // It may inherit from a built-in without being one.
    const [kind, contents] = orNothing(() => describe(object, limit, inspector.natives)) ?? ['Object', []]
    const tag: unknown = Reflect.get(object, Symbol.toStringTag)
    return {
      kind,
      contents: contents.map((item) => encode(item, depth - 1)),
      className: classNameOf(object),
      tag: typeof tag === 'string' && kind !== 'Module' && !isEnumerable(object, Symbol.toStringTag) ? tag : undefined,
      properties: copyProperties(object, kind, depth, limit),
    }
  }

  values.push(encode(root, extent.depth))
  for (const [object, depth] of queue) objects.push(copy(object, depth))
}
