import type { GuestCalls } from '../contract.ts'
import type { Packed } from '../values.ts'
import type { Core, Namespace } from './parts.ts'

export function create({ ask, use, info, describeError }: Core) {
  const { parse, stringify } = JSON
  const { hasOwn, keys } = Object
  const { pack, unpack } = use('hostValues')
  let held: unknown

  async function settleLater(promise: unknown, call: number): Promise<void> {
    try {
      held = await promise
      ask('callSettled', call)
    } catch (error) {
      ask('callFailed', call, describeError(error))
    }
  }

  function holdResult(result: unknown, call: string | number): boolean {
    const isReady = typeof (result as Promise<unknown> | undefined)?.then !== 'function'
    if (isReady) held = result
    else void settleLater(result, +call)
    return isReady
  }

  function takeResult(): unknown {
    const result = held
    held = undefined
    return result
  }

  function of(namespace: Namespace, id: number): GuestCalls {
    const isCommonJs = info(id).format === 'commonjs'
    // Not all the names of CommonJS can be found without running it.
    const holder: Namespace = isCommonJs ? Object(namespace.default) : namespace

    function findExport(name: string): (...args: unknown[]) => unknown {
      const target = hasOwn(holder, name) ? holder[name] : name === 'default' && namespace.default
      if (typeof target === 'function') return isCommonJs ? target.bind(holder) : (target as never)
      const names = keys(holder).filter((key) => typeof holder[key] === 'function')
      const message = `${info(id).key} exports no function ${stringify(name)}. It has: ${names.join(', ') || 'none'}`
      throw Object.assign(new TypeError(message), { code: 'ERR_EXPORT_NOT_FOUND' })
    }

    return {
      callExport(json) {
        const [call, name, args]: [number, string, Packed] = parse(json)
        return holdResult(findExport(name)(...(unpack(args) as unknown[])), call)
      },
      exports: () => (isCommonJs ? undefined : namespace),
      findExport,
      holdResult,
      takeResult,
      packResult: () => stringify(pack(takeResult(), 'result')),
    }
  }

  return { of }
}
