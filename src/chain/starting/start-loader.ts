import defaultResolver from '../../../loaders/default/index.ts'
import { toFilter } from '../../config/filter.ts'
import type { HostFunctions, Loader, LoaderContext, LoaderFactory } from '../../loader/types.ts'
import type { Call } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import { describeValue, LoaderError, quote } from '../../protocol/errors.ts'
import { isCompiledSource } from '../../protocol/messages.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import { importModule } from '../../system/import-module.ts'
import { isPlugins } from '../plugins/types.ts'
import { type Parts, Visit } from '../stage.ts'
import { loadApart } from './load-apart.ts'
import { locateLoader } from './node-resolver.ts'
import { noReads, notingReads } from './reads.ts'

const shape = 'export default (options, host) => ({ async resolve(request, parent) { ... } })'

interface Started extends Parts {
  /** Its visits, which are a subclass if its bodies are kept on disk. */
  readonly Visiting: typeof Visit
}

/** Imports a loader and calls its factory. */
export async function startLoader(plan: LoaderPlan, host: HostFunctions, context: LoaderContext): Promise<Started> {
  const startedAt = Date.now()
  const url = isShipped(plan.use) ? plan.use : locateLoader(plan.use, context)
  async function start(): Promise<Parts> {
    const made = await callFactory(await importLoader(url, context), plan, host, context)
    return isPlugins(made) ? fromPlugins(made, plan, context) : fromLoader(made as Loader)
  }
  const reads = noReads()
  const { parts, filter } = await (isShipped(plan.use) || !context.cacheFolder ? start() : notingReads(reads, start))
  const started = { plan, context, url, startedAt }
  const caching = plan.cache && context.cacheFolder ? await import('../cache/index.ts') : undefined
  if (filter && context.cacheFolder) (await import('../cache/own-filter.ts')).keepOwnFilter(filter, reads, started)
  return { parts, filter, Visiting: caching?.cached(started) ?? Visit }
}

async function callFactory(
  namespace: { default?: unknown },
  plan: LoaderPlan,
  host: HostFunctions,
  context: LoaderContext,
): Promise<unknown> {
  const exported = namespace.default
  // A hook module in CommonJS may be an object with nothing but `load`.
  if (isPlugins(exported) && Object.keys(Object(exported)).some((name) => !/^(?:load|initialize)$/.test(name)))
    return exported
  const factory = typeof exported === 'function' ? exported : await adaptHooks(namespace, plan)
  return (factory as LoaderFactory)(decodeData(plan.options) ?? {}, host, context)
}

function fromLoader(loader: Loader): Parts {
  if (typeof loader?.resolve !== 'function') throw misshapen(`its default export returned ${describeValue(loader)}`)
  return { parts: [loader], filter: loader.filter === undefined ? undefined : toFilter(loader.filter, 'filter') }
}

async function fromPlugins(plugins: unknown, plan: LoaderPlan, context: LoaderContext): Promise<Parts> {
  if (plan.cache) throw new TypeError('a plugin cannot have cache: true, since its hooks run before its type is known')
  return (await import('../plugins/index.ts')).startPlugins(plugins, context)
}

/** The error for the request that a loader was started for. */
export function startFailure({ use }: LoaderPlan, { specifier, referrer }: Call, cause: unknown): LoaderError {
  const message = `Loader ${quote(use)} failed to start: ${Object(cause).message ?? cause}`
  return new LoaderError(message, { code: 'ERR_LOADER_CRASHED', loader: use, specifier, referrer, cause })
}

/** A module with no factory may have been written for Node's `module.register`. */
async function adaptHooks(namespace: { default?: unknown }, plan: LoaderPlan): Promise<LoaderFactory> {
  const { hooksOf, startHooks } = await import('../node-hooks/index.ts')
  const hooks = hooksOf(namespace)
  if (!hooks) throw misshapen(`its default export is ${describeValue(namespace.default)}`)
  if (plan.cache)
    throw new TypeError('a Node hook module cannot have cache: true, since it does not name what it reads')
  return (_options, _host, context) => startHooks(hooks, decodeData(plan.options), context)
}

function misshapen(problem: string): TypeError {
  return new TypeError(`${problem}. A loader has the form: ${shape}`)
}

async function importLoader(use: string, context: LoaderContext): Promise<{ default?: unknown }> {
  if (isCompiledSource(use)) return (await import('./typescript-import.ts')).importTypeScript(use, context)
  if (!isShipped(use)) return importModule(use)
  const name = use.slice('loadline:'.length)
  if (name === 'default') return { default: defaultResolver }
  if (name === 'typescript') return import('../../../loaders/typescript/index.ts')
  return loadApart(name)
}
