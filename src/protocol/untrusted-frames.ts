// Threads trust each other's frames. One from the network is checked first.
import { decodeData, type EncodedData } from './data.ts'
import { type Frame, Kind } from './frames.ts'
import { limits } from './limits.ts'

type Check = (field: unknown) => boolean

const integer: Check = (field) => Number.isInteger(field)
export const isText = (field: unknown): field is string => typeof field === 'string'
const textOrNull: Check = (field) => field === null || isText(field)
const data: Check = (field) => {
  if (field === null) return true
  if (!Array.isArray(field) || field.length !== 1 || !isTree(field[0], 0, new Set())) return false
  // It throws here, and not later on a thread that expects no such thing.
  decodeData(field as EncodedData)
  return true
}

const call = [integer, integer, textOrNull, isText, data, data, integer]
const shapes: Partial<Record<Kind, Check[]>> = {
  [Kind.Resolve]: [...call, integer],
  [Kind.Read]: [...call, isText, isText],
  [Kind.Result]: [integer, integer, isText, isText, data],
  [Kind.Failure]: [integer, data],
  [Kind.SideFiles]: [isText, isText],
}

/** A list that is met twice could make a small message a vast tree. */
function isTree(tree: unknown, depth: number, seen: Set<unknown>): boolean {
  if (tree === null || tree instanceof Uint8Array) return true
  if (!Array.isArray(tree)) return isText(tree) || typeof tree === 'number' || typeof tree === 'boolean'
  if (depth > limits.dataDepth || seen.has(tree)) return false
  seen.add(tree)
  return tree.every((part) => isTree(part, depth + 1, seen))
}

/** Throws unless the fields are a frame of one of these kinds. */
export function checkFrame<K extends Kind>(fields: unknown[], ...kinds: K[]): Extract<Frame, [K, ...unknown[]]> {
  const shape = kinds.includes(fields[0] as K) ? shapes[fields[0] as K] : undefined
  if (shape?.length !== fields.length - 1 || !shape.every((check, index) => check(fields[index + 1]))) {
    throw new TypeError('a frame is malformed')
  }
  return fields as Extract<Frame, [K, ...unknown[]]>
}
