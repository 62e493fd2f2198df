// Builds inert values that `util.inspect` prints as it would the guest's, from a snapshot by guest/snapshot.ts.
import { type Guard, Tag, viewClass } from '../../../protocol/tagged.ts'
import { type Packed, unpack } from '../values.ts'
import { asBytes, asCount, asList, asPrimitive, asRecord, asText, oneOf } from './arguments.ts'

/** Stand-in buffers are as long as the guest's, but only their first bytes are touched and so take memory. */
const mostBufferBytes = 2 ** 31

const inspectSymbol = Symbol.for('nodejs.util.inspect.custom')
const ignore = (): void => {}
const named = <T extends object>(target: T, name: unknown): T =>
  Object.defineProperty(target, 'name', { value: asText(name) })
const shownAs = (show: () => unknown): object => ({ [inspectSymbol]: show })

/** Makes an empty stand-in. `contents` is a function as it may name objects, which are made on demand. */
type Maker = (contents: () => unknown[], allocate: (bytes: number) => ArrayBuffer) => object

const makers: Record<string, Maker> = {
  Object: () => ({}),
  // Without its prototype, this prints as a module's namespace does.
  Module: () => new (class Module {})(),
  Arguments: () =>
    (function () {
      // biome-ignore lint/complexity/noArguments: nothing else prints as [Arguments]
      return arguments
    })(),
  Array(contents) {
    // Unlike setting the length, this allocates nothing for the holes.
    const array: unknown[] = []
    const length = asCount(contents()[0])
    if (length > 0) {
      array[length - 1] = undefined
      delete array[length - 1]
    }
    return array
  },
  TypedArray(contents, allocate) {
    const [type, length, ...items] = contents()
    const View = viewClass(type === 'Float16Array' ? 'Float32Array' : asText(type))
    const array = new View(allocate(asCount(length) * View.BYTES_PER_ELEMENT))
    array.set(items as number[])
    return array
  },
  ArrayBuffer(contents, allocate) {
    const [length, start] = contents()
    const buffer = allocate(asCount(length))
    new Uint8Array(buffer).set(asBytes(start))
    return buffer
  },
  DataView(contents) {
    const [buffer, offset, length] = contents()
    return new DataView(buffer as ArrayBuffer, asCount(offset), asCount(length))
  },
  Map: () => new Map(),
  Set: () => new Set(),
  WeakMap: () => new WeakMap(),
  WeakSet: () => new WeakSet(),
  WeakRef: (contents) => new WeakRef(Object(contents()[0])),
  Date: (contents) => new Date(Number(contents()[0])),
  RegExp(contents) {
    const [source, flags] = contents()
    return new RegExp(asText(source), asText(flags))
  },
  Boxed: (contents) => Object(contents()[0]),
  Error: () => Object.defineProperty(new Error(), 'stack', { value: '' }),
  Promise(contents) {
    const [state, result] = contents()
    const promise = new Promise((resolve, reject) => {
      if (state === 'fulfilled') resolve(result)
      else if (state === 'rejected') reject(result)
    })
    promise.catch(ignore)
    // Async hooks hang the host's context on every promise, and it would be printed.
    for (const key of Object.getOwnPropertySymbols(promise)) Reflect.deleteProperty(promise, key)
    return promise
  },
  Function: (contents) => named(() => {}, contents()[0]),
  AsyncFunction: (contents) => named(async () => {}, contents()[0]),
  GeneratorFunction: (contents) => named(function* () {}, contents()[0]),
  AsyncGeneratorFunction: (contents) => named(async function* () {}, contents()[0]),
  Class(contents) {
    const [name, parent] = contents()
    return Object.setPrototypeOf(
      named(class {}, name),
      named(() => {}, parent),
    )
  },
  Custom(contents) {
    const [shown] = contents()
    return shownAs(() => shown)
  },
}

function fill(collection: object, items: unknown[]): void {
  if (collection instanceof Set) for (const item of items) collection.add(item)
  if (collection instanceof Map) for (let at = 0; at < items.length; at += 2) collection.set(items[at], items[at + 1])
}

function classify(object: object, className: unknown, tag: unknown): void {
  if (className === null || className === '') {
    Object.setPrototypeOf(object, className === null ? null : Object.create(null))
  } else if (className !== object.constructor.name) {
    const StandIn = named(class {}, className)
    Object.setPrototypeOf(StandIn.prototype, Object.getPrototypeOf(object))
    Object.setPrototypeOf(object, StandIn.prototype)
  }
  if (tag !== undefined && tag !== Reflect.get(object, Symbol.toStringTag)) {
    Object.defineProperty(object, Symbol.toStringTag, { value: asText(tag), configurable: true })
  }
}

/** No text of the guest's is evaluated, and its symbols become new ones, so it cannot hook into the inspection. */
export function revive(snapshot: unknown, guard: Guard): unknown[] {
  const { values, objects = [] } = asRecord(snapshot)
  const sent = asList(objects)
  const made = new Map<number, object>()
  const unfinished: (() => void)[] = []
  let allocated = 0

  function allocate(bytes: number): ArrayBuffer {
    allocated = asCount(allocated + bytes, mostBufferBytes)
    return new ArrayBuffer(bytes)
  }

  function addProperty(object: object, property: unknown): void {
    const [key, value, enumerable, accessors] = asList(property)
    const [get, set] = accessors ? asList(accessors).map((isPresent) => (isPresent ? ignore : undefined)) : []
    const name = typeof key === 'string' ? key : (reviveValue(key) as symbol)
    const content = accessors ? { get, set } : { value: reviveValue(value), writable: true }
    Reflect.defineProperty(object, name, { ...content, enumerable: enumerable === true, configurable: true })
  }

  function reviveObject(index: number): object {
    const { kind, contents, className, tag, properties } = asRecord(sent[index])
    if (kind === 'RegExp') guard(Tag.RegExp, asText(asList(contents)[0]))
    // Holds the place, for a promise or a weak reference that contains itself.
    made.set(
      index,
      shownAs(() => made.get(index)),
    )
    const reviveContents = () => asList(contents).map(reviveValue)
    const object = oneOf(makers, kind)(reviveContents, allocate)
    made.set(index, object)
    unfinished.push(() => {
      if (kind === 'Map' || kind === 'Set') fill(object, reviveContents())
      classify(object, className, tag)
      for (const property of asList(properties)) addProperty(object, property)
    })
    return object
  }

  function reviveValue(value: unknown): unknown {
    if (typeof value !== 'object' || value === null) return value
    if ('object' in value) return made.get(asCount(value.object)) ?? reviveObject(asCount(value.object))
    // Only the snapshot's own objects have been paid for.
    return 'symbol' in value ? Symbol(asText(value.symbol)) : asPrimitive(unpack({ tree: value } as Packed, guard))
  }

  const revived = asList(values).map(reviveValue)
  for (const finish of unfinished) finish()
  return revived
}
