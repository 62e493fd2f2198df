// The HTTP GET of loadline:http and loadline:app. It is on node:http, which is loaded only when something must be
// fetched: `fetch` and the client libraries add 40 ms or more to a run.
import type { Agent, AgentOptions, IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http'
import { getOrInsert, LoaderError, types, wholeNumberRule } from '../src/loader/index.ts'

export interface Reply {
  status: number
  headers: IncomingHttpHeaders
  /** Decompressed. */
  body: Buffer
}

interface ClientSettings {
  /** Milliseconds for one response. */
  timeout: number
  /** Bytes in one body, before and after decompression. */
  maxSize: number
  /** Whether to go round the proxy that Node's own requests use. */
  isDirect?: boolean
}

/** Each loader has its own codes and words for these. */
interface Failures {
  tooLarge(): Error
  tooSlow(): Error
  unreachable(reason: string, cause: unknown): Error
}

export const timeoutRule = wholeNumberRule(1, 2 ** 31 - 1, 'milliseconds')
/** Under a request's own, so that the error can name the server. */
export const usualTimeout = 25_000
const connectionsPerHost = 32
/** As in browsers. A site's content security policy alone can pass Node's 16 KiB. */
const maxHeaderSize = 256 * 1024

/** GET requests over kept connections, within limits of size and time. It follows no redirect. */
export function createClient({ timeout, maxSize, isDirect }: ClientSettings) {
  /** By protocol. */
  const agents = new Map<string, Agent>()

  async function get(url: URL, headers: OutgoingHttpHeaders, failures: Failures): Promise<Reply> {
    const signal = AbortSignal.timeout(timeout)
    let response: IncomingMessage | undefined
    try {
      response = await send(url, headers, signal)
      if (Number(response.headers['content-length']) > maxSize) throw failures.tooLarge()
      const chunks: Buffer[] = []
      let size = 0
      for await (const chunk of response as AsyncIterable<Buffer>) {
        size += chunk.length
        if (size > maxSize) throw failures.tooLarge()
        chunks.push(chunk)
      }
      // A body with no stated length ends without an error when it is cut off.
      signal.throwIfAborted()
      const reply = { status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) }
      return isSuccess(reply) && size > 0 ? { ...reply, body: decompress(reply, maxSize) } : reply
    } catch (error) {
      response?.destroy()
      if (error instanceof LoaderError) throw error
      if (signal.aborted) throw failures.tooSlow()
      const { code, message } = error as NodeJS.ErrnoException
      throw code === 'ERR_BUFFER_TOO_LARGE' ? failures.tooLarge() : failures.unreachable(message || `${code}`, error)
    }
  }

  function send(url: URL, headers: OutgoingHttpHeaders, signal: AbortSignal): Promise<IncomingMessage> {
    const client = process.getBuiltinModule(url.protocol === 'https:' ? 'node:https' : 'node:http')
    // The global agent has Node's proxy settings, and lets idle connections go.
    const { options } = client.globalAgent as Agent & { options: AgentOptions }
    const own = { keepAlive: true, maxSockets: connectionsPerHost, ...(isDirect && { proxyEnv: undefined }) }
    const agent = getOrInsert(agents, url.protocol, () => new client.Agent({ ...options, ...own }))
    return new Promise((resolve, reject) => {
      let isAnswered = false
      const request = client.get(url, { headers, signal, agent, maxHeaderSize }, (response) => {
        isAnswered = true
        resolve(response)
      })
      // A request that still waits for a connection reports nothing until it has one.
      signal.addEventListener('abort', reject)
      request.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close a kept connection just as it is used again.
        const wasStale = !isAnswered && request.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(error.code ?? '')
        if (wasStale) resolve(send(url, headers, signal))
        else reject(error)
      })
    })
  }

  function close(): void {
    for (const agent of agents.values()) agent.destroy()
  }

  return { get, close }
}

function decompress({ headers, body }: Reply, maxOutputLength: number): Buffer {
  const applied = headers['content-encoding']?.toLowerCase().match(/[^\s,]+/g) ?? []
  return applied.reduceRight((bytes: Buffer, encoding) => {
    if (/zstd|compress$/.test(encoding)) throw new Error(`its Content-Encoding, ${encoding}, was not asked for`)
    // Some servers put a charset or `none` here, and browsers pass over it.
    if (!/^(br|deflate|(x-)?gzip)$/.test(encoding)) return bytes
    const zlib = process.getBuiltinModule('node:zlib')
    // Others leave out the zlib header, whose first byte ends in 8.
    const isRaw = encoding === 'deflate' && (bytes.readUInt8(0) & 0x0f) !== 8
    const expand = encoding === 'br' ? zlib.brotliDecompressSync : isRaw ? zlib.inflateRawSync : zlib.unzipSync
    return expand(bytes, { maxOutputLength })
  }, body)
}

/** Status 206 has only a part of the content. */
export const isSuccess = ({ status }: Reply): boolean => status >= 200 && status < 300 && status !== 206

export const isMissing = ({ status }: Reply): boolean => status === 404 || status === 410

/** Where the reply to `url` redirects to, without a fragment, if it does. */
export function redirectOf({ status, headers }: Reply, url: URL): URL | undefined {
  if (![301, 302, 303, 307, 308].includes(status)) return undefined
  // Node gives a header one character for each byte, and servers write names in UTF-8.
  const location = headers.location?.replace(
    /[\x80-\xff]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  )
  return location && URL.canParse(location, url.href) ? withoutFragment(new URL(location, url)) : undefined
}

export const withoutFragment = (url: URL): URL => Object.assign(new URL(url), { hash: '' })

const javascriptTypes = /^(text|application)\/(x-)?(java|ecma)script$|^text\/(javascript1\.[0-5]|jscript|livescript)$/

/** A reply's Content-Type, with one name for all that browsers take as JavaScript, and one for JSON. */
export function contentTypeOf({ headers }: Reply): { type: string; charset?: string | null } {
  try {
    const { essence, params } = new (process.getBuiltinModule('node:util').MIMEType)(headers['content-type'] ?? '')
    const type = javascriptTypes.test(essence) ? types.javascript : essence.endsWith('+json') ? types.json : essence
    return { type, charset: params.get('charset') }
  } catch {
    // The module can still be imported as text or bytes.
    return { type: types.unknown }
  }
}

/** A guest can make up URLs without end, so a loader remembers this much of their replies. */
export const rememberedBytes = 64 * 1024 * 1024

export const weightOf = ({ body }: Reply, url: string): number => 4096 + 2 * url.length + body.length
