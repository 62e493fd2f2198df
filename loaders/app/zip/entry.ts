import { type ArchiveBytes, invalidArchive, readRange } from './bytes.ts'
import type { ZipEntry } from './directory.ts'

const localHeader = { signature: 0x04034b50, length: 30, nameLength: 26, extraLength: 28 }
const methods = { stored: 0, deflated: 8 }

/** An entry's checked content. Memory is bounded by `entry.size`, whatever the data inflates to. */
export function readEntry(bytes: ArchiveBytes, entry: ZipEntry): Buffer {
  const { crc32, inflateRawSync, constants } = process.getBuiltinModule('node:zlib')
  const { name, method, size, storedSize, offset } = entry
  const invalid = (problem: string) => invalidArchive(bytes, `its file '${name}' ${problem}`)
  if (entry.isEncrypted) throw invalid('is encrypted')
  if (method !== methods.stored && method !== methods.deflated) {
    throw invalid(`has compression method ${method}, and only store and deflate are read`)
  }
  // Deflate adds far less than this to data that it cannot shrink.
  if (storedSize > size * 1.25 + 1024) throw invalid('is corrupt: its sizes disagree')
  const local = readRange(bytes, offset, localHeader.length)
  if (local.readUInt32LE(0) !== localHeader.signature) throw invalid('is corrupt: its header is missing')
  const skipped = local.readUInt16LE(localHeader.nameLength) + local.readUInt16LE(localHeader.extraLength)
  let content = readRange(bytes, offset + localHeader.length + skipped, storedSize)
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
