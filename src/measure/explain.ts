import { createLoaderService, type HookEvent, type ModuleRequest, type ServiceOptions } from '../index.ts'
import { instanceOf, ownTime } from './own-times.ts'

/** One call of a loader's `resolve`. `start` and `end` count from the start of the request. */
export interface Step extends Omit<HookEvent, 'event' | 'origin'> {
  /** How many loaders were waiting for it. */
  depth: number
  /** Milliseconds, without the wait for its parent. */
  own: number
}

export interface Explanation {
  /** The chain's answer, unless it failed. */
  key?: string
  type?: string
  /** What `resolveSync` threw, if it did. */
  error?: Error
  /** In the order in which they began. */
  steps: Step[]
}

/** Sends one request through a fresh chain, and tells what each loader did. No body is asked for. */
export async function explain(request: ModuleRequest, options: ServiceOptions = {}): Promise<Explanation> {
  const service = createLoaderService({ ...options, prefetch: false, trace: true })
  try {
    let outcome: Omit<Explanation, 'steps'>
    try {
      const { key, type } = service.resolveSync(request, { body: false })
      outcome = { key, type }
    } catch (error) {
      outcome = { error: error as Error }
    }
    const events = service.takeEvents()
    const zero = events.find(({ event }) => event === 'request')?.start ?? 0
    const hooks = events.filter((event) => event.event === 'hook')
    return { ...outcome, steps: toSteps(hooks, zero) }
  } finally {
    await service.close()
  }
}

function toSteps(hooks: HookEvent[], zero: number): Step[] {
  const order = [...new Set(hooks.map(instanceOf))]
  const busyUntil = order.map(() => 0)
  return hooks.map((hook) => {
    const { event, origin, start, end, ...told } = hook
    const place = order.indexOf(instanceOf(hook))
    busyUntil[place] = Math.max(busyUntil[place] as number, end)
    const depth = busyUntil.slice(0, place).filter((until) => until > start).length
    return { ...told, start: start - zero, end: end - zero, depth, own: ownTime(hook) }
  })
}
