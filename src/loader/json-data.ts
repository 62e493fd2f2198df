// Serialisable values as JSON. Recordings hold this form, and docs/shipped-loaders.md defines it.
import type { EncodedData, Tree } from '../protocol/data.ts'
import { decodeData, encodeData, encodeThrown } from '../protocol/data.ts'

export type JsonData = null | boolean | number | string | { base64: string } | { number: string } | JsonData[]

/** A form of any serialisable value that JSON carries exactly. `undefined` stays as it is. */
export const dataToJson = (value: unknown): JsonData | undefined => toJson(encodeData(value))

/** As `dataToJson`, but a part that is not serialisable becomes its description. */
export const errorToJson = (error: unknown): JsonData => toJson(encodeThrown(error)) as JsonData

export const dataFromJson = (json: JsonData | undefined): unknown =>
  json === undefined ? undefined : decodeData([jsonToTree(json)])

const toJson = (encoded: EncodedData): JsonData | undefined => (encoded ? treeToJson(encoded[0]) : undefined)

function treeToJson(tree: Tree): JsonData {
  if (Array.isArray(tree)) return tree.map(treeToJson)
  if (tree instanceof Uint8Array) return { base64: Buffer.from(tree).toString('base64') }
  return typeof tree === 'number' && !Number.isFinite(tree) ? { number: String(tree) } : tree
}

function jsonToTree(json: JsonData): Tree {
  if (Array.isArray(json)) return json.map(jsonToTree)
  if (typeof json !== 'object' || json === null) return json
  return 'base64' in json ? Buffer.from(json.base64, 'base64') : Number(json.number)
}
