import { checkCount, iterateByEntries, toSequence } from './interfaces.ts'

type Pair = [name: string, value: string]

export const isToken = (text: string): boolean => /^[\w!#$%&'*+.^`|~-]+$/.test(text)

function toName(name: unknown): string {
  if (isToken(`${name}`)) return `${name}`.toLowerCase()
  throw new TypeError(`"${name}" is an invalid header name.`)
}

function toPair(args: unknown[]): Pair {
  checkCount(args, 2)
  const value = `${args[1]}`.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, '')
  if (/[\0\n\r\u0100-\uffff]/.test(value)) throw new TypeError(`"${value}" is an invalid header value.`)
  return [toName(args[0]), value]
}

/** The headers that cannot be changed. */
export const frozenHeaders = new WeakSet<Headers>()

export class Headers {
  readonly #values = new Map<string, string[]>()
  #sorted: Pair[] | undefined

  constructor(init: unknown = {}) {
    if (Object(init) !== init) throw new TypeError('Headers are made from an object or from pairs')
    const pairs = Symbol.iterator in (init as object) ? [...(init as unknown[][])] : Object.entries(init as object)
    for (const pair of pairs) {
      const items = toSequence(pair)
      if (items.length !== 2) throw new TypeError('Each header must be a pair of a name and a value')
      this.#append(toPair(items))
    }
  }

  #change(): Map<string, string[]> {
    if (frozenHeaders.has(this)) throw new TypeError('immutable')
    this.#sorted = undefined
    return this.#values
  }

  #append([name, value]: Pair): void {
    if (!this.#change().get(name)?.push(value)) this.#values.set(name, [value])
  }

  append(...args: unknown[]): void {
    this.#append(toPair(args))
  }

  set(...args: unknown[]): void {
    const [name, value] = toPair(args)
    this.#change().set(name, [value])
  }

  delete(name: unknown): void {
    this.#change().delete(toName(name))
  }

  get(given: unknown): string | null {
    const name = toName(given)
    return this.#values.get(name)?.join(name === 'cookie' ? '; ' : ', ') ?? null
  }

  getSetCookie(): string[] {
    return [...(this.#values.get('set-cookie') ?? [])]
  }

  has(name: unknown): boolean {
    return this.#values.has(toName(name))
  }

  #pairs(): Pair[] {
    const valuesOf = (name: string) => (name === 'set-cookie' ? this.getSetCookie() : [this.get(name) as string])
    this.#sorted ??= [...this.#values.keys()].sort().flatMap((name) => valuesOf(name).map((each): Pair => [name, each]))
    return this.#sorted
  }

  *entries(): Generator<Pair> {
    for (let at = 0; at < this.#pairs().length; at++) yield [...(this.#pairs()[at] as Pair)]
  }
}
iterateByEntries(Headers)
