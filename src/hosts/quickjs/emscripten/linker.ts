import { textOf } from '../../../protocol/source-text.ts'
import { type Code, internalPrefix, runtimeName } from '../contract.ts'
import type { Linker } from '../engine.ts'
import { blame, type GuestModule, type ModuleGraph, runtimeImport, stubName } from '../modules/graph.ts'
import { type Rewritten, rewriteModule, selfSpecifier, wrapCommonJS } from './rewrite.ts'

/** One load of a module and all that it imports. No guest code runs during it. */
interface Load {
  added: GuestModule[]
  /** The module that the engine is reading, or resolving the imports of. */
  current: GuestModule
}

/** Gives one module its own `import.meta` and `import()`, and no way to pass for another. */
function companionSource(id: number): string {
  return `${runtimeImport}export function meta(){return runtime.meta(${id})}
export function load(specifier,options){return runtime.load(${id},specifier,options)}`
}

/** Feeds source to an engine that asks for imports itself. Every load starts here, so that a failure can be undone. */
export class SourceLinker implements Linker {
  isServingCaller = false
  readonly #aliases = new Map<GuestModule, Rewritten['aliases']>()
  readonly #graph: ModuleGraph
  readonly #compile: (name: string) => void
  #loading: Load | undefined
  #nextSource = ''

  /** `compile` has the engine load a module, through `normalize` and `takeSource`. */
  constructor(graph: ModuleGraph, compile: (name: string) => void) {
    this.#graph = graph
    this.#compile = compile
  }

  load(module: GuestModule): void {
    if (module.isCompiled) return
    const load: Load = { added: [], current: module }
    this.#loading = load
    try {
      module.depth = 0
      this.#begin(module, load)
      this.#compile(module.name)
    } catch (error) {
      this.#undo(load, module)
      throw blame(error, load.current)
    } finally {
      this.#loading = undefined
    }
  }

  commonjsFunction(module: GuestModule): Code {
    const { head, source } = wrapCommonJS(textOf(module.body), this.#graph.budget)
    module.headLength = head.length
    return { kind: 'script', name: module.name, source }
  }

  /** The engine's name for the module that `specifier` means in the code named `base`. */
  normalize(base: string, specifier: string): string {
    if (base === stubName) return specifier
    const load = this.#loading
    if (!load) return this.#serveCaller(base, specifier)
    const importer = this.#graph.byName.get(base)
    if (!importer) return runtimeName
    load.current = importer
    if (importer.format !== 'module') return runtimeName
    if (specifier === selfSpecifier) {
      this.#nextSource = companionSource(importer.id)
      return internalPrefix + importer.id
    }

    const [written, attributes] = this.#aliases.get(importer)?.get(specifier) ?? [specifier]
    const module = this.#graph.findImport(importer, written, attributes)
    if (module.isCompiled) return module.name
    this.#graph.descend(importer, module, written)
    this.#begin(module, load)
    return module.name
  }

  /** The source of the module that the engine has just been given the name of. */
  takeSource(): string {
    const source = this.#nextSource
    this.#nextSource = ''
    return source
  }

  #serveCaller(base: string, specifier: string): string {
    if (!this.isServingCaller) {
      this.isServingCaller = true
      queueMicrotask(() => {
        this.isServingCaller = false
      })
    }
    const module = this.#graph.findFrom(base, specifier)
    this.load(module)
    return module.name
  }

  #begin(module: GuestModule, load: Load): void {
    load.added.push(module)
    load.current = module
    module.isCompiled = true
    const { source, aliases }: Rewritten =
      module.format === 'module'
        ? rewriteModule(textOf(module.body), this.#graph.budget)
        : { source: this.#graph.facadeOf(module) }
    if (aliases) this.#aliases.set(module, aliases)
    this.#nextSource = source
  }

  /**
   * The engine has freed the modules that it was in the middle of, but has kept those in a cycle with them, pointing
   * at freed memory. Such a module gets a new name, so that the engine never finds the old one.
   */
  #undo({ added, current }: Load, root: GuestModule): void {
    const freed = new Set([root])
    for (let link: GuestModule | undefined = current; link && !freed.has(link); link = link.importer) freed.add(link)
    const importers = new Map(added.map((module) => [module, [] as GuestModule[]]))
    for (const module of added) for (const target of module.imports.values()) importers.get(target)?.push(module)

    const lost = new Set(freed)
    for (const module of lost) {
      for (const importer of importers.get(module) ?? []) lost.add(importer)
      module.isCompiled = false
      if (!freed.has(module)) this.#graph.rename(module)
    }
  }
}
