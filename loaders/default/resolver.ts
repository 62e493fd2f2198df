import { basename, dirname, isAbsolute, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { LoaderContext, LoaderRequest, LoaderResult, Platform, RequestKind } from '../../src/loader/index.ts'
import { hasScheme } from '../../src/loader/index.ts'
import { Tsconfigs } from '../typescript/tsconfigs.ts'
import { Confinement, type Guard, unguarded } from './confinement.ts'
import { child, Disk } from './disk.ts'
import { codeOf, notFound } from './errors.ts'
import { FileModules } from './file-modules.ts'
import { FileSearch } from './file-search.ts'
import { type Manifests, manifestsOf } from './manifests.ts'
import { hostModule, nonFileModule } from './other-schemes.ts'
import { type Found, pathLike, resolveImport } from './resolve-import.ts'
import { resolveRequire } from './resolve-require.ts'
import { compiledSource, resolveTypeScript, sourceAt } from './resolve-typescript.ts'

/** A folder that requests come from, with the answers that its modules have had. */
interface Origin extends Record<RequestKind, Map<string, LoaderResult>> {
  readonly folder: string
  readonly guard: Guard
  /** Whether they come from TypeScript or JSX, whose rules differ. */
  readonly isCompiled: boolean
}

const algorithms = { import: resolveImport, require: resolveRequire }
const isMissing = /MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT/
const plainFileUrl = /^file:\/\/\/[^?#\\]*\.\w+$/

/** Resolves requests, and remembers the successes for as long as it lives. */
export class Resolver {
  readonly #base: string
  readonly #conditions: Record<RequestKind, ReadonlySet<string>>
  readonly #disk = new Disk()
  readonly #manifests: Manifests
  readonly #tsconfigs = new Tsconfigs()
  readonly #files: FileModules
  readonly #confinement: Confinement | undefined
  /** By the URL of the folder. */
  readonly #origins = new Map<string, Origin>()
  readonly #compiledOrigins = new Map<string, Origin>()

  /** `onStale` is called when a file that was found can no longer be read. */
  constructor(context: LoaderContext, platform: Platform, onStale: () => void) {
    this.#base = resolve(context.base)
    this.#manifests = manifestsOf(context)
    const conditions = [...(platform === 'node' ? context.nodeConditions : []), ...context.conditions]
    this.#conditions = {
      import: new Set([...conditions, 'import']),
      require: new Set([...conditions, 'require']),
    }
    this.#files = new FileModules(this.#manifests, onStale)
    this.#confinement = platform === 'node' ? undefined : new Confinement(context, this.#disk)
  }

  resolve(request: LoaderRequest): LoaderResult {
    const { referrer, specifier, kind } = request
    const origin = this.#originOf(referrer)
    // An entry point is read as a path first, so it shares no answers with imports.
    if (referrer === null) return this.#resolveAfresh(request, origin)
    // Files of one folder can belong to different tsconfigs, and so have different `paths`.
    const question = origin.isCompiled && specifier[0] !== '.' ? `${referrer}\0${specifier}` : specifier
    let result = origin[kind].get(question)
    if (!result) {
      result = this.#resolveAfresh(request, origin)
      origin[kind].set(question, result)
    }
    return result
  }

  #originOf(referrer: string | null): Origin {
    let id = ''
    if (referrer?.startsWith('file:')) {
      id = plainFileUrl.test(referrer) ? referrer.slice(0, referrer.lastIndexOf('/') + 1) : referrer
    }
    const isCompiled = referrer !== null && compiledSource.test(referrer)
    const origins = isCompiled ? this.#compiledOrigins : this.#origins
    let origin = origins.get(id)
    if (!origin) {
      const folder = id ? dirname(resolve(fileURLToPath(new URL('_', id)))) : this.#base
      origin = {
        folder,
        guard: this.#confinement?.guardFor(folder) ?? unguarded(folder),
        isCompiled,
        import: new Map(),
        require: new Map(),
      }
      origins.set(id, origin)
    }
    return origin
  }

  #resolveAfresh(request: LoaderRequest, origin: Origin): LoaderResult {
    const provided = request.specifier[0] === '.' ? undefined : hostModule(request.specifier)
    if (provided) return provided
    try {
      return this.#attempt(request, origin)
    } catch (error) {
      // The cause may be a package.json that has changed since it was read. A relative import depends on none.
      if (request.kind === 'import' && pathLike.test(request.specifier)) throw error
      return this.#attempt(request, origin)
    }
  }

  #attempt(request: LoaderRequest, origin: Origin): LoaderResult {
    try {
      const found = (origin.isCompiled && this.#findSource(request, origin)) || this.#find(request, origin)
      if (typeof found === 'string') return this.#files.at(found)
      if (found instanceof URL) return nonFileModule(found)
      const file = this.#files.at(found.path)
      return { ...file, key: file.key + found.suffix }
    } catch (error) {
      this.#manifests.doubt()
      this.#tsconfigs.forget()
      throw error
    }
  }

  #find(request: LoaderRequest, origin: Origin): Found {
    const { referrer, specifier, kind } = request
    const search = new FileSearch(this.#disk, this.#manifests, origin.guard)
    try {
      if (referrer === null) return this.#findEntry(search, specifier, kind)
      return algorithms[kind](search, specifier, origin.folder, this.#conditions[kind])
    } catch (error) {
      const guessed = isMissing.test(codeOf(error) ?? '') && this.#guess(request, origin, search)
      if (!guessed) throw error
      return guessed
    }
  }

  #findSource({ referrer, specifier, kind }: LoaderRequest, { folder, guard }: Origin): string | undefined {
    const search = new FileSearch(this.#disk, this.#manifests, guard)
    const name = () => basename(referrer?.startsWith('file:') ? fileURLToPath(referrer) : '_.ts')
    const project = () => this.#tsconfigs.of(child(guard.lookupFolder(), name()))
    return resolveTypeScript(search, specifier, kind, folder, project)
  }

  /** After Node's rules have found nothing. JavaScript gains only TypeScript files by it, and otherwise fails as on Node. */
  #guess(request: LoaderRequest, origin: Origin, search: FileSearch): Found | undefined {
    const { lead } = search
    try {
      let path = lead && sourceAt(search, lead.path, lead.isFolder)
      if (request.referrer === null) path ??= sourceAt(search, resolve(this.#base, request.specifier))
      else if (!origin.isCompiled) path ??= this.#findSource(request, origin)
      if (path === undefined || !(origin.isCompiled || compiledSource.test(path))) return undefined
      return { path, suffix: lead?.suffix ?? '' }
    } catch {
      // The first error is the one that a program which probes for a module expects.
      return undefined
    }
  }

  #findEntry(search: FileSearch, specifier: string, kind: RequestKind): Found {
    const conditions = this.#conditions[kind]
    if (hasScheme(specifier)) return resolveImport(search, specifier, this.#base, conditions)
    const path = resolve(this.#base, specifier)
    const entry = search.look(path)
    if (entry?.kind === 'file') return entry.path
    if (!entry) throw search.refusal
    try {
      return algorithms[kind](search, specifier, this.#base, conditions)
    } catch (error) {
      const isPath = pathLike.test(specifier) || isAbsolute(specifier)
      const isNoPackage = /MODULE_NOT_FOUND|INVALID_MODULE_SPECIFIER/.test(codeOf(error) ?? '') && !search.installedAt
      if (!isNoPackage) throw error
      if (entry.kind === 'folder') return algorithms[kind](search, path, this.#base, conditions)
      const nor = isPath ? '' : ', nor a package of that name'
      throw notFound(kind, `Cannot find '${path}'${nor}. Check the path and its extension.`)
    }
  }
}
