import type { IncomingMessage } from 'node:http'

export const redirects: ReadonlySet<number> = new Set([301, 302, 303, 307, 308])

/** A response's whole body. `checkSize` gets the bytes so far, and throws if they are too many. */
export async function readBody(
  response: IncomingMessage,
  signal: AbortSignal,
  checkSize: (size: number) => void,
): Promise<Buffer> {
  const chunks: Buffer[] = []
  let size = 0
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length
    checkSize(size)
    chunks.push(chunk)
  }
  // A body with no stated length ends without an error when it is cut off.
  signal.throwIfAborted()
  return Buffer.concat(chunks)
}
