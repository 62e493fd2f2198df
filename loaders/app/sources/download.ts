import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
import { LoaderError } from '../../../src/loader/index.ts'
import { failure } from '../../errors.ts'
import { readBody } from '../../http/response.ts'
import { checkSize } from '../errors.ts'

export interface Download {
  status: number
  headers: IncomingHttpHeaders
  body: Buffer
}

/** Servers answer a missing file with index.html where the request accepts `text/html` or anything at all. */
const accept = 'text/*, application/*, image/*, font/*, audio/*, video/*, model/*'

/** One GET, within the size limit and `timeout`. It follows no redirect. `path` is for messages. */
export async function download(url: URL, path: string, timeout: number): Promise<Download> {
  const { get } = process.getBuiltinModule(url.protocol === 'https:' ? 'node:https' : 'node:http')
  const signal = AbortSignal.timeout(timeout)
  let response: IncomingMessage | undefined
  try {
    response = await new Promise<IncomingMessage>((resolve, reject) => {
      // A kept connection may be closed by the server just as it is used again, and a new one on loopback is cheap.
      get(url, { headers: { accept }, signal, agent: false }, resolve).on('error', reject)
    })
    checkSize(path, Number(response.headers['content-length'] ?? 0))
    const body = await readBody(response, signal, (size) => checkSize(path, size))
    return { status: response.statusCode ?? 0, headers: response.headers, body }
  } catch (error) {
    response?.destroy()
    if (error instanceof LoaderError) throw error
    const problem = `The server at ${url.origin} did not send '/${path}'`
    if (signal.aborted) throw failure('ERR_LOADER_TIMEOUT', `${problem} within ${timeout} ms.`)
    const { code, message } = error as NodeJS.ErrnoException
    throw failure('ERR_APP_SERVER', `${problem} (${message || code}). Check that it is running.`)
  }
}
