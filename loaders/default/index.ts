// The last loader of every chain: Node's resolution, confined to the roots. docs/resolution.md has its rules.
import { basename, dirname, isAbsolute, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type {
  Disk,
  Loader,
  LoaderContext,
  LoaderFactory,
  LoaderRequest,
  LoaderResult,
  Memo,
  Packages,
  Platform,
  RequestKind,
  Tsconfigs,
} from '../../src/loader/index.ts'
import { basisOfError, child, hasScheme, isCompiledSource } from '../../src/loader/index.ts'
import { Confinement, type Guard, unguarded } from './confinement.ts'
import { FileModules, hostModule, nonFileModule } from './modules.ts'
import { type Found, pathLike, resolveImport, resolveRequire } from './resolve-node.ts'
import { resolveTypeScript, sourceAt } from './resolve-typescript.ts'
import { codeOf, FileSearch, notFound } from './search.ts'

/** A folder that requests come from, with the answers that its modules have had. */
interface Vantage extends Record<RequestKind, Memo<LoaderResult>> {
  readonly folder: string
  readonly guard: Guard
  /** Whether they come from TypeScript or JSX, whose rules differ. */
  readonly isCompiled: boolean
}

const algorithms = { import: resolveImport, require: resolveRequire }
const isMissing = /MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT/
const plainFileUrl = /^file:\/\/\/[^?#\\]*\.\w+$/

export default (function createDefaultLoader(_options: unknown, _host: unknown, context: LoaderContext): Loader {
  let resolvers: Partial<Record<Platform, Resolver>> = {}
  return {
    resolve(request) {
      const resolver = resolvers[request.platform] ?? new Resolver(context, request.platform)
      resolvers[request.platform] = resolver
      return resolver.resolve(request)
    },
    invalidate() {
      resolvers = {}
    },
  }
} satisfies LoaderFactory)

/** Resolves requests, and remembers the successes. */
class Resolver {
  readonly #base: string
  readonly #conditions: Record<RequestKind, ReadonlySet<string>>
  readonly #disk: Disk
  readonly #packages: Packages
  readonly #tsconfigs: Tsconfigs
  readonly #files: FileModules
  readonly #confinement: Confinement | undefined
  /** By the URL of the folder. */
  readonly #vantages = new Map<string, Vantage>()
  readonly #compiledVantages = new Map<string, Vantage>()

  constructor(context: LoaderContext, platform: Platform) {
    this.#base = resolve(context.base)
    this.#disk = context.disk
    this.#packages = context.packages
    this.#tsconfigs = context.tsconfigs
    const conditions = [...(platform === 'node' ? context.nodeConditions : []), ...context.conditions]
    this.#conditions = {
      import: new Set([...conditions, 'import']),
      require: new Set([...conditions, 'require']),
    }
    this.#files = new FileModules(context)
    this.#confinement = platform === 'node' ? undefined : new Confinement(context)
  }

  resolve(request: LoaderRequest): LoaderResult {
    try {
      return this.#answer(request)
    } catch (error) {
      // The cause may be something that has changed since it was remembered, and the next try must see its cure.
      this.#disk.doubt()
      if (this.#disk.changed(basisOfError(error)).length === 0) throw error
      return this.#answer(request)
    }
  }

  #answer(request: LoaderRequest): LoaderResult {
    const { referrer, specifier, kind } = request
    const vantage = this.#vantageOf(referrer)
    // Files of one folder can belong to different tsconfigs, and so have different `paths`.
    const question = vantage.isCompiled && specifier[0] !== '.' ? `${referrer}\0${specifier}` : specifier
    const afresh = (): LoaderResult => this.#resolveAfresh(request, vantage)
    // An entry point is read as a path first, so it shares no answers with imports.
    const [{ key, type, body }, basis] = this.#disk.track(
      referrer === null ? afresh : () => vantage[kind](question, afresh),
    )
    return { key, type, body, basis }
  }

  #vantageOf(referrer: string | null): Vantage {
    let id = ''
    if (referrer?.startsWith('file:')) {
      id = plainFileUrl.test(referrer) ? referrer.slice(0, referrer.lastIndexOf('/') + 1) : referrer
    }
    const isCompiled = referrer !== null && isCompiledSource(referrer)
    const vantages = isCompiled ? this.#compiledVantages : this.#vantages
    let vantage = vantages.get(id)
    if (!vantage) {
      const folder = id ? dirname(resolve(fileURLToPath(new URL('_', id)))) : this.#base
      const guard = this.#confinement?.guardFor(folder) ?? unguarded(folder)
      vantage = { folder, guard, isCompiled, import: this.#disk.memo(), require: this.#disk.memo() }
      vantages.set(id, vantage)
    }
    return vantage
  }

  #resolveAfresh(request: LoaderRequest, vantage: Vantage): LoaderResult {
    const provided = request.specifier[0] === '.' ? undefined : hostModule(request.specifier)
    if (provided) return provided
    const found = (vantage.isCompiled && this.#findSource(request, vantage)) || this.#find(request, vantage)
    if (typeof found === 'string') return this.#files.at(found)
    if (found instanceof URL) return nonFileModule(found)
    const file = this.#files.at(found.path)
    return { ...file, key: file.key + found.suffix }
  }

  #find(request: LoaderRequest, vantage: Vantage): Found {
    const { referrer, specifier, kind } = request
    const search = new FileSearch(this.#packages, vantage.guard)
    try {
      if (referrer === null) return this.#findEntry(search, specifier, kind)
      return algorithms[kind](search, specifier, vantage.folder, this.#conditions[kind])
    } catch (error) {
      const guessed = isMissing.test(codeOf(error) ?? '') && this.#guess(request, vantage, search)
      if (!guessed) throw error
      return guessed
    }
  }

  #findSource({ referrer, specifier, kind }: LoaderRequest, { folder, guard }: Vantage): string | undefined {
    const search = new FileSearch(this.#packages, guard)
    const name = () => basename(referrer?.startsWith('file:') ? fileURLToPath(referrer) : '_.ts')
    const project = () => this.#tsconfigs.of(child(guard.lookupFolder(), name()))
    return resolveTypeScript(search, specifier, kind, folder, project)
  }

  /** After Node's rules have found nothing. JavaScript gains only TypeScript files by it, and otherwise fails as on Node. */
  #guess(request: LoaderRequest, vantage: Vantage, search: FileSearch): Found | undefined {
    const { lead } = search
    try {
      let path = lead && sourceAt(search, lead.path, lead.isFolder)
      if (request.referrer === null) path ??= sourceAt(search, resolve(this.#base, request.specifier))
      else if (!vantage.isCompiled) path ??= this.#findSource(request, vantage)
      if (path === undefined || !(vantage.isCompiled || isCompiledSource(path))) return undefined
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
