// Copies values between host and guest, as JSON. The same code runs on both sides.
import {
  type Dialect,
  fromTree,
  type Guard,
  kindOf,
  primitiveToTree,
  Tag,
  type Tree,
  tagOf,
  toTree,
} from '../../protocol/tagged.ts'
import { orNothing } from '../../system/or-nothing.ts'

/** A function of the host's, by its number. */
interface FunctionLeaf {
  index: number
  name: string
}

type Leaf = { number: string } | { bytes: string } | FunctionLeaf

/** Plain data is left to the engine's own JSON, which is several times as fast as a walk by its interpreter. */
export type Packed = { plain: unknown } | { tree: Tree<Leaf> }

/** Well under the engine's limit on the number of arguments. */
const chunkBytes = 8192

/** Bytes cross as a string with one character for each. */
export function bytesToText(bytes: Uint8Array): string {
  const chunks: string[] = []
  for (let at = 0; at < bytes.length; at += chunkBytes) {
    chunks.push(Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + chunkBytes)))
  }
  return chunks.join('')
}

export function textToBytes(text: string, bytes: Uint8Array = new Uint8Array(text.length)): Uint8Array {
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at)
  return bytes
}

function toLeaf(value: string | number | Uint8Array): Tree<Leaf> {
  if (typeof value === 'string' || Number.isFinite(value)) return value as string | number
  return typeof value === 'number' ? { number: `${value}` } : { bytes: bytesToText(value) }
}

/** An instance of a program's class is copied as its fields. A promise or the like has none, and would arrive empty. */
function looseTagOf(value: object): Tag | string {
  const tag = tagOf(value)
  if (typeof tag !== 'string') return tag === Tag.BareObject ? Tag.Object : tag
  return kindOf(value) === 'Object' || Object.keys(value).length > 0 ? Tag.Object : tag
}

export function refuse(_value: unknown, problem: string): never {
  throw new TypeError(`${problem}, which cannot be copied between host and guest`)
}

export const leaveOut = (): Tree<Leaf> => [Tag.Undefined]

/** Whether JSON gives an exact copy. It is written for an interpreter, in which every call and iterator counts. */
function isPlain(root: unknown): boolean {
  const { getPrototypeOf, prototype, values } = Object
  const { isArray } = Array
  // A set's iterator visits what is added meanwhile.
  const objects = new Set<{ toJSON?: unknown }>([[root] as object])
  let references = 1
  for (const object of objects) {
    const items = isArray(object) ? object : (getPrototypeOf(object) ?? prototype) === prototype && values(object)
    if (!items || object.toJSON) return false
    for (let at = items.length; at--; ) {
      const item = items[at]
      switch (typeof item) {
        case 'string':
          continue
        case 'number':
          // Neither infinite, NaN nor -0.
          if (item * 0 === 0 && (item || 1 / item > 0)) continue
          return false
        case 'object':
          if (item === null) continue
          objects.add(item)
          references++
          continue
        case 'boolean':
          continue
        default:
          return false
      }
    }
  }
  // Otherwise there is a cycle, or a shared part.
  return objects.size === references
}

/** Paths in messages start with `name`. `changes` can say what becomes of a part that cannot be copied. */
export function pack(value: unknown, name: string, changes?: Partial<Dialect<Leaf>>): Packed {
  if (isPlain(value)) return { plain: value }
  const dialect = { withinNode: false, tagOf: looseTagOf, toLeaf, substitute: refuse }
  return { tree: toTree(value, name, { ...dialect, ...changes }) }
}

export const packPrimitive = (value: unknown): Tree<Leaf> => primitiveToTree(value, toLeaf)

/** The fields that are data. An instance of a class, such as a socket, may lead to all that its owner has. */
export function packThrown(error: unknown): Packed | undefined {
  // The error itself matters more than a field that cannot be read.
  return orNothing(() => pack(error, 'error', { tagOf, substitute: leaveOut }))
}

/** The host gives a `guard`, and the guest `toFunction`. */
export function unpack(packed: Packed, guard?: Guard, toFunction?: (index: number) => object): unknown {
  if ('plain' in packed) return packed.plain
  const fromLeaf = (leaf: Leaf): unknown => {
    if ('bytes' in leaf) return textToBytes(`${leaf.bytes}`)
    if ('number' in leaf) return Number(leaf.number)
    return toFunction && Object.defineProperty(toFunction(leaf.index), 'name', { value: leaf.name })
  }
  return fromTree(packed.tree, fromLeaf, undefined, guard)
}

/** Gives an error the fields from `packThrown` that it does not have yet. */
export function addFields(error: Error, packed: Packed, guard?: Guard): void {
  try {
    const thrown = unpack(packed, guard) as object
    if (!/^(Error|Object)$/.test(kindOf(thrown))) return
    for (const [key, field] of Object.entries(Object.getOwnPropertyDescriptors(thrown))) {
      if (!(key in error)) Object.defineProperty(error, key, field)
    }
  } catch {
    // This side may lack a field's class, as a guest of `attach` lacks URL.
  }
}
