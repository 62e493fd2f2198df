// Copies a value, cycles included, as a tree of primitives and tagged arrays. It runs in a QuickJS guest too, and so
// imports nothing. The dialects are in data.ts, between threads, and in hosts/quickjs/values.ts, for a guest.

/** A `Leaf` is a dialect's form for bytes, and for whatever else its carrier would change. */
export type Tree<Leaf = Uint8Array> = null | boolean | number | string | Leaf | Tree<Leaf>[]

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
  UrlSearchParams,
}

export interface Dialect<Leaf> {
  /** Whether both ends are Node and trust each other. Then a Buffer stays one, and an error keeps its stack. */
  withinNode: boolean
  /** The tag for an object, or what it is if it cannot be copied. */
  tagOf(value: object, depth: number): Tag | string
  toLeaf(value: string | number | Uint8Array): Tree<Leaf>
  /** In place of plain property access. */
  readField?(object: object, key: string): unknown
  /** Throws, or gives what stands for a part that cannot be copied. `problem` has the part's path. */
  substitute(value: unknown, problem: string, holder: unknown): Tree<Leaf>
}

/** Not enumerable on an error, and yet what matters most. */
const errorFields = ['name', 'message', 'stack', 'code', 'cause', 'errors']
const errorClasses = { AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError }

/** An error with this name, of the class that has it if there is one. */
export function newError(name: string, message: string, moreClasses?: object): Error {
  const classes = { __proto__: null, ...errorClasses, ...moreClasses }
  const error: Error = Reflect.construct(Error, [message], Reflect.get(classes, name) ?? Error)
  if (error.name !== name) defineField(error, 'name', name, false)
  return error
}

/** Assignment would take a `__proto__` key for the prototype. */
export function defineField(object: object, key: PropertyKey, value: unknown, enumerable = false): void {
  Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true })
}

/** A view of the bytes of a buffer or of another view. */
export function bytesOf(value: ArrayBufferLike | ArrayBufferView): Uint8Array {
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value)
}

/** Such as `Map`, also for an object of another realm. */
export const kindOf = (value: object): string => Object.prototype.toString.call(value).slice('[object '.length, -1)

/** The tag for a plain object or an instance of a built-in class, or else what it is. */
export function tagOf(value: object): Tag | string {
  if (Array.isArray(value)) return Tag.Array
  const prototype: object | null = Object.getPrototypeOf(value)
  if (prototype === Object.prototype) return Tag.Object
  if (prototype === null) return Tag.BareObject
  // That of another realm, such as a `vm` context.
  if (Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, 'isPrototypeOf')) return Tag.Object
  const kind = kindOf(value)
  if (kind === 'Map' || value instanceof Map) return Tag.Map
  if (kind === 'Set' || value instanceof Set) return Tag.Set
  if (kind === 'Error' || value instanceof Error) return Tag.Error
  if (kind === 'Date') return Tag.Date
  if (kind === 'RegExp') return Tag.RegExp
  if (kind === 'URL') return Tag.Url
  if (kind === 'URLSearchParams') return Tag.UrlSearchParams
  if (kind === 'ArrayBuffer' || ArrayBuffer.isView(value)) return Tag.Binary
  return `an instance of ${value.constructor?.name || 'a class'}`
}

/** For any primitive but a symbol. */
export function primitiveToTree<Leaf>(value: unknown, toLeaf: Dialect<Leaf>['toLeaf']): Tree<Leaf> {
  if (typeof value === 'string') return toLeaf(value)
  if (typeof value === 'number') return Object.is(value, -0) ? [Tag.NegativeZero] : toLeaf(value)
  if (typeof value === 'bigint') return [Tag.BigInt, `${value}`]
  return value === undefined ? [Tag.Undefined] : (value as boolean | null)
}

/** What follows an object's tag and id: its items, or its names and values in turn. */
function partsOf(tag: Tag, value: object, { withinNode, readField = Reflect.get }: Dialect<unknown>): unknown[] {
  const fields = (keys: string[]): unknown[] => {
    const parts = []
    for (const key of keys) parts.push(key, readField(value, key))
    return parts
  }
  switch (tag) {
    case Tag.Array:
    case Tag.Set:
      return [...(value as Iterable<unknown>)]
    case Tag.Map:
      return [...(value as Map<unknown, unknown>)].flat()
    case Tag.Date:
      return [(value as Date).getTime()]
    case Tag.RegExp:
      return fields(['source', 'flags'])
    case Tag.Url:
    case Tag.UrlSearchParams:
      return [`${value}`]
    case Tag.Error: {
      const keys = new Set([...errorFields.filter((key) => key in value), ...Object.keys(value)])
      return fields([...keys].filter((key) => withinNode || key !== 'stack'))
    }
    default:
      return fields(Object.keys(value))
  }
}

/** An object that is being written, and which of its parts. */
interface Step {
  tag: Tag
  parts: unknown[]
  at: number
}

function describeStep({ tag, parts, at }: Step): string {
  if (tag === Tag.Array || tag === Tag.Set) return `[${at}]`
  const key = parts[at - (at % 2)]
  if (typeof key !== 'string') return `[${at >> 1}]`
  return /^[a-z_$][\w$]*$/i.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`
}

/** Paths in messages start with `name`. */
export function toTree<Leaf>(root: unknown, name: string, dialect: Dialect<Leaf>): Tree<Leaf> {
  const { toLeaf } = dialect
  const ids = new Map<unknown, number>()
  const path: Step[] = []

  function write(value: unknown, holder?: unknown): Tree<Leaf> {
    const type = typeof value
    if (type === 'object' ? value === null : type !== 'function' && type !== 'symbol')
      return primitiveToTree(value, toLeaf)
    const seen = ids.get(value)
    if (seen !== undefined) return [Tag.Reference, seen]
    const tag = type === 'object' ? dialect.tagOf(value as object, path.length) : `a ${type}`
    if (typeof tag === 'string') {
      return dialect.substitute(value, `${name}${path.map(describeStep).join('')} is ${tag}`, holder)
    }
    const tree: Tree<Leaf>[] = [tag, ids.size]
    ids.set(value, ids.size)
    if (tag === Tag.Binary) {
      const kind = dialect.withinNode && Buffer.isBuffer(value) ? 'Buffer' : kindOf(value as object)
      return [...tree, kind, toLeaf(bytesOf(value as ArrayBuffer))]
    }
    const parts = partsOf(tag, value as object, dialect)
    const step = { tag, parts, at: 0 }
    path.push(step)
    for (let at = 0; at < parts.length; step.at = ++at) {
      const part = parts[at]
      // Most parts are text, and a guest's interpreter pays for every call.
      tree.push(typeof part === 'string' ? toLeaf(part) : write(part, value))
    }
    path.pop()
    return tree
  }
  return write(root)
}

/** Is shown the text of a RegExp, a URL or a query before that is parsed, and throws if it must not be. */
export type Guard = (tag: Tag, text: string) => void

/** The tree may come from a guest or a client, so nothing in it is converted, and a wrong shape is a `TypeError`. */
export function fromTree<Leaf>(
  root: Tree<Leaf> | undefined,
  fromLeaf: (leaf: Leaf) => unknown,
  moreErrorClasses?: object,
  guard?: Guard,
): unknown {
  const objects = new Map<unknown, unknown>()

  function readText(tree: unknown): string {
    const text = typeof tree === 'string' ? tree : read(tree)
    return typeof text === 'string' ? text : malformed()
  }

  function readSource(tag: Tag, tree: unknown): string {
    const text = readText(tree)
    guard?.(tag, text)
    return text
  }

  /** Anything that has parts is still empty. */
  function create(tree: unknown[]): object {
    switch (tree[0]) {
      case Tag.Array:
        return []
      case Tag.Object:
        return {}
      case Tag.BareObject:
        return Object.create(null)
      case Tag.Map:
        return new Map()
      case Tag.Set:
        return new Set()
      case Tag.Date: {
        const time = read(tree[2])
        return typeof time === 'number' ? new Date(time) : malformed()
      }
      case Tag.RegExp:
        return new RegExp(readSource(Tag.RegExp, tree[3]), readText(tree[5]))
      case Tag.Url:
        return new URL(readSource(Tag.Url, tree[2]))
      case Tag.UrlSearchParams:
        return new URLSearchParams(readSource(Tag.UrlSearchParams, tree[2]))
      case Tag.Binary:
        return newBinary(readText(tree[2]), fromLeaf(tree[3] as Leaf))
      case Tag.Error: {
        const [name = '', message = ''] = [tree[3], tree[5]].map((part) => (typeof part === 'string' ? part : ''))
        return newError(name, message, moreErrorClasses)
      }
      default:
        return malformed()
    }
  }

  function readFields(tree: unknown[], object: Record<string, unknown>): void {
    const isError = tree[0] === Tag.Error
    for (let at = 2; at < tree.length; at += 2) {
      const key = readText(tree[at])
      const isHidden = isError && key !== 'code' && errorFields.includes(key)
      // Assignment is much the faster, where nothing inherited can take it.
      if (isHidden || key in object) defineField(object, key, read(tree[at + 1]), !isHidden)
      else object[key] = read(tree[at + 1])
    }
  }

  function read(tree: unknown): unknown {
    if (typeof tree !== 'object' || tree === null) return tree
    if (!Array.isArray(tree)) return fromLeaf(tree as Leaf)
    const tag: Tag = tree[0]
    if (tag === Tag.Undefined) return undefined
    if (tag === Tag.NegativeZero) return -0
    if (tag === Tag.BigInt) return BigInt(readText(tree[1]))
    if (tag === Tag.Utf16) return (newBinary('Buffer', fromLeaf(tree[1])) as Buffer).toString('utf16le')
    if (tag === Tag.Reference) return objects.get(tree[1])
    const object = create(tree)
    objects.set(tree[1], object)
    if (Array.isArray(object)) for (let at = 2; at < tree.length; at++) object.push(read(tree[at]))
    else if (tag === Tag.Object || tag === Tag.BareObject || tag === Tag.Error) readFields(tree, object as never)
    else if (object instanceof Set) for (let at = 2; at < tree.length; at++) object.add(read(tree[at]))
    else if (object instanceof Map)
      for (let at = 2; at < tree.length; at += 2) object.set(read(tree[at]), read(tree[at + 1]))
    return object
  }
  return read(root)
}

function newBinary(kind: string, bytes: unknown): object {
  if (!(bytes instanceof Uint8Array)) return malformed()
  const { buffer } = new Uint8Array(bytes)
  if (kind === 'ArrayBuffer') return buffer
  return kind === 'Buffer' ? Buffer.from(buffer) : new (viewClass(kind))(buffer)
}

/** The class of a typed array or a DataView, by its name. */
export function viewClass(kind: string): Uint8ArrayConstructor {
  const View: unknown = /^(\w+\d\w*Array|DataView)$/.test(kind) && Reflect.get(globalThis, kind)
  if (typeof View === 'function') return View as Uint8ArrayConstructor
  throw new TypeError(`${kind} is not a kind of binary data that is known here`)
}

function malformed(): never {
  throw new TypeError('A copied value is malformed')
}
