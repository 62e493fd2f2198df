// A loader's own filter is kept with its code, so that a later run need not start the loader to ask.
import { inspect } from 'node:util'
import type { Basis } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import { type CacheSettings, openStore } from '../files/store.ts'
import type { ChainSettings, Filter, LoaderPlan } from '../protocol/plan.ts'
import { orNothing } from '../system/or-nothing.ts'

/** A hash of loadline's own source, which the build puts here. */
declare const buildId: string

export type Place = CacheSettings & Pick<ChainSettings, 'base' | 'untrustedFrom'>

const whole = { depth: null, maxArrayLength: null, maxStringLength: null }

/** Loaders choose their configuration by these variables, as compilers do. */
function nameOf({ use, options }: LoaderPlan, { base, untrustedFrom }: Place): string {
  const given = options && inspect(options, whole)
  return JSON.stringify([
    'filter',
    buildId,
    base,
    untrustedFrom,
    use,
    given,
    process.env.NODE_ENV,
    process.env.BABEL_ENV,
  ])
}

export function keepFilter(plan: LoaderPlan, settings: Place, filter: Filter, basis: Basis): void {
  openStore(settings)?.set(nameOf(plan, settings), Buffer.from(JSON.stringify([filter, basis])))
}

/** The filter that a loader gave when it last started, if its code is as it was. */
export function keptFilter(plan: LoaderPlan, settings: Place): Filter | undefined {
  const bytes = openStore(settings)?.get(nameOf(plan, settings))
  const [filter, basis] = (bytes && orNothing(() => JSON.parse(bytes.toString()) as [Filter, Basis])) ?? []
  return basis !== undefined && new Disk().changed(basis).length === 0 ? filter : undefined
}
