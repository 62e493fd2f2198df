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
export class Pool {
  readonly #setup: SatelliteSetup
  readonly #min: number
  readonly #max: number
  #instances: Satellite[] = []
  readonly #waiting: ((instance: Satellite) => void)[] = []
  #idleTimer: NodeJS.Timeout | undefined

  constructor(setup: SatelliteSetup, min: number, max: number) {
    this.#setup = { ...setup, onRoom: () => this.#dispatch() }
    this.#min = min
    this.#max = max
  }

  /** One instance starts even if `min` is 0, so that a broken loader fails here as it does in any layout. */
  async start(): Promise<Hop> {
    await Promise.all(Array.from({ length: Math.max(1, this.#min) }, () => this.#grow()))
    return (call, parent) => this.#resolve(call, parent)
  }

  async #resolve(call: Call, parent: Link): Promise<Answer> {
    const { bodies } = this.#setup.owner
    const { generation } = bodies
    const [instance, answer] = await this.#ask(call, parent)
    const { key, type, body } = answer
    if (!body || instance.passedOn(answer, call.route)) return answer
    // One across instances, which is what makes a body once per key.
    const shelf = { keeper: this, key, type, route: call.route }
    const shared = bodies.offer(shelf, this.#maker(call, parent, key, instance, body), generation)
    if (!shared.isStarted && body.content !== undefined) shared.fill(body.content, call.origin)
    return { ...answer, body: shared }
  }

  /** If the instance has been retired by the time that its body or map is wanted, another is asked. */
  #maker(call: Call, parent: Link, key: string, first: Satellite, firstBody: LazyBody): BodyMaker {
    let [instance, body] = [first, firstBody]
    const current = async (): Promise<LazyBody> => {
      if (!instance.isEnded) return body
      const [other, answer] = await this.#ask(call, parent)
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

  #ask(call: Call, parent: Link): Promise<[Satellite, Answer]> {
    const { owner, index } = this.#setup
    const task = owner.activity.begin(index, call.origin, false)
    return new Promise((resolve, reject) => {
      this.#waiting.push((instance) => {
        owner.activity.end(task)
        instance.resolve(call, parent).then((answer) => resolve([instance, answer]), reject)
      })
      this.#dispatch()
    })
  }

  #dispatch(): void {
    while (this.#waiting.length > 0) {
      const ready = this.#instances.filter(({ isReady }) => isReady)
      const [least] = ready.sort((a, b) => a.load - b.load)
      const isStarting = ready.length < this.#instances.length
      if (least?.load !== 0 && !isStarting && ready.length < this.#max) void this.#grow()
      if (!least || least.load >= maxLoad) break
      this.#waiting.shift()?.(least)
    }
    this.#idleTimer ??= setTimeout(() => this.#shrink(), idleMilliseconds)
    this.#idleTimer.refresh()
  }

  async #grow(): Promise<void> {
    const instance = new Satellite(this.#setup)
    this.#instances.push(instance)
    await instance.ready
    this.#dispatch()
  }

  #shrink(): void {
    const idle = this.#instances.filter(({ isReady, load }) => isReady && load === 0)
    const retired = idle.reverse().slice(0, Math.max(0, this.#instances.length - this.#min))
    this.#instances = this.#instances.filter((instance) => !retired.includes(instance))
    for (const instance of retired) void instance.retire()
  }
}
