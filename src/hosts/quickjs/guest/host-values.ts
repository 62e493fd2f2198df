import { addFields, leaveOut, type Packed, pack, packThrown, unpack } from '../values.ts'
import type { Core, Namespace } from './parts.ts'

export function create({ ask, outcomeOf }: Core) {
  function hostFunction(index: number): object {
    return (...args: unknown[]) => {
      const reply = ask<Packed | number>('callFunction', index, pack(args, 'arguments'))
      return typeof reply === 'number' ? outcomeOf<Packed>(reply).then(unpack) : unpack(reply)
    }
  }

  return {
    unpackModule: (exports: Packed): unknown => unpack(exports, undefined, hostFunction),
    packExports(namespace: Namespace): Packed {
      const entries = Object.entries(namespace).filter(([, value]) => typeof value !== 'function')
      return pack(Object.fromEntries(entries), 'exports', { substitute: leaveOut })
    },
    pack,
    unpack,
    packThrown,
    addFields,
  }
}
