// On node:http, which loads in a tenth of the time that `fetch` does, and only when something must be fetched.

import type { Agent, IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http'
import { LoaderError } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { tooLarge } from './errors.ts'
import type { Settings } from './options.ts'
import { readBody } from './response.ts'

export interface Reply {
  status: number
  headers: IncomingHttpHeaders
  /** Decompressed. */
  body: Uint8Array
}

export const requestHeaders = { accept: '*/*', 'accept-encoding': 'br, gzip', 'user-agent': 'loadline' }

const connectionsPerHost = 32
const decompressors = new Map<string, 'brotliDecompressSync' | 'unzipSync'>([
  ['br', 'brotliDecompressSync'],
  ['gzip', 'unzipSync'],
  ['x-gzip', 'unzipSync'],
  ['deflate', 'unzipSync'],
])

/** GET requests over kept connections, within the limits of size and time. It follows no redirect. */
export class Network {
  readonly #settings: Settings
  /** By protocol. */
  readonly #agents = new Map<string, Agent>()

  constructor(settings: Settings) {
    this.#settings = settings
  }

  async get(url: URL, headers: OutgoingHttpHeaders): Promise<Reply> {
    const { timeout, maxSize } = this.#settings
    const signal = AbortSignal.timeout(timeout)
    try {
      const response = await this.#send(url, headers, signal)
      const body = await readBody(response, signal, (size) => {
        if (size > maxSize) throw tooLarge(url, maxSize)
      })
      const status = response.statusCode ?? 0
      const encodings = status === 200 ? response.headers['content-encoding'] : undefined
      return { status, headers: response.headers, body: decompress(body, encodings, maxSize) }
    } catch (error) {
      if (error instanceof LoaderError) throw error
      if (signal.aborted) throw failure('ERR_LOADER_TIMEOUT', `${url} did not arrive within ${timeout} ms.`)
      const { code, message } = error as NodeJS.ErrnoException
      if (code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(url, maxSize)
      throw failure('ERR_HTTP_FETCH', `Cannot fetch ${url}: ${message || code}`, error)
    }
  }

  close(): void {
    for (const agent of this.#agents.values()) agent.destroy()
  }

  #send(url: URL, headers: OutgoingHttpHeaders, signal: AbortSignal): Promise<IncomingMessage> {
    const client = process.getBuiltinModule(url.protocol === 'https:' ? 'node:https' : 'node:http')
    const agent =
      this.#agents.get(url.protocol) ?? new client.Agent({ keepAlive: true, maxSockets: connectionsPerHost })
    this.#agents.set(url.protocol, agent)
    return new Promise((resolve, reject) => {
      let isAnswered = false
      const request = client.get(url, { headers, signal, agent }, (response) => {
        isAnswered = true
        resolve(response)
      })
      // A request that still waits for a connection reports nothing until it has one.
      signal.addEventListener('abort', reject)
      request.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close a kept connection just as it is used again.
        const wasStale = !isAnswered && request.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(error.code ?? '')
        if (wasStale) resolve(this.#send(url, headers, signal))
        else reject(error)
      })
    })
  }
}

function decompress(body: Buffer, encodings: string | undefined, maxOutputLength: number): Buffer {
  const applied = encodings?.toLowerCase().match(/[^\s,]+/g) ?? []
  return applied.reduceRight((bytes: Buffer, encoding) => {
    if (encoding === 'identity') return bytes
    const method = decompressors.get(encoding)
    if (!method) throw new Error(`its Content-Encoding, ${encoding}, was not asked for`)
    return process.getBuiltinModule('node:zlib')[method](bytes, { maxOutputLength })
  }, body)
}
