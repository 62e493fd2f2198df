import { Headers } from 'headers-polyfill'
import type { FetchOutcome } from '../contract.ts'
import type { Signal } from './events.ts'
import type { Runtime } from './runtime.ts'

interface Init {
  headers?: ConstructorParameters<typeof Headers>[0]
  method?: string
  body?: unknown
  signal?: Signal | null
  status?: number
  statusText?: string
}

export function create({ call, host, use }: Runtime): Record<string, unknown> & { settle(id: number): void } {
  const encoding = () => use('encoding') as Pick<typeof globalThis, 'TextDecoder' | 'TextEncoder'>
  const waiting = new Map<number, () => void>()

  class Body {
    readonly headers: Headers
    #content: string | Uint8Array | undefined
    bodyUsed = false

    constructor(content: unknown, init: Init) {
      this.headers = new Headers(init.headers)
      if (content instanceof ArrayBuffer) this.#content = new Uint8Array(content.slice(0))
      else if (!ArrayBuffer.isView(content)) this.#content = content == null ? undefined : `${content}`
      else this.#content = new Uint8Array(content.buffer, content.byteOffset, content.byteLength).slice()
    }

    /** There are no streams, but libraries tell a response by this property. */
    get body(): AsyncIterable<Uint8Array> | null {
      return this.#content === undefined && !this.bodyUsed ? null : this.#chunks()
    }

    async *#chunks(): AsyncGenerator<Uint8Array> {
      yield await this.bytes()
    }

    #take(): string | Uint8Array {
      if (this.bodyUsed) throw new TypeError('The body has already been read')
      const content = this.#content
      this.bodyUsed = content !== undefined
      this.#content = undefined
      return content ?? ''
    }

    async bytes(): Promise<Uint8Array> {
      const content = this.#take()
      return typeof content === 'string' ? new (encoding().TextEncoder)().encode(content) : content
    }

    async arrayBuffer(): Promise<ArrayBufferLike> {
      return (await this.bytes()).buffer
    }

    async text(): Promise<string> {
      const content = this.#take()
      return typeof content === 'string' ? content : new (encoding().TextDecoder)().decode(content)
    }

    async json(): Promise<unknown> {
      return JSON.parse(await this.text())
    }
  }

  class Request extends Body {
    readonly url: string
    readonly method: string
    readonly signal: Signal

    constructor(input: unknown, init?: Init) {
      const model = input instanceof Request ? input : undefined
      super(init?.body, { headers: init?.headers ?? model?.headers })
      this.url = model?.url ?? host<{ href: string }>('parseUrl', `${input}`, host('applicationRoot')).href
      this.method = `${init?.method ?? model?.method ?? 'GET'}`.toUpperCase()
      this.signal = init?.signal ?? model?.signal ?? new (use('events').AbortController)().signal
    }
  }

  class Response extends Body {
    readonly status: number
    readonly statusText: string
    url = ''

    constructor(content?: unknown, init: Init = {}) {
      super(content, init)
      this.status = init.status ?? 200
      this.statusText = init.statusText ?? ''
    }

    static json(value: unknown, init?: Init): Response {
      const response = new Response(JSON.stringify(value), init)
      if (!response.headers.has('content-type')) response.headers.set('content-type', 'application/json')
      return response
    }

    get ok(): boolean {
      return this.status >= 200 && this.status < 300
    }
  }

  async function fetch(input: unknown, init?: Init): Promise<Response> {
    const { url, method, signal } = new Request(input, init)
    signal.throwIfAborted()
    const id = host<number>('startFetch', url, method)
    await new Promise<void>((resolve) => waiting.set(id, resolve))
    const { url: found, type, ...status } = host<FetchOutcome>('fetchOutcome', id)
    const body: unknown = call('fetchBody', `[${id}]`)
    signal.throwIfAborted()
    const headers = type ? { 'content-type': type } : undefined
    return Object.assign(new Response(body, { ...status, headers }), { url: found })
  }

  function settle(id: number): void {
    waiting.get(id)?.()
    waiting.delete(id)
  }

  return { fetch, Headers, Request, Response, settle }
}
