// Makes loaders of Rollup's and Vite's plugins. There are two, since most transforms expect TypeScript to be compiled:
// the early one resolves and loads, and the late one has the compiler between it and the early one.
import type { Loader, LoaderContext, LoaderRequest, LoaderResult, Parent, ParentResult } from '../../loader/types.ts'
import { type ModuleRequest, types } from '../../protocol/messages.ts'
import { type Filter, type Pattern, shippedPlan } from '../../protocol/plan.ts'
import type { Parts } from '../stage.ts'
import { nodeResolver } from '../starting/node-resolver.ts'
import { filesNamedIn, isDenial, isMadeUpPath } from './confinement.ts'
import { Container, type Source, sourceOf } from './container.ts'
import type { Shared } from './context.ts'
import { flatten, type Hook, hooksOf } from './hooks.ts'
import { idOf, isRelative, specifierOf, typeOfModuleType, virtualKey, virtualScheme } from './ids.ts'
import { Outputs, resultOf } from './outputs.ts'
import type { HookName, Plugin } from './types.ts'
import { configure } from './vite.ts'

/** As a request's `data`: the late loader asks for what is beyond the plugins. */
const pastPlugins = 'loadline:past-plugins'

export async function startPlugins(given: unknown, context: LoaderContext): Promise<Parts> {
  const { base } = context
  const hooks: Shared['hooks'] = { resolveId: [], load: [], transform: [] }
  const shared: Shared = { base, hooks, environment: undefined, metas: new Map(), ownFiles: new Set() }
  const outsideRequests = containerForStart(shared, context)
  shared.ownFiles = outsideRequests.files
  const listed = await flatten(given)
  const { plugins, environment } = await configure(listed, base, (hook) => outsideRequests.contextOf(hook))
  shared.environment = environment
  for (const name of ['resolveId', 'load', 'transform'] as const) hooks[name] = hooksOf(plugins, name, base)
  async function callAll(name: HookName, ...args: unknown[]): Promise<void> {
    for (const hook of hooksOf(plugins, name, base)) await hook.call(outsideRequests.contextOf(hook), ...args)
  }
  const options = { input: [], plugins, external: () => false, preserveSymlinks: false }
  await callAll('options', options)
  await callAll('buildStart', options)

  const early = earlyLoader(shared)
  if (plugins.some(({ buildEnd, closeBundle }) => buildEnd ?? closeBundle)) {
    early.close = () => callAll('buildEnd').then(() => callAll('closeBundle'))
  }
  const late = lateLoader(shared)
  return { parts: late ? [late, shippedPlan('typescript'), early] : [early], filter: filterOf(hooks, listed) }
}

/** Before and after the requests, no guest is asking, and there is no parent to ask. */
function containerForStart(shared: Shared, context: LoaderContext): Container {
  return new Container(shared, { specifier: '', platform: 'node' }, async ({ specifier, referrer = null }) => {
    const { key, type = types.javascript, body } = nodeResolver(context)(specifier, referrer)
    const text = () => process.getBuiltinModule('node:fs').promises.readFile(new URL(key), 'utf8')
    return { key, type, body: body && { text }, data: undefined, loader: '' } as ParentResult
  })
}

function earlyLoader(shared: Shared): Loader {
  const transforms = shared.hooks.transform.filter(({ isEarly }) => isEarly)
  const outputs = new Outputs()

  async function resolve(request: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    if (request.data === pastPlugins) return parent.resolve({ ...request, data: undefined })
    const container = new Container(shared, request, (next) => parent.resolve(next))
    const { referrer, specifier, attributes } = request
    const importer = referrer === null ? undefined : idOf(referrer)
    const source = specifier.startsWith('file:') ? idOf(specifier) : specifier
    const resolved = await container.resolveId(source, importer, { attributes })
    if (!resolved) return fromChain(await parent.resolve(request), request, container)
    const { id } = resolved
    if (resolved.external) return container.find(id)
    if (specifierOf(id) === id) {
      // A plugin may hand a relative path back, since Vite would have resolved it before asking.
      const file = id === source && isRelative(id) && (await container.find(id).catch(() => undefined))
      if (file) return fromChain(file, request, container)
      await container.checkAllowed(filesNamedIn(id, importer, shared.base))
      return (await fromPlugins(virtualKey(id), container)) ?? fromChain(await container.find(id), request, container)
    }
    let found: ParentResult
    try {
      found = await container.find(id)
    } catch (error) {
      // A plugin may load what is not on the disk.
      if (isDenial(error) && !isMadeUpPath(id)) throw error
      await container.checkAllowed(filesNamedIn(id, importer, shared.base))
      return (await fromPlugins(isDenial(error) ? virtualKey(id) : specifierOf(id), container)) ?? Promise.reject(error)
    }
    return fromChain(found, request, container)
  }

  async function fromPlugins(key: string, container: Container): Promise<LoaderResult | undefined> {
    const output = await outputs.of(key, container, () => loaded(idOf(key), container))
    return output && resultOf(key, undefined, output)
  }

  async function loaded(id: string, container: Container): Promise<Source | undefined> {
    const source = await container.load(id)
    return source && container.transform(transforms, id, source)
  }

  function fromChain(found: ParentResult, request: LoaderRequest, container: Container): Promise<LoaderResult> {
    return outputs.resultFor(found, request, container, async (id) => {
      return (await loaded(id, container)) ?? transformed(transforms, found, container)
    })
  }

  return { resolve, invalidate: () => outputs.clear() }
}

function lateLoader(shared: Shared): Loader | undefined {
  const transforms = shared.hooks.transform.filter(({ isEarly }) => !isEarly)
  if (transforms.length === 0) return undefined
  const outputs = new Outputs()
  return {
    async resolve(request, parent) {
      const rest = (next: ModuleRequest) => parent.resolve({ ...next, data: pastPlugins })
      const container = new Container(shared, request, rest)
      const found = await parent.resolve(request)
      return outputs.resultFor(found, request, container, () => transformed(transforms, found, container))
    },
    invalidate: () => outputs.clear(),
  }
}

/** Nothing, if the module stays as it is. It is not even read unless a hook wants its id. */
async function transformed(hooks: Hook[], found: ParentResult, container: Container): Promise<Source | undefined> {
  const id = idOf(found.key)
  if (!hooks.some((hook) => hook.wantsId(id))) return undefined
  const source = await sourceOf(found, id)
  const made = await container.transform(hooks, id, source)
  const hasSideFiles = container.files.size > 0 && typeOfModuleType(source.moduleType) !== undefined
  return made === source && !hasSideFiles ? undefined : made
}

/** If every hook says which ids it wants, and no plugin has a start that may change that or must not be missed. */
function filterOf({ resolveId, load, transform }: Shared['hooks'], plugins: Plugin[]): Filter | undefined {
  const hasStart = plugins.some((one) => one.config ?? one.configResolved ?? one.options ?? one.buildStart ?? one.apply)
  if (hasStart || [...resolveId, ...load, ...transform].some(({ ids }) => !ids?.include)) return undefined
  // A glob for an id is one for a path, which a specifier may be too.
  if (resolveId.some(({ ids }) => ids?.include?.some((pattern) => typeof pattern === 'string'))) return undefined
  const any = (hooks: readonly Hook[], ...more: Pattern[]) => ({
    include: [...hooks.flatMap(({ ids }) => ids?.include ?? []), ...more],
    exclude: [],
  })
  // These differ from the ids that they stand for.
  const [fileUrl, virtual] = ['^file:', `^${virtualScheme}`].map((source) => ({ source, flags: '' }))
  return {
    specifier: resolveId.length > 0 ? any(resolveId, fileUrl as Pattern) : undefined,
    key: any([...load, ...transform], virtual as Pattern),
  }
}
