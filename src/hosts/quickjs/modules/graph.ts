import { limits } from '../../../protocol/limits.ts'
import type { ModuleRequest } from '../../../protocol/messages.ts'
import type { Code, Engine } from '../engine.ts'
import { internalPrefix } from '../engine.ts'
import type { GuestError } from '../errors.ts'
import { tooMany } from './budget.ts'
import type { Catalog, Found } from './catalog.ts'
import { textOf } from './catalog.ts'
import { checkJson, companionSource, facadeSource } from './facades.ts'
import type { Rewritten, StaticRequest } from './rewrite.ts'
import { rewriteModule, selfSpecifier } from './rewrite.ts'

export interface GuestModule extends Found {
  readonly id: number
  /** Unique in the engine, and shown in stack traces. Nearly always the key. */
  name: string
  /** Whether the engine has it as an ES module. */
  isCompiled: boolean
  importer: GuestModule | undefined
  /** Its static imports, by specifier. */
  readonly imports: Map<string, GuestModule>
  aliases?: Map<string, StaticRequest> | undefined
  /** Static imports between it and the module whose load brought it in. */
  depth: number
}

/** The module through which facades and companions reach the guest's runtime. */
export const runtimeName = 'loadline:runtime'
/** Code of ours, whose specifiers are the engine's names. */
const stubName = 'loadline:import'

export const stub = (source: string): Code => ({ kind: 'module', name: stubName, source })

export function importersOf(module: GuestModule | undefined): string[] {
  const chain = new Set<GuestModule>()
  for (let link = module; link && !chain.has(link); link = link.importer) chain.add(link)
  return Array.from(chain, ({ key }) => key)
}

/** One load of a module and all that it imports. No guest code runs during it. */
interface Load {
  added: GuestModule[]
  /** The module that the engine is reading, or resolving the imports of. */
  current: GuestModule
}

/** Mirrors the engine's modules. Every load starts here, so that every failure is seen and can be undone. */
export class ModuleGraph {
  readonly modules: GuestModule[] = []
  readonly byName = new Map<string, GuestModule>()
  /** Whether code that the host's caller evaluated may be evaluating its imports now. */
  isServingCaller = false
  private readonly byIdentity = new Map<string, GuestModule>()
  private readonly reservedNames = new Set([runtimeName, stubName])
  private readonly engine: Engine
  private readonly catalog: Catalog
  private loading: Load | undefined
  private nextSource = ''

  constructor(engine: Engine, catalog: Catalog) {
    this.engine = engine
    this.catalog = catalog
  }

  /** Resolves a request, and compiles nothing. */
  find(request: ModuleRequest, importer: GuestModule | undefined): GuestModule {
    try {
      const found = this.catalog.find(request)
      const identity = found.format === 'text' || found.format === 'bytes' ? `${found.format}\0${found.key}` : found.key
      return this.byIdentity.get(identity) ?? this.add(identity, found, request, importer)
    } catch (error) {
      throw blame(error, importer)
    }
  }

  /** Has the engine compile a module and all that it imports. */
  compile(module: GuestModule): void {
    if (module.isCompiled) return
    const load: Load = { added: [], current: module }
    this.loading = load
    try {
      this.begin(module, 0, load)
      this.engine.compile(module.name)
    } catch (error) {
      this.undo(load, module)
      throw blame(error, load.current)
    } finally {
      this.loading = undefined
    }
  }

  normalize(base: string, specifier: string): string {
    if (base === stubName) return specifier
    const importer = this.byName.get(base)
    const load = this.loading
    if (!load) return this.serveCaller(base, specifier, importer)
    if (!importer) return runtimeName
    load.current = importer
    if (specifier === selfSpecifier) {
      if (importer.format !== 'module') return runtimeName
      this.nextSource = companionSource(importer.id)
      return internalPrefix + importer.id
    }

    const alias = importer.aliases?.get(specifier)
    const request = alias ? { referrer: importer.key, ...alias } : { referrer: importer.key, specifier }
    const module = this.find(request, importer)
    importer.imports.set(specifier, module)
    if (module.isCompiled) return module.name
    if (importer.depth >= limits.importDepth) throw tooMany(request, `imports nest over ${limits.importDepth} deep`)
    module.importer = importer
    this.begin(module, importer.depth + 1, load)
    return module.name
  }

  /** The source of the module that the engine has just been given the name of. */
  takeSource(): string {
    const source = this.nextSource
    this.nextSource = ''
    return source
  }

  /** An import in code that did not come from us: the caller's own, or what a guest gave to `eval`. */
  private serveCaller(base: string, specifier: string, importer: GuestModule | undefined): string {
    if (!importer) this.reservedNames.add(base)
    if (!this.isServingCaller) {
      this.isServingCaller = true
      queueMicrotask(() => {
        this.isServingCaller = false
      })
    }
    const module = this.find({ referrer: importer?.key ?? (base || '<input>'), specifier }, importer)
    this.compile(module)
    return module.name
  }

  private add(identity: string, found: Found, request: ModuleRequest, importer: GuestModule | undefined): GuestModule {
    const id = this.modules.length
    if (id >= limits.guestModules) throw tooMany(request, `a guest may have ${limits.guestModules} modules`)
    if (found.format === 'json') checkJson(found, request)
    const { key, format, body } = found
    const module = { key, format, body, id, name: '', isCompiled: false, importer, imports: new Map(), depth: 0 }
    this.rename(module)
    this.modules.push(module)
    this.byIdentity.set(identity, module)
    return module
  }

  private rename(module: GuestModule): void {
    // Names are C strings, and are copied to the engine's stack.
    const plain = module.key.slice(0, 2048).toWellFormed().replaceAll('\0', '\\0')
    const stem = plain.startsWith(internalPrefix) ? `#${plain}` : plain
    let name = stem
    while (this.byName.has(name) || this.reservedNames.has(name)) name = `${stem}#${this.byName.size}${name.length}`
    module.name = name
    this.byName.set(name, module)
  }

  private begin(module: GuestModule, depth: number, load: Load): void {
    load.added.push(module)
    load.current = module
    module.isCompiled = true
    module.depth = depth
    const { source, aliases }: Rewritten =
      module.format === 'module'
        ? rewriteModule(textOf(module.body))
        : { source: facadeSource(module.id, module, this.catalog) }
    module.aliases = aliases
    this.nextSource = source
  }

  /**
   * The engine has freed the modules that it was in the middle of, but has kept those in a cycle with them, pointing
   * at freed memory. Such a module gets a new name, so that the engine never finds the old one.
   */
  private undo({ added, current }: Load, root: GuestModule): void {
    const freed = new Set([root])
    for (let link: GuestModule | undefined = current; link && !freed.has(link); link = link.importer) freed.add(link)
    const importers = new Map(added.map((module) => [module, [] as GuestModule[]]))
    for (const module of added) for (const target of module.imports.values()) importers.get(target)?.push(module)

    const lost = new Set(freed)
    for (const module of lost) {
      for (const importer of importers.get(module) ?? []) lost.add(importer)
      module.isCompiled = false
      if (!freed.has(module)) this.rename(module)
    }
  }
}

function blame(error: unknown, module: GuestModule | undefined): unknown {
  if (error instanceof Error) (error as GuestError).importers ??= importersOf(module)
  return error
}

/** Every module that `root` imports, directly or not, and itself. */
export function reachableFrom(root: GuestModule): Set<GuestModule> {
  const reached = new Set([root])
  for (const module of reached) for (const target of module.imports.values()) reached.add(target)
  return reached
}
