import { bytesOf, kindOf, Tag, tagOf } from '../protocol/tagged.ts'
import { Code, declined, deepest, none, stringAtom, unlessDeclined, version, viewKinds } from './serial-format.ts'

/** Up to this length, a loop is quicker than a call into Node. */
const shortText = 48

class Writer {
  bytes = Buffer.allocUnsafe(256)
  length = 0
  readonly atoms = new Map<string, number>()
  readonly #ids = new Map<object, number>()

  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * this.length + count)
  }

  integer(given: number): void {
    this.reserve(5)
    let value = given >>> 0
    for (; value > 127; value >>>= 7) this.bytes[this.length++] = value | 128
    this.bytes[this.length++] = value
  }

  text(text: string): void {
    const isWide = /[^\0-\xff]/.test(text)
    this.integer(2 * text.length + Number(isWide))
    this.reserve(isWide ? 2 * text.length : text.length)
    if (isWide || text.length > shortText)
      this.length += this.bytes.write(text, this.length, isWide ? 'utf16le' : 'latin1')
    else for (let at = 0; at < text.length; at++) this.bytes[this.length++] = text.charCodeAt(at)
  }

  value(value: unknown, depth: number): void {
    if (typeof value === 'string') {
      this.integer(Code.String)
      this.text(value)
    } else if (typeof value === 'number') this.#number(value)
    else if (typeof value === 'boolean') this.integer(value ? Code.True : Code.False)
    else if (value === null || value === undefined) this.integer(value === null ? Code.Null : Code.Undefined)
    else if (typeof value !== 'object' || depth > deepest) throw declined
    else if (this.#ids.has(value)) this.#head(Code.Reference, this.#ids.get(value) as number)
    else {
      this.#ids.set(value, this.#ids.size)
      this.#object(value, depth + 1)
    }
  }

  #head(code: Code, count: number): void {
    this.integer(code)
    this.integer(count)
  }

  /** An index stands for itself. The engine would never find one that it had been given as text. */
  #atomOf(key: string): number {
    const known = this.atoms.get(key)
    if (known) return known
    const index = Number(key) & 0x7fffffff
    if (`${index}` === key) return 2 * index + 1
    this.atoms.set(key, 2 * (this.atoms.size + 1))
    return 2 * this.atoms.size
  }

  #number(value: number): void {
    if (Object.is(value, value | 0)) this.#head(Code.Integer, (value << 1) ^ (value >> 31))
    else {
      this.integer(Code.Float)
      this.reserve(8)
      this.length = this.bytes.writeDoubleLE(value, this.length)
    }
  }

  #object(value: object, depth: number): void {
    const tag = tagOf(value)
    if (tag === Tag.Object || tag === Tag.BareObject) {
      const keys = Object.keys(value)
      this.#head(Code.Object, keys.length)
      for (const key of keys) {
        this.integer(this.#atomOf(key))
        this.value((value as Record<string, unknown>)[key], depth)
      }
    } else if (tag === Tag.Array || tag === Tag.Set || tag === Tag.Map) {
      const items = [...(value as Iterable<unknown>)]
      this.#head(tag === Tag.Array ? Code.Array : tag === Tag.Set ? Code.Set : Code.Map, items.length)
      for (const item of tag === Tag.Map ? items.flat() : items) this.value(item, depth)
    } else if (tag === Tag.Date) {
      this.integer(Code.Date)
      this.#number((value as Date).getTime())
    } else if (tag === Tag.Binary) this.#binary(value as Uint8Array)
    else throw declined
  }

  #binary(value: Uint8Array): void {
    if (ArrayBuffer.isView(value)) {
      const kind = viewKinds.indexOf(kindOf(value).replace('Array', ''))
      if (kind < 0) throw declined
      this.#head(Code.View, kind)
      this.integer(value.length)
      this.integer(0)
      // Its buffer is an object too.
      this.#ids.set({}, this.#ids.size)
    }
    const bytes = bytesOf(value)
    this.#head(Code.Buffer, bytes.length)
    this.integer(none)
    this.reserve(bytes.length)
    this.bytes.set(bytes, this.length)
    this.length += bytes.length
  }
}

export function serialise(value: unknown): Uint8Array | undefined {
  return unlessDeclined(() => {
    const [head, body] = [new Writer(), new Writer()]
    body.value(value, 0)
    head.bytes[0] = version
    head.length = head.bytes.writeUInt32LE(none, 1)
    head.integer(body.atoms.size)
    for (const key of body.atoms.keys()) {
      head.integer(stringAtom)
      head.text(key)
    }
    return Buffer.concat([head.bytes.subarray(0, head.length), body.bytes.subarray(0, body.length)])
  })
}
