import type { ObjectSnapshot, PeekPromise, Property, Snapshot, Value } from '../contract.ts'
import { describeBuiltin } from './builtins.ts'

/** How much of a value will be shown, and so has to be copied. */
export interface Extent {
  depth: number
  maxArrayLength: number
  showHidden: boolean
}

export interface Inspector {
  inspect(value: unknown, options?: object): string
  peekPromise?: PeekPromise
}

const INSPECT = Symbol.for('nodejs.util.inspect.custom')

/** Finding a typed array's named properties means listing every index, at many times the array's own size. */
const MAX_LISTED_LENGTH = 65_536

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

function isRevokedProxy(object: object): boolean {
  try {
    Array.isArray(object)
    return false
  } catch {
    return true
  }
}

function descriptorOf(object: object, key: PropertyKey): PropertyDescriptor {
  try {
    return Object.getOwnPropertyDescriptor(object, key) ?? {}
  } catch {
    // An export of a module that is still waiting on a cycle.
    return { value: { [INSPECT]: () => '<uninitialized>' }, enumerable: true }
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
  if (kind === 'TypedArray' && (object as Uint8Array).length > MAX_LISTED_LENGTH) return []
  const keys = Reflect.ownKeys(object)
  if (kind !== 'Array' && kind !== 'TypedArray') return keys
  // Indices come first.
  const named = keys.findLastIndex(isIndex) + 1
  return [...keys.slice(0, kind === 'Array' ? Math.min(named, limit) : 0), ...keys.slice(named)]
}

/** Copies what Node would show of `root`. Breadth first, so each object is met at its least depth. */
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
    if (isObject(value)) {
      if (!indices.has(value)) indices.set(value, firstIndex + queue.push([value, depth]) - 1)
      return ['object', indices.get(value)]
    }
    if (typeof value === 'undefined') return ['undefined']
    if (typeof value === 'bigint') return ['bigint', `${value}`]
    if (typeof value === 'symbol') return ['symbol', value.description ?? '']
    if (Object.is(value, -0)) return ['number', '-0']
    return typeof value === 'number' && !Number.isFinite(value) ? ['number', `${value}`] : (value as Value)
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
    const custom: unknown = Reflect.get(object, INSPECT)
    if (typeof custom === 'function' && object.constructor?.prototype !== object) {
      const options = { ...extent, depth, stylize: (text: string) => text }
      const shown: unknown = custom.call(object, depth, options, inspector.inspect)
      if (shown !== object) return showing(isObject(shown) ? encode(shown, depth) : String(shown))
    }
    // Node reads one item more than it shows, to choose the alignment.
    const limit = depth < 0 ? 0 : extent.maxArrayLength + 1
    const [kind, contents] = describeBuiltin(object, limit, inspector.peekPromise)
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
