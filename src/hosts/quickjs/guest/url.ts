import { type Core, inspectSymbol, typeError } from './parts.ts'
import { expose, iterateByEntries, toText } from './web/interfaces.ts'

type UrlParts = Pick<URL, 'href' | 'origin' | 'search'>
type Pair = [name: string, value: string]

/** Shared by a URL and its `searchParams`. The URL catches up when it is next read, so appending stays linear. */
interface Query {
  pairs: Pair[]
  isChanged: boolean
}

function toPair(item: unknown): Pair {
  const pair = typeof item === 'object' && item !== null ? Array.from(item as Iterable<unknown>, toText) : []
  if (pair.length === 2) return pair as Pair
  throw typeError('Each query pair must be an iterable [name, value] tuple', 'ERR_INVALID_TUPLE')
}

const matching = (name: unknown, value?: unknown) => {
  const wanted = [toText(name), value === undefined ? undefined : toText(value)]
  return (pair: Pair) => pair[0] === wanted[0] && (value === undefined || pair[1] === wanted[1])
}

export function create({ ask }: Core): Record<string, unknown> {
  let queryOf: (params: URLSearchParams) => Query

  class URLSearchParams {
    readonly #query: Query = { pairs: [], isChanged: false }

    static {
      queryOf = (params) => params.#query
    }

    constructor(init?: unknown) {
      if (init === undefined || init === null) return
      if (typeof init !== 'object') this.#query.pairs = ask('parseQuery', toText(init))
      else this.#query.pairs = Array.from(Symbol.iterator in init ? (init as unknown[]) : Object.entries(init), toPair)
    }

    #change(pairs: Pair[]): void {
      this.#query.pairs = pairs
      this.#query.isChanged = true
    }

    get size(): number {
      return this.#query.pairs.length
    }

    append(name: unknown, value: unknown): void {
      this.#query.pairs.push([toText(name), toText(value)])
      this.#query.isChanged = true
    }

    delete(name: unknown, value?: unknown): void {
      const matches = matching(name, value)
      this.#change(this.#query.pairs.filter((pair) => !matches(pair)))
    }

    get(name: unknown): string | null {
      return this.#query.pairs.find(matching(name))?.[1] ?? null
    }

    getAll(name: unknown): string[] {
      return this.#query.pairs.filter(matching(name)).map((pair) => pair[1])
    }

    has(name: unknown, value?: unknown): boolean {
      return this.#query.pairs.some(matching(name, value))
    }

    set(name: unknown, value: unknown): void {
      const first = this.#query.pairs.findIndex(matching(name))
      this.delete(name)
      this.#query.pairs.splice(first < 0 ? this.size : first, 0, [toText(name), toText(value)])
    }

    sort(): void {
      this.#change(this.#query.pairs.sort(([a], [b]) => Number(a > b) - Number(a < b)))
    }

    *entries(): Generator<Pair> {
      for (let at = 0; at < this.size; at++) yield [...(this.#query.pairs[at] as Pair)]
    }

    toString(): string {
      return ask('formatQuery', this.#query.pairs)
    }

    [inspectSymbol](depth: number): string {
      return ask('inspectQuery', this.#query.pairs, `${depth}`)
    }
  }
  iterateByEntries(URLSearchParams)

  class URL {
    #parts: UrlParts
    #params?: URLSearchParams

    constructor(input: unknown, base?: unknown) {
      this.#parts = ask('parseUrl', `${input}`, base === undefined ? null : `${base}`)
    }

    static parse(input: unknown, base?: unknown): URL | null {
      try {
        return new URL(input, base)
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === 'ERR_INVALID_URL') return null
        throw error
      }
    }

    static canParse(input: unknown, base?: unknown): boolean {
      return URL.parse(input, base) !== null
    }

    static {
      for (const part of ask<(keyof UrlParts)[]>('urlParts')) {
        function get(this: URL): string {
          return this.#currentParts()[part]
        }
        function set(this: URL, value: unknown): void {
          this.#parts = ask('changeUrl', this.#currentParts().href, part, `${value}`)
          if (this.#params) queryOf(this.#params).pairs = ask('parseQuery', this.#parts.search)
        }
        const accessors = part === 'origin' ? { get } : { get, set }
        Object.defineProperty(URL.prototype, part, { ...accessors, enumerable: true, configurable: true })
      }
    }

    #currentParts(): UrlParts {
      if (this.#params && queryOf(this.#params).isChanged) {
        this.#parts = ask('changeUrl', this.#parts.href, 'search', `${this.#params}`)
        queryOf(this.#params).isChanged = false
      }
      return this.#parts
    }

    get searchParams(): URLSearchParams {
      this.#params ??= new URLSearchParams(this.#parts.search)
      return this.#params
    }

    toString(): string {
      return this.#currentParts().href
    }

    toJSON(): string {
      return this.#currentParts().href
    }

    [inspectSymbol](depth: number): string {
      return ask('inspectUrl', this.#currentParts().href, `${depth}`)
    }
  }

  return expose({ URL, URLSearchParams })
}
