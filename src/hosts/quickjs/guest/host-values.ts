import type { CallOutcome } from '../host-functions.ts'
import type { AnyFunction, Encoded } from '../values.ts'
import { decode, encode } from '../values.ts'
import type { Core, Namespace } from './runtime.ts'

export function create({ ask, createError }: Core) {
  const waiting = new Map<number, [resolve: (value: unknown) => void, reject: (error: unknown) => void]>()

  function hostFunction(content: unknown): AnyFunction {
    const [index, name] = content as [number, string]
    const call = (...args: unknown[]) => {
      const reply: { value: Encoded } | { call: number } = JSON.parse(ask('callFunction', index, encode(args)))
      if ('value' in reply) return decode(reply.value)
      return new Promise((resolve, reject) => waiting.set(reply.call, [resolve, reject]))
    }
    return Object.defineProperty(call, 'name', { value: name })
  }

  return {
    decode: (exports: Encoded) => decode(exports, hostFunction),

    settle(call: number, outcome: CallOutcome): void {
      const [resolve, reject] = waiting.get(call) ?? []
      waiting.delete(call)
      if ('value' in outcome) resolve?.(decode(outcome.value))
      else reject?.(createError(outcome.error))
    },

    copyExports(namespace: Namespace): string {
      const entries = Object.entries(namespace).filter(([, value]) => typeof value !== 'function')
      return JSON.stringify(encode(Object.fromEntries(entries), () => ['undefined']))
    },
  }
}
