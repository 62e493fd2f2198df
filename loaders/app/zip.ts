// The layouts are those of PKWARE's APPNOTE.TXT, sections 4.3.7 to 4.3.16 and 4.5.3.
import { limits } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

/** Raised only for an archive that earlier releases would misread. Every earlier version must still open. */
const formatVersion = 1

/** The zip comment of what `loadline pack` writes. */
export const formatComment = `loadline archive ${formatVersion}`

/** An archive from another tool states no version, and is read as the first. */
const versionIn = (comment: string): number => Number(/^loadline archive (\d+)/.exec(comment)?.[1] ?? 1)

/** An archive's bytes, of which only the wanted ranges are ever read. */
export interface ArchiveBytes {
  /** For messages. */
  readonly name: string
  readonly size: number
  /** Gives fewer bytes if the archive ends first. */
  read(start: number, length: number): Buffer
  close(): void
}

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
const localHeader = { signature: 0x04034b50, length: 30, nameLength: 26, extraLength: 28 }
const methods = { stored: 0, deflated: 8 }
const zip64Field = 1
const inZip64Field = 0xffffffff
const fileKind = { mask: 0o170000, link: 0o120000 }
const longestComment = 0xffff

/** What file managers leave at the top of a zip. */
const leavings = /^(__MACOSX\/|\._|(\.DS_Store|Thumbs\.db|desktop\.ini)$)/

/** An archive, whose central directory is read once. Most files are never wanted, so only their names are looked at. */
export class ZipReader {
  readonly #bytes: ArchiveBytes
  readonly #records: Buffer
  /** Where each record starts, by its name's bytes as Latin-1, which costs no decoding. */
  readonly #starts: Map<string, number>
  /** The same by composed name, made on first need. macOS writes an accent as a character of its own. */
  #composedStarts: Map<string, number> | undefined

  constructor(bytes: ArchiveBytes) {
    this.#bytes = bytes
    this.#records = this.#checked(() => findDirectory(bytes))
    this.#starts = this.#checked(() => indexNames(this.#records))
  }

  get(name: string): ZipEntry | undefined {
    const at = this.#starts.get(Buffer.from(name).toString('latin1')) ?? this.#findComposed(name)
    return at === undefined ? undefined : this.#checked(() => toEntry(name, this.#records.subarray(at)))
  }

  /** An entry's checked content. Memory is bounded by `entry.size`, whatever the data inflates to. */
  read(entry: ZipEntry): Buffer {
    const { crc32, inflateRawSync, constants } = process.getBuiltinModule('node:zlib')
    const { name, method, size, storedSize, offset } = entry
    const invalid = (problem: string) => invalidArchive(this.#bytes, `its file '${name}' ${problem}`)
    if (entry.isEncrypted) throw invalid('is encrypted')
    if (method !== methods.stored && method !== methods.deflated) {
      throw invalid(`has compression method ${method}, and only store and deflate are read`)
    }
    // Deflate adds far less than this to data that it cannot shrink.
    if (storedSize > size * 1.25 + 1024) throw invalid('is corrupt: its sizes disagree')
    const local = readRange(this.#bytes, offset, localHeader.length)
    if (local.readUInt32LE(0) !== localHeader.signature) throw invalid('is corrupt: its header is missing')
    const skipped = local.readUInt16LE(localHeader.nameLength) + local.readUInt16LE(localHeader.extraLength)
    let content = readRange(this.#bytes, offset + localHeader.length + skipped, storedSize)
    if (method === methods.deflated && storedSize > 0) {
      try {
        const room = size + 1
        content = inflateRawSync(content, { maxOutputLength: room, chunkSize: Math.max(room, constants.Z_MIN_CHUNK) })
      } catch (error) {
        const isLarger = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE'
        throw invalid(
          `is corrupt: ${isLarger ? `it holds more than its stated ${size} bytes` : (error as Error).message}`,
        )
      }
    }
    if (content.length !== size) throw invalid(`is corrupt: it holds ${content.length} bytes, and states ${size}`)
    if (crc32(content) !== entry.crc) throw invalid('is corrupt: its checksum is wrong')
    return content
  }

  /** The folder that holds every file, with its slash, or else nothing. */
  onlyFolder(): string {
    let folder: string | undefined
    for (const name of this.#starts.keys()) {
      if (leavings.test(name)) continue
      folder ??= name.slice(0, name.indexOf('/') + 1)
      if (folder === '' || !name.startsWith(folder)) return ''
    }
    return decodeName(folder ?? '')
  }

  #findComposed(name: string): number | undefined {
    if (Buffer.byteLength(name) === name.length) return undefined
    this.#composedStarts ??= new Map(Array.from(this.#starts, ([raw, at]) => [decodeName(raw).normalize(), at]))
    return this.#composedStarts.get(name.normalize())
  }

  #checked<T>(read: () => T): T {
    try {
      return read()
    } catch (error) {
      // Reading a field that lies outside its buffer throws one too.
      throw error instanceof RangeError ? invalidArchive(this.#bytes, 'its list of files is corrupt') : error
    }
  }
}

const decodeName = (raw: string): string => Buffer.from(raw, 'latin1').toString()

function indexNames(records: Buffer): Map<string, number> {
  const starts = new Map<string, number>()
  // Some Windows tools write backslashes.
  const text = records.toString('latin1').replaceAll('\\', '/')
  // This loop runs cold, where DataView is far quicker than Buffer's methods.
  const view = new DataView(records.buffer, records.byteOffset, records.length)
  for (let at = 0; at < text.length; ) {
    if (view.getUint32(at, true) !== header.signature) throw new RangeError('Not a header')
    const nameAt = at + header.length
    const nameEnd = nameAt + view.getUint16(at + header.nameLength, true)
    // tar starts each name with "./".
    if (text[nameEnd - 1] !== '/')
      starts.set(text.slice(text.startsWith('./', nameAt) ? nameAt + 2 : nameAt, nameEnd), at)
    at = nameEnd + view.getUint16(at + header.extraLength, true) + view.getUint16(at + header.commentLength, true)
  }
  return starts
}

function findDirectory(bytes: ArchiveBytes): Buffer {
  const tailLength = Math.min(bytes.size, locator64.length + end.length + longestComment)
  const tail = readRange(bytes, bytes.size - tailLength, tailLength)
  const at = findEnd(tail)
  if (at < 0) throw invalidArchive(bytes, 'it is truncated, or is not a zip file')
  const version = versionIn(tail.toString('latin1', at + end.length))
  if (version > formatVersion)
    throw invalidArchive(bytes, `it has format version ${version}, and needs a newer loadline`)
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

function toEntry(name: string, record: Buffer): ZipEntry {
  const entry = {
    name,
    isEncrypted: (record.readUInt16LE(header.flags) & 1) !== 0,
    isLink: (record.readUInt16LE(header.mode) & fileKind.mask) === fileKind.link,
    method: record.readUInt16LE(header.method),
    crc: record.readUInt32LE(header.crc),
    size: record.readUInt32LE(header.size),
    storedSize: record.readUInt32LE(header.storedSize),
    offset: record.readUInt32LE(header.offset),
  }
  const extraAt = header.length + record.readUInt16LE(header.nameLength)
  widen(entry, record.subarray(extraAt, extraAt + record.readUInt16LE(header.extraLength)))
  return entry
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

const invalidArchive = ({ name }: ArchiveBytes, problem: string): Error =>
  failure('ERR_INVALID_ARCHIVE', `Cannot read the archive ${name}: ${problem}.`)

function readRange(bytes: ArchiveBytes, start: number, length: number): Buffer {
  const range = start >= 0 && start + length <= bytes.size ? bytes.read(start, length) : undefined
  if (range?.length !== length) throw invalidArchive(bytes, 'it is truncated or corrupt, and points past its own end')
  return range
}
