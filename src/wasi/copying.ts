// Calls a guest's function with the host's values, and copies a value out, without running any code of ours in the guest.
import { getOrInsert } from '../system/maps.ts'
import { Binding, isException, mostArguments, pointerOf, undefinedValue, type Value } from './binding.ts'
import type { Instance } from './instance.ts'
import { deserialise } from './serial-read.ts'
import { serialise } from './serial-write.ts'

/** Numbers and text as they are, or else the serial form of the list. */
export type NativeArguments = readonly (number | string)[] | { count: number; bytes: Uint8Array }

const referencesFlag = 8
/** Any other is part of a fraction. */
const tag = { first: -9, symbol: -8, string: -7, last: 7, integer: 0, boolean: 1, null: 2, undefined: 3 }
const tagOf = (value: Value): number => Number(value >> 32n)
/** Longer text is weighed before it is copied. */
const shortText = 4096
const isSimple = (value: unknown): value is number | string =>
  typeof value === 'number' || (typeof value === 'string' && value.isWellFormed())

/** Nothing, if they have to be packed. */
export function toNativeArguments(args: readonly unknown[]): NativeArguments | undefined {
  if (args.length > mostArguments) return undefined
  const list = [...args]
  if (list.every(isSimple)) return list
  const bytes = serialise(args)
  return bytes && { count: list.length, bytes }
}

export class CopyingBinding extends Binding {
  /** Of the names that have led to a function. */
  readonly #atoms = new Map<string, number>()
  readonly #builtInNames = new Map<number, string | undefined>()

  override become(other: Instance): void {
    super.become(other)
    this.#atoms.clear()
    this.#builtInNames.clear()
  }

  /** Nothing, unless it is quick to find. */
  functionOf(holder: Value, name: string): Value | undefined {
    const { c, context } = this
    const known = this.#atoms.get(name)
    // The engine takes a name as UTF-8 that ends at a NUL.
    if (holder === undefinedValue || (known === undefined && !/^[\w$]+$/.test(name))) return undefined
    const atom = known ?? this.withText(name, (text) => c.JS_NewAtom(context, text))
    const found = c.JS_GetProperty(context, holder, atom)
    if (c.JS_IsFunction(context, found)) {
      if (known === undefined) this.#atoms.set(name, atom)
      return found
    }
    this.free(isException(found) ? this.takeException() : found)
    if (known === undefined) c.JS_FreeAtom(context, atom)
    return undefined
  }

  /** Takes over `callee`. */
  apply(callee: Value, args: NativeArguments): Value {
    const { c, context } = this
    const values: Value[] = []
    if ('bytes' in args) {
      const list = this.withText(args.bytes, (start, length) => c.JS_ReadObject(context, start, length, referencesFlag))
      if (isException(list)) return list
      for (let index = 0; index < args.count; index++) values.push(c.JS_GetPropertyUint32(context, list, index))
      this.free(list)
    } else
      for (const each of args)
        values.push(typeof each === 'string' ? this.newString(each) : c.JS_NewNumber(context, each))
    const result = this.call(callee, values)
    c.JS_FreeValue(context, callee)
    return result
  }

  /** Takes over the value, if it gives a copy. */
  primitiveOf(value: Value): { value: unknown } | undefined {
    const kind = tagOf(value)
    if (kind === tag.integer) return { value: Number(value) | 0 }
    if (kind === tag.boolean) return { value: pointerOf(value) !== 0 }
    if (kind === tag.null || kind === tag.undefined) return { value: kind === tag.null ? null : undefined }
    if (kind === tag.string) return this.#takeShortText(value)
    if (kind >= tag.first && kind <= tag.last) return undefined
    this.c.JS_ToFloat64(this.context, this.scratch, value)
    return { value: this.heap.readDoubleLE(this.scratch) }
  }

  #takeShortText(value: Value): { value: string } | undefined {
    // A JSString starts with its length. A lone surrogate would come out as a replacement character.
    const text = (this.heap.readUInt32LE(pointerOf(value)) & 0x7fffffff) <= shortText && this.textOf(value)
    if (text === false || text.includes('\ufffd')) return undefined
    this.free(value)
    return { value: text }
  }

  /** Nothing, if it has to be packed. `refuse` throws, for a copy that would take more than `room`. */
  copyOut(value: Value, room: number, refuse: (bytes: number) => void): { value: unknown } | undefined {
    return this.write(value, (bytes) => deserialise(bytes, { nameOf: this.#nameOf, room, refuse }), referencesFlag)
  }

  /** This allocates nothing, so the engine's memory stays where it is. */
  readonly #nameOf = (atom: number): string | undefined =>
    getOrInsert(this.#builtInNames, atom, () => {
      const name = this.c.JS_AtomToValue(this.context, atom)
      const text = tagOf(name) === tag.symbol ? undefined : this.textOf(name)
      this.free(name)
      return text
    })
}
