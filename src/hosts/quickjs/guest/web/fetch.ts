// Redirects are followed here, so the host's `fetch` is asked about every URL.
import { bytesToText } from '../../values.ts'
import type { Core } from '../parts.ts'
import { connect } from './host.ts'
import type { Reply } from './parts.ts'

interface Hop {
  url: string
  method: string
  headers: Headers
  /** A character for each byte. */
  body: string | null
}

const mostRedirects = 20
const credentialHeaders = ['authorization', 'cookie', 'host', 'proxy-authorization']
const bodyHeaders = ['encoding', 'language', 'length', 'location', 'type'].map((name) => `content-${name}`)

export function create(core: Core): object {
  const { use } = core
  const host = connect(core)

  /** Rejects as soon as the signal aborts, and then calls `stop`. */
  function unlessAborted<T>(work: Promise<T>, signal: AbortSignal, stop?: () => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const release = use('events').whenAborted(signal, () => {
        reject(signal.reason)
        stop?.()
      })
      work.then(resolve, reject).then(release)
    })
  }

  function send({ url, method, headers, body }: Hop, signal: AbortSignal): Promise<Reply> {
    signal.throwIfAborted()
    const call = host.call<number>('fetch', url, method, [...headers], body)
    return unlessAborted(host.resultOf<Reply>(call), signal, () => host.call('abortFetch', call))
  }

  function redirect(hop: Hop, status: number, location: string): Hop {
    const { URL } = use('url')
    const url = new URL(location, hop.url)
    if (!/^https?:$/.test(url.protocol)) throw new TypeError(`Cannot follow a redirect to ${url}`)
    const becomesGet = status === 303 ? hop.method !== 'HEAD' : status < 303 && hop.method === 'POST'
    if (becomesGet) for (const name of bodyHeaders) hop.headers.delete(name)
    if (url.origin !== new URL(hop.url).origin) for (const name of credentialHeaders) hop.headers.delete(name)
    return { ...hop, url: url.href, ...(becomesGet && { method: 'GET', body: null }) }
  }

  async function checkIntegrity(integrity: string, content: ArrayBuffer | null, url: string): Promise<void> {
    const bytes = bytesToText(new Uint8Array(content ?? new ArrayBuffer()))
    if (!host.call('matchesIntegrity', integrity, bytes)) throw new TypeError(`${url} does not match its integrity`)
  }

  async function fetch(input: RequestInfo, init?: RequestInit): Promise<Response> {
    const { Request, received } = use('http')
    const request = new Request(input, init)
    const { signal, method, headers } = request
    signal.throwIfAborted()
    const bytes = /^(GET|HEAD)$/.test(method) ? undefined : await unlessAborted(request.bytes(), signal)
    let hop: Hop = { url: request.url, method, headers, body: bytes && request.bodyUsed ? bytesToText(bytes) : null }
    for (let redirects = 0; redirects <= mostRedirects; redirects++) {
      hop.url = hop.url.split('#', 1)[0] as string
      const reply = await send(hop, signal)
      const response = received(reply, hop.url, redirects > 0)
      const location = [301, 302, 303, 307, 308].includes(reply.status) ? response.headers.get('location') : null
      if (location === null || request.redirect === 'manual') {
        if (request.integrity) await checkIntegrity(request.integrity, reply.content, hop.url)
        return response
      }
      if (request.redirect === 'error') throw new TypeError(`Cannot fetch ${hop.url}: it redirects`)
      hop = redirect(hop, reply.status, location)
    }
    throw new TypeError(`Cannot fetch ${request.url}: it redirects more than ${mostRedirects} times`)
  }

  return { fetch }
}
