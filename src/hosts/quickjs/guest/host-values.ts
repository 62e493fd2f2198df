import { addFields, type FunctionLeaf, leaveOut, type Packed, pack, packThrown, unpack } from '../values.ts'
import type { Core, Namespace, Parts } from './parts.ts'

const { parse, stringify } = JSON
const { hasOwn, keys } = Object

export function create({ ask, outcomeOf, info, describeError }: Core): Parts['hostValues'] {
  function hostFunction({ index, name }: FunctionLeaf): unknown {
    const call = (...args: unknown[]) => {
      const reply = ask<Packed | number>('callFunction', index, pack(args, 'arguments'))
      return typeof reply === 'number' ? outcomeOf<Packed>(reply).then(unpack) : unpack(reply)
    }
    return Object.defineProperty(call, 'name', { value: name })
  }

  async function settleLater(call: number, promise: unknown): Promise<void> {
    try {
      ask('callSettled', call, pack(await promise, 'result'))
    } catch (error) {
      ask('callFailed', call, describeError(error))
    }
  }

  function caller(namespace: Namespace, id: number): (json: string) => string {
    // Not all the names of CommonJS can be found without running it.
    const holder: Namespace = info(id).format === 'commonjs' ? Object(namespace.default) : namespace
    return (json) => {
      const request: [call: number, name: string, args: Packed] = parse(json)
      const name = request[1]
      const target = hasOwn(holder, name) ? holder[name] : name === 'default' && namespace.default
      if (typeof target !== 'function') {
        const names = keys(holder).filter((key) => typeof holder[key] === 'function')
        const message = `${info(id).key} exports no function ${stringify(name)}. It has: ${names.join(', ') || 'none'}`
        throw Object.assign(new TypeError(message), { code: 'ERR_EXPORT_NOT_FOUND' })
      }
      const result = target.apply(holder, unpack(request[2]))
      if (typeof result?.then !== 'function') return stringify(pack(result, 'result'))
      void settleLater(request[0], result)
      return ''
    }
  }

  return {
    caller,
    unpackModule: (exports) => unpack(exports, undefined, hostFunction),
    packExports(namespace) {
      const entries = Object.entries(namespace).filter(([, value]) => typeof value !== 'function')
      return pack(Object.fromEntries(entries), 'exports', { substitute: leaveOut })
    },
    packThrown,
    addFields,
  }
}
