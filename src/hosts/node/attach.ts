// Puts our import hooks where Node's own resolver and loader are, so that every later hook has them as its next.
// Node runs all `registerHooks` hooks before any of `module.register`, so ours move among those when the first comes.
import { nodeFlags } from '../../config/environment.ts'
import type { Surroundings } from './imports.ts'
import { type Context, type HookName, type ImportHooks, Module, type SyncHook } from './internals.ts'
import { relay } from './relay.ts'

/** Sets `surroundings.hasOwnRules` if it finds hooks that our own have as their next. */
export function attach(hooks: ImportHooks, surroundings: Surroundings): void {
  const { patches } = surroundings
  surroundings.hasOwnRules ||= hasHooksThread()
  if (!Module.registerHooks) {
    relay(hooks, !surroundings.hasOwnRules)
    return
  }

  const deregister = registerHere(hooks, surroundings)
  patches.onUndo(deregister)
  const { register } = Module
  let hasMoved = false
  patches.set(Module, 'register', function (this: unknown, ...args: unknown[]) {
    if (!hasMoved && !patches.isUndone) {
      hasMoved = true
      try {
        relay(hooks, false, register)
        deregister()
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ERR_UNSUPPORTED_INTERNALS') throw error
        surroundings.hasOwnRules = true
      }
    }
    return Reflect.apply(register, this, args)
  })
}

/**
 * Any `load` hook slows every `require` down. So ours comes when it is first needed, or just before another tool's
 * hooks, which must have it as their next. Returns the way to take both out.
 */
function registerHere(hooks: ImportHooks, surroundings: Surroundings): () => void {
  const registerHooks = Module.registerHooks as NonNullable<typeof Module.registerHooks>
  const handles: { deregister(): void }[] = []
  let isLoadDue = true

  function add(given: Partial<Record<HookName, SyncHook>>): void {
    const handle = registerHooks(given)
    surroundings.hasOwnRules ||= !hasNumber(handle, handles.length)
    handles.push(handle)
  }

  function addLoad(): void {
    if (isLoadDue) add({ load: synchronous(hooks, 'load') })
    isLoadDue = false
  }

  const resolve = synchronous(hooks, 'resolve')
  add({
    resolve(specifier, context, next) {
      const outcome = resolve(specifier, context, next)
      if (isLoadDue && !isRequire(context) && hooks.mayLoad(outcome.url as string)) addLoad()
      return outcome
    },
  })
  if (surroundings.hasOwnRules) addLoad()
  surroundings.patches.set(Module, 'registerHooks', (theirs) => {
    addLoad()
    return registerHooks(theirs)
  })
  return () => {
    isLoadDue = false
    for (const handle of handles.splice(0)) handle.deregister()
  }
}

/** Node loads the code for that thread when it starts it. With `--loader`, it may not have come to that yet. */
const hasHooksThread = (): boolean =>
  /--(?:experimental.)?loader\b/.test(nodeFlags()) ||
  (Reflect.get(process, 'moduleLoadList') as string[]).includes('NativeModule internal/modules/esm/hooks')

/** Node numbers the hooks of a thread. If it stops doing so, ours take it that there are others. */
const hasNumber = (handle: object, number: number): boolean =>
  Object.getOwnPropertySymbols(handle).some(
    (field) => Reflect.get(handle, field)?.description === `module-hook-${number}`,
  )

function synchronous(hooks: ImportHooks, hook: HookName): SyncHook {
  return (subject, context, next) => {
    // Node asks these hooks about `require` too, which we meet further down.
    if (isRequire(context)) return next(subject, context)
    const steps = hooks[hook](subject, context)
    let step = steps.next()
    while (!step.done) {
      const [name, changes] = step.value
      // Node merges changes into the one context that all hooks share.
      const restored = changes && { format: context.format, source: context.source }
      let resume: () => typeof step
      try {
        const outcome = next(name, changes ? { ...context, ...changes } : context)
        resume = () => steps.next(outcome)
      } catch (error) {
        resume = () => steps.throw(error)
      }
      Object.assign(context, restored)
      step = resume()
    }
    return step.value
  }
}

function isRequire({ conditions = [] }: Context): boolean {
  for (const condition of conditions) if (condition === 'require') return true
  return false
}
