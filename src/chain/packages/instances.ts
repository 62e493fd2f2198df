import { pathToFileURL } from 'node:url'
import { badDeclaration, planOfEntry } from '../../config/declarations.ts'
import { placed } from '../../config/entries.ts'
import { foreignKey, type Package, unmarkKey } from '../../config/owners.ts'
import type { Call } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import { LoaderError } from '../../protocol/errors.ts'
import { isRecord } from '../../protocol/options.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import type { Hop } from '../link.ts'
import type { Realm } from '../realm.ts'
import { nodeResolver } from '../starting/node-resolver.ts'

/** The running loaders of all packages: one for each loader file with the same settings. */
export class Instances {
  readonly #realm: Realm
  readonly #starts = new Map<string, Promise<Hop>>()
  readonly #routes = new Map<string, number>()
  readonly #numbers = new Map<string, number>()

  constructor(realm: Realm) {
    this.#realm = realm
    realm.aliasesOf = (keys) => [...keys.map(unmarkKey), ...keys.map(foreignKey)]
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
      // The next try has to see a package.json that was corrected meanwhile.
      this.#realm.context.disk.doubt()
      const { message, code = 'ERR_LOADER_CRASHED', cause } = error as LoaderError
      const name = plans.map(({ use }) => JSON.stringify(use)).join(' + ')
      throw Object.assign(badDeclaration(owner, `loadline.loaders[${index}], ${name}: ${message}`, code), { cause })
    }
  }

  /** Waits for a package's loaders to start, so that a timeout is pinned on them and on this request only. */
  async awaitFor<T>(call: Call, { file }: Package, start: Promise<T>): Promise<T> {
    const { activity } = this.#realm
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

  /** Gives each use of an instance a route of its own, since one key can have another body in each. */
  #routed(hop: Hop, use: string): Hop {
    const route = this.#routes.get(use) ?? this.#routes.size + 1
    this.#routes.set(use, route)
    return (call, parent) => hop({ ...call, route }, parent)
  }

  async #start(id: string, loaders: LoaderPlan[]): Promise<Hop> {
    const plan = planOfEntry(loaders)
    try {
      return await this.#realm.start(plan, this.#numberOf(plan.use))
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
    const locate = nodeResolver({ ...this.#realm.context, place: use })
    return { ...plan, use: locate(use, pathToFileURL(owner.file).href).key }
  }

  #numberOf(name: string): number {
    const number = this.#numbers.get(name) ?? this.#realm.activity.register(name)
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
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  )
}
