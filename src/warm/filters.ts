// A loader's own filter is kept with its code, so that a later run need not start the loader to ask.
import { inspect } from 'node:util'
import type { Basis } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import { type CacheSettings, openStore } from '../files/store.ts'
import type { ChainSettings, Filter, LoaderPlan } from '../protocol/plan.ts'
import { checksum } from '../system/hash.ts'
import { orNothing } from '../system/or-nothing.ts'

export type Place = CacheSettings & Pick<ChainSettings, 'base' | 'untrustedFrom'>

const whole = { depth: null, maxArrayLength: null, maxStringLength: null }

/** The variables' values are kept as a checksum, since they may be secret. */
type Kept = [filter: Filter, basis: Basis, variables: string[], sumOfValues: number]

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

const sumOf = (variables: string[]): number => checksum(JSON.stringify(variables.map((name) => process.env[name])))

export function keepFilter(plan: LoaderPlan, settings: Place, filter: Filter, basis: Basis, variables: string[]): void {
  const kept: Kept = [filter, basis, variables, sumOf(variables)]
  openStore(settings)?.set(nameOf(plan, settings), Buffer.from(JSON.stringify(kept)))
}

/** The filter that a loader gave when it last started, if its code and the variables that it read are as they were. */
export function keptFilter(plan: LoaderPlan, settings: Place): Filter | undefined {
  const bytes = openStore(settings)?.get(nameOf(plan, settings))
  const kept = bytes && orNothing(() => JSON.parse(bytes.toString()) as Kept)
  if (!kept) return undefined
  const [filter, basis, variables, sumOfValues] = kept
  return sumOf(variables) === sumOfValues && new Disk().changed(basis).length === 0 ? filter : undefined
}
