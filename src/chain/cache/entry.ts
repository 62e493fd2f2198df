// A kept body as bytes: the length of its description, the description as JSON, and the content.

import type { Content } from '../source.ts'
import type { Made } from '../stage/made.ts'

export interface Description {
  /** Each side file with its digest, `null` for an absent one. */
  readonly sideFiles: readonly (readonly [path: string, digest: string | null])[]
  readonly files: Made['files']
  /** The map's JSON, or `true` for one that a function makes. */
  readonly map: string | true | undefined
}

const lengthSize = 4

export function encodeEntry(description: Description, content: Content): Uint8Array[] {
  const json = Buffer.from(JSON.stringify(description))
  const length = Buffer.alloc(lengthSize)
  length.writeUInt32LE(json.length)
  return [length, json, typeof content === 'string' ? Buffer.from(content) : content]
}

export function decodeEntry(bytes: Buffer): Description & { content: Uint8Array } {
  const end = lengthSize + bytes.readUInt32LE()
  const description = JSON.parse(bytes.toString('utf8', lengthSize, end)) as Description
  // A copy, so that the body holds on to nothing else.
  return { ...description, content: new Uint8Array(bytes.subarray(end)) }
}
