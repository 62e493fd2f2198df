// Makes a loader of a module that was written for Node's `module.register`.

import { statSync } from 'node:fs'
import { resolve as resolvePath } from 'node:path'
import { pathToFileURL } from 'node:url'
import { hasScheme } from '../../files/paths.ts'
import type { Loader, LoaderContext, LoaderRequest, LoaderResult, Parent, ParentResult } from '../../loader/types.ts'
import { describeValue } from '../../protocol/errors.ts'
import { localFiles, types } from '../../protocol/messages.ts'
import { type Joining, type Stage, takeOver } from '../stage.ts'
import { checkResolution } from './checks.ts'
import { joinedHooks, type Member } from './joined.ts'
import { bodyOfType, type Loads, loadOnce, type Outcome, runLoad } from './load.ts'
import { conditionsIn, isUnknownScheme, loadOnly, NextHooks } from './next-hooks.ts'
import { formatOf, type HookModule, merged, type Resolution } from './types.ts'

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

const modules = new WeakMap<Loader, HookModule>()

export async function startHooks(own: HookModule, data: unknown, context: LoaderContext): Promise<Loader> {
  await own.initialize?.(data)
  const { base } = context
  const conditions = conditionsIn(context)
  const loads: Loads = new Map()
  /** Empty unless it has taken over the modules that follow it. */
  const members: Member[] = []

  async function resolve(asked: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    // Hooks tell JSON by its attribute, which Node too makes up for `require`.
    const isJson = asked.kind === 'require' && !asked.attributes.type && conditions.leadToJson(asked)
    const request = isJson ? { ...asked, attributes: { ...asked.attributes, type: 'json' } } : asked
    const next = new NextHooks(request, parent, conditions)
    const hooks = members.length > 0 ? joinedHooks(members, request, next) : own
    if (!(loadOnly in request.attributes)) {
      const resolution = await runResolve(hooks.resolve, request, next)
      return apartFromRequire(await resultOf(hooks.load, resolution, request, next), request, next)
    }
    const { [loadOnly]: format, ...importAttributes } = request.attributes
    const resolution = { url: request.specifier, format: format || undefined, importAttributes }
    return { ...(await resultOf(hooks.load, resolution, request, next)), data: loadOnly }
  }

  async function runResolve(hook: HookModule['resolve'], request: LoaderRequest, next: NextHooks): Promise<Resolution> {
    const context = {
      conditions: conditions.of(request),
      importAttributes: { ...request.attributes },
      parentURL: request.referrer ?? undefined,
    }
    let resolution: Resolution
    try {
      resolution = await (hook
        ? hook(specifierOf(request), context, (name, changes) => next.resolve(String(name), merged(context, changes)))
        : next.resolve(request.specifier, context))
    } catch (error) {
      throw next.asItWas.get(error) ?? error
    }
    checkResolution(resolution, next.resolved)
    return resolution
  }

  /** Node names an entry point by its URL. */
  function specifierOf({ referrer, specifier }: LoaderRequest): string {
    if (referrer !== null || hasScheme(specifier)) return specifier
    const path = resolvePath(base, specifier)
    return statSync(path, { throwIfNoEntry: false })?.isFile() ? pathToFileURL(path).href : specifier
  }

  async function resultOf(
    hook: HookModule['load'],
    resolution: Resolution,
    request: LoaderRequest,
    next: NextHooks,
  ): Promise<LoaderResult> {
    const { url: key, format, importAttributes = request.attributes } = resolution
    function load(): Promise<Outcome> {
      const context = { conditions: conditions.of(request), format, importAttributes: { ...importAttributes } }
      return runLoad(hook, key, context, next)
    }

    // `load` may change any format, so only the module's own word that this is an ES module lets it wait.
    const found = next.resolved.get(key)
    const isDeclared =
      format === 'module' && !(loadOnly in request.attributes) && (!found || formatOf(found) !== format)
    if (hook && isDeclared && members.length === 0) {
      return { key, type: types.javascript, body: () => bodyOfType(types.javascript, load), data: found?.data }
    }

    try {
      const id = `${format}\0${importAttributes.type}\0${request.platform}\0${key}`
      const { type, body, data } = await (hook ? loadOnce(loads, id, load) : load())
      return { key, type, body, data }
    } catch (error) {
      if (isUnknownScheme(error) && key === request.specifier) throw error
      return failedModule(key, request, found, error, load)
    }
  }

  function invalidate(): void {
    loads.clear()
    conditions.invalidate()
  }

  function join(stage: Stage, following: Stage): boolean {
    const hooks = modules.get(following.loader)
    if (!hooks) return false
    if (members.length === 0) members.push({ hooks: own, stage })
    members.push({ hooks, stage: following })
    return true
  }

  const loader: Loader & Joining = { resolve, invalidate, [takeOver]: join }
  modules.set(loader, own)
  return loader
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
