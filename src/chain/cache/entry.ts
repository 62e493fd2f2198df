// A kept body as bytes: the length of its description, the description as JSON, and the content.

import { splitJsonHead, withJsonHead } from '../../system/json-head.ts'
import type { Content } from '../source.ts'
import type { Made } from '../stage/made.ts'

export interface Description {
  /** Each side file with its digest, `null` for an absent one. */
  readonly sideFiles: readonly (readonly [path: string, digest: string | null])[]
  readonly files: Made['files']
  /** The map's JSON, or `true` for one that a function makes. */
  readonly map: string | true | undefined
}

export function encodeEntry(description: Description, content: Content): Uint8Array[] {
  return withJsonHead(description, typeof content === 'string' ? Buffer.from(content) : content)
}

export function decodeEntry(bytes: Buffer): Description & { content: Uint8Array } {
  const [description, content] = splitJsonHead<Description>(bytes)
  // A copy, so that the body holds on to nothing else.
  return { ...description, content: new Uint8Array(content) }
}
