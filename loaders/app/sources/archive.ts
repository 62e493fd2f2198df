import { checkSize, notFound } from '../errors.ts'
import type { ArchiveBytes } from '../zip/bytes.ts'
import { ZipDirectory, type ZipEntry } from '../zip/directory.ts'
import { readEntry } from '../zip/entry.ts'
import { followLinks } from './links.ts'
import type { AppSource } from './source.ts'

const maxLinkLength = 4096

class Archive {
  readonly #bytes: ArchiveBytes
  readonly #entries: ZipDirectory
  readonly #root: string

  constructor(bytes: ArchiveBytes) {
    this.#bytes = bytes
    this.#entries = new ZipDirectory(bytes)
    this.#root = rootOf(this.#entries)
  }

  find(path: string): ZipEntry | undefined {
    const entry = this.#entries.get(this.#root + followLinks(path, (step) => this.#targetOf(step)))
    if (entry) checkSize(path, entry.size)
    return entry
  }

  read(path: string): Buffer {
    const entry = this.find(path)
    if (!entry) throw notFound(path)
    return readEntry(this.#bytes, entry)
  }

  #targetOf(path: string): string | undefined {
    const entry = this.#entries.get(this.#root + path)
    return entry?.isLink && entry.size <= maxLinkLength ? readEntry(this.#bytes, entry).toString() : undefined
  }
}

/** Zipping a folder, rather than its contents, puts the whole application one level down. */
function rootOf(entries: ZipDirectory): string {
  const folder = entries.onlyFolder()
  return entries.get(`${folder}index.html`) ? folder : ''
}

/** The archive stays open, so a running application keeps its own chunks when a new version replaces the file. */
export function archiveSource(open: () => ArchiveBytes): AppSource {
  let bytes: ArchiveBytes | undefined
  let archive: Archive | undefined
  function forget(): void {
    bytes?.close()
    bytes = archive = undefined
  }
  function use<T>(work: (archive: Archive) => T): T {
    try {
      bytes ??= open()
      archive ??= new Archive(bytes)
      return work(archive)
    } catch (error) {
      // The next try sees a file that was mended in between.
      if (!archive || (error as NodeJS.ErrnoException).code === 'ERR_INVALID_ARCHIVE') forget()
      throw error
    }
  }
  return {
    find: (path) => use((opened) => opened.find(path)) && { read: () => use((opened) => opened.read(path)) },
    forget,
  }
}
