// Makes a loader of a module that was written for Node's `module.register`.

import { statSync } from 'node:fs'
import { resolve as resolvePath } from 'node:path'
import { pathToFileURL } from 'node:url'
import { hasScheme } from '../../files/paths.ts'
import type { Loader, LoaderContext, LoaderRequest, LoaderResult, Parent, ParentResult } from '../../loader/types.ts'
import { describeValue } from '../../protocol/errors.ts'
import { localFiles, types } from '../../protocol/messages.ts'
import { bodyOfType, type Loads, loadOnce, type Outcome, runLoad, wrongResult } from './load.ts'
import { conditionsIn, isUnknownScheme, loadOnly, NextHooks } from './next-hooks.ts'
import { formatOf, type HookModule, type Resolution } from './types.ts'

const hookNames = ['initialize', 'resolve', 'load'] as const

/** The hooks that a module exports, if it has any. */
export function hooksOf(namespace: { default?: unknown }): HookModule | undefined {
  // Node cannot see every export of a CommonJS module by name.
  const hooks = { ...(namespace.default as object), ...namespace } as HookModule
  const names = hookNames.filter((name) => hooks[name] !== undefined)
  if (names.length === 0) return undefined
  for (const name of names) {
    if (typeof hooks[name] !== 'function') throw new TypeError(`its export ${name} is ${describeValue(hooks[name])}`)
  }
  return hooks
}

export async function startHooks(hooks: HookModule, data: unknown, context: LoaderContext): Promise<Loader> {
  await hooks.initialize?.(data)
  const { base } = context
  const conditions = conditionsIn(context)
  const loads: Loads = new Map()

  async function resolve(asked: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    // Hooks tell JSON by its attribute, which Node too makes up for `require`.
    const isJson = asked.kind === 'require' && !asked.attributes.type && (await conditions.leadToJson(asked))
    const request = isJson ? { ...asked, attributes: { ...asked.attributes, type: 'json' } } : asked
    const { [loadOnly]: format, ...importAttributes } = request.attributes
    const next = new NextHooks(request, parent, conditions)
    if (format === undefined) {
      return apartFromRequire(await resultOf(await runResolve(request, next), request, next), request, next)
    }
    const resolution = { url: request.specifier, format: format || undefined, importAttributes }
    return { ...(await resultOf(resolution, request, next)), data: loadOnly }
  }

  async function runResolve(request: LoaderRequest, next: NextHooks): Promise<Resolution> {
    const context = {
      conditions: conditions.of(request),
      importAttributes: { ...request.attributes },
      parentURL: request.referrer ?? undefined,
    }
    const { resolve: hook } = hooks
    let resolution: Resolution
    try {
      resolution = await (hook
        ? hook(specifierOf(request), context, (name, changes) => next.resolve(String(name), { ...context, ...changes }))
        : next.resolve(request.specifier, context))
    } catch (error) {
      throw next.asItWas.get(error) ?? error
    }
    const { url, format } = Object(resolution) as Resolution
    // A key from a later loader need not be a URL.
    const isUrl = typeof url === 'string' && (URL.canParse(url) || next.resolved.has(url))
    if (isUrl && typeof (format ?? '') === 'string') return resolution
    throw wrongResult('resolve must return { url } with a URL string, and any format as a string', resolution)
  }

  /** Node names an entry point by its URL. */
  function specifierOf({ referrer, specifier }: LoaderRequest): string {
    if (referrer !== null || hasScheme(specifier)) return specifier
    const path = resolvePath(base, specifier)
    return statSync(path, { throwIfNoEntry: false })?.isFile() ? pathToFileURL(path).href : specifier
  }

  async function resultOf(resolution: Resolution, request: LoaderRequest, next: NextHooks): Promise<LoaderResult> {
    const { url: key, format, importAttributes = request.attributes } = resolution
    const context = { conditions: conditions.of(request), format, importAttributes: { ...importAttributes } }
    const load = (): Promise<Outcome> => runLoad(hooks.load, key, context, next)

    // `load` may change any format, so only the module's own word that this is an ES module lets it wait.
    const found = next.resolved.get(key)
    const isDeclared =
      format === 'module' && !(loadOnly in request.attributes) && (!found || formatOf(found) !== format)
    if (hooks.load && isDeclared) {
      return { key, type: types.javascript, body: () => bodyOfType(types.javascript, load), data: found?.data }
    }

    try {
      const id = JSON.stringify([key, format, importAttributes.type, request.platform])
      return { ...(await (hooks.load ? loadOnce(loads, id, load) : load())), key }
    } catch (error) {
      if (isUnknownScheme(error) && key === request.specifier) throw error
      return failedModule(key, request, found, error, load)
    }
  }

  function invalidate(): void {
    loads.clear()
    conditions.invalidate()
  }

  return { resolve, invalidate }
}

const isRequirable = ({ type }: ParentResult): boolean => type === types.commonjs || type === types.json

/**
 * On Node, a hook that makes an ES module of CommonJS or JSON does so for imports only. A key has one body, so the
 * import's module gets another spelling of the same URL.
 */
function apartFromRequire(result: LoaderResult, { kind }: LoaderRequest, next: NextHooks): LoaderResult {
  const found = next.resolved.get(result.key)
  if (!found || result.type !== types.javascript) return result
  if (!isRequirable(found)) return { ...result, key: found.key }
  return kind === 'require' ? found : { ...result, key: result.key.replace(/^file:\/\/\//, localFiles) }
}

/** A module that cannot be loaded still resolves: its key may be all that is wanted, or an earlier hook may load it. */
function failedModule(
  key: string,
  request: LoaderRequest,
  found: ParentResult | undefined,
  error: unknown,
  load: () => Promise<Outcome>,
): LoaderResult {
  const guess = request.attributes.type === 'json' ? types.json : types.javascript
  const type = found && isRequirable(found) ? found.type : guess
  let isReported = false
  return {
    key,
    type,
    body() {
      if (isReported) return bodyOfType(type, load)
      isReported = true
      throw error
    },
  }
}
