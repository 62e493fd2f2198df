// The layouts are those of PKWARE's APPNOTE.TXT, sections 4.3.12 to 4.3.16 and 4.5.3.
import { limits } from '../../../src/loader/index.ts'
import { type ArchiveBytes, invalidArchive, readRange } from './bytes.ts'

export interface ZipEntry {
  name: string
  isEncrypted: boolean
  isLink: boolean
  method: number
  crc: number
  size: number
  storedSize: number
  /** Of its local header. */
  offset: number
}

const end = { signature: Buffer.from('PK\x05\x06'), length: 22, size: 12, offset: 16, commentLength: 20 }
const locator64 = { signature: 0x07064b50, length: 20, offset: 8 }
const end64 = { length: 56, size: 40, offset: 48 }
const header = {
  signature: 0x02014b50,
  length: 46,
  flags: 8,
  method: 10,
  crc: 16,
  storedSize: 20,
  size: 24,
  nameLength: 28,
  extraLength: 30,
  commentLength: 32,
  mode: 40,
  offset: 42,
}
const zip64Field = 1
const inZip64Field = 0xffffffff
const fileKind = { mask: 0o170000, link: 0o120000 }
const longestComment = 0xffff

/** The archive's files by name, from one read of its central directory. */
export function readDirectory(bytes: ArchiveBytes): Map<string, ZipEntry> {
  const entries = new Map<string, ZipEntry>()
  try {
    const directory = findDirectory(bytes)
    for (let at = 0; at < directory.length; ) {
      if (directory.readUInt32LE(at) !== header.signature) throw new RangeError('Not a header')
      const extraAt = at + header.length + directory.readUInt16LE(at + header.nameLength)
      const commentAt = extraAt + directory.readUInt16LE(at + header.extraLength)
      const entry = toEntry(directory, at, extraAt)
      if (commentAt > extraAt) widen(entry, directory.subarray(extraAt, commentAt))
      if (!entry.name.endsWith('/')) entries.set(entry.name, entry)
      at = commentAt + directory.readUInt16LE(at + header.commentLength)
    }
  } catch (error) {
    // Buffer throws one too, for a field that lies outside its record.
    throw error instanceof RangeError ? invalidArchive(bytes, 'its list of files is corrupt') : error
  }
  return entries
}

function findDirectory(bytes: ArchiveBytes): Buffer {
  const tailLength = Math.min(bytes.size, locator64.length + end.length + longestComment)
  const tail = readRange(bytes, bytes.size - tailLength, tailLength)
  const at = findEnd(tail)
  if (at < 0) throw invalidArchive(bytes, 'it is truncated, or is not a zip file')
  let size = tail.readUInt32LE(at + end.size)
  let offset = tail.readUInt32LE(at + end.offset)
  const locatorAt = at - locator64.length
  if (locatorAt >= 0 && tail.readUInt32LE(locatorAt) === locator64.signature) {
    const record = readRange(bytes, read64(tail, locatorAt + locator64.offset), end64.length)
    size = read64(record, end64.size)
    offset = read64(record, end64.offset)
  }
  if (size > limits.bodySize) throw new RangeError('Too long for a directory')
  return readRange(bytes, offset, size)
}

/** The signature may also be part of a comment, where the length beside it will not fit. */
function findEnd(tail: Buffer): number {
  for (let from = tail.length - end.length; from >= 0; ) {
    const at = tail.lastIndexOf(end.signature, from)
    if (at < 0) break
    const after = at + end.length + tail.readUInt16LE(at + end.commentLength)
    // Tools that write to a pipe pad the archive with zeros.
    if (after <= tail.length && tail.subarray(after).every((byte) => byte === 0)) return at
    from = at - 1
  }
  return -1
}

function toEntry(directory: Buffer, at: number, nameEnd: number): ZipEntry {
  return {
    // Some Windows tools write backslashes, and tar writes "./".
    name: directory
      .toString('utf8', at + header.length, nameEnd)
      .replaceAll('\\', '/')
      .replace(/^\.\/(?=.)/, ''),
    isEncrypted: (directory.readUInt16LE(at + header.flags) & 1) !== 0,
    isLink: (directory.readUInt16LE(at + header.mode) & fileKind.mask) === fileKind.link,
    method: directory.readUInt16LE(at + header.method),
    crc: directory.readUInt32LE(at + header.crc),
    size: directory.readUInt32LE(at + header.size),
    storedSize: directory.readUInt32LE(at + header.storedSize),
    offset: directory.readUInt32LE(at + header.offset),
  }
}

/** Takes the values that did not fit in 32 bits from the extra fields, each an id, a length and data. */
function widen(entry: ZipEntry, extra: Buffer): void {
  for (let at = 0; at + 4 <= extra.length; at += 4 + extra.readUInt16LE(at + 2)) {
    if (extra.readUInt16LE(at) !== zip64Field) continue
    const wide = (['size', 'storedSize', 'offset'] as const).filter((field) => entry[field] === inZip64Field)
    for (const [index, field] of wide.entries()) entry[field] = read64(extra, at + 4 + index * 8)
  }
}

const read64 = (buffer: Buffer, at: number): number => Number(buffer.readBigUInt64LE(at))
