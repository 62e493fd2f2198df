import { closeSync, openSync, readSync, statSync } from 'node:fs'
import { failure } from '../../errors.ts'
import { badOption } from '../errors.ts'

/** An archive's bytes, of which only the wanted ranges are ever read. */
export interface ArchiveBytes {
  /** For messages. */
  readonly name: string
  readonly size: number
  /** Gives fewer bytes if the archive ends first. */
  read(start: number, length: number): Buffer
  close(): void
}

export const invalidArchive = ({ name }: ArchiveBytes, problem: string): Error =>
  failure('ERR_INVALID_ARCHIVE', `Cannot read the archive ${name}: ${problem}.`)

export function readRange(bytes: ArchiveBytes, start: number, length: number): Buffer {
  const range = start >= 0 && start + length <= bytes.size ? bytes.read(start, length) : undefined
  if (range?.length !== length) throw invalidArchive(bytes, 'it is truncated or corrupt, and points past its own end')
  return range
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
