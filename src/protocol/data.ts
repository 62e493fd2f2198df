// Serialisable values, such as `data`, as a tree that msgpackr carries exactly. Anything else is tagged or refused,
// because msgpackr alone silently changes -0, `__proto__` keys, lone surrogates, URLs, functions and more.
import { inspect, types as is } from 'node:util'
import { orNothing } from '../system/or-nothing.ts'
import { badArgument, LoaderError } from './errors.ts'
import { limits } from './limits.ts'
import { type Dialect, fromTree, Tag, type Tree, tagOf, toTree } from './tagged.ts'

/** `null` stands for `undefined`, so that the common case costs one byte. */
export type EncodedData = [Tree] | null

/** Whether text survives UTF-8: lone surrogates do not, and decoders drop a leading byte order mark. */
const survivesUtf8 = (text: string): boolean => text.isWellFormed() && text.charCodeAt(0) !== 0xfeff

/** Only what arrives as an exact copy has a tag. */
function exactTagOf(value: object): Tag | string {
  const tag = tagOf(value)
  if (Array.isArray(value) && Object.keys(value).length !== value.length) {
    return 'an array with holes or named properties'
  }
  if ((tag === Tag.Object || tag === Tag.BareObject) && Object.getOwnPropertySymbols(value).length > 0) {
    return 'an object with symbol keys'
  }
  return ArrayBuffer.isView(value) && is.isSharedArrayBuffer(value.buffer) ? 'a view of shared memory' : tag
}

const strict = (name: string): Dialect<Uint8Array> => ({
  withinNode: true,
  tagOf(value, depth) {
    if (depth < limits.dataDepth) return exactTagOf(value)
    throw new LoaderError(`${name} is nested more than ${limits.dataDepth} levels deep`, { code: 'ERR_LIMIT_EXCEEDED' })
  },
  toLeaf(value) {
    if (typeof value === 'string') return survivesUtf8(value) ? value : [Tag.Utf16, Buffer.from(value, 'utf16le')]
    return typeof value === 'number' ? value : value.slice()
  },
  substitute(_value, problem) {
    throw badArgument(`${problem}, which cannot be serialised`)
  },
})

const unreadable = '[unreadable]'
const describe = (value: unknown): string => orNothing(() => inspect(value, { depth: 0 }).toWellFormed()) ?? unreadable

const lenient: Dialect<Uint8Array> = {
  ...strict('error'),
  tagOf: (value, depth) => (depth < limits.dataDepth ? exactTagOf(value) : 'nested too deeply'),
  readField: (object, key) => (orNothing(() => [Reflect.get(object, key)]) ?? [unreadable])[0],
  substitute: describe,
}

/** Throws if any part cannot be serialised, with that part's path, starting from `name`. */
export function encodeData(value: unknown, name = 'data'): EncodedData {
  return value === undefined ? null : [toTree(value, name, strict(name))]
}

/** Never throws: a part of a thrown value that cannot be serialised becomes its description. */
export function encodeThrown(value: unknown): EncodedData {
  return orNothing((): EncodedData => [toTree(value, 'error', lenient)]) ?? [describe(value)]
}

/** Makes a new copy on every call. */
export function decodeData(data: EncodedData): unknown {
  return data === null ? undefined : fromTree(data[0], (bytes) => bytes, { LoaderError })
}

/** The same tree in JSON. Recordings hold this form, and docs/shipped-loaders.md defines it. */
export type JsonData = Tree<{ base64: string } | { number: string }>

/** A form of any serialisable value that JSON carries exactly. `undefined` stays as it is. */
export const dataToJson = (value: unknown): JsonData | undefined => encodeData(value)?.map(treeToJson)[0]

/** As `dataToJson`, but a part that is not serialisable becomes its description. */
export const errorToJson = (error: unknown): JsonData => encodeThrown(error)?.map(treeToJson)[0] as JsonData

export const dataFromJson = (json: JsonData | undefined): unknown =>
  fromTree(json, (leaf) => ('base64' in leaf ? Buffer.from(leaf.base64, 'base64') : Number(leaf.number)), {
    LoaderError,
  })

export const errorToText = (error: unknown): string => JSON.stringify(errorToJson(error))
export const errorFromText = (text: string | null): unknown => (text ? dataFromJson(JSON.parse(text)) : undefined)

function treeToJson(tree: Tree): JsonData {
  if (Array.isArray(tree)) return tree.map(treeToJson)
  if (tree instanceof Uint8Array) return { base64: Buffer.from(tree).toString('base64') }
  return typeof tree === 'number' && !Number.isFinite(tree) ? { number: String(tree) } : tree
}
