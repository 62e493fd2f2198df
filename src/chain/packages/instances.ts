import { pathToFileURL } from 'node:url'
import { badDeclaration } from '../../config/declarations.ts'
import { placed, planOfEntry } from '../../config/entries.ts'
import { foreignKey, type Package, unmarkKey } from '../../config/owners.ts'
import type { Call } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import { LoaderError } from '../../protocol/errors.ts'
import { isRecord } from '../../protocol/options.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import { getOrInsert, remember } from '../../system/maps.ts'
import { markingRuns } from '../filtered.ts'
import { type Hop, join, type Link } from '../link.ts'
import type { Realm } from '../realm.ts'
import { nodeResolver } from '../starting/node-resolver.ts'

export type Instances = ReturnType<typeof createInstances>

/** The running loaders of all packages: one for each loader file with the same settings. */
export function createInstances(realm: Realm) {
  const starts = new Map<string, Promise<Hop>>()
  const routes = new Map<string, number>()
  const numbers = new Map<string, number>()
  const numberOf = (name: string): number => getOrInsert(numbers, name, () => realm.activity.register(name))
  realm.aliasesOf = (keys) => [...keys.map(unmarkKey), ...keys.map(foreignKey)]

  /** The instance for entry number `index` of `owner`. A failure is not remembered. */
  async function hopFor(plans: readonly LoaderPlan[], owner: Package, index: number): Promise<Hop> {
    try {
      const loaders = plans.map((plan) => located(plan, owner))
      const { filter, ...plan } = planOfEntry(loaders)
      const start = () => remember(starts, identify([plan]), () => realm.start(plan, numberOf(plan.use)))
      const lazy = filter && realm.onFirstMatch({ ...plan, filter, base: owner.folder }, numberOf(plan.use), start)
      const hop = lazy ?? markingRuns(await start())
      // Each use of an instance has a route of its own, since one key can have another body in each.
      const route = getOrInsert(routes, `${index} ${owner.folder}`, () => routes.size + 1)
      return (call, parent) => hop({ ...call, route }, parent)
    } catch (error) {
      // The next try has to see a package.json that was corrected meanwhile.
      realm.context.disk.doubt()
      const { message, code = 'ERR_LOADER_CRASHED', cause } = error as LoaderError
      const name = plans.map(({ use }) => JSON.stringify(use)).join(' + ')
      throw Object.assign(badDeclaration(owner, `loadline.loaders[${index}], ${name}: ${message}`, code), { cause })
    }
  }

  /** Gives a package's loaders before `rest`, and starts them for the first request. */
  function linkFor(owner: Package, entries: LoaderPlan[][], rest: Link): (call: Call) => Promise<Link> {
    const start = async () => join(await Promise.all(entries.map((plans, index) => hopFor(plans, owner, index))), rest)
    return realm.onDemand(numberOf(owner.file), start, ({ specifier, referrer }, error) => {
      const { message, code, loader, cause } = error as LoaderError
      return new LoaderError(message, { code, loader, cause, specifier, referrer })
    })
  }

  function located(plan: LoaderPlan, owner: Package): LoaderPlan {
    const { placement, use } = plan
    if (placement) {
      return {
        ...plan,
        ...placed({ ...placement, loaders: placement.loaders.map((member) => located(member, owner)) }),
      }
    }
    // It finds each file's own tsconfig, so one instance does for every package.
    if (use === 'loadline:typescript') return plan
    if (isShipped(use)) return { ...plan, base: owner.folder }
    const locate = nodeResolver({ ...realm.context, place: use })
    return { ...plan, use: locate(use, pathToFileURL(owner.file).href).key, isDeclared: true }
  }

  return { linkFor }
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
