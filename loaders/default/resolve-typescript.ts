// What TypeScript adds to Node's rules. Each guess passes the guard like any other path.
import { dirname, extname, join, relative, resolve, sep } from 'node:path'
import {
  ancestors,
  child,
  contains,
  installedPackageOf,
  isDeclaration,
  orNothing,
  type Project,
  packageNameOf,
  type RequestKind,
} from '../../src/loader/index.ts'
import type { Found } from './resolve-node.ts'
import { type FileSearch, namesFolder } from './search.ts'

const sourcesOf = new Map([
  ['.js', ['.ts', '.tsx', '.js', '.jsx']],
  ['.jsx', ['.tsx', '.ts', '.jsx']],
  ['.mjs', ['.mts', '.mjs']],
  ['.cjs', ['.cts', '.cjs']],
])
/** The extensions that tsc adds, and those that may be left out where it finds nothing. */
const addedByTsc = ['.ts', '.tsx', '.js', '.jsx']
const leftOut = [...addedByTsc, '.mts', '.mjs', '.cts', '.cjs', '.json']
const relativePath = /^\.\.?(?:\/|$)/
/** What a URL reads differently from a path. */
const urlSyntax = /[%?#\\]/

interface Guessing {
  readonly isFolder?: boolean | undefined
  readonly extensions?: readonly string[]
  readonly followsMain?: boolean
}

/** The file that TypeScript means by `path`. As for tsc, a source comes before the JavaScript made from it. */
export function sourceAt(search: FileSearch, path: string, guessing: Guessing = {}): string | undefined {
  const { isFolder = false, extensions = leftOut, followsMain = true } = guessing
  if (!isFolder) {
    const extension = extname(path)
    const sources = sourcesOf.get(extension)
    const isExact = extensions === leftOut || leftOut.includes(extension)
    const file = sources
      ? search.withExtension(path.slice(0, -extension.length), sources)
      : ((isExact ? search.file(path) : undefined) ?? search.withExtension(path, extensions))
    if (file) return file
  }
  if (extensions.length === 0 || search.look(path)?.kind !== 'folder') return undefined
  const { main = '' } = search.packages.manifestIn(path)
  const target = resolve(join(path, main))
  const hasMain = followsMain && target !== path && !isDeclaration(main)
  const mainFile = hasMain ? sourceAt(search, target, { extensions, followsMain: false }) : undefined
  return mainFile ?? search.withExtension(child(path, 'index'), extensions)
}

export interface Importer {
  readonly folder: string
  readonly kind: RequestKind
  /** The importing file, where packages and the tsconfig are looked up from. */
  path(): string
  project(): Project
  /** Node's rules. */
  byNode(specifier: string): Found
}

/** TypeScript's rules for one request. */
export class TypeScriptSearch {
  readonly #search: FileSearch
  readonly #importer: Importer
  readonly #specifier: string
  readonly #isFolder: boolean

  constructor(search: FileSearch, importer: Importer, specifier: string) {
    this.#search = search
    this.#importer = importer
    this.#specifier = specifier
    this.#isFolder = namesFolder.test(specifier)
  }

  /** Follows a relative specifier, or an alias that tsc would prefer to a package of the same name. */
  beforeNode(): Found | undefined {
    if (relativePath.test(this.#specifier)) return this.#followRelative()
    for (const candidate of this.#candidates()) {
      // For tsc it only gives the types of what Node finds.
      if (isDeclaration(candidate)) return undefined
      const found = this.#throughPackage(candidate) ?? this.#asTscWould(candidate)
      if (found) return found
    }
    return undefined
  }

  /** Once Node has found nothing, an alias hides nothing, and may lead to any file that can be run. */
  afterNode(): string | undefined {
    for (const candidate of this.#candidates()) {
      const path = isDeclaration(candidate) ? candidate.replace(/\.d(\.[cm]?)ts$/, '$1js') : candidate
      const found = sourceAt(this.#search, path, { isFolder: this.#isFolder })
      if (found && !isDeclaration(found)) return found
    }
    return undefined
  }

  /** The source of a file in `outDir` that the package's own "imports" or "exports" has led to. */
  sourceOfOutput(output: string): string | undefined {
    const specifier = this.#specifier
    const from = dirname(this.#importer.path())
    const isOwn = specifier[0] === '#' || `${specifier}/`.startsWith(`${this.#search.packages.scopeOf(from)?.name}/`)
    if (!isOwn) return undefined
    const { options, folder = from } = this.#importer.project()
    if (!options.outDir || !contains(options.outDir, output)) return undefined
    // Without `rootDir`, tsc takes the folder that all sources share, which lies between the tsconfig and the importer.
    const roots = options.rootDir ? [options.rootDir] : ancestors(from).filter((above) => contains(folder, above))
    for (const root of roots.toReversed()) {
      const found = sourceAt(this.#search, join(root, relative(options.outDir, output)), { extensions: [] })
      if (found) return found
    }
    return undefined
  }

  /** Whether the importer, if it is JavaScript, belongs to the TypeScript project all the same. */
  takesJavaScript(): boolean {
    const { allowJs, checkJs } = this.#importer.project().options
    return Boolean(allowJs ?? checkJs)
  }

  #followRelative(): string | undefined {
    if (this.#importer.kind === 'import' && urlSyntax.test(this.#specifier)) return undefined
    const path = resolve(this.#importer.folder, this.#specifier)
    const at = (place: string) => sourceAt(this.#search, place, { isFolder: this.#isFolder })
    let found = at(path)
    const { rootDirs = [] } = found ? {} : this.#importer.project().options
    const [own] = rootDirs.filter((root) => contains(root, path)).sort((a, b) => b.length - a.length)
    for (const root of own ? rootDirs : []) found ??= at(join(root, relative(own as string, path)))
    return found
  }

  #candidates(): string[] {
    if (/^(?:file|data|https?|node|host):/.test(this.#specifier)) return []
    return this.#importer
      .project()
      .candidates(this.#specifier)
      .map((candidate) => resolve(candidate))
  }

  /** An alias into a package that the importer could name itself gets what that name would, by its "exports". */
  #throughPackage(candidate: string): Found | undefined {
    const { folder, name = '' } = installedPackageOf(candidate) ?? {}
    if (!folder || this.#search.packages.installedAt(name, dirname(this.#importer.path())) !== folder) return undefined
    // An alias may also name a file that the package does not export.
    return orNothing(() => this.#importer.byNode(name + candidate.slice(folder.length).replaceAll(sep, '/')))
  }

  #asTscWould(candidate: string): string | undefined {
    const { module = '', moduleResolution = module } = this.#importer.project().options
    const followsNode = /^node(?:1[6-9]|[2-9]\d|next)/.test(moduleResolution)
    const extensions = followsNode && this.#importer.kind === 'import' ? [] : addedByTsc
    const found = sourceAt(this.#search, candidate, { isFolder: this.#isFolder, extensions })
    // A file that wraps a package or a builtin often has its name.
    if (!found || found === this.#importer.path()) return undefined
    // The older rules look everywhere for types before they look for JavaScript.
    const seeksTypesFirst = !followsNode && moduleResolution !== 'bundler' && moduleResolution !== 'preserve'
    const isGuessedScript = found !== candidate && /\.jsx?$/.test(found)
    if (!seeksTypesFirst || !isGuessedScript || this.#search.file(found.replace(/jsx?$/, 'd.ts'))) return found
    return this.#hasInstalledTypes() ? undefined : found
  }

  #hasInstalledTypes(): boolean {
    const { packages, disk } = this.#search
    const specifier = this.#specifier
    const name = packageNameOf(specifier)
    const from = dirname(this.#importer.path())
    if (packages.installedAt(`@types/${name.replace(/^@(.*)\//, '$1__')}`, from)) return true
    if (process.getBuiltinModule('node:module').isBuiltin(specifier)) return true
    const folder = packages.installedAt(name, from)
    if (!folder) return false
    const { fields, main = 'index' } = packages.manifestIn(folder)
    const beside = resolve(folder, `${main.replace(/\.js$/, '')}.d.ts`)
    return Boolean(fields.types ?? fields.typings) || disk.locate(beside).kind === 'file'
  }
}
