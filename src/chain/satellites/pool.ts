import type { Call } from '../../protocol/call.ts'
import { changedKeyError } from '../../protocol/errors.ts'
import type { Answer, BodyMaker, LazyBody } from '../body.ts'
import type { Hop, Link } from '../link.ts'
import { Satellite, type SatelliteSetup } from './satellite.ts'

/**
 * A body is made where its hook ran. Hooks are quick, so without this bound one instance would take a whole burst of
 * requests, and then all of their bodies.
 */
const maxLoad = 4
const idleMilliseconds = 2000

/** Several instances of a loader. A request goes to the one with the least to do. */
export async function startPool(setup: SatelliteSetup, min: number, max: number): Promise<Hop> {
  const { activity, bodies } = setup.owner
  const waiting: ((instance: Satellite) => void)[] = []
  let instances: Satellite[] = []
  let idleTimer: NodeJS.Timeout | undefined

  async function resolve(call: Call, parent: Link): Promise<Answer> {
    const { generation } = bodies
    const [instance, answer] = await ask(call, parent)
    const { key, type, body } = answer
    if (!body || instance.passedOn(answer, call.route)) return answer
    // One across instances, which is what makes a body once per key.
    const shelf = { keeper: resolve, key, type, route: call.route, scope: call.scope }
    const shared = bodies.offer(shelf, maker(call, parent, key, instance, body), generation)
    if (!shared.isStarted && body.content !== undefined) shared.fill(body.content, call.origin)
    return { ...answer, body: shared }
  }

  /** If the instance has been retired by the time that its body or map is wanted, another is asked. */
  function maker(call: Call, parent: Link, key: string, first: Satellite, firstBody: LazyBody): BodyMaker {
    let [instance, body] = [first, firstBody]
    const current = async (): Promise<LazyBody> => {
      if (!instance.isEnded) return body
      const [other, answer] = await ask(call, parent)
      if (answer.key !== key || !answer.body) throw changedKeyError(call, key)
      instance = other
      body = answer.body
      return body
    }
    return {
      isDerived: true,
      get bodyBasis() {
        return body.maker.bodyBasis
      },
      make: async (origin) => (await current()).read(origin),
      layers: async (_content, origin) => (await current()).layers(origin),
      forget: (origin) => body.forget(origin),
    }
  }

  function ask(call: Call, parent: Link): Promise<[Satellite, Answer]> {
    const task = activity.begin(setup.index, call.origin, false)
    return new Promise((resolve, reject) => {
      waiting.push((instance) => {
        activity.end(task)
        instance.resolve(call, parent).then((answer) => resolve([instance, answer]), reject)
      })
      dispatch()
    })
  }

  function dispatch(): void {
    while (waiting.length > 0) {
      const ready = instances.filter(({ isReady }) => isReady)
      const [least] = ready.sort((a, b) => a.load - b.load)
      const isStarting = ready.length < instances.length
      if (least?.load !== 0 && !isStarting && ready.length < max) void grow()
      if (!least || least.load >= maxLoad) break
      waiting.shift()?.(least)
    }
    idleTimer ??= setTimeout(shrink, idleMilliseconds)
    idleTimer.refresh()
  }

  async function grow(): Promise<void> {
    const instance = new Satellite({ ...setup, onRoom: dispatch })
    instances.push(instance)
    await instance.ready
    dispatch()
  }

  function shrink(): void {
    const idle = instances.filter(({ isReady, load }) => isReady && load === 0)
    const retired = idle.reverse().slice(0, Math.max(0, instances.length - min))
    instances = instances.filter((instance) => !retired.includes(instance))
    for (const instance of retired) void instance.retire()
  }

  // One instance starts even if `min` is 0, so that a broken loader fails here as it does in any layout.
  await Promise.all(Array.from({ length: Math.max(1, min) }, grow))
  return resolve
}
