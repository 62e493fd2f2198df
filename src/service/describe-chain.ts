import { trustedEntries } from '../config/declarations.ts'
import { planOfEntry, toPlans } from '../config/entries.ts'
import { Owners } from '../config/owners.ts'
import { decodeData } from '../protocol/data.ts'
import type { Filter, LoaderPlan } from '../protocol/plan.ts'
import { configure } from './options.ts'
import type { ServiceOptions } from './types.ts'

/** One loader of a chain. */
export interface ChainMember {
  use: string
  options: unknown
  cache: boolean
  /** Present if it is skipped for the requests that this does not match. */
  filter?: Filter
  /** The position in `loaders` of its entry, or the package.json that declares it. Absent for the default resolver. */
  from: number | string | undefined
  /** The chain's thread that it stands on, counted from 1. */
  thread: number
  /** Where it runs, if not on that thread. Loaders with the same `id` share a realm. */
  realm: { id: number; kind: 'thread' | 'process' | 'pool' | 'remote'; min?: number; max?: number } | undefined
}

/** The chain that modules in `folder` get from a service with these options, in request order. It starts nothing. */
export function describeChain(options: ServiceOptions, folder: string): ChainMember[] {
  const { threads, settings } = configure(options)
  const positions = (options.loaders ?? []).flatMap((entry, index) => toPlans(entry, '').map(() => index))
  let realms = 0

  function describe(plan: LoaderPlan, from: ChainMember['from'], thread: number): ChainMember[] {
    const { placement } = plan
    const size = placement?.kind === 'pool' && { min: placement.min, max: placement.max }
    const realm = placement && { id: ++realms, kind: placement.kind, ...size }
    // A remote chain names no loaders, and stands for itself.
    return (placement?.loaders.length ? placement.loaders : [plan]).map(
      ({ use, options, cache, filter = plan.filter }) => {
        const member = { use, options: decodeData(options), cache, from, thread, realm }
        return filter ? { ...member, filter } : member
      },
    )
  }

  const members = threads.flatMap((plans, index) =>
    plans.flatMap((plan) => describe(plan, positions.shift(), index + 1)),
  )
  // No request gets past a remote chain.
  if (members.at(-2)?.realm?.kind === 'remote') return members.slice(0, -1)
  const owners = new Owners(settings.rootPackage ?? settings.base)
  const owner = settings.packageLoaders ? owners.ofFolder(folder) : null
  if (!owner?.isCustom) return members
  const root = settings.rootPackage || settings.roots.length > 0 ? owners.main : owner
  const declared = trustedEntries(owner, root ? [root] : [])
  members.splice(-1, 0, ...declared.flatMap((plans) => describe(planOfEntry(plans), owner.file, threads.length)))
  return members
}
