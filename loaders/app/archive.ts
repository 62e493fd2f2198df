import { closeSync, openSync, readSync, statSync } from 'node:fs'
import { type AppSource, badOption, checkSize, followLinks, notFound } from './source.ts'
import { type ArchiveBytes, type ZipEntry, ZipReader } from './zip.ts'

const maxLinkLength = 4096

/** The archive stays open, so a running application keeps its own chunks when a new version replaces the file. */
export function archiveSource(open: () => ArchiveBytes): AppSource {
  let bytes: ArchiveBytes | undefined
  let zip: ZipReader | undefined
  let root = ''

  function forget(): void {
    bytes?.close()
    bytes = zip = undefined
  }

  function use<T>(path: string, work: (zip: ZipReader, entry: ZipEntry) => T): T {
    try {
      bytes ??= open()
      if (!zip) {
        zip = new ZipReader(bytes)
        // Zipping a folder, rather than its contents, puts the whole application one level down.
        const folder = zip.onlyFolder()
        root = zip.get(`${folder}index.html`) ? folder : ''
      }
      const entry = zip.get(root + followLinks(path, targetOf))
      if (!entry) throw notFound(path)
      checkSize(path, entry.size)
      return work(zip, entry)
    } catch (error) {
      // The next try sees a file that was mended in between.
      if (!zip || (error as NodeJS.ErrnoException).code === 'ERR_INVALID_ARCHIVE') forget()
      throw error
    }
  }

  function targetOf(path: string): string | undefined {
    const entry = zip?.get(root + path)
    return entry?.isLink && entry.size <= maxLinkLength ? zip?.read(entry).toString() : undefined
  }

  // Located again, since the archive may have been opened anew between finding and reading.
  return { find: (path) => use(path, () => ({ read: () => use(path, (opened, entry) => opened.read(entry)) })), forget }
}

export function fileBytes(path: string): ArchiveBytes {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats?.isFile()) throw badOption(`There is no archive ${path}.`)
  const descriptor = openSync(path, 'r')
  return {
    name: path,
    size: stats.size,
    read(start, length) {
      const buffer = Buffer.allocUnsafeSlow(length)
      let filled = 0
      for (let count = -1; count !== 0 && filled < length; filled += count) {
        count = readSync(descriptor, buffer, filled, length - filled, start + filled)
      }
      return buffer.subarray(0, filled)
    },
    close: () => closeSync(descriptor),
  }
}

export function assetBytes(name: string): ArchiveBytes {
  const sea = require('node:sea') as typeof import('node:sea')
  if (!sea.isSea()) throw badOption(`There is no asset '${name}': this process is not a single executable.`)
  // A view of the executable's own image, which the system pages in as it is touched.
  const image = new Uint8Array(sea.getRawAsset(name) as ArrayBuffer)
  return {
    name: `'${name}' in ${process.execPath}`,
    size: image.length,
    read: (start, length) => Buffer.from(image.slice(start, start + length).buffer),
    close() {},
  }
}
