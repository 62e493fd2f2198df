import { pathToFileURL } from 'node:url'
import { badDeclaration, planOfEntry } from '../../config/declarations.ts'
import { isObject, placed } from '../../config/entries.ts'
import { type Package, unmarkKey } from '../../config/owners.ts'
import type { Call } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import { LoaderError } from '../../protocol/errors.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import type { Hop } from '../links/link.ts'
import type { Segment } from '../segment.ts'
import { nodeResolver } from '../starting/node-resolver.ts'
import { foreignKey } from './foreign.ts'

/** The running loaders of all packages: one for each loader file with the same settings. */
export class Instances {
  readonly #segment: Segment
  readonly #starts = new Map<string, Promise<Hop>>()
  readonly #running = new Set<Hop>()
  readonly #routes = new Map<string, number>()
  readonly #numbers = new Map<string, number>()

  constructor(segment: Segment) {
    this.#segment = segment
  }

  /** The instance for entry number `index` of `owner`. A failure is not remembered. */
  async hopFor(plans: readonly LoaderPlan[], owner: Package, index: number): Promise<Hop> {
    try {
      const loaders = await Promise.all(plans.map((plan) => this.#located(plan, owner)))
      const id = identify(loaders)
      const start = this.#starts.get(id) ?? this.#start(id, loaders)
      this.#starts.set(id, start)
      return this.#routed(await start, `${index} ${owner.folder}`)
    } catch (error) {
      const { message, code = 'ERR_LOADER_CRASHED', cause } = error as LoaderError
      const name = plans.map(({ use }) => JSON.stringify(use)).join(' + ')
      throw Object.assign(badDeclaration(owner, `loadline.loaders[${index}], ${name}: ${message}`, code), { cause })
    }
  }

  /** Waits for a package's loaders to start, so that a timeout is pinned on them and on this request only. */
  async awaitFor<T>(call: Call, { file }: Package, start: Promise<T>): Promise<T> {
    const { activity } = this.#segment
    const task = activity.begin(this.#numberOf(file), call.origin, false)
    try {
      return await start
    } catch (error) {
      const { message, code, loader, cause } = error as LoaderError
      throw new LoaderError(message, { code, loader, cause, specifier: call.specifier, referrer: call.referrer })
    } finally {
      activity.end(task)
    }
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    const inBothForms = [...keys.map(unmarkKey), ...keys.map(foreignKey)]
    for (const hop of this.#running) hop.invalidate(inBothForms, filesChanged)
  }

  /** Gives each use of an instance a route of its own, since one key can have another body in each. */
  #routed(hop: Hop, use: string): Hop {
    const route = this.#routes.get(use) ?? this.#routes.size + 1
    this.#routes.set(use, route)
    return {
      resolve: (call, parent) => hop.resolve({ ...call, route }, parent),
      invalidate: (keys, filesChanged) => hop.invalidate(keys, filesChanged),
    }
  }

  async #start(id: string, loaders: LoaderPlan[]): Promise<Hop> {
    const plan = planOfEntry(loaders)
    try {
      const hop = await this.#segment.tryHop(plan, this.#numberOf(plan.use))
      this.#running.add(hop)
      return hop
    } catch (error) {
      this.#starts.delete(id)
      throw error
    }
  }

  async #located(plan: LoaderPlan, owner: Package): Promise<LoaderPlan> {
    const { placement, use } = plan
    if (placement) {
      const loaders = await Promise.all(placement.loaders.map((member) => this.#located(member, owner)))
      return placed({ ...placement, loaders })
    }
    // It finds each file's own tsconfig, so one instance does for every package.
    if (use === 'loadline:typescript') return plan
    if (isShipped(use)) return { ...plan, base: owner.folder }
    const locate = nodeResolver({ ...this.#segment.settings, ...this.#segment.files, place: use })
    return { ...plan, use: locate(use, pathToFileURL(owner.file).href).key }
  }

  #numberOf(name: string): number {
    const number = this.#numbers.get(name) ?? this.#segment.activity.register(name)
    this.#numbers.set(name, number)
    return number
  }
}

/** The same for the same loaders, whatever the order of their options. */
function identify(loaders: readonly LoaderPlan[]): string {
  const decoded = (plan: LoaderPlan): object => ({
    ...plan,
    place: undefined,
    options: decodeData(plan.options) ?? {},
    placement: plan.placement && { ...plan.placement, loaders: plan.placement.loaders.map(decoded) },
  })
  return JSON.stringify(loaders.map(decoded), (_name, value: unknown) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  )
}
