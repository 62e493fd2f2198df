import defaultResolver from '../../../loaders/default/index.ts'
import type { HostFunctions, Loader, LoaderContext, LoaderFactory } from '../../loader/types.ts'
import { decodeData } from '../../protocol/data.ts'
import { describeValue, LoaderError } from '../../protocol/errors.ts'
import { isCompiledSource } from '../../protocol/messages.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import { importModule } from '../../system/import-module.ts'
import type { Visit } from '../stage.ts'
import { loadApart } from './load-apart.ts'
import { locateLoader } from './node-resolver.ts'

const shape = 'export default (options, host) => ({ async resolve(request, parent) { ... } })'

/** Imports a loader and calls its factory. `cached` wraps its visits, if its bodies are kept on disk. */
export async function startLoader(
  plan: LoaderPlan,
  host: HostFunctions,
  context: LoaderContext,
): Promise<{ loader: Loader; cached: ((base: typeof Visit) => typeof Visit) | undefined }> {
  const startedAt = Date.now()
  const url = isShipped(plan.use) ? plan.use : locateLoader(plan.use, context)
  const namespace = await importLoader(url, context)
  const factory = typeof namespace.default === 'function' ? namespace.default : await adaptHooks(namespace, plan)
  const loader = await (factory as LoaderFactory)(decodeData(plan.options) ?? {}, host, context)
  if (typeof loader?.resolve !== 'function') throw misshapen(`its default export returned ${describeValue(loader)}`)
  const caching = plan.cache && context.cacheFolder ? await import('../cache/index.ts') : undefined
  return { loader, cached: caching && ((base) => caching.cached(base, { plan, context, url, startedAt })) }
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
  return isShipped(use) ? importShipped(use) : importModule(use)
}

const names = [
  'app',
  'babel',
  'default',
  'http',
  'import-map',
  'log',
  'mock',
  'policy',
  'record',
  'replay',
  'typescript',
]

/** The module of `loadline:<name>`, evaluated on first use. */
async function importShipped(use: string): Promise<{ default?: unknown }> {
  const name = use.slice('loadline:'.length)
  if (name === 'default') return { default: defaultResolver }
  if (name === 'typescript') return import('../../../loaders/typescript/index.ts')
  if (names.includes(name)) return loadApart(name)
  const message = `there is no such loader. Those shipped are ${names.map((known) => `loadline:${known}`).join(', ')}`
  throw new LoaderError(message, { code: 'ERR_MODULE_NOT_FOUND' })
}
