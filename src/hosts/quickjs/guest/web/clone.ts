// The structured clone algorithm. Unlike a copy for the host, it keeps holes, shared buffers and boxed values.
import { defineField, kindOf, newError, viewClass } from '../../../../protocol/tagged.ts'
import type { Core } from '../parts.ts'
import { checkCount, cloneSymbol, toDictionary, toSequence } from './interfaces.ts'

interface Movable extends ArrayBuffer {
  transfer(): ArrayBuffer
}

const errorNames = /^(Eval|Range|Reference|Syntax|Type|URI)Error$/
/** These have state that cannot be copied. */
const refusedKinds =
  /^(Promise|Weak(Map|Set|Ref)|FinalizationRegistry|Symbol|Module|Arguments|(Async)?Generator|.* Iterator|Iterator Helper)$/
const boxes = [Boolean, Number, String, BigInt]

export function create({ use }: Core): object {
  function refuse(message: string): never {
    throw new (use('exception').DOMException)(message, 'DataCloneError')
  }

  function checkAttached(buffer: ArrayBuffer): void {
    if (Reflect.get(buffer, 'detached')) refuse('An ArrayBuffer is detached and could not be cloned.')
  }

  function copyBuffer(buffer: ArrayBuffer): ArrayBuffer {
    checkAttached(buffer)
    const copy = new ArrayBuffer(buffer.byteLength, buffer.resizable ? { maxByteLength: buffer.maxByteLength } : {})
    new Uint8Array(copy).set(new Uint8Array(buffer))
    return copy
  }

  function clone(root: unknown, copies: Map<unknown, object>): unknown {
    /** A list in place of recursion, since the guest's stack is small. */
    const unfinished: (() => void)[] = []

    function copyOf(value: unknown): unknown {
      const type = typeof value
      if (type === 'function' || type === 'symbol') refuse(`${String(value)} could not be cloned.`)
      if (type !== 'object' || value === null) return value
      if (!copies.has(value)) copies.set(value, start(value as object))
      return copies.get(value)
    }

    function withFields(value: object, copy: object): object {
      unfinished.push(() => {
        for (const key of Object.keys(value)) {
          const field = copyOf(value[key as never])
          // Assignment is much the faster, where nothing inherited can take it.
          if (key in copy) defineField(copy, key, field, true)
          else (copy as Record<string, unknown>)[key] = field
        }
      })
      return copy
    }

    function startError(error: Error): Error {
      const copy = newError(errorNames.test(error.name) ? error.name : 'Error', '')
      if (Object.hasOwn(error, 'message')) copy.message = `${error.message}`
      else Reflect.deleteProperty(copy, 'message')
      defineField(copy, 'stack', error.stack, false)
      if (Object.hasOwn(error, 'cause')) unfinished.push(() => defineField(copy, 'cause', copyOf(error.cause), false))
      return copy
    }

    function startView(view: ArrayBufferView): object {
      const View = viewClass(kindOf(view))
      const buffer = copyOf(view.buffer) as ArrayBuffer
      return new View(buffer, view.byteOffset, view.byteLength / (View.BYTES_PER_ELEMENT ?? 1))
    }

    /** What has parts is still empty. */
    function start(value: object): object {
      if (Array.isArray(value)) return withFields(value, new Array(value.length))
      if (Object.getPrototypeOf(value) === Object.prototype && kindOf(value) === 'Object') return withFields(value, {})
      if (cloneSymbol in value) {
        const copy = value[cloneSymbol] as (() => object) | null
        return copy?.call(value) ?? refuse(`#<${kindOf(value)}> could not be cloned.`)
      }
      if (value instanceof Date) return new Date(value)
      if (value instanceof RegExp) return new RegExp(value.source, value.flags)
      if (value instanceof Error) return startError(value)
      if (value instanceof ArrayBuffer) return copyBuffer(value)
      if (value instanceof SharedArrayBuffer) return value
      if (ArrayBuffer.isView(value)) return startView(value)
      if (value instanceof Map) {
        const map = new Map()
        unfinished.push(() => Map.prototype.forEach.call(value, (item, key) => map.set(copyOf(key), copyOf(item))))
        return map
      }
      if (value instanceof Set) {
        const set = new Set()
        unfinished.push(() => Set.prototype.forEach.call(value, (item) => set.add(copyOf(item))))
        return set
      }
      const Box = boxes.find((each) => value instanceof each)
      if (Box) return Object(Reflect.apply(Box.prototype.valueOf, value, []))
      return refusedKinds.test(kindOf(value))
        ? refuse(`#<${kindOf(value)}> could not be cloned.`)
        : withFields(value, {})
    }

    const result = copyOf(root)
    for (const finish of unfinished) finish()
    return result
  }

  function structuredClone(...args: [value: unknown, options?: StructuredSerializeOptions]): unknown {
    checkCount(args, 1)
    const transfer: object[] = toSequence(toDictionary(args[1]).transfer ?? [])
    if (new Set(transfer).size < transfer.length) refuse('The transfer list has a duplicate.')
    const buffers = transfer.filter((each): each is Movable => each instanceof ArrayBuffer)
    // These stay in the one realm that there is, so each stands for itself.
    const others = transfer.filter((each) => !(each instanceof ArrayBuffer))
    for (const each of others) {
      if (!/^(MessagePort|(Readable|Writable|Transform)Stream)$/.test(kindOf(each))) {
        refuse(`#<${kindOf(each)}> could not be transferred.`)
      }
    }
    for (const buffer of buffers) checkAttached(buffer)
    const copy = clone(args[0], new Map(others.map((each) => [each, each])))
    for (const buffer of buffers) buffer.transfer()
    return copy
  }

  return { structuredClone }
}
