// Checks the entries of a chain, wherever they were written.

import { encodeData } from '../protocol/data.ts'
import { badArgument, invalid } from '../protocol/errors.ts'
import { type LoaderPlan, type Placement, shippedPlan } from '../protocol/plan.ts'
import { checkToken, environmentToken } from './token.ts'

interface Placed {
  /** Several instances on threads of their own, from `min` (default 1) to `max` (default: one for each core). */
  pool?: boolean | { min?: number; max?: number }
  /** In a child process, so that even an abort is survived. */
  process?: boolean
}

interface Single {
  use: string | URL
  options?: unknown
  /** Whether its bodies are kept on disk. */
  cache?: boolean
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

/** The loaders of one entry, which share a realm. `name` is the entry's place, for errors. */
export function toPlans(entry: unknown, name: string): LoaderPlan[] {
  if (!isObject(entry)) return [toPlan(entry, name)]
  if ('remote' in entry) return [toRemote(entry, name)]
  const { pool = false, process: inProcess = false, ...rest } = entry
  const loaders = ('group' in rest ? toGroup(rest, name) : [toPlan(rest, name)]).flatMap(withCompiler)
  if (typeof inProcess !== 'boolean') throw invalid(`${name}.process`, 'true or false', inProcess)
  if (pool !== false && inProcess) throw invalid(`${name}.process`, 'false in a pool', inProcess)
  if (pool !== false) return [placed({ kind: 'pool', loaders, ...toPoolSize(pool, `${name}.pool`) })]
  return inProcess ? [placed({ kind: 'process', loaders })] : loaders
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

function toRemote({ remote, token, ...others }: Record<string, unknown>, name: string): LoaderPlan {
  refuseFields(others, name, 'remote or token')
  const url = isName(remote) && URL.canParse(String(remote)) ? new URL(String(remote)) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    // It is not quoted, as it may hold a secret.
    const message = `${name}.remote must be an http: or https: URL with no password, query or fragment`
    throw badArgument(message)
  }
  const served = { url: url.href, token: checkToken(`${name}.token`, token) ?? environmentToken(), isWholeChain: false }
  return { use: url.href, options: null, cache: false, placement: { kind: 'remote', loaders: [], ...served } }
}

function toGroup({ group, ...others }: Record<string, unknown>, name: string): LoaderPlan[] {
  refuseFields(others, name, 'group, pool or process')
  if (!Array.isArray(group) || group.length === 0) throw invalid(`${name}.group`, 'an array of loaders', group)
  return group.map((member, index) => toPlan(member, `${name}.group[${index}]`))
}

function toPlan(entry: unknown, name: string): LoaderPlan {
  if (!isName(entry) && !isObject(entry)) throw invalid(name, 'a name or { use, options }', entry)
  const { use, options, cache = use === 'loadline:typescript', ...others } = isObject(entry) ? entry : { use: entry }
  if (!isName(use)) throw invalid(`${name}.use`, 'a path, URL or package name', use)
  refuseFields(others, name, 'use, options, cache or, outside a group, pool or process')
  if (typeof cache !== 'boolean') throw invalid(`${name}.cache`, 'true or false', cache)
  return { use: String(use), options: encodeData(options, `${name}.options`), cache, place: name }
}

function toPoolSize(pool: unknown, name: string): { min: number; max: number } {
  if (pool !== true && !isObject(pool)) throw invalid(name, 'true or { min, max }', pool)
  const { min = 1, max, ...others } = pool === true ? ({} as Record<string, unknown>) : pool
  refuseFields(others, name, 'min or max')
  const count = (field: string, value: unknown, least: number): number => {
    if (Number.isInteger(value) && Number(value) >= least && Number(value) <= largestPool) return Number(value)
    throw invalid(`${name}.${field}`, `a whole number from ${least} to ${largestPool}`, value)
  }
  const least = count('min', min, 0)
  const cores = (): number => Math.min(process.getBuiltinModule('node:os').availableParallelism(), largestPool)
  return { min: least, max: count('max', max ?? Math.max(least, cores()), Math.max(least, 1)) }
}

export function refuseFields(others: object, name: string, known: string): void {
  const [field] = Object.keys(others)
  if (field !== undefined) throw invalid(`A field of ${name}`, known, field)
}

const isName = (use: unknown): boolean => (typeof use === 'string' && use !== '') || use instanceof URL

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof URL)
