import type { EventEmitter } from 'node:events'
import { createReadStream, createWriteStream } from 'node:fs'
import type { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { ZipFile } from 'yazl'
import { formatComment } from '../../loaders/app/zip.ts'
import type { PackedFile } from './contents.ts'

/** A zip's own dates are in local time, so this one is too. The extended timestamp, which is not, is left out. */
const sameForAll = { mtime: new Date(1980, 0, 2, 12), forceDosTimestamp: true, mode: 0o100644 }

/** Writes a zip whose bytes depend only on the files' names and contents. Reads one file at a time. */
export async function writeArchive(
  files: readonly PackedFile[],
  path: string,
  onRead?: (bytes: number) => void,
): Promise<void> {
  const zip = new ZipFile() as ZipFile & EventEmitter
  const output = zip.outputStream as Readable
  const fail = (error: Error) => output.destroy(error)
  zip.on('error', fail)
  for (const file of files) {
    zip.addReadStreamLazy(file.name, { ...sameForAll, size: file.size }, (give) => {
      const input = createReadStream(file.path).on('error', fail)
      give(null, input)
      input.on('data', (chunk) => onRead?.(chunk.length))
      // Before the library's own complaint, which names no file.
      input.prependListener('end', () => {
        if (input.bytesRead !== file.size) fail(new Error(`${file.name} changed while it was being packed`))
      })
    })
  }
  zip.end({ comment: formatComment, forceZip64Format: false })
  await pipeline(output, createWriteStream(path, { flush: true }))
}
