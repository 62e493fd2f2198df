import { type Core, typeError } from '../parts.ts'
import {
  checkCount,
  cloneSymbol,
  concat,
  expose,
  isBinary,
  iterateByEntries,
  toDictionary,
  toSequence,
  toText,
} from './interfaces.ts'

/** A type with a character that no header can have is dropped. */
const toType = (type: unknown = ''): string => (/^[ -~]*$/.test(`${type}`) ? `${type}`.toLowerCase() : '')

export function create({ use }: Core): object {
  let contentOf!: (value: unknown) => Uint8Array | undefined

  class Blob {
    /** Never changed, and so shared with slices. */
    #bytes: Uint8Array
    readonly #type: string

    static {
      contentOf = (value) => (typeof value === 'object' && value !== null && #bytes in value ? value.#bytes : undefined)
    }

    constructor(parts: Iterable<unknown> = [], options?: BlobPropertyBag) {
      const { type, endings } = toDictionary(options)
      const encode = (text: string) =>
        new (use('encoding').TextEncoder)().encode(endings === 'native' ? text.replace(/\r\n?/g, '\n') : text)
      this.#bytes = concat(
        toSequence(parts).map((part) => (isBinary(part) ? part : (contentOf(part) ?? encode(`${part}`)))),
      )
      this.#type = toType(type)
    }

    get size(): number {
      return this.#bytes.length
    }

    get type(): string {
      return this.#type
    }

    slice(start?: number, end?: number, type?: string): Blob {
      const blob = new Blob([], { type })
      blob.#bytes = this.#bytes.subarray(start, end)
      return blob
    }

    async arrayBuffer(): Promise<ArrayBuffer> {
      return this.#bytes.slice().buffer
    }

    async bytes(): Promise<Uint8Array> {
      return this.#bytes.slice()
    }

    async text(): Promise<string> {
      return new (use('encoding').TextDecoder)().decode(this.#bytes)
    }

    stream(): ReadableStream {
      return use('streams').streamOf(this.#bytes)
    }

    [cloneSymbol](): Blob {
      return this.slice(0, this.size, this.#type)
    }
  }

  class File extends Blob {
    readonly #name: string
    readonly #lastModified: number

    constructor(...args: [parts: Iterable<unknown>, name: unknown, options?: FilePropertyBag]) {
      checkCount(args, 2)
      const [parts, name, options] = args
      super(parts, options)
      this.#name = toText(name)
      this.#lastModified = Number(options?.lastModified ?? Date.now()) || 0
    }

    get name(): string {
      return this.#name
    }

    get lastModified(): number {
      return this.#lastModified
    }

    override [cloneSymbol](): File {
      return new File([this], this.#name, this)
    }
  }

  type Entry = [name: string, value: string | File]

  function toEntry(args: unknown[]): Entry {
    checkCount(args, 2)
    const [name, value, filename] = args
    if (!(value instanceof Blob)) {
      if (args.length > 2) throw typeError('Only a Blob can have a file name')
      return [toText(name), toText(value)]
    }
    if (value instanceof File && filename === undefined) return [toText(name), value]
    return [toText(name), new File([value], filename === undefined ? 'blob' : filename, value)]
  }

  class FormData {
    #entries: Entry[] = []

    constructor(form?: unknown) {
      if (form !== undefined) throw typeError('There are no forms to make a FormData from')
    }

    append(...args: unknown[]): void {
      this.#entries.push(toEntry(args))
    }

    set(...args: unknown[]): void {
      const entry = toEntry(args)
      const first = this.#entries.findIndex(([name]) => name === entry[0])
      this.delete(entry[0])
      this.#entries.splice(first < 0 ? this.#entries.length : first, 0, entry)
    }

    delete(name: unknown): void {
      const unwanted = toText(name)
      this.#entries = this.#entries.filter(([each]) => each !== unwanted)
    }

    getAll(name: unknown): Entry[1][] {
      const wanted = toText(name)
      return this.#entries.filter(([each]) => each === wanted).map(([, value]) => value)
    }

    get(name: unknown): Entry[1] | null {
      return this.getAll(name)[0] ?? null
    }

    has(name: unknown): boolean {
      return this.get(name) !== null
    }

    *entries(): Generator<Entry> {
      for (let at = 0; at < this.#entries.length; at++) yield [...(this.#entries[at] as Entry)]
    }
  }
  iterateByEntries(FormData)

  function fieldsOf(form: FormData): object {
    const valuesOf = (name: string) => (form.getAll(name).length > 1 ? form.getAll(name) : form.get(name))
    return Object.fromEntries([...form.entries()].map(([name]) => [name, valuesOf(name)]))
  }

  const shown = { Blob: 'size type', File: 'size type name lastModified', FormData: fieldsOf }
  return { ...expose({ Blob, File, FormData }, shown), contentOf }
}
