import { Headers } from 'headers-polyfill'
import { bytesOf } from '../../../protocol/tagged.ts'
import type { Core } from './parts.ts'

interface Init {
  headers?: ConstructorParameters<typeof Headers>[0]
  method?: string
  body?: unknown
  signal?: AbortSignal | null
  status?: number
  statusText?: string
}

export function create({ ask, outcomeOf, use }: Core): object {
  class Body {
    readonly headers: Headers
    #content: string | Uint8Array | undefined
    bodyUsed = false

    constructor(content: unknown, init: Init) {
      this.headers = new Headers(init.headers)
      if (content instanceof ArrayBuffer || ArrayBuffer.isView(content)) this.#content = bytesOf(content).slice()
      else this.#content = content == null ? undefined : `${content}`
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
      return typeof content === 'string' ? new (use('encoding').TextEncoder)().encode(content) : content
    }

    async arrayBuffer(): Promise<ArrayBufferLike> {
      return (await this.bytes()).buffer
    }

    async text(): Promise<string> {
      const content = this.#take()
      return typeof content === 'string' ? content : new (use('encoding').TextDecoder)().decode(content)
    }

    async json(): Promise<unknown> {
      return JSON.parse(await this.text())
    }
  }

  class Request extends Body {
    readonly url: string
    readonly method: string
    readonly signal: AbortSignal

    constructor(input: unknown, init?: Init) {
      const model = input instanceof Request ? input : undefined
      super(init?.body, { headers: init?.headers ?? model?.headers })
      this.url = model?.url ?? ask<{ href: string }>('parseUrl', `${input}`, ask('applicationRoot')).href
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
    const started = ask<{ call: number; url: string; type: string }>('startFetch', url, method)
    const body = await outcomeOf<ArrayBuffer | undefined>(started.call)
    signal.throwIfAborted()
    const response = body
      ? new Response(method === 'GET' ? body : null, { statusText: 'OK', headers: { 'content-type': started.type } })
      : new Response(null, { status: 404, statusText: 'Not Found' })
    return Object.assign(response, { url: started.url })
  }

  return { fetch, Headers, Request, Response }
}
