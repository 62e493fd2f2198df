// An entry is one file: a format version, a checksum of the name and the bytes, and then the bytes. It is written in
// place, with no lock: whatever a kill, a full disk or two writers at once leave behind fails the checksum.
import { mkdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { digest } from '../system/hash.ts'
import { entryPath, quotaOf } from './store-quota.ts'

/** Bytes by name, kept from one process to the next. A fault of the disk is a miss, never an error. */
export interface DiskStore {
  get(name: string): Buffer | undefined
  /** The bytes are on disk when it returns, unless they could not be kept. */
  set(name: string, ...parts: Uint8Array[]): void
}

const formatVersion = 2
const headerSize = 8

/** The service's store, or `undefined` if caches are off. All loaders share its names and its size cap. */
export function openDiskStore(context: { cacheFolder: string | undefined; cacheSize: number }): DiskStore | undefined {
  if (context.cacheFolder === undefined) return undefined
  const { crc32 } = require('node:zlib') as typeof import('node:zlib')
  const folder = join(context.cacheFolder, 'loadline-store')
  const folders = [dirname(folder), folder]
  const reserve = quotaOf(folder, context.cacheSize)
  let isTrusted = false

  function get(name: string): Buffer | undefined {
    let bytes: Buffer | undefined
    try {
      if (!trust()) return undefined
      const id = digest(name)
      const path = entryPath(folder, id)
      // A miss is common, and an exception costs more than this look.
      if (!statSync(path, { throwIfNoEntry: false })) return undefined
      const entry = readFileSync(path)
      const kept = entry.subarray(headerSize)
      if (!headerOf(id, [kept]).equals(entry.subarray(0, headerSize))) return undefined
      bytes = kept
      const now = Date.now() / 1000
      utimesSync(path, now, now)
    } catch {
      // On a read-only disk the entry is still good, though its use cannot be recorded.
    }
    return bytes
  }

  function set(name: string, ...parts: Uint8Array[]): void {
    try {
      if (!trust()) create()
      if (!trust()) return
      const id = digest(name)
      const entry = Buffer.concat([headerOf(id, parts), ...parts])
      if (reserve(id, entry.length)) writeFileSync(entryPath(folder, id), entry, { mode: 0o600 })
    } catch {
      // The folder may have been deleted. The next call looks again.
      isTrusted = false
    }
  }

  function headerOf(id: string, parts: readonly Uint8Array[]): Buffer {
    const header = Buffer.alloc(headerSize)
    // zlib starts its sum afresh when it is given no memory.
    const checksum = parts.reduce((sum, part) => (part.length > 0 ? crc32(part, sum) : sum), crc32(id))
    header.writeUInt32LE(formatVersion, 0)
    header.writeUInt32LE(checksum, 4)
    return header
  }

  function create(): void {
    for (const one of folders) {
      mkdirSync(one, { recursive: true, mode: 0o700 })
      if (!isPrivate(one)) return
    }
  }

  function trust(): boolean {
    isTrusted ||= folders.every(isPrivate)
    return isTrusted
  }

  return { get, set }
}

/** Entries are run as code, so nobody else may be able to write them. Windows has no such owner and mode. */
function isPrivate(folder: string): boolean {
  const stats = statSync(folder, { throwIfNoEntry: false })
  if (!stats?.isDirectory()) return false
  return !process.geteuid || (stats.uid === process.geteuid() && (stats.mode & 0o022) === 0)
}
