// Puts our import hooks where Node's own resolver and loader are, so that every later hook has them as its next.
// Node runs all `registerHooks` hooks before any of `module.register`, so ours move among those when the first comes.
import { nodeFlags } from '../../config/environment.ts'
import type { Surroundings } from './imports.ts'
import { type Context, type HookName, type ImportHooks, Module, type Next, type Outcome } from './internals.ts'
import type { Patches } from './patches.ts'
import { relay } from './relay.ts'

/** Sets `surroundings.hasOwnRules` if it finds hooks that our own have as their next. */
export function attach(ours: ImportHooks, surroundings: Surroundings, patches: Patches): void {
  const hooks = { resolve: guarded(ours, 'resolve', patches), load: guarded(ours, 'load', patches) }
  surroundings.hasOwnRules ||= hasHooksThread()
  if (!Module.registerHooks) {
    relay(hooks, !surroundings.hasOwnRules)
    return
  }

  const handle = Module.registerHooks({ resolve: synchronous(hooks.resolve), load: synchronous(hooks.load) })
  patches.onUndo(() => handle.deregister())
  surroundings.hasOwnRules ||= !isFirstHandle(handle)
  const { register } = Module
  let hasMoved = false
  patches.set(Module, 'register', function (this: unknown, ...args: unknown[]) {
    if (!hasMoved && !patches.isUndone) {
      hasMoved = true
      try {
        relay(hooks, false, register)
        handle.deregister()
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ERR_UNSUPPORTED_INTERNALS') throw error
        surroundings.hasOwnRules = true
      }
    }
    return Reflect.apply(register, this, args)
  })
}

/** Node loads the code for that thread when it starts it. With `--loader`, it may not have come to that yet. */
const hasHooksThread = (): boolean =>
  /--(?:experimental.)?loader\b/.test(nodeFlags()) ||
  (Reflect.get(process, 'moduleLoadList') as string[]).includes('NativeModule internal/modules/esm/hooks')

/** Node numbers the hooks of a thread. If it stops doing so, ours take it that there are others. */
const isFirstHandle = (handle: object): boolean =>
  Object.getOwnPropertySymbols(handle).some((field) => Reflect.get(handle, field)?.description === 'module-hook-0')

const guarded = (hooks: ImportHooks, name: HookName, patches: Patches): ImportHooks[HookName] => {
  return (subject, context) => (patches.isUndone ? passOn(subject) : hooks[name](subject, context))
}

function* passOn(subject: string): ReturnType<ImportHooks[HookName]> {
  return yield [subject]
}

function synchronous(hook: ImportHooks[HookName]): (subject: string, context: Context, next: Next) => Outcome {
  return (subject, context, next) => {
    // Node asks these hooks about `require` too, which we meet further down.
    if (isRequire(context)) return next(subject, context)
    const steps = hook(subject, context)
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
