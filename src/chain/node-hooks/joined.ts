// Adjacent hook modules call each other directly, as on Node. A stage for each would cost more than their hooks do.
import type { LoaderRequest } from '../../loader/types.ts'
import { Status } from '../../protocol/plan.ts'
import { toLoaderError } from '../result.ts'
import type { Stage } from '../stage.ts'
import { checkLoaded, checkResolution } from './checks.ts'
import type { NextHooks } from './next-hooks.ts'
import { type Hook, type HookModule, merged } from './types.ts'

export interface Member {
  readonly hooks: HookModule
  readonly stage: Stage
}

/** The hooks of all members as those of one module, for the request whose code is running. */
export function joinedHooks(members: readonly Member[], request: LoaderRequest, { resolved }: NextHooks): HookModule {
  const { activity } = (members[0] as Member).stage
  const origin = activity.status[Status.Running] as number
  /** By what was thrown, the module that threw it first. Earlier modules catch it as it is. */
  let throwers: Map<unknown, string | undefined> | undefined

  function blame(thrown: unknown, name?: string): unknown {
    throwers ??= new Map()
    if (!throwers.has(thrown)) throwers.set(thrown, name)
    return thrown
  }

  function fail(thrown: unknown): never {
    const name = throwers?.get(thrown)
    throw name === undefined ? thrown : toLoaderError(thrown, name, request)
  }

  function join<Context, Result>(
    pick: (hooks: HookModule) => Hook<Context, Result> | undefined,
    check: (result: Result) => void,
  ): Hook<Context, Result> | undefined {
    type Last = Parameters<Hook<Context, Result>>[2]
    let checked: Result | undefined

    /** Asks the next member that has this hook. A failure, a stall or a crash is pinned on that one. */
    async function ask(from: number, subject: string, context: Context, last: Last): Promise<Result> {
      let at = from
      while (members[at] && !pick((members[at] as Member).hooks)) at++
      const { hooks, stage } = members[at] ?? {}
      const hook = hooks && pick(hooks)
      const task = stage && activity.begin(stage.index, origin, false)
      try {
        const next: Last = (name, changes) => ask(at + 1, String(name), merged(context, changes), last)
        const result = await (hook ? hook(subject, context, next) : last(subject, context))
        if (hook && (result !== checked || !result)) check(result)
        checked = result
        return result
      } catch (thrown) {
        throw blame(thrown, stage?.name)
      } finally {
        if (task) activity.end(task)
        if (from > 0) activity.resume((members[from - 1] as Member).stage.index)
      }
    }

    const isUsed = members.some(({ hooks }) => pick(hooks))
    return isUsed ? (subject, context, last) => ask(0, subject, context, last).catch(fail) : undefined
  }

  return {
    resolve: join(
      ({ resolve }) => resolve,
      (result) => checkResolution(result, resolved),
    ),
    load: join(({ load }) => load, checkLoaded),
  }
}
