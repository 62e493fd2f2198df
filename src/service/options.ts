import { realpathSync, statSync } from 'node:fs'
import { endAtRemote, toPlans, withFilter } from '../config/entries.ts'
import {
  cacheFolder,
  checkTsconfig,
  defaultCacheSize,
  environmentTsconfig,
  nodeConditions,
} from '../config/environment.ts'
import { joinHookModules } from '../config/hook-modules.ts'
import { pathFrom } from '../files/paths.ts'
import { yarnTableFile } from '../files/yarn.ts'
import { badArgument } from '../protocol/errors.ts'
import type { ModuleRequest } from '../protocol/messages.ts'
import {
  allOptional,
  anyRule,
  arrayRule,
  booleanRule,
  checkOption,
  checkOptions,
  functionRule,
  isName,
  millisecondsRule,
  type OptionRules,
  objectRule,
  pathRule,
  stringRule,
  stringsRule,
  wholeNumberRule,
} from '../protocol/options.ts'
import { type ChainSettings, isUsers, type LoaderPlan, programId, shippedPlan } from '../protocol/plan.ts'
import { keptFilter, type Place } from '../warm/filters.ts'
import type { ResolveOptions, ScopeOptions, ServiceOptions } from './types.ts'

/** The options, checked and complete. */
export interface Configuration {
  /** As they were given. */
  readonly options: ServiceOptions
  /** The loaders of each thread, first thread first. */
  readonly threads: readonly LoaderPlan[][]
  readonly settings: ChainSettings
  readonly prefetch: boolean
  readonly busSize: number
  readonly host: NonNullable<ServiceOptions['host']>
  /** Bytes of bodies that may wait for later scopes, if not as many as usual. */
  readonly idleBytes?: number
}

const megabyte = 1024 * 1024

export const serviceRules: OptionRules<ServiceOptions> = allOptional({
  shared: anyRule,
  root: pathRule,
  loaders: arrayRule,
  packageLoaders: booleanRule,
  rootPackage: pathRule,
  trust: booleanRule,
  conditions: stringsRule,
  tsconfig: pathRule,
  timeout: millisecondsRule,
  prefetch: booleanRule,
  cache: ['a folder or false', (value) => isName(value) || typeof value === 'boolean'],
  cacheSize: wholeNumberRule(1, 2 ** 40, 'bytes'),
  busSize: wholeNumberRule(1, 512 * megabyte, 'bytes'),
  loaderMemoryLimit: wholeNumberRule(16 * megabyte, 2 ** 40, 'bytes'),
  trace: booleanRule,
  host: objectRule,
})

export function configure(options: ServiceOptions): Configuration {
  checkOptions(options, serviceRules)
  const { loaders = [], conditions = [], prefetch = true, packageLoaders = false, trace = false, host = {} } = options
  const { timeout = 30_000, loaderMemoryLimit: heap = 1024 * megabyte, tsconfig = environmentTsconfig() } = options
  for (const [name, value] of Object.entries(host)) checkOption(`host.${name}`, value, functionRule)
  const root = options.root === undefined ? undefined : checkFolder('root', options.root)
  const folder = cacheFolder(options.cache)
  const place: Place = {
    base: root ?? process.cwd(),
    cacheFolder: folder,
    cacheSize: options.cacheSize ?? defaultCacheSize,
    untrustedFrom: options.trust === false ? process.cwd() : undefined,
  }
  const listed = endAtRemote(loaders.map((entry, index) => toPlans(entry, `loaders[${index}]`)))
  const plans = listed.map((entry) => withKeptFilter(entry, place))
  const given = plans.flat().map(({ filter }) => filter)
  const filters = given.every((filter) => filter !== undefined) ? given : undefined
  return {
    options,
    threads: assignThreads([...joinHookModules(plans, place.base), [shippedPlan('default')]]),
    settings: {
      run: {
        id: Math.random().toString(36).slice(2),
        // Its clock takes a millisecond to load, and only a loader thread asks.
        get program() {
          return programId()
        },
      },
      ...place,
      roots: root ? [root] : [],
      rootPackage: options.rootPackage === undefined ? undefined : checkFolder('rootPackage', options.rootPackage),
      conditions,
      nodeConditions: nodeConditions(),
      yarnTable: process.versions.pnp && yarnTableFile(),
      tsconfig: tsconfig === undefined ? undefined : checkTsconfig(pathFrom('.', tsconfig)),
      hasPolicy: plans.flat().some(({ use }) => use === 'loadline:policy'),
      timeout,
      heapMegabytes: Math.ceil(heap / megabyte),
      trace,
      hostFunctions: Object.keys(host),
      packageLoaders,
      // A user's hook runs for every request that reaches it, and a trace is to show the chain at work.
      isWarm: folder !== undefined && filters !== undefined && !trace,
      filters,
      // For a remote chain, each lot costs a round trip over the network.
      prefetchWidth: 'remote' in Object(loaders.at(-1)) ? 512 : 128,
    },
    prefetch,
    busSize: options.busSize ?? megabyte,
    host,
  }
}

export const scopeRules: OptionRules<ScopeOptions> = allOptional({
  root: pathRule,
  name: stringRule,
  memoryLimit: wholeNumberRule(1, 2 ** 40, 'bytes'),
})

const resolveRules: OptionRules<ResolveOptions> = allOptional({
  body: booleanRule,
  compile: booleanRule,
  stretch: objectRule,
  timeout: millisecondsRule,
  maxWait: millisecondsRule,
})

/** The last two are those of a loader's request and of a measured one, which may be asked as they are. */
const requestRules = Object.fromEntries(
  ['referrer', 'specifier', 'kind', 'attributes', 'platform', 'data', 'scope', 'body'].map((name) => [name, anyRule]),
)

/** A misspelt `referrer` would make an entry point of a guest's import. `toCall` checks the values. */
export function checkEntryRequest(request: ModuleRequest): void {
  // This is on the timed path, so the checker only words the refusal.
  for (const field in request) if (!(field in requestRules)) checkOptions(request, requestRules, 'request')
}

let lastFrozen: ResolveOptions | undefined

/** An engine gives the same object with each of its requests. */
export function checkResolveOptions(options: ResolveOptions): void {
  if (options === lastFrozen) return
  checkOptions(options, resolveRules)
  if (Object.isFrozen(options)) lastFrozen = options
}

export function checkFolder(name: string, root: string | URL): string {
  const path = pathFrom('.', root)
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return realpathSync.native(path)
  throw badArgument(`${name} must be a folder, and ${path} is not one`)
}

/** An entry of one loader, with the filter that this gave in an earlier run. */
function withKeptFilter(plans: LoaderPlan[], place: Place): LoaderPlan[] {
  const [only, other] = plans.flatMap((plan) => plan.placement?.loaders ?? plan)
  const filter = only && !other && !plans[0]?.filter ? keptFilter(only, place) : undefined
  return filter ? [withFilter(plans, filter)] : plans
}

/** Each entry with a user's code has a thread of its own. Ours ride on a neighbour's. */
function assignThreads(entries: LoaderPlan[][]): LoaderPlan[][] {
  const threads: LoaderPlan[][] = [[]]
  for (const loaders of entries) {
    const last = threads.at(-1) as LoaderPlan[]
    if (loaders.some(isUsers) && last.some(isUsers)) threads.push(loaders)
    else last.push(...loaders)
  }
  return threads
}
