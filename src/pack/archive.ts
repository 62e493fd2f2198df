// Which of a folder's files go into an archive, and the writing of it.
import type { EventEmitter } from 'node:events'
import { createReadStream, createWriteStream, readdirSync, realpathSync, statSync } from 'node:fs'
import { join, relative } from 'node:path'
import type { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { ZipFile } from 'yazl'
import { formatComment } from '../../loaders/app/zip.ts'
import { meansAbsent } from '../files/disk.ts'
import { contains, isSecret } from '../files/paths.ts'
import { LoaderError } from '../protocol/errors.ts'
import { limits } from '../protocol/limits.ts'

interface PackedFile {
  /** In the archive, with forward slashes. */
  name: string
  path: string
  size: number
}

interface Contents {
  files: PackedFile[]
  leftOut: { name: string; reason: string }[]
}

/** Lists in an order that depends only on the names. `root` and `output` are real paths. */
export function listContents(root: string, output: string): Contents {
  const contents: Contents = { files: [], leftOut: [] }

  /** Adds a file or a whole folder, or gives the reason not to. `above` has the real paths of the folders around it. */
  function add(name: string, path: string | undefined, above: readonly string[]): string | undefined {
    if (path === undefined) return 'it is a link that leads nowhere'
    if (!contains(root, path)) return 'it is a link that leaves the folder'
    const stats = statSync(path)
    const ending = stats.isDirectory() ? '/' : ''
    if (isSecret(name + ending) || isSecret(relative(root, path) + ending)) return 'it may hold secrets'
    if (path === output) return 'it is the output'
    if (above.includes(path)) return 'it is a link to a folder that holds it'
    if (/\\|^[a-z]:/i.test(name)) return 'zip tools would take its name for a Windows path'

    if (stats.isDirectory()) addChildren(`${name}/`, path, above)
    else if (stats.isFile()) contents.files.push(withinLimit({ name, path, size: stats.size }))
    else return 'it is not a file'
    return undefined
  }

  function addChildren(prefix: string, folder: string, above: readonly string[]): void {
    const children = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))
    for (const child of children) {
      const name = prefix + child.name
      const path = join(folder, child.name)
      const reason = add(name, child.isSymbolicLink() ? targetOf(path) : path, [...above, folder])
      if (reason) contents.leftOut.push({ name, reason })
    }
  }

  addChildren('', root, [])
  return contents
}

function targetOf(link: string): string | undefined {
  try {
    return realpathSync.native(link)
  } catch (error) {
    if (meansAbsent(error)) return undefined
    throw error
  }
}

function withinLimit(file: PackedFile): PackedFile {
  if (file.size <= limits.bodySize) return file
  const message = `Cannot pack ${file.name}: it has ${file.size} bytes, and the limit for one file is ${limits.bodySize}`
  throw new LoaderError(message, { code: 'ERR_LIMIT_EXCEEDED' })
}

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
