import { existsSync, readFileSync } from 'node:fs'
import { dirname, isAbsolute, sep } from 'node:path'
import { environmentTsconfig, nodeConditions } from '../../config/environment.ts'
import { Owners, type Package } from '../../config/owners.ts'
import { statOf } from '../../files/disk.ts'
import { ancestors, child, installedPackageOf, isPlainKey, pathOfKey } from '../../files/paths.ts'
import type { LoaderError } from '../../protocol/errors.ts'
import type { TraceEvent } from '../../protocol/events.ts'
import {
  type Attributes,
  conditionsAttribute,
  type ModuleRequest,
  type RequestKind,
  type ResolvedModule,
} from '../../protocol/messages.ts'
import type { ChainSettings } from '../../protocol/plan.ts'
import type { LoaderService, ServiceOptions, SharedChain } from '../../service/types.ts'
import { getOrInsert } from '../../system/maps.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { keyOfUrl } from './filenames.ts'
import { Filters } from './filters.ts'
import { Module, ownPath, type Source } from './internals.ts'

type ResolverModule = typeof import('../../chain/starting/node-resolver.ts')

const compiledKey = /^file:[^?#]*\.(?:[cm]?ts|[jt]sx)(?:[?#]|$)/
const missingCodes = /MODULE_NOT_FOUND|DIR_IMPORT|IMPORT_NOT_DEFINED|INVALID_MODULE_SPECIFIER/
const typedInput = /\[(?:eval|stdin|repl)\]$/
const keyOnly = Object.freeze({ body: false })
/** Milliseconds by which a file's time may lag behind the clock. */
const clockTick = 20

/** Whether a key names a file that the chain compiles even with no user loaders. */
export const isCompiled = (key: string | null | undefined): boolean => compiledKey.test(key ?? '')

/** A module that the chain resolved, and the request that will bring its body. */
export interface Found {
  readonly key: string
  readonly type: string
  readonly request: ModuleRequest
}

/** A chain that another thread has started, and the export conditions that Node has there. */
export interface Borrowed {
  readonly shared: SharedChain
  readonly conditions: readonly string[]
}

/** The service as Node's hooks see it. It starts on first use, which many programs never come to. */
export class Chain {
  readonly options: ServiceOptions
  /** Whether it has conditions of the user's or a loader that wants every request, or is traced. */
  readonly isCustom: boolean
  /** Present if it has loaders, and is not custom all the same. */
  readonly filters: Filters | undefined
  /** By the URL or filename that Node has for it, each module that the chain resolved. */
  readonly modules = new Map<string, Found>()
  /** Called after each attempt to get a body. */
  onLoad: (() => void) | undefined
  readonly #owners: Owners | undefined
  readonly #customNames = new Map<string | null | undefined, boolean>()
  readonly #foldersWithLoaders = new Map<string, boolean>()
  readonly #borrowed: Borrowed | undefined
  #service: LoaderService | undefined
  #settings: ChainSettings | undefined
  #lastLeft: ModuleRequest | undefined
  #serviceWithoutLoaders: LoaderService | undefined
  /** By key, a time before the body that Node was given had been read. */
  readonly #readAfter = new Map<string, number>()
  readonly #startedAt = Date.now()
  readonly #threadConditions = nodeConditions()
  #lastConditions: { given: Iterable<string>; attributes: Attributes | undefined } | undefined

  constructor(options: ServiceOptions, service?: LoaderService, borrowed?: Borrowed) {
    this.options = options
    const asksAll = Boolean(options.conditions?.length || options.trace)
    this.filters = asksAll ? undefined : Filters.of(options)
    this.isCustom = asksAll || (Boolean(options.loaders?.length) && !this.filters)
    this.#service = service
    this.#borrowed = borrowed
    const folder = String(options.rootPackage ?? options.root ?? process.cwd())
    this.#owners = options.packageLoaders ? new Owners(folder) : undefined
  }

  /** As `isCustom`, for one module and its imports: a filter or its package may want it. `name` is a key, URL or filename. */
  isCustomFor(name: string | null | undefined): boolean {
    const owners = this.#owners
    if (name && this.filters?.wantModule(name)) return true
    if (this.isCustom || !owners) return this.isCustom
    // Node has its own words for a package.json that cannot be read.
    const ownerHasLoaders = () => orNothing(() => this.#ownerOf(name ?? '', owners))?.isCustom === true
    return getOrInsert(this.#customNames, name, ownerHasLoaders)
  }

  /** Whether a request has to go to the chain before Node tries it. */
  isCustomRequest(referrer: string | null | undefined, specifier: string): boolean {
    return this.isCustomFor(referrer ?? specifier) || this.filters?.wantSpecifier(specifier) === true
  }

  #ownerOf(name: string, owners: Owners): Package | null {
    const path = isPlainKey(name) ? name.slice('file://'.length) : name
    if (!isAbsolute(path)) return owners.of(keyOfUrl(name))
    const folder = dirname(path)
    return this.#mayHaveLoaders(folder) ? owners.ofFolder(folder) : null
  }

  /** Hardly any package.json has our name in it, and a look for that takes a fraction of the time that parsing does. */
  #mayHaveLoaders(folder: string): boolean {
    return getOrInsert(this.#foldersWithLoaders, folder, () => {
      if (folder.endsWith(`${sep}node_modules`)) return false
      const file = child(folder, 'package.json')
      // A name may be written with escapes.
      if (existsSync(file) && /"loadline"|\\u00[67]/.test(readFileSync(file, 'utf8'))) return true
      return dirname(folder) !== folder && this.#mayHaveLoaders(dirname(folder))
    })
  }

  get service(): LoaderService {
    return this.#service ?? this.start()
  }

  start(): LoaderService {
    this.#service ??= newService(this.#borrowed ? { shared: this.#borrowed.shared } : this.options)
    return this.#service
  }

  /** The chain for a worker that starts on `filename`. None is started for a worker that may never need one. */
  lendTo(filename: string): Borrowed | undefined {
    if (!this.#service && this.#borrowed) return this.#borrowed
    if (!this.#service && !this.isCustomFor(filename) && !isCompiled(`file:${filename}`)) return undefined
    try {
      return { shared: this.service.share(), conditions: this.#borrowed?.conditions ?? this.#threadConditions }
    } catch (error) {
      if ((error as LoaderError).code !== 'ERR_SERVICE_CLOSED') throw error
      return undefined
    }
  }

  takeEvents(): TraceEvent[] {
    return this.#service?.takeEvents() ?? []
  }

  /** The attributes for a request, with the export conditions that Node has for it if those are not the service's. */
  attributesFor(
    specifier: string,
    given: Iterable<string> = this.#threadConditions,
    attributes?: Attributes,
  ): Attributes | undefined {
    if (specifier[0] === '.' || specifier.includes(':') || isAbsolute(specifier)) return attributes
    if (this.#lastConditions?.given !== given) {
      const usual = this.#borrowed?.conditions ?? this.#threadConditions
      const wanted = [...new Set(given)].filter((name) => name !== 'import' && name !== 'require')
      const isUsual = wanted.length === new Set(usual).size && wanted.every((name) => usual.includes(name))
      this.#lastConditions = {
        given,
        attributes: isUsual ? undefined : { [conditionsAttribute]: JSON.stringify(wanted) },
      }
    }
    const added = this.#lastConditions.attributes
    return added ? { ...attributes, ...added } : attributes
  }

  find(request: ModuleRequest): Found {
    const result = this.service.resolveSync(request, keyOnly)
    this.filters?.note(request.specifier, result)
    return { key: result.key, type: result.type, request }
  }

  /** Nothing, if the chain merely passed the request on to the default resolver, whose failures are Node's to word. */
  findOrLeave(request: ModuleRequest): Found | undefined {
    try {
      return this.find(request)
    } catch (error) {
      const { loader, specifier } = error as LoaderError
      if (loader !== 'loadline:default' || specifier !== request.specifier) throw error
      this.#lastLeft = request
      return undefined
    }
  }

  /** Whether this is the request that was last left to Node. */
  hasLeft(specifier: string, referrer: string): boolean {
    return this.#lastLeft?.specifier === specifier && this.#lastLeft.referrer === referrer
  }

  /** Whether a JavaScript file is under a tsconfig, whose `paths` may hold for it too. */
  mayHaveAliases(key: string | null | undefined): boolean {
    const path = pathOfKey(key ?? '')
    // Tools such as eslint make up a file of the project's, from which they try for their optional plugins.
    if (path === undefined || installedPackageOf(path) || !(existsSync(path) || typedInput.test(path))) return false
    if (this.options.tsconfig ?? environmentTsconfig()) return true
    return ancestors(dirname(path)).some((folder) => existsSync(child(folder, 'tsconfig.json')))
  }

  /** Whether the request names a builtin, and no alias of a TypeScript file's tsconfig has taken that name. */
  meansBuiltin(request: ModuleRequest): boolean {
    const { specifier, referrer } = request
    if (specifier[0] === '.' || !Module.isBuiltin(specifier)) return false
    if (specifier.startsWith('node:') || !isCompiled(referrer)) return true
    return orNothing(() => this.find(request))?.key.startsWith('node:') ?? true
  }

  /** Whether the default resolver may find a module. It runs here, since no failure is remembered from run to run. */
  mayFind({ specifier, referrer, kind, attributes }: ModuleRequest): boolean {
    if (attributes) return true
    const { configure } = require('../../service/options.ts') as typeof import('../../service/options.ts')
    const { contextOf, nodeResolver } = require(`${ownPath}node-resolver.cjs`) as ResolverModule
    const found = orNothing(() => {
      this.#settings ??= configure(this.options).settings
      return nodeResolver(contextOf(this.#settings))(specifier, referrer ?? null, kind)
    })
    return found !== undefined
  }

  /** After Node has failed with `error`: the file that TypeScript's rules lead to, or that error. */
  findInstead(request: ModuleRequest, error: unknown): Found {
    const found = missingCodes.test((error as LoaderError).code) ? orNothing(() => this.find(request)) : undefined
    if (found && (isCompiled(found.key) || this.mayHaveAliases(request.referrer))) return found
    // Node's words are the ones that the program expects.
    throw error
  }

  findCompiled(request: ModuleRequest): Found | undefined {
    const found = orNothing(() => this.find(request))
    return isCompiled(found?.key) ? found : undefined
  }

  /** Whether a loader or TypeScript's rules led here, and not those of Node, which other tools may have changed. */
  hasDiverted({ key, request }: Found): boolean {
    const { referrer } = request
    const isCustom = this.isCustomFor(referrer ?? key) || this.filters?.wantModule(key) === true
    if (isCustom) this.#serviceWithoutLoaders ??= newService({ root: this.options.root, cache: this.options.cache })
    const service = (isCustom && this.#serviceWithoutLoaders) || this.service
    const asJavaScript = isCompiled(referrer) ? new URL('index.js', referrer as string).href : referrer
    const usual = orNothing(() => service.resolveSync({ ...request, referrer: asJavaScript }, keyOnly))
    return usual ? usual.key !== key : isCustom
  }

  /** A name may be resolved long before its module is loaded, and the chain may have read the file for its type. */
  noteResolved(name: string, found: Found): void {
    if (this.modules.has(name) && !this.#readAfter.has(found.key)) this.#readAfter.set(found.key, this.#startedAt)
    this.modules.set(name, found)
  }

  /** The module with its body. Node may load a key more than once, and then expects the file as it is by that time. */
  load({ key, request }: Found): ResolvedModule {
    const readAfter = this.#readAfter.get(key)
    if (readAfter === undefined) this.#readAfter.set(key, this.#startedAt)
    else if ((statOf(pathOfKey(key))?.ctimeMs ?? 0) > readAfter - clockTick) this.forget(key)
    try {
      return this.service.resolveSync(request)
    } finally {
      this.onLoad?.()
    }
  }

  forget(key: string): void {
    this.#readAfter.set(key, Date.now())
    this.service.invalidate(key)
  }
}

function newService(options: ServiceOptions): LoaderService {
  const { createLoaderService } = require('../../service/service.ts') as typeof import('../../service/service.ts')
  return createLoaderService(options)
}

/** A request for a module whose key Node found by itself. */
export function requestFor(key: string, kind?: RequestKind): ModuleRequest {
  return { referrer: null, specifier: key, kind, platform: 'node' }
}

/** Whether `source` is what Node would read at a URL, so that no loader or hook has had a part in it. */
export function isAsOnDisk(url: string, source: Source | undefined): boolean {
  const file = url.startsWith('file:') ? orNothing(() => readFileSync(new URL(url))) : undefined
  return file !== undefined && isSameSource(file, source)
}

export function isSameSource(one: Source | undefined, other: Source | undefined): boolean {
  const bytesOf = (source: Source): Buffer => Buffer.from(source as string)
  return one != null && other != null && bytesOf(one).equals(bytesOf(other))
}
