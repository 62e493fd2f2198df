// The last loader of every chain: Node's resolution, confined to the roots. docs/resolution.md has its rules.
import { basename, dirname, isAbsolute, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type {
  Loader,
  LoaderContext,
  LoaderFactory,
  LoaderRequest,
  LoaderResult,
  Memo,
  Platform,
  RequestKind,
} from '../../src/loader/index.ts'
import {
  basisOfError,
  checkOptions,
  child,
  conditionsAttribute,
  folderOfKey,
  hasScheme,
  installedPackageOf,
  isCompiledSource,
  ofReferrer,
  orNothing,
  types,
} from '../../src/loader/index.ts'
import { BrowserBuilds, type SearchFrom } from './browser.ts'
import { confinement, type Guard, unguarded } from './confinement.ts'
import { fileModules, hostModule, type ModuleAt, nonFileModule } from './modules.ts'
import { type Found, pathLike, resolveImport, resolveRequire } from './resolve-node.ts'
import { sourceAt, TypeScriptSearch } from './resolve-typescript.ts'
import { browserMapAt, codeOf, FileSearch, isForBundlers, notFound, type Taste } from './search.ts'
import { type StandIn, viewOf, viewQuery } from './stand-ins.ts'

/** A folder that requests come from, with the answers that its modules have had. */
interface Vantage extends Record<RequestKind, Memo<LoaderResult | StandIn | undefined>> {
  readonly folder: string
  readonly guard: Guard
  /** Whether they come from TypeScript or JSX, whose rules differ. */
  readonly isCompiled: boolean
}

const entryPoints = 'entry points'
const algorithms = { import: resolveImport, require: resolveRequire }
const isMissing = /MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT/

/** It is synchronous and asks no parent, so it can be called outside a chain too. */
export type DefaultLoader = Omit<Loader, 'resolve'> & { resolve: Resolver }

export default (function createDefaultLoader(options: unknown, _host: unknown, context: LoaderContext): DefaultLoader {
  checkOptions(options, {})
  let resolvers = context.disk.memo<Resolver>()
  let moduleAt = fileModules(context)
  return {
    resolve(request) {
      const { platform, scope, attributes } = request
      const root = scope?.root
      // A request from Node may bring conditions of its own.
      const given = (platform === 'node' && attributes[conditionsAttribute]) || ''
      const create = (): Resolver =>
        createResolver(given ? { ...context, nodeConditions: JSON.parse(given) } : context, moduleAt, platform, root)
      return resolvers(platform + given + (scope ? ` ${scope.memoryLimit} ${root}` : ''), create)(request)
    },
    invalidate() {
      resolvers = context.disk.memo()
      moduleAt = fileModules(context)
    },
  }
} satisfies LoaderFactory)

function tastesFor(conditions: string[], isBundler: boolean): Record<RequestKind, Taste> {
  const taste = (kind: RequestKind): Taste => ({ conditions: new Set([...conditions, kind]), isBundler })
  return { import: taste('import'), require: taste('require') }
}

type Resolver = (request: LoaderRequest) => LoaderResult

/** Resolves requests, and remembers the successes. */
function createResolver(
  context: LoaderContext,
  moduleAt: ModuleAt,
  platform: Platform,
  root: string | undefined,
): Resolver {
  const { disk, packages, tsconfigs } = context
  const base = resolve(context.base)
  const common = [...(platform === 'node' ? context.nodeConditions : []), ...context.conditions]
  const isBundler = platform !== 'node' && !common.includes('node')
  if (isBundler) common.push('module-sync', ...(common.includes('browser') ? [] : ['worker']))
  const usualTastes = tastesFor(common, isBundler)
  const browserTastes = tastesFor([...common, 'browser'], isBundler)
  const area = root === undefined ? context : { ...context, base: root, roots: [root] }
  const guardFor = platform === 'node' ? unguarded : confinement(area, root !== undefined)
  const newSearch = (guard: Guard, kind: RequestKind, forBrowser = false): FileSearch =>
    new FileSearch(packages, guard, (forBrowser ? browserTastes : usualTastes)[kind])
  /** Files of one folder can belong to different tsconfigs, so an answer that has read one is its referrer's alone. */
  let hasReadProject = false
  let browserBuilds: BrowserBuilds | undefined
  /** By the URL of the folder. */
  const plainVantages = disk.memo<Vantage>()
  const compiledVantages = disk.memo<Vantage>()

  function builds(): BrowserBuilds {
    const searchFrom: SearchFrom = (folder, kind, forBrowser) => newSearch(guardFor(folder), kind, forBrowser)
    browserBuilds ??= new BrowserBuilds(packages, searchFrom, common.includes('browser'))
    return browserBuilds
  }

  function answerOrRetry(request: LoaderRequest): LoaderResult {
    try {
      return answer(request)
    } catch (error) {
      // The cause may be something that has changed since it was remembered, and the next try must see its cure.
      disk.doubt()
      if (disk.changed(basisOfError(error)).length === 0) throw error
      return answer(request)
    }
  }

  function answer(request: LoaderRequest): LoaderResult {
    const { referrer, specifier, kind } = request
    const vantage = vantageOf(referrer)
    const afresh = () => resolveAfresh(request, vantage)
    // An entry point is read as a path first, so it shares no answers with imports. A data: URL is a guest's own text.
    const isRemembered = referrer !== null && !specifier.startsWith('data:')
    let shared: LoaderResult | StandIn | undefined
    const [{ key, type, body }, looks] = disk.track(() => {
      if (isRemembered) shared = answerOfFolder(request, vantage)
      const found = shared ?? ((isRemembered && vantage[kind](`${referrer}\0${specifier}`, afresh)) || afresh())
      return typeof found === 'function' ? found(request, newSearch(vantage.guard, kind)) : found
    })
    return { key, type, body, basis: typeof shared === 'object' ? looks : looks + ofReferrer }
  }

  /** What all the modules of a folder get, if that is the same. */
  function answerOfFolder(request: LoaderRequest, vantage: Vantage): LoaderResult | StandIn | undefined {
    // TypeScript looks for any other specifier in its `paths` first.
    if (vantage.isCompiled && request.specifier[0] !== '.') return undefined
    return vantage[request.kind](request.specifier, () => {
      hasReadProject = false
      const found = resolveAfresh(request, vantage)
      return hasReadProject ? undefined : found
    })
  }

  function vantageOf(referrer: string | null): Vantage {
    const id = referrer === null ? entryPoints : referrer.startsWith('file:') ? (folderOfKey(referrer) ?? referrer) : ''
    const isCompiled = referrer !== null && isCompiledSource(referrer)
    return (isCompiled ? compiledVantages : plainVantages)(id, () => {
      const home = id === entryPoints ? base : (root ?? base)
      const folder = id.startsWith('file:') ? dirname(resolve(fileURLToPath(new URL('_', id)))) : home
      return { folder, guard: guardFor(folder), isCompiled, import: disk.memo(), require: disk.memo() }
    })
  }

  function resolveAfresh(request: LoaderRequest, vantage: Vantage): LoaderResult | StandIn {
    const { referrer, specifier, kind } = request
    let named: Found | StandIn | undefined = vantage.isCompiled
      ? byTypeScript(request, vantage).beforeNode()
      : undefined
    if (!named && specifier[0] !== '.') {
      const owner = isBundler && referrer?.startsWith('file:') && browserMapAt(packages, vantage.guard.lookupFolder())
      if (owner) named = builds().forName(specifier, kind, owner)
      const provided = named ? undefined : hostModule(specifier)
      if (provided) return provided
    }
    const [build, usual] = named ? [named, named] : findBuild(request, vantage)
    const found = (isBundler && typeof build === 'string' && mapFile(request, build)) || build
    if (typeof found === 'function') return found
    if (found instanceof URL) return nonFileModule(found)
    if (typeof found !== 'string') {
      const file = moduleAt(found.path, request, isBundler)
      return isBundler && found.suffix.startsWith(viewQuery)
        ? viewOf(file.key, found.suffix)
        : { ...file, key: file.key + found.suffix }
    }
    const file = moduleAt(found, request, isBundler)
    if (!isBundler || kind !== 'import' || file.type !== types.commonjs) return file
    if (isForBundlers(packages, vantage.folder)) return builds().standIns.asBundled(found, file)
    return found !== usual && typeof usual === 'string' ? builds().standIns.withNamesOf(usual, found, file) : file
  }

  /** An entry point, and a file that is named by its URL, is meant as it is. */
  function mapFile({ referrer, specifier, kind }: LoaderRequest, path: string): Found | StandIn | undefined {
    const owner = referrer !== null && !specifier.startsWith('file:') && browserMapAt(packages, dirname(path))
    return owner ? builds().forFile(path, kind, owner) : undefined
  }

  function findBuild(request: LoaderRequest, vantage: Vantage): [build: Found, usual: Found | undefined] {
    const search = newSearch(vantage.guard, request.kind)
    let usual: Found | undefined
    try {
      usual = find(request, vantage, search)
      if (!isBundler || !search.metBrowser) return [usual, usual]
    } catch (error) {
      if (!isBundler || !search.metBrowser) throw error
    }
    return [builds().choose(usual, () => find(request, vantage, newSearch(vantage.guard, request.kind, true))), usual]
  }

  function find(request: LoaderRequest, vantage: Vantage, search: FileSearch): Found {
    const { referrer, specifier, kind } = request
    try {
      if (referrer === null) return findEntry(search, specifier, kind)
      const found = algorithms[kind](search, specifier, vantage.folder)
      const output = vantage.isCompiled && search.lead?.path
      return (output && byTypeScript(request, vantage).sourceOfOutput(output)) || found
    } catch (error) {
      const isAbsent = isMissing.test(codeOf(error) ?? '')
      // A build that was made for bundlers leaves out extensions and index files.
      const isLax = isAbsent && isBundler && kind === 'import' && installedPackageOf(child(vantage.folder, '_'))
      // A guess may fail too, but the first error is the one that a program which probes for a module expects.
      const guessed =
        (isLax ? orNothing(() => resolveRequire(search, specifier, vantage.folder)) : undefined) ??
        orNothing(() => guess(request, vantage, search, isAbsent))
      if (!guessed) throw error
      return guessed
    }
  }

  function byTypeScript({ referrer, specifier, kind }: LoaderRequest, { folder, guard }: Vantage): TypeScriptSearch {
    const path = () =>
      child(guard.lookupFolder(), basename(referrer?.startsWith('file:') ? fileURLToPath(referrer) : '_.ts'))
    const byNode = (other: string) => algorithms[kind](newSearch(guard, kind), other, folder)
    const project = () => {
      hasReadProject = true
      return tsconfigs.of(path())
    }
    return new TypeScriptSearch(newSearch(guard, kind), { folder, kind, path, project, byNode }, specifier)
  }

  /** After Node's rules have failed. JavaScript gains only TypeScript files by it, unless the tsconfig has `allowJs`. */
  function guess(request: LoaderRequest, vantage: Vantage, search: FileSearch, isAbsent: boolean): Found | undefined {
    const lead = isAbsent ? search.lead : undefined
    const typescript = request.referrer === null ? undefined : byTypeScript(request, vantage)
    let found: Found | undefined = lead && (typescript?.sourceOfOutput(lead.path) ?? sourceAt(search, lead.path, lead))
    if (!typescript && isAbsent) found ??= sourceAt(search, resolve(base, request.specifier))
    found ??= (vantage.isCompiled ? undefined : typescript?.beforeNode()) ?? typescript?.afterNode()
    if (typeof found !== 'string') return found && typescript?.takesJavaScript() ? found : undefined
    const isTaken = vantage.isCompiled || isCompiledSource(found) || typescript?.takesJavaScript()
    return isTaken ? { path: found, suffix: lead?.suffix ?? '' } : undefined
  }

  function findEntry(search: FileSearch, specifier: string, kind: RequestKind): Found {
    if (hasScheme(specifier)) return resolveImport(search, specifier, base)
    const path = resolve(base, specifier)
    const entry = search.look(path)
    if (entry?.kind === 'file') return entry.path
    if (!entry) throw search.refusal
    try {
      return algorithms[kind](search, specifier, base)
    } catch (error) {
      const isPath = pathLike.test(specifier) || isAbsolute(specifier)
      const isNoPackage = /MODULE_NOT_FOUND|INVALID_MODULE_SPECIFIER/.test(codeOf(error) ?? '') && !search.installedAt
      if (!isNoPackage) throw error
      if (entry.kind === 'folder') return algorithms[kind](search, path, base)
      const nor = isPath ? '' : ', nor a package of that name'
      throw notFound(kind, `Cannot find '${path}'${nor}. Check the path and its extension.`)
    }
  }

  return answerOrRetry
}
