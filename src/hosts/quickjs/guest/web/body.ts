// The content of a request or a response. It becomes a stream only when asked for one, as streams are slow to load.
import { bytesOf, kindOf } from '../../../../protocol/tagged.ts'
import type { Core } from '../parts.ts'
import { concat, isBinary, toText } from './interfaces.ts'

type Content = string | Uint8Array | ReadableStream | null

const isStream = (value: unknown): value is ReadableStream => kindOf(value as object) === 'ReadableStream'

/** The library's own field. The standard has no way to ask. */
const isDisturbed = (stream: ReadableStream): boolean => Reflect.get(stream, '_disturbed') === true

function toMultipart(form: FormData, { use }: Core): [Content, type: string] {
  const { Blob, contentOf } = use('blobs')
  const boundary = `----formdata-${`${Math.random()}${Math.random()}`.replace(/\D/g, '')}`
  const withCrLf = (text: string): string => text.replace(/\r\n?|\n/g, '\r\n')
  const quote = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`
  const parts: BlobPart[] = []
  form.forEach((value, name) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrLf(name))}`
    if (typeof value === 'string') parts.push(`${head}\r\n\r\n${withCrLf(value)}\r\n`)
    else {
      const type = value.type || 'application/octet-stream'
      parts.push(`${head}; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, '\r\n')
    }
  })
  const bytes = contentOf(new Blob([...parts, `--${boundary}--\r\n`])) as Uint8Array
  return [bytes, `multipart/form-data; boundary=${boundary}`]
}

/** What a program's value stands for, and the type that it implies. */
export function extract(value: unknown, core: Core): [Content, type?: string] {
  if (value === undefined || value === null) return [null]
  if (isBinary(value)) return [bytesOf(value).slice()]
  if (isStream(value)) {
    if (value.locked || isDisturbed(value)) throw new TypeError('A body cannot be a stream that is locked or was read')
    return [value]
  }
  const kind = kindOf(value)
  if (kind === 'FormData') return toMultipart(value as FormData, core)
  if (kind === 'URLSearchParams') return [`${value}`, 'application/x-www-form-urlencoded;charset=UTF-8']
  const bytes = (kind === 'Blob' || kind === 'File') && core.use('blobs').contentOf(value)
  if (bytes) return [bytes, (value as Blob).type]
  // As in Node.
  if (Symbol.asyncIterator in Object(value)) return [streamFrom(value as AsyncIterable<unknown>, core)]
  return [toText(value), 'text/plain;charset=UTF-8']
}

function streamFrom(chunks: AsyncIterable<unknown>, { use }: Core): ReadableStream {
  async function* asBytes() {
    for await (const chunk of chunks) yield isBinary(chunk) ? bytesOf(chunk) : encode(`${chunk}`, use)
  }
  return Reflect.get(use('streams').ReadableStream, 'from')(asBytes())
}

const encode = (text: string, use: Core['use']): Uint8Array => new (use('encoding').TextEncoder)().encode(text)

export class Body {
  /** Bytes here are never changed, and so are shared with copies. */
  #content: Content
  #wasTaken = false
  readonly #use: Core['use']

  constructor(content: Content, use: Core['use']) {
    this.#content = content
    this.#use = use
  }

  get isAbsent(): boolean {
    return this.#content === null
  }

  get isStream(): boolean {
    return isStream(this.#content)
  }

  get isUsed(): boolean {
    return this.#wasTaken || (isStream(this.#content) && isDisturbed(this.#content))
  }

  stream(): ReadableStream | null {
    const content = this.#content
    if (content === null || isStream(content)) return content
    const stream = this.#use('streams').streamOf(typeof content === 'string' ? encode(content, this.#use) : content)
    if (this.#wasTaken) stream.getReader()
    this.#content = stream
    return stream
  }

  #usable(): Content {
    if (!this.isUsed && !(isStream(this.#content) && this.#content.locked)) return this.#content
    throw new TypeError('Body is unusable: Body has already been read')
  }

  #take(): Content {
    const content = this.#usable()
    this.#wasTaken = content !== null
    if (content !== null && !isStream(content)) this.#content = ''
    return content
  }

  /** A body with this one's content, which is then used. */
  move(): Body {
    const content = this.#take()
    const moved = isStream(content) ? content.pipeThrough(new (this.#use('streams').TransformStream)()) : content
    return new Body(moved, this.#use)
  }

  copy(): Body {
    const content = this.#usable()
    if (!isStream(content)) return new Body(content, this.#use)
    const [kept, given] = content.tee()
    this.#content = kept
    return new Body(given, this.#use)
  }

  async bytes(): Promise<Uint8Array> {
    const content = this.#take() ?? new Uint8Array()
    if (!isStream(content)) return typeof content === 'string' ? encode(content, this.#use) : content.slice()
    const reader = content.getReader()
    const chunks: Uint8Array[] = []
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      if (!(read.value instanceof Uint8Array)) throw new TypeError('Received non-Uint8Array chunk')
      chunks.push(read.value)
    }
    return concat(chunks)
  }

  async text(): Promise<string> {
    if (typeof this.#content === 'string') return (this.#take() as string).replace(/^\uFEFF/, '')
    const bytes = await this.bytes()
    return new (this.#use('encoding').TextDecoder)().decode(bytes)
  }
}
