import { writeSync } from 'node:fs'

const fullPipeMilliseconds = 1

/**
 * Writes all of `output` before returning, however slow the reader, so it works on a thread that is about to block.
 * Never throws: gives false, and drops the output, once it cannot be written (as when the reader has gone).
 */
export function writeFully(fd: number, output: string | Uint8Array): boolean {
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
