import { commonJsExports, defaultExport, namedExports } from '../../../protocol/commonjs-exports.ts'
import { describeRequest } from '../../../protocol/errors.ts'
import { limits } from '../../../protocol/limits.ts'
import { type Attributes, keepsOwnDefault, type ModuleRequest } from '../../../protocol/messages.ts'
import { textOf } from '../../../protocol/source-text.ts'
import { CopyOnWrite } from '../../../system/copy-on-write.ts'
import type { Budget } from '../budget.ts'
import { type Code, internalPrefix, runtimeName } from '../contract.ts'
import type { GuestError } from '../errors.ts'
import { affordLexing, type Catalog, type Found, importName, requestName, tooMany } from './catalog.ts'

export interface GuestModule extends Found {
  readonly id: number
  /** Unique in the engine, and shown in stack traces. Nearly always the key. */
  name: string
  /** Whether the engine has it as an ES module. */
  isCompiled: boolean
  importer: GuestModule | undefined
  /** Its static imports, by `importName`. */
  readonly imports: Map<string, GuestModule>
  /** Static imports between it and the module whose load brought it in. */
  depth: number
  /** Characters of ours that the engine has before the first line. */
  headLength?: number
}

/** Code of ours, whose specifiers are the engine's names. */
export const stubName = 'loadline:import'

/** For code that is no module's, such as that of `new Function`. */
export const unknownReferrer = '<input>'

export const stub = (source: string): Code => ({ kind: 'module', name: stubName, source })

export const runtimeImport = `import{runtime}from"${runtimeName}";`

export function importersOf(module: GuestModule | undefined): string[] {
  const chain = new Set<GuestModule>()
  for (let link = module; link && !chain.has(link); link = link.importer) chain.add(link)
  return Array.from(chain, ({ key }) => key)
}

const smallBody = 64 * 1024

const identityOf = ({ format, key }: Found): string =>
  format === 'text' || format === 'bytes' ? `${format}\0${key}` : key

/** What a fork takes over. */
interface Tables {
  modules: GuestModule[]
  byName: Map<string, GuestModule>
  byIdentity: Map<string, number>
  reservedNames: Set<string>
  /** What each `import()` that has succeeded gave, by its request. */
  imported: Map<string, number>
}

/** A module no longer changes once the engine has it, so only the others are copied. */
function newTables(from?: Tables): Tables {
  const modules = from?.modules.map((module) => (module.isCompiled ? module : { ...module, imports: new Map() })) ?? []
  return {
    modules,
    byName: new Map(modules.map((module) => [module.name, module])),
    byIdentity: new Map(from?.byIdentity),
    reservedNames: new Set(from?.reservedNames ?? [runtimeName, stubName]),
    imported: new Map(from?.imported),
  }
}

/** The guest's modules, whatever the engine. */
export class ModuleGraph {
  readonly budget: Budget
  readonly catalog: Catalog
  readonly #tables: CopyOnWrite<Tables>

  constructor(catalog: Catalog, budget: Budget, origin?: ModuleGraph) {
    this.budget = budget
    this.catalog = catalog
    this.#tables = origin ? origin.#tables.share() : new CopyOnWrite(newTables)
  }

  get modules(): readonly GuestModule[] {
    return this.#tables.value.modules
  }

  get byName(): ReadonlyMap<string, GuestModule> {
    return this.#tables.value.byName
  }

  /** Whether the engine has it, and so all that it imports. */
  hasCompiled(found: Found): boolean {
    return this.modules[this.#tables.value.byIdentity.get(identityOf(found)) ?? -1]?.isCompiled === true
  }

  /** The id of the module that the same `import()` gave before. */
  importedBy(request: ModuleRequest): number | undefined {
    return this.#tables.value.imported.get(requestName(request))
  }

  noteImport(request: ModuleRequest, module: GuestModule): void {
    // No scope pays for a request that the host answers itself, and a guest can vary its attributes without end.
    if (Object.keys(request.attributes ?? {}).some((name) => name !== 'type')) return
    if (!this.catalog.isSupplied(request)) this.#tables.own().imported.set(requestName(request), module.id)
  }

  /** Resolves a request, and compiles nothing. */
  find(request: ModuleRequest, importer: GuestModule | undefined): GuestModule {
    try {
      const found = this.catalog.find(request)
      const identity = identityOf(found)
      const { modules, byIdentity } = this.#tables.own()
      return modules[byIdentity.get(identity) ?? -1] ?? this.#add(identity, found, request, importer)
    } catch (error) {
      throw blame(error, importer)
    }
  }

  /** Resolves one of a module's static imports. */
  findImport(importer: GuestModule, specifier: string, attributes?: Attributes): GuestModule {
    const referrer = importer.key
    const module = this.find(attributes ? { referrer, specifier, attributes } : { referrer, specifier }, importer)
    importer.imports.set(importName(specifier, attributes), module)
    return module
  }

  /** Notes that a static import is about to bring a module into the engine. */
  descend(importer: GuestModule, module: GuestModule, specifier: string): void {
    if (importer.depth >= limits.importDepth) {
      throw blame(
        tooMany({ referrer: importer.key, specifier }, `imports nest over ${limits.importDepth} deep`),
        importer,
      )
    }
    module.importer = importer
    module.depth = importer.depth + 1
  }

  /** Resolves an import in code that may not have come from us: the caller's own, or what a guest gave to `eval`. */
  findFrom(base: string, specifier: string): GuestModule {
    const importer = this.byName.get(base)
    if (!importer) this.#tables.own().reservedNames.add(base)
    return this.find({ referrer: importer?.key ?? (base || unknownReferrer), specifier }, importer)
  }

  /** An engine loads only ES modules. This is the source of one that stands for a module of another format. */
  facadeOf(module: GuestModule): string {
    const isCommonJs = module.format === 'commonjs'
    const names = isCommonJs ? this.#commonJsExports(module) : Object.keys(module.exports ?? {})
    const whole = isCommonJs ? defaultExport(module.key) : names.includes('default') ? 'all.default' : 'all'
    const named = namedExports(names, 'runtime.pick')
    const besides = isCommonJs && keepsOwnDefault(module.key) ? 'export{all as "module.exports"};' : ''
    return `${runtimeImport}const all=runtime.value(${module.id});export default ${whole};${besides}${named}`
  }

  #commonJsExports(module: Found): string[] {
    const afforded = (found: Found): Found => {
      // A smaller one cannot come near any limit, and is not worth decoding twice.
      if (found.body.length > smallBody) affordLexing(textOf(found.body), this.budget)
      return found
    }
    return commonJsExports(afforded(module), (referrer, specifier) => {
      const target = this.catalog.find({ referrer, specifier, kind: 'require' })
      return target.format === 'commonjs' ? afforded(target) : undefined
    })
  }

  #add(identity: string, found: Found, request: ModuleRequest, importer: GuestModule | undefined): GuestModule {
    const id = this.modules.length
    if (id >= limits.guestModules) throw tooMany(request, `a guest may have ${limits.guestModules} modules`)
    if (found.format === 'json') checkJson(found, request, this.budget)
    // Not spread, since V8 reads such objects several times more slowly.
    const { key, format, body, compiled, exports } = found
    const module = {
      key,
      format,
      body,
      compiled,
      exports,
      id,
      name: '',
      isCompiled: false,
      importer,
      imports: new Map(),
      depth: 0,
    }
    this.rename(module)
    const { modules, byIdentity } = this.#tables.own()
    modules.push(module)
    byIdentity.set(identity, id)
    return module
  }

  /** Gives a module a name that the engine has never seen. */
  rename(module: GuestModule): void {
    // Names are C strings, and are copied to the engine's stack.
    const plain = module.key.slice(0, 2048).toWellFormed().replaceAll('\0', '\\0')
    const stem = plain.startsWith(internalPrefix) ? `#${plain}` : plain
    let name = stem
    const { byName, reservedNames } = this.#tables.own()
    while (byName.has(name) || reservedNames.has(name)) name = `${stem}#${byName.size}${name.length}`
    module.name = name
    byName.set(name, module)
  }
}

/** Bad JSON fails the load, before any module runs, as bad JavaScript does. */
function checkJson({ body }: Found, request: ModuleRequest, budget: Budget): void {
  const json = textOf(body)
  budget.affordJson(json, 'read a module')
  try {
    JSON.parse(json)
  } catch (error) {
    const problem = new SyntaxError(`Cannot parse ${describeRequest(request)}: ${(error as Error).message}`)
    throw Object.assign(problem, { stack: String(problem) })
  }
}

export function blame(error: unknown, module: GuestModule | undefined): unknown {
  if (error instanceof Error) (error as GuestError).importers ??= importersOf(module)
  return error
}
