// Adjacent hook modules call each other directly, as on Node. A stage for each would cost more than their hooks do.
import type { LoaderRequest } from '../../loader/types.ts'
import { Status } from '../../protocol/plan.ts'
import { toLoaderError } from '../result.ts'
import type { Stage } from '../stage.ts'
import { checkLoaded, checkResolution } from './checks.ts'
import type { NextHooks } from './next-hooks.ts'
import type { Hook, HookModule } from './types.ts'

export interface Member {
  readonly hooks: HookModule
  readonly stage: Stage
}

type Link<Context, Result> = (...args: Parameters<Hook<Context, Result>>) => Promise<Result>

/** The hooks of all members as those of one module, for the request whose code is running. */
export function joinedHooks(members: readonly Member[], request: LoaderRequest, { resolved }: NextHooks): HookModule {
  const origin = members[0]?.stage.activity.status[Status.Running] as number
  /** By what was thrown, the module that threw it first. Earlier modules catch it as it is. */
  let throwers: Map<unknown, string | undefined> | undefined

  function blame(thrown: unknown, name?: string): unknown {
    throwers ??= new Map()
    if (!throwers.has(thrown)) throwers.set(thrown, name)
    return thrown
  }

  function join<Context, Result>(
    pick: (hooks: HookModule) => Hook<Context, Result> | undefined,
    check: (result: Result) => void,
  ): Hook<Context, Result> | undefined {
    const all = members.reduceRight<Link<Context, Result> | undefined>((later, { hooks, stage }) => {
      const hook = pick(hooks)
      return hook ? before(later, hook, stage, check) : later
    }, undefined)
    return all && ((subject, context, last) => all(subject, context, last).catch(fail))
  }

  function fail(thrown: unknown): never {
    const name = throwers?.get(thrown)
    throw name === undefined ? thrown : toLoaderError(thrown, name, request)
  }

  /** A failure, a stall or a crash is still pinned on the module that caused it. */
  function before<Context, Result>(
    later: Link<Context, Result> | undefined,
    hook: Hook<Context, Result>,
    { activity, index, name }: Stage,
    check: (result: Result) => void,
  ): Link<Context, Result> {
    return async (subject, context, last) => {
      let given: unknown
      async function next(nextSubject: string, changes?: Partial<Context>): Promise<Result> {
        const merged = { ...context, ...changes }
        try {
          given = await (later ? later(String(nextSubject), merged, last) : last(nextSubject, merged))
          return given as Result
        } catch (error) {
          throw blame(error)
        } finally {
          activity.resume(index)
        }
      }
      const task = activity.begin(index, origin, false)
      try {
        const result = await hook(subject, context, next)
        if (result !== given || !result) check(result)
        return result
      } catch (thrown) {
        throw blame(thrown, name)
      } finally {
        activity.end(task)
      }
    }
  }

  return {
    resolve: join(
      ({ resolve }) => resolve,
      (result) => checkResolution(result, resolved),
    ),
    load: join(({ load }) => load, checkLoaded),
  }
}
