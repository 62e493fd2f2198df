// Request and Response, which need no network.
import { bytesToText } from '../../values.ts'
import type { Core } from '../parts.ts'
import { Body, extract } from './body.ts'
import { frozenHeaders, Headers, isToken } from './headers.ts'
import { connect } from './host.ts'
import { checkCount, defineGetters, expose, toDictionary } from './interfaces.ts'
import type { Reply } from './parts.ts'

type FormEntry = [name: string, value: string | { name: string; type: string; content: ArrayBuffer }]

/** What a request only carries: the default, and for some the other values that it may have. */
const settings: Record<string, [usual: unknown, ...others: string[]]> = {
  cache: ['default', 'no-store', 'reload', 'no-cache', 'force-cache', 'only-if-cached'],
  credentials: ['same-origin', 'omit', 'include'],
  duplex: ['half'],
  integrity: [''],
  keepalive: [false],
  mode: ['cors', 'no-cors', 'same-origin'],
  redirect: ['follow', 'error', 'manual'],
  referrer: ['about:client'],
  referrerPolicy: [''],
}
const usualSettings = Object.entries(settings).map(([name, [usual]]) => [name, usual])
const usualFields = { url: '', method: 'GET', destination: '', ...Object.fromEntries(usualSettings) }

function toSetting(name: string, given: unknown, allowed: unknown[]): unknown {
  const value = name === 'keepalive' ? Boolean(given) : `${given}`
  if (allowed.length === 1 || allowed.includes(value)) return value
  throw new TypeError(`A request's ${name} must be one of ${allowed.join(', ')}. Received ${value}`)
}

function toMethod(given: unknown): string {
  const method = `${given}`
  if (!isToken(method) || /^(CONNECT|TRAC[EK])$/i.test(method)) throw new TypeError(`'${method}' is no allowed method.`)
  return /^(DELETE|GET|HEAD|OPTIONS|POST|PUT)$/i.test(method) ? method.toUpperCase() : method
}

export function create(core: Core): object {
  const { ask, use } = core
  const host = connect(core)
  const base = ask<string | undefined>('applicationRoot')

  function toUrl(input: unknown): URL {
    try {
      return ask('parseUrl', `${input}`, base ?? null)
    } catch (cause) {
      throw new TypeError(`Failed to parse URL from ${input}`, { cause })
    }
  }

  function toBody(value: unknown, headers: Headers): Body {
    const [content, type] = extract(value, core)
    if (type && !headers.has('content-type')) headers.set('content-type', type)
    return new Body(content, use)
  }

  let bodyOf!: (message: Message) => Body
  let fill!: <Filled extends Message>(message: Filled, headers: Headers, body: Body) => Filled

  class Message {
    #headers!: Headers
    #body!: Body

    static {
      bodyOf = (message) => message.#body
      fill = (message, headers, body) => {
        message.#headers = headers
        message.#body = body
        return message
      }
    }

    get headers(): Headers {
      return this.#headers
    }

    get body(): ReadableStream | null {
      return this.#body.stream()
    }

    get bodyUsed(): boolean {
      return this.#body.isUsed
    }

    bytes(): Promise<Uint8Array> {
      return this.#body.bytes()
    }

    text(): Promise<string> {
      return this.#body.text()
    }

    async arrayBuffer(): Promise<ArrayBufferLike> {
      return (await this.#body.bytes()).buffer
    }

    async json(): Promise<unknown> {
      return JSON.parse(await this.#body.text())
    }

    async blob(): Promise<Blob> {
      const type = host.call<string>('mediaType', this.#headers.get('content-type') ?? '')
      return new (use('blobs').Blob)([(await this.#body.bytes()) as BlobPart], { type })
    }

    async formData(): Promise<FormData> {
      const { File, FormData } = use('blobs')
      const bytes = bytesToText(await this.#body.bytes())
      const call = host.call<number>('parseForm', this.#headers.get('content-type') ?? '', bytes)
      const form = new FormData()
      for (const [name, value] of await host.resultOf<FormEntry[]>(call)) {
        form.append(name, typeof value === 'string' ? value : new File([value.content], value.name, value))
      }
      return form
    }
  }

  class Request extends Message {
    /** Its URL, its method and its settings. */
    readonly #fields: Record<string, unknown>
    /** The one that this request's own signal follows. */
    readonly #given: AbortSignal | null | undefined
    #signal: AbortSignal | undefined

    constructor(...args: [input: unknown, init?: RequestInit & { duplex?: string }]) {
      super()
      checkCount(args, 1)
      const model = args[0] instanceof Request ? args[0] : undefined
      const init = toDictionary(args[1])
      const url = model ? undefined : toUrl(args[0])
      if (url?.username || url?.password) throw new TypeError("A request's URL cannot include credentials")
      this.#fields = model ? { ...model.#fields } : { ...usualFields, url: url?.href }
      if (init.method !== undefined) this.#fields.method = toMethod(init.method)
      for (const name in settings) {
        const given: unknown = init[name as never]
        if (given !== undefined) this.#fields[name] = toSetting(name, given, settings[name] as unknown[])
      }
      this.#given = init.signal === undefined ? (model ? model.#given : null) : init.signal
      if (this.#given && typeof this.#given.aborted !== 'boolean') throw new TypeError('The signal is no AbortSignal')

      const headers = new Headers(init.headers === undefined ? model?.headers : init.headers)
      const body = toBody(init.body, headers)
      const inherited = body.isAbsent && model ? bodyOf(model) : undefined
      if (!(inherited ?? body).isAbsent && /^(GET|HEAD)$/.test(`${this.#fields.method}`)) {
        throw new TypeError('Request with GET/HEAD method cannot have body.')
      }
      if (body.isStream && !init.duplex) throw new TypeError('The duplex option is required when sending a stream.')
      fill(this, headers, inherited?.move() ?? body)
    }

    get signal(): AbortSignal {
      const { AbortController, AbortSignal, whenAborted } = use('events')
      const given = this.#given
      if (!given || given instanceof AbortSignal) this.#signal ??= AbortSignal.any(given ? [given] : [])
      if (this.#signal) return this.#signal
      // A library's own signal.
      const controller = new AbortController()
      const abort = () => controller.abort(given?.reason)
      if (given?.aborted) abort()
      else whenAborted(given as AbortSignal, abort)
      this.#signal = controller.signal
      return this.#signal
    }

    clone(): Request {
      const copy = new Request(this.#fields.url, { ...this.#fields, signal: this.#given })
      return fill(copy, new Headers(this.headers), bodyOf(this).copy())
    }

    static {
      defineGetters(Request, Object.keys(usualFields).join(' '), (request, name) => request.#fields[name])
    }
  }

  let received!: (reply: Reply, url: string, redirected: boolean) => Response

  class Response extends Message {
    #head = { status: 200, statusText: '', type: 'default', url: '', redirected: false }

    constructor(content?: unknown, options?: ResponseInit) {
      super()
      const init = toDictionary(options)
      const status = init.status === undefined ? 200 : init.status & 0xffff
      const statusText = init.statusText === undefined ? '' : `${init.statusText}`
      if (status < 200 || status > 599) throw new RangeError('A status must be in the range of 200 to 599, inclusive.')
      if (/[^\t -~\x80-\xff]/.test(statusText)) throw new TypeError('Invalid statusText')
      const headers = new Headers(init.headers)
      const body = toBody(content, headers)
      if (!body.isAbsent && [204, 205, 304].includes(status)) throw new TypeError(`Status ${status} cannot have a body`)
      Object.assign(fill(this, headers, body).#head, { status, statusText })
    }

    static {
      defineGetters(Response, 'status statusText type url redirected', (response, name) => response.#head[name])
      received = ({ headers, content, ...head }, url, redirected) =>
        Response.#frozen({ ...head, type: 'basic', url, redirected }, headers, content && new Uint8Array(content))
    }

    /** One whose headers cannot be changed. */
    static #frozen(head: object, headers?: object, content: Uint8Array | null = null): Response {
      const response = fill(new Response(), new Headers(headers), new Body(content, use))
      Object.assign(response.#head, head)
      frozenHeaders.add(response.headers)
      return response
    }

    static error(): Response {
      return Response.#frozen({ status: 0, type: 'error' })
    }

    static redirect(url: unknown, status = 302): Response {
      const headers = { location: toUrl(url).href }
      if (![301, 302, 303, 307, 308].includes(Number(status))) throw new RangeError(`Invalid status code ${status}`)
      return Response.#frozen({ status: Number(status) }, headers)
    }

    static json(value: unknown, options?: ResponseInit): Response {
      const json: string | undefined = JSON.stringify(value)
      if (json === undefined) throw new TypeError('Value is not JSON serializable')
      const { status, statusText, headers: given } = toDictionary(options)
      const headers = new Headers(given)
      if (!headers.has('content-type')) headers.set('content-type', 'application/json')
      return new Response(json, { status, statusText, headers: headers as never })
    }

    get ok(): boolean {
      return this.#head.status >= 200 && this.#head.status < 300
    }

    clone(): Response {
      const copy = fill(new Response(), new Headers(this.headers), bodyOf(this).copy())
      copy.#head = this.#head
      if (frozenHeaders.has(this.headers)) frozenHeaders.add(copy.headers)
      return copy
    }
  }

  // Each has these members as its own, as libraries that wrap or copy a prototype expect.
  const { constructor: _, ...members } = Object.getOwnPropertyDescriptors(Message.prototype)
  for (const { prototype } of [Request, Response]) Object.defineProperties(prototype, members)

  const classes = expose(
    { Headers, Request, Response },
    {
      Headers: (headers) => Object.fromEntries([...headers.entries()].map(([name]) => [name, headers.get(name)])),
      Request: 'method url headers bodyUsed redirect signal',
      Response: 'status statusText headers bodyUsed ok redirected type url',
    },
  )
  return { ...classes, received }
}
