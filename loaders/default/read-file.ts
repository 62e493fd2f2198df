import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs'
import { limits } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

// Opening a named pipe would otherwise wait for a writer.
const flags = constants.O_RDONLY | (constants.O_NONBLOCK ?? 0)

export const notRegular = (path: string): Error =>
  failure('ERR_IMPORT_DENIED', `${path} is a pipe, socket or device. Only regular files can be loaded.`)

/** Reads a regular file of at most `limits.bodySize` bytes into a buffer that shares memory with no other. */
export function readFile(path: string): Buffer {
  const descriptor = openSync(path, flags)
  try {
    const stats = fstatSync(descriptor)
    if (!stats.isFile()) throw notRegular(path)
    const { size } = stats
    if (size > limits.bodySize) {
      throw failure('ERR_LIMIT_EXCEEDED', `${path} has ${size} bytes, and a module may have ${limits.bodySize}.`)
    }
    const bytes = Buffer.allocUnsafeSlow(size)
    for (let filled = 0; filled < size; ) {
      const count = readSync(descriptor, bytes, filled, size - filled, filled)
      if (count === 0) return Buffer.from(new Uint8Array(bytes.subarray(0, filled)).buffer)
      filled += count
    }
    return bytes
  } finally {
    closeSync(descriptor)
  }
}
