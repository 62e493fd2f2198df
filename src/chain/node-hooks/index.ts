// Makes a loader of a module that was written for Node's `module.register`.

import { statSync } from 'node:fs'
import { resolve as resolvePath } from 'node:path'
import { pathToFileURL } from 'node:url'
import { hasScheme } from '../../files/paths.ts'
import type { Loader, LoaderContext, LoaderRequest, LoaderResult, Parent } from '../../loader/types.ts'
import { describeValue } from '../../protocol/errors.ts'
import { types } from '../../protocol/messages.ts'
import { InvalidResult } from '../result.ts'
import { bodyOfType, Loads, type Outcome, runLoad } from './load.ts'
import { Conditions, isUnknownScheme, loadOnly, NextHooks } from './next-hooks.ts'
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
  return new HookLoader(hooks, context)
}

class HookLoader implements Loader {
  readonly #hooks: HookModule
  readonly #base: string
  readonly #conditions: Conditions
  readonly #loads = new Loads()

  constructor(hooks: HookModule, context: LoaderContext) {
    this.#hooks = hooks
    this.#base = context.base
    this.#conditions = new Conditions(context)
  }

  async resolve(asked: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    // Hooks tell JSON by its attribute, which Node too makes up for `require`.
    const isJson = asked.kind === 'require' && !asked.attributes.type && (await this.#conditions.leadToJson(asked))
    const request = isJson ? { ...asked, attributes: { ...asked.attributes, type: 'json' } } : asked
    const { [loadOnly]: format, ...importAttributes } = request.attributes
    const next = new NextHooks(request, parent, this.#conditions)
    if (format === undefined) return this.#load(await this.#resolve(request, next), request, next)
    const resolution = { url: request.specifier, format: format || undefined, importAttributes }
    return { ...(await this.#load(resolution, request, next)), data: loadOnly }
  }

  invalidate(): void {
    this.#loads.invalidate()
    this.#conditions.invalidate()
  }

  async #resolve(request: LoaderRequest, next: NextHooks): Promise<Resolution> {
    const { resolve } = this.#hooks
    const context = {
      conditions: this.#conditions.of(request),
      importAttributes: { ...request.attributes },
      parentURL: request.referrer ?? undefined,
    }
    if (!resolve) return next.resolve(request.specifier, context)
    const resolution = await resolve(this.#specifierOf(request), context, (specifier, changes) =>
      next.resolve(String(specifier), { ...context, ...changes }),
    )
    if (typeof resolution?.url === 'string') return resolution
    throw new InvalidResult(`resolve must return { url } with a string, not ${describeValue(resolution)}`)
  }

  /** Node names an entry point by its URL. */
  #specifierOf({ referrer, specifier }: LoaderRequest): string {
    if (referrer !== null || hasScheme(specifier)) return specifier
    const path = resolvePath(this.#base, specifier)
    return statSync(path, { throwIfNoEntry: false })?.isFile() ? pathToFileURL(path).href : specifier
  }

  async #load(resolution: Resolution, request: LoaderRequest, next: NextHooks): Promise<LoaderResult> {
    const { url: key, format, importAttributes = request.attributes } = resolution
    const context = { conditions: this.#conditions.of(request), format, importAttributes: { ...importAttributes } }
    const load = (): Promise<Outcome> => runLoad(this.#hooks.load, key, context, next)

    // `load` may change any format, so only the module's own word that this is an ES module lets it wait.
    const found = next.resolved.get(key)
    const isDeclared =
      format === 'module' && !(loadOnly in request.attributes) && (!found || formatOf(found) !== format)
    if (this.#hooks.load && isDeclared) {
      return { key, type: types.javascript, body: () => bodyOfType(types.javascript, load), data: found?.data }
    }

    try {
      const id = JSON.stringify([key, format, importAttributes.type, request.platform])
      return { ...(await (this.#hooks.load ? this.#loads.now(id, load) : load())), key }
    } catch (error) {
      if (isUnknownScheme(error) && key === request.specifier) throw error
      return failedModule(key, request, error, load)
    }
  }
}

/** A module that cannot be loaded still resolves: its key may be all that is wanted, or an earlier hook may load it. */
function failedModule(key: string, request: LoaderRequest, error: unknown, load: () => Promise<Outcome>): LoaderResult {
  const type = request.attributes.type === 'json' ? types.json : types.javascript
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
