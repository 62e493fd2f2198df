// Many small records in few files, for what one run learns and the next uses. Each writer appends segments to a file of
// its own, and tells one index, which all share, where each record is. Nothing is locked or rewritten in place, so
// processes work side by side, and one that is killed loses only what it had not yet appended.
//
//   index     for each record, four words: the hash of its name, and its segment's file, offset and head size
//   segment   a checksum of the head (8 bytes), the head as JSON, and the bytes of each record, all aligned to 8
import { fingerprint } from '../system/name-table.ts'

/** A record in a head: its group, name and values as indexes of strings, its facts, and the size and sum of its bytes. */
export type Row = [group: number, name: number, values: number[], facts: number[], size: number, sum: number]
/** `facts` has two indexes of strings for each: its name and its stamp. */
export type Head = [strings: string[], facts: number[], rows: Row[]]

export const entryWords = 4
export const entrySize = 4 * entryWords
export const sumSize = 8
export const padded = (size: number): number => size + (-size & 7)
export const hashOf = (group: string, name: string): number => fingerprint(name, fingerprint(group))

/** Whole entries only. */
export function wordsOf(bytes: Buffer): Int32Array {
  const { buffer, byteOffset } = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes)
  return new Int32Array(buffer, byteOffset, Math.floor(bytes.length / entrySize) * entryWords)
}

export function newestIn(index: Int32Array): Map<number, number> {
  const newest = new Map<number, number>()
  for (let at = 0; at < index.length; at += entryWords) newest.set(index[at] as number, at)
  return newest
}
