import type { Call } from '../../protocol/call.ts'
import { changedKeyError } from '../../protocol/errors.ts'
import type { Answer, Hop, Resolver } from '../links/link.ts'
import { type Recipe, type Source, SourceTable, shelfOf } from '../source.ts'
import { Satellite, type SatelliteSetup } from './satellite.ts'

/**
 * A body is made where its hook ran. Hooks are quick, so without this bound one instance would take a whole burst of
 * requests, and then all of their bodies.
 */
const maxLoad = 4
const idleMilliseconds = 2000

/** Several instances of a loader. A request goes to the one with the least to do. */
export class Pool implements Hop {
  readonly #setup: SatelliteSetup
  readonly #min: number
  readonly #max: number
  #instances: Satellite[] = []
  readonly #waiting: ((instance: Satellite) => void)[] = []
  /** Across instances, which is what makes a body once per key. */
  readonly #sources = new SourceTable()
  #idleTimer: NodeJS.Timeout | undefined

  constructor(setup: SatelliteSetup, min: number, max: number) {
    this.#setup = { ...setup, onRoom: () => this.#dispatch() }
    this.#min = min
    this.#max = max
  }

  /** One instance starts even if `min` is 0, so that a broken loader fails here as it does in any layout. */
  async start(): Promise<this> {
    await Promise.all(Array.from({ length: Math.max(1, this.#min) }, () => this.#grow()))
    return this
  }

  async resolve(call: Call, parent: Resolver): Promise<Answer> {
    const [instance, answer] = await this.#ask(call, parent)
    const { key, type, source } = answer
    const shelf = shelfOf(type, call.route)
    if (!source || instance.passedOn(answer, shelf)) return answer
    const shared = this.#sources.offer(key, shelf, this.#recipe(call, parent, key, instance, source))
    if (!shared.isStarted && source.content !== undefined) shared.fill(source.content, call.origin)
    return { ...answer, source: shared }
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    this.#sources.invalidate(keys, filesChanged)
    for (const instance of this.#instances) instance.invalidate(keys, filesChanged)
  }

  /** If the instance has been retired by the time that its body or map is wanted, another is asked. */
  #recipe(call: Call, parent: Resolver, key: string, first: Satellite, firstSource: Source): Recipe {
    let [instance, source] = [first, firstSource]
    const current = async (): Promise<Source> => {
      if (!instance.isEnded) return source
      const [other, answer] = await this.#ask(call, parent)
      if (answer.key !== key || !answer.source) throw changedKeyError(call, key)
      instance = other
      source = answer.source
      return source
    }
    return {
      isDerived: true,
      make: async (origin) => (await current()).read(origin),
      layers: async (_content, origin) => (await current()).layers(origin),
      sideFiles: () => source.recipe.sideFiles(),
      forget: (origin) => source.forget(origin),
    }
  }

  #ask(call: Call, parent: Resolver): Promise<[Satellite, Answer]> {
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
