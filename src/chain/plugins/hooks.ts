// A list of plugins as lists of hooks, each in its order and behind its filter.
import { pathExpression, testOf, toPatterns } from '../../config/filter.ts'
import { describeValue } from '../../protocol/errors.ts'
import type { Patterns } from '../../protocol/plan.ts'
import type { HookFilter, HookName, Plugin } from './types.ts'

export interface Hook {
  readonly plugin: Plugin
  readonly name: string
  /** Whether it comes before TypeScript is compiled, as it does in Vite. */
  readonly isEarly: boolean
  /** The ids that it wants, if it says. */
  readonly ids: Patterns | undefined
  wantsId(id: string): boolean
  wantsCode(code: string, moduleType: string): boolean
  call(context: object, ...args: unknown[]): Promise<unknown>
}

/** Lists may nest, and hold promises and gaps. */
export async function flatten(given: unknown): Promise<Plugin[]> {
  const value = await given
  if (Array.isArray(value)) return (await Promise.all(value.map(flatten))).flat()
  if (value && typeof value !== 'object') throw new TypeError(`its list of plugins holds ${describeValue(value)}`)
  return value ? [value as Plugin] : []
}

const rankOf = (order: string | null | undefined): number => (order === 'pre' ? -1 : order === 'post' ? 1 : 0)

export const inOrder = (plugins: readonly Plugin[]): Plugin[] =>
  plugins.toSorted((a, b) => rankOf(a.enforce) - rankOf(b.enforce))

export function hooksOf(plugins: readonly Plugin[], hookName: HookName, base: string): Hook[] {
  const listed = plugins.flatMap((plugin) => {
    const hook = plugin[hookName]
    return hook ? { plugin, ...(typeof hook === 'function' ? { handler: hook } : hook) } : []
  })
  return listed
    .sort((a, b) => rankOf(a.order) - rankOf(b.order))
    .map(({ plugin, handler, order, filter = {} }): Hook => {
      const name = plugin.name ?? 'unnamed'
      const ids = toPatterns(filter.id ?? undefined, `${name}: ${hookName}.filter.id`)
      return {
        plugin,
        name,
        isEarly: (order ?? plugin.enforce) === 'pre',
        ids,
        wantsId: ids ? testOf(ids, pathExpression(base)) : () => true,
        wantsCode: codeTest(filter, `${name}: ${hookName}.filter.code`),
        async call(context, ...args) {
          try {
            return await handler.apply(context, args as never[])
          } catch (thrown) {
            throw blame(thrown, name, hookName)
          }
        },
      }
    })
}

function codeTest({ code, moduleType }: HookFilter, name: string): Hook['wantsCode'] {
  const patterns = toPatterns(code ?? undefined, name)
  const isWanted = patterns && testOf(patterns, (text) => RegExp(text.replace(/[^\w\s]/g, '\\$&')))
  const moduleTypes = Array.isArray(moduleType) ? moduleType : Object(moduleType).include
  return (text, type) => (moduleTypes?.includes(type) ?? true) && (isWanted?.(text) ?? true)
}

/** Compilers throw plain objects too. What has passed through another plugin or loader stays as it is. */
function blame(thrown: unknown, plugin: string, hook: HookName): Error {
  const { message = String(thrown), frame, name, hook: earlier } = Object(thrown)
  if (earlier !== undefined || name === 'LoaderError') return thrown as Error
  const error = thrown instanceof Error ? thrown : Object.assign(new Error(), typeof thrown === 'object' && thrown)
  const blamed = `[plugin ${plugin}] ${message}${typeof frame === 'string' ? `\n${frame}` : ''}`
  const stack = error.message && error.stack?.includes(error.message) ? error.stack : undefined
  // Its own class may have fields that cannot be set, or cannot cross to another thread.
  const { code, id, loc, cause } = error as Error & Record<string, unknown>
  return Object.assign(
    new Error(blamed, { cause }),
    { plugin, hook, code, id, loc },
    stack && { stack: stack.replace(error.message, () => blamed) },
  )
}
