// Runs the plugins' `resolveId`, `load` and `transform` for one request.
import { isAbsolute, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { ParentResult } from '../../loader/types.ts'
import { type ModuleRequest, types } from '../../protocol/messages.ts'
import { isDenial } from './confinement.ts'
import { contextFor, metaOf, moduleInfo, type ResolveOptions, type Shared, type Transforming } from './context.ts'
import type { Hook } from './hooks.ts'
import {
  idOf,
  isRelative,
  moduleTypeOf,
  moduleTypeOfLoaded,
  moduleTypeOfTransformed,
  specifierOf,
  virtualKey,
  withoutQuery,
} from './ids.ts'
import type { Plugin, ResolvedId, SourceDescription } from './types.ts'

/** A module on its way through the hooks. */
export interface Source {
  readonly code: string
  readonly moduleType: string
  /** As JSON, the latest first. */
  readonly maps: readonly string[]
}

/** A plugin that has passed a request on, and so is not asked about that one again. */
type Skip = readonly [plugin: Plugin, source: string, importer: string | undefined]

/** What plugins count on `this.resolve` to add to a path. The default resolver tries TypeScript's by itself. */
const endings = ['', '.mjs', '.js', '.json', '/index.mjs', '/index.js']

export class Container {
  /** The side files of all that it has run. */
  readonly files = new Set<string>()
  readonly #shared: Shared
  readonly #request: ModuleRequest
  readonly #rest: (request: ModuleRequest) => Promise<ParentResult>
  /** By id, what the rest of the chain has given. Asked by its path, it might refuse a file of an installed package. */
  readonly #found = new Map<string, ParentResult>()

  /** `rest` asks the chain beyond the plugins. */
  constructor(shared: Shared, request: ModuleRequest, rest: (request: ModuleRequest) => Promise<ParentResult>) {
    this.#shared = shared
    this.#request = request
    this.#rest = rest
  }

  async resolveId(source: string, importer: string | undefined, options: ResolveOptions, skips: Skip[] = []) {
    const { attributes = {}, custom = {}, isEntry = importer === undefined } = options
    for (const hook of this.#shared.hooks.resolveId) {
      const isSkipped = skips.some((skip) => skip[0] === hook.plugin && skip[1] === source && skip[2] === importer)
      if (isSkipped || !hook.wantsId(source)) continue
      const given = { attributes, custom, isEntry, ssr: true }
      const result = await hook.call(this.contextOf(hook, undefined, skips), source, importer, given)
      if (result == null) continue
      const resolved: ResolvedId =
        typeof result === 'object'
          ? (result as ResolvedId)
          : { id: result ? String(result) : source, external: !result }
      this.#note(resolved.id, resolved)
      return resolved
    }
    return undefined
  }

  /** What the rest of the chain has for an id. */
  async find(id: string): Promise<ParentResult> {
    const specifier = specifierOf(id)
    // A file URL is no specifier for `require`.
    return (
      this.#found.get(id) ?? this.#rest({ ...this.#request, specifier, ...(specifier !== id && { kind: 'import' }) })
    )
  }

  async load(id: string): Promise<Source | undefined> {
    for (const hook of this.#shared.hooks.load) {
      const result = hook.wantsId(id)
        ? await this.#judged(id, hook.call(this.contextOf(hook), id, { ssr: true }))
        : undefined
      const { code, map, moduleType = moduleTypeOfLoaded(id, String(code)) } = this.#described(id, result)
      if (code === undefined || code === null) continue
      return { code: String(code), moduleType, maps: map ? [typeof map === 'string' ? map : JSON.stringify(map)] : [] }
    }
    return undefined
  }

  /** Gives `source` itself if no hook changes it. */
  async transform(hooks: readonly Hook[], id: string, source: Source): Promise<Source> {
    let current = source
    for (const hook of hooks) {
      const { code, moduleType, maps } = current
      if (!hook.wantsId(id) || !hook.wantsCode(code, moduleType)) continue
      const context = this.contextOf(hook, { id, code, maps })
      const result = this.#described(
        id,
        await this.#judged(id, hook.call(context, code, id, { ssr: true, moduleType })),
      )
      const made = String(result.code ?? code)
      if (made === code && (result.moduleType ?? moduleType) === moduleType) continue
      current = {
        code: made,
        moduleType: result.moduleType ?? moduleTypeOfTransformed(moduleType, made),
        maps: result.map ? [mapOfTransform(result.map), ...maps] : maps,
      }
    }
    return current
  }

  contextOf(hook: Pick<Hook, 'name' | 'plugin'>, source?: Transforming, skips: Skip[] = []): object {
    return Object.assign(contextFor(hook.name, this.#shared, this.files, source), {
      load: ({ id }: { id: string }) => this.#loadWhole(id),
      resolve: async (name: string, importer?: string, options: ResolveOptions = {}) => {
        const more: Skip[] = options.skipSelf === false ? skips : [...skips, [hook.plugin, name, importer]]
        const found = (await this.resolveId(name, importer, options, more)) ?? (await this.#byChain(name, importer))
        return found && { external: false, attributes: {}, meta: {}, moduleSideEffects: true, ...found }
      },
    })
  }

  /** Throws what the chain says if a guest asks, and may not read one of these. */
  async checkAllowed(paths: string[]): Promise<void> {
    const { platform, referrer } = this.#request
    for (const path of new Set(platform === 'node' ? [] : paths)) {
      const request = { referrer, specifier: pathToFileURL(path).href, attributes: { type: 'bytes' } }
      await this.#rest(request).catch((error) => isDenial(error) && Promise.reject(error))
    }
  }

  /** A hook's result or error, which may quote any of its side files. The module's own file has been judged. */
  #judged(id: string, outcome: Promise<unknown>): Promise<unknown> {
    const mayBeGuests = (path: string): boolean =>
      path !== resolve(withoutQuery(id)) && !this.#shared.ownFiles.has(path)
    return outcome.finally(() => this.checkAllowed([...this.files].filter(mayBeGuests)))
  }

  async #byChain(name: string, importer: string | undefined): Promise<ResolvedId | null> {
    const named = importer === undefined ? null : specifierOf(importer)
    const referrer = named === null || named.startsWith('file:') ? named : virtualKey(named)
    const path = withoutQuery(name)
    for (const ending of isAbsolute(path) || isRelative(path) ? endings : ['']) {
      const whole = path + ending + name.slice(path.length)
      const specifier = specifierOf(whole)
      const kind = specifier === whole ? this.#request.kind : 'import'
      const found = await this.#rest({ referrer, specifier, kind }).catch(() => undefined)
      if (!found) continue
      const id = idOf(found.key)
      this.#found.set(id, found)
      return { id, external: !found.body }
    }
    return null
  }

  /** For `this.load`: the code after every plugin. */
  async #loadWhole(id: string): Promise<object> {
    const isFile = specifierOf(id) !== id
    const found = isFile ? await this.find(id) : undefined
    const source = (await this.load(id)) ?? (await sourceOf(found ?? (await this.find(id)), id))
    return moduleInfo(this.#shared, id, (await this.transform(this.#shared.hooks.transform, id, source)).code)
  }

  #described(id: string, result: unknown): SourceDescription {
    const described: SourceDescription = typeof result === 'string' ? { code: result } : Object(result)
    this.#note(id, described)
    return described
  }

  #note(id: string, { meta }: { meta?: object }): void {
    if (meta) Object.assign(metaOf(this.#shared, id), meta)
  }
}

export async function sourceOf({ type = types.javascript, body }: ParentResult, id: string): Promise<Source> {
  return { code: (await body?.text()) ?? '', moduleType: moduleTypeOf(type, id), maps: [] }
}

/** Whatever it calls its source, that is the code which the hook was given. */
function mapOfTransform(given: string | object): string {
  const { mappings, names = [], sourcesContent } = typeof given === 'string' ? JSON.parse(given) : given
  return JSON.stringify({ version: 3, sources: [''], sourcesContent, names, mappings })
}
