import { writeSync } from 'node:fs'
import { getOrInsert } from './maps.ts'
import { orNothing } from './or-nothing.ts'

const fullPipeMilliseconds = 1

const consoles = new Map<number, NodeJS.WritableStream | undefined>()

/** A Windows console reads raw bytes in its own code page. Node's stream gives it characters, and blocks as well. */
function consoleAt(fd: number): NodeJS.WritableStream | undefined {
  const { isatty, WriteStream } = process.getBuiltinModule('node:tty')
  return isatty(fd) ? orNothing(() => new WriteStream(fd).on('error', () => {})) : undefined
}

/**
 * Writes all of `output` before returning, however slow the reader, so it works on a thread that is about to block.
 * Never throws: gives false, and drops the output, once it cannot be written (as when the reader has gone).
 */
export function writeFully(fd: number, output: string | Uint8Array): boolean {
  const stream = process.platform === 'win32' ? getOrInsert(consoles, fd, consoleAt) : undefined
  if (stream) {
    stream.write(output)
    return stream.writable
  }
  const bytes = typeof output === 'string' ? Buffer.from(output) : output
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(fd, bytes, written)
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') return false
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, fullPipeMilliseconds)
    }
  }
  return true
}
