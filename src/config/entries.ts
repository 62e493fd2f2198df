// Checks the entries of a chain, wherever they were written.

import { encodeData } from '../protocol/data.ts'
import { badArgument, invalid } from '../protocol/errors.ts'
import {
  allOptional,
  anyRule,
  booleanRule,
  checkOption,
  checkOptions,
  isRecord,
  type OptionRule,
  optional,
  pathRule,
  wholeNumberRule,
} from '../protocol/options.ts'
import { type Filter, isUsers, type LoaderPlan, type Placement, shippedPlan } from '../protocol/plan.ts'
import { orNothing } from '../system/or-nothing.ts'
import { checkToken, environmentToken } from './environment.ts'
import { type LoaderFilter, toFilter } from './filter.ts'

interface Placed {
  /** Several instances on threads of their own, from `min` (default 1) to `max` (default: one for each core). */
  pool?: boolean | { min?: number; max?: number }
  /** In a child process, so that even an abort is survived. */
  process?: boolean
  filter?: LoaderFilter
}

interface Single {
  use: string | URL
  options?: unknown
  /** Whether its bodies are kept on disk. */
  cache?: boolean
  /** The requests that it is asked about. It is not imported until the first. */
  filter?: LoaderFilter
}

/** A chain that `loadline serve` runs. It takes the place of the default resolver, so it is the last entry. */
interface Served {
  remote: string | URL
  /** Default: LOADLINE_TOKEN. */
  token?: string
}

/** A path, a package name or `loadline:<name>`; one of those with settings; or several that share a realm. */
export type LoaderEntry = string | URL | Served | (Placed & (Single | { group: readonly (string | URL | Single)[] }))

const largestPool = 256

const placementRules = allOptional({
  pool: ['true or { min, max }', (value) => typeof value === 'boolean' || isRecord(value)],
  process: booleanRule,
  filter: anyRule,
})
const singleRules = {
  use: ['a path, URL or package name', pathRule[1]] as OptionRule,
  options: anyRule,
  cache: optional(booleanRule),
  filter: anyRule,
}
const groupRule: OptionRule = ['an array of loaders', (value) => Array.isArray(value) && value.length > 0]

/** The loaders of one entry, which share a realm. `name` is the entry's place, for errors. */
export function toPlans(entry: unknown, name: string): LoaderPlan[] {
  if (!isRecord(entry)) return [toPlan(entry, name)]
  if ('remote' in entry) return [toRemote(entry, name)]
  checkOptions<object>(entry, { ...('group' in entry ? { group: groupRule } : singleRules), ...placementRules }, name)
  const { pool, process: inProcess, filter, group, ...single } = entry as Placed & { group?: unknown[] }
  const members = group?.map((member, index) => toPlan(member, `${name}.group[${index}]`)) ?? [toPlan(single, name)]
  const loaders = members.flatMap(withCompiler)
  if (pool && inProcess) throw invalid(`${name}.process`, 'false in a pool', inProcess)
  const size = pool && toPoolSize(pool === true ? {} : pool, `${name}.pool`)
  const placement: Placement | undefined = size
    ? { kind: 'pool', loaders, ...size }
    : inProcess
      ? { kind: 'process', loaders }
      : undefined
  const plans = placement ? [placed(placement)] : loaders
  return filter === undefined ? plans : [withFilter(plans, toFilter(filter, `${name}.filter`))]
}

/** Such an entry has no thread until a request matches. */
export const withFilter = (plans: LoaderPlan[], filter: Filter): LoaderPlan => ({ ...planOfEntry(plans), filter })

/** An entry as one hop. A user's code gets a thread of its own, so that it can fail to start alone. */
export function planOfEntry(loaders: LoaderPlan[]): LoaderPlan {
  return loaders.length > 1 || loaders.some(isUsers) ? placed({ kind: 'thread', loaders }) : (loaders[0] as LoaderPlan)
}

/** Stands in a chain for loaders that run somewhere else. */
export function placed(placement: Placement): LoaderPlan {
  return { use: placement.loaders.map(({ use }) => use).join(' + '), options: null, cache: false, placement }
}

/** A recording holds TypeScript compiled, because a replay has no tsconfig.json or package.json to compile it by. */
const withCompiler = (plan: LoaderPlan): LoaderPlan[] =>
  plan.use === 'loadline:record' ? [plan, shippedPlan('typescript')] : [plan]

/** Refuses an entry after a remote one, which no request would reach, and tells a remote one if it is alone. */
export function endAtRemote(entries: LoaderPlan[][]): LoaderPlan[][] {
  for (const [index, [plan]] of entries.entries()) {
    if (plan?.placement?.kind !== 'remote') continue
    const next = entries[index + 1]?.[0]
    if (next) throw invalid(`The entry after ${plan.use}`, 'absent, since a remote chain ends the local one', next.use)
    plan.placement.isWholeChain = index === 0
  }
  return entries
}

function toRemote(entry: Record<string, unknown>, name: string): LoaderPlan {
  // Neither is quoted in an error, as either may hold a secret.
  checkOptions(entry, { remote: anyRule, token: anyRule }, name)
  const { remote, token } = entry
  const url = pathRule[1](remote) && URL.canParse(String(remote)) ? new URL(String(remote)) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    throw badArgument(`${name}.remote must be an http: or https: URL with no password, query or fragment`)
  }
  const served = { url: url.href, token: checkToken(`${name}.token`, token) ?? environmentToken(), isWholeChain: false }
  return { use: url.href, options: null, cache: false, placement: { kind: 'remote', loaders: [], ...served } }
}

function toPlan(entry: unknown, name: string): LoaderPlan {
  if (!isRecord(entry)) checkOption(name, entry, ['a name or { use, options }', pathRule[1]])
  const single = checkOptions(isRecord(entry) ? entry : { use: entry }, singleRules, name)
  const { use, options, filter, cache = use === 'loadline:typescript' } = single
  const plan = { use: String(use), options: encodeData(options, `${name}.options`), cache, place: name }
  return filter === undefined ? plan : { ...plan, filter: toFilter(filter, `${name}.filter`) }
}

/** The least and the most threads of a pool, of loaders or of sandboxes. */
export function toPoolSize(pool: object, name: string): { min: number; max: number } {
  const rules = allOptional({ min: wholeNumberRule(0, largestPool), max: wholeNumberRule(1, largestPool) })
  const cores = (): number => Math.min(process.getBuiltinModule('node:os').availableParallelism(), largestPool)
  const { min = 1, max = Math.max(min, cores()) } = checkOptions(pool, rules, name)
  if (min > max) throw invalid(`${name}.min`, `at most ${name}.max, which is ${max}`, min)
  return { min, max }
}

/** The entries in LOADLINE_LOADERS: names with commas between them, or a JSON array. */
export function environmentLoaders(text: string = process.env.LOADLINE_LOADERS ?? ''): LoaderEntry[] {
  if (!/^\s*[[{]/.test(text)) return text.split(',').flatMap((name) => name.trim() || [])
  const entries = orNothing(() => [JSON.parse(text) as LoaderEntry | LoaderEntry[]].flat())
  // The parser's message quotes the text, which may hold a token.
  if (!entries) throw badArgument('LOADLINE_LOADERS starts like JSON but is not. Check its quotes, commas and brackets')
  // Checked here, where an error can name the variable.
  for (const [index, entry] of entries.entries()) toPlans(entry, `LOADLINE_LOADERS[${index}]`)
  return entries
}
