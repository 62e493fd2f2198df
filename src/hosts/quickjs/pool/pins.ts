// A thread may start long after its pool, and must load the same program although the files have been edited since.
import type { ModuleRequest, ResolvedModule } from '../../../protocol/messages.ts'
import type { ResolveOptions, Scope } from '../../../service/types.ts'
import type { Pins } from './messages.ts'

const nameOf = ({ referrer, specifier, kind, attributes }: ModuleRequest, options?: ResolveOptions): string =>
  JSON.stringify([referrer, specifier, kind, attributes, options?.body])

const none = new Uint8Array()

const isSame = (one: ResolvedModule, other: ResolvedModule): boolean =>
  one.key === other.key && one.type === other.type && Buffer.compare(one.body ?? none, other.body ?? none) === 0

/** A scope that gives the answers in `pins`, and adds those that it lacks. */
export function pinned(scope: Scope, pins: Pins): Scope {
  /** The chain's own answer is better if it is the same, since it has bytecode and source maps. */
  function choose(name: string, answer: () => ResolvedModule): ResolvedModule {
    const pin = pins.get(name)
    try {
      const module = answer()
      const { key, type, body } = module
      // A view would take all of its buffer to another thread.
      if (!pin) pins.set(name, { key, type, body: body && new Uint8Array(body), data: undefined })
      return !pin || isSame(pin, module) ? module : pin
    } catch (error) {
      if (pin) return pin
      throw error
    }
  }
  return Object.assign(Object.create(scope), {
    resolveSync: (request, options) => choose(nameOf(request, options), () => scope.resolveSync(request, options)),
    async resolve(request, options) {
      const [outcome] = await Promise.allSettled([scope.resolve(request, options)])
      return choose(nameOf(request, options), () => {
        if (outcome.status === 'rejected') throw outcome.reason
        return outcome.value
      })
    },
  } satisfies Partial<Scope>)
}
