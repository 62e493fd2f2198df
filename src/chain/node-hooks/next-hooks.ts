import { readFileSync } from 'node:fs'
import defaultResolver, { type DefaultLoader } from '../../../loaders/default/index.ts'
import { hasScheme } from '../../files/paths.ts'
import type { LoaderContext, LoaderRequest, Parent, ParentResult } from '../../loader/types.ts'
import { LoaderError, quote } from '../../protocol/errors.ts'
import { type Attributes, conditionsAttribute, localFiles } from '../../protocol/messages.ts'
import { getOrInsert } from '../../system/maps.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { type Format, formatOf, type LoadContext, type Loaded, type Resolution, type ResolveContext } from './types.ts'

/**
 * The attribute of a request that stands for `nextLoad`, with the format as its value. A later hook module skips its
 * `resolve` for one, and answers with the same text as `data` to say that it has taken the format into account.
 */
export const loadOnly = 'loadline:load'

const relative = /^\.{0,2}\//
const remote = /^(?!file:)[a-z][a-z\d+.-]*:\/\//i

const urlFrom = (referrer: string, specifier: string): string | undefined =>
  relative.test(specifier) ? URL.parse(specifier, referrer)?.href : undefined

export const isUnknownScheme = (error: unknown): boolean =>
  (error as LoaderError | undefined)?.code === 'ERR_UNSUPPORTED_ESM_URL_SCHEME'

/** Node's `nextLoad` resolves nothing, and so fails as a read does. */
const readFailures = new Map([
  ['ERR_MODULE_NOT_FOUND', 'ENOENT'],
  ['ERR_UNSUPPORTED_DIR_IMPORT', 'EISDIR'],
])

const recoded = (error: unknown, code: string): Error =>
  Object.assign(new LoaderError((error as Error).message, { code }), error, { code })

/** A loader may have made the module up. */
const isFileAsItIs = (key: string, source: Buffer) => orNothing(() => source.equals(readFileSync(new URL(key))))

/** A parent's result, and its format as Node would report it. */
export interface Found {
  readonly result: ParentResult
  readonly format: string | undefined
}

/** `nextResolve` and `nextLoad` for one request, both made of `parent.resolve`. */
export class NextHooks {
  /** By key, what `nextResolve` found. */
  readonly resolved = new Map<string, ParentResult>()
  /** By the source that `nextLoad` gave, or the error that it threw for want of a format, the parent's result. */
  readonly handedOut = new Map<unknown, ParentResult>()
  /** By URL, the parent's results whose source `nextLoad` gave as null. */
  readonly withheld = new Map<string, ParentResult>()
  /** By the error that `nextResolve` threw with the code of an import, the one that a `require` expects. */
  readonly asItWas = new Map<unknown, unknown>()
  readonly #request: LoaderRequest
  readonly #parent: Parent
  readonly #conditions: Conditions

  constructor(request: LoaderRequest, parent: Parent, conditions: Conditions) {
    this.#request = request
    this.#parent = parent
    this.#conditions = conditions
  }

  async resolve(specifier: string, { parentURL, conditions, importAttributes }: ResolveContext): Promise<Resolution> {
    const referrer = parentURL ? String(parentURL) : null
    const request = { ...this.#request, referrer, specifier, attributes: importAttributes }
    const onServer = referrer && remote.test(referrer) ? urlFrom(referrer, specifier) : undefined
    const target = onServer ?? this.#conditions.redirect(request, conditions)
    try {
      const result = await this.#ask(target ? { ...request, specifier: target } : request)
      const usualUrl = result.key.replace(localFiles, 'file:///')
      this.resolved.set(usualUrl, result)
      return { url: usualUrl, format: formatOf(result) }
    } catch (thrown) {
      const error =
        (thrown as LoaderError).code === 'MODULE_NOT_FOUND' ? recoded(thrown, 'ERR_MODULE_NOT_FOUND') : thrown
      if (error !== thrown) this.asItWas.set(error, thrown)
      // Node resolves a URL of any scheme, and leaves it to `load` to refuse.
      const asked = target ?? specifier
      if (isUnknownScheme(error) && URL.canParse(asked)) return { url: new URL(asked).href }
      // Hooks read `url` to try another extension or an index file.
      const missing = (referrer && urlFrom(referrer, specifier)) || asked
      const isMissing = /^ERR_(MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT)$/.test((error as LoaderError).code)
      throw isMissing && missing.startsWith('file:') ? Object.assign(error as LoaderError, { url: missing }) : error
    }
  }

  async load(url: string, context: LoadContext): Promise<Loaded> {
    const { result, format } = await this.find(url, context.format, context.importAttributes)
    if (format === undefined) {
      const message = `Unknown file extension for ${quote(url)}. Pass a format to nextLoad to read it`
      const error = new LoaderError(message, { code: 'ERR_UNKNOWN_FILE_EXTENSION' })
      this.handedOut.set(error, result)
      throw error
    }
    const source = result.body && format !== 'addon' ? Buffer.from(await result.body.arrayBuffer()) : null
    // Node gives no source for a CommonJS file, and hooks take that as the sign to leave it alone.
    if (source && format === 'commonjs' && isFileAsItIs(result.key, source)) {
      this.withheld.set(url, result)
      return { format, source: null, responseURL: url }
    }
    if (source) this.handedOut.set(source, result)
    return { format, source, responseURL: url }
  }

  /** What the rest of the chain has at a URL. Nothing is read. */
  async find(url: string, format: Format, attributes: Attributes): Promise<Found> {
    const known = this.resolved.get(url)
    if (known && (!format || format === formatOf(known))) return { result: known, format: formatOf(known) }
    const marked = { ...attributes, [loadOnly]: format ?? '' }
    const result = await this.#ask({ ...this.#request, specifier: url, attributes: marked }).catch((error) => {
      const code = url.startsWith('file:') && readFailures.get(error?.code)
      throw code ? recoded(error, code) : error
    })
    if (result.data === loadOnly) return { result: { ...result, data: undefined }, format: formatOf(result) }
    return { result, format: (result.body && format) || formatOf(result) }
  }

  /** Hooks deal in URLs, which `require` would take for package names. */
  #ask(request: LoaderRequest): Promise<ParentResult> {
    const isUrl = request.specifier !== this.#request.specifier && hasScheme(request.specifier)
    return this.#parent.resolve(isUrl || loadOnly in request.attributes ? { ...request, kind: 'import' } : request)
  }
}

/** Export conditions. A hook may pass its own to `nextResolve`, and a request has no field for them. */
export function conditionsIn(context: LoaderContext) {
  const resolvers = new Map<string, DefaultLoader>()

  function of({ platform, kind, attributes }: LoaderRequest): string[] {
    const given = attributes[conditionsAttribute]
    const nodes = (): readonly string[] => (given ? JSON.parse(given) : context.nodeConditions)
    return (platform === 'node' ? nodes() : []).concat(kind, context.conditions)
  }

  /** The key that `conditions` lead to, if the request's own would lead elsewhere. */
  function redirect(request: LoaderRequest, conditions: readonly string[]): string | undefined {
    const usual = of(request)
    if (usual.length === conditions?.length && usual.every((name, index) => name === conditions[index]))
      return undefined
    const key = find(request, conditions)
    return key === find(request) ? undefined : key
  }

  /** Whether the default resolver would answer with a JSON file. */
  const leadToJson = (request: LoaderRequest): boolean => find(request)?.endsWith('.json') === true

  function find(request: LoaderRequest, conditions: readonly string[] = of(request)): string | undefined {
    const create = () => defaultResolver({}, {}, { ...context, conditions, nodeConditions: [] })
    const resolver = getOrInsert(resolvers, String(conditions), create)
    const kind = conditions.includes('require') ? 'require' : 'import'
    // A later loader may know the specifier. If none does, the parent says why.
    return orNothing(() => resolver.resolve({ ...request, kind }).key)
  }

  return { of, redirect, leadToJson, invalidate: () => resolvers.clear() }
}

type Conditions = ReturnType<typeof conditionsIn>
