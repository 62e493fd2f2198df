// Loads one file, such as a tool's configuration, through a chain, and leaves the rest of the process as it is.
// The modules of each call have a mark in their URLs, by which the hooks know them and Node keeps them apart.
import { pathToFileURL } from 'node:url'
import { pathFrom } from '../../files/paths.ts'
import { types } from '../../protocol/messages.ts'
import { checkOption, optional, pathRule, serviceRule } from '../../protocol/options.ts'
import type { LoaderService } from '../../service/types.ts'
import { importModule } from '../../system/import-module.ts'
import { getOrInsert } from '../../system/maps.ts'
import { Patches } from '../../system/patches.ts'
import { attach } from './attach.ts'
import { Chain, type Found, isCompiled, requestFor } from './chain.ts'
import { filenameOf, urlOf } from './filenames.ts'
import { Imports, type Surroundings } from './imports.ts'
import { type CommonJsModule, type Context, type ImportHooks, Module, type Steps } from './internals.ts'
import { evaluate } from './required-modules.ts'
import { aliasFacade, commonJsFacade, exportsOf } from './sources.ts'

const importers = new Map<LoaderService | undefined, FileImporter>()

/**
 * Imports a file with the project's modules that it imports, all as they are now, and changes no other `import` or
 * `require`. Installed JavaScript is shared with the rest of the process. A path starts at the working folder.
 */
export async function importFile(file: string | URL, service?: LoaderService): Promise<Record<string, unknown>> {
  checkOption('file', file, pathRule)
  checkOption('service', service, optional(serviceRule))
  const importer = getOrInsert(importers, service, () => new FileImporter(new Chain(service?.options ?? {}, service)))
  return importer.import(pathToFileURL(pathFrom('.', file)).href)
}

class FileImporter implements ImportHooks {
  readonly #chain: Chain
  readonly #imports: Imports
  /** Tells these marks from those of another service, or of another copy of this package. */
  readonly #name = `loadline=${Math.random().toString(36).slice(2)}`
  readonly #markPattern = new RegExp(`[?&]${this.#name}-(\\d+)`)
  #lastCall = 0
  /** By marked URL, what stands in for `require.cache`. */
  readonly #required = new Map<string, CommonJsModule>()
  /** By URL, the call that ran a CommonJS module. Its `import()` comes with no mark. */
  readonly #callOfRequired = new Map<string, number>()

  constructor(chain: Chain) {
    const surroundings: Surroundings = { hasOwnRules: false, patches: new Patches() }
    this.#chain = chain
    this.#imports = new Imports(chain, surroundings)
    chain.start()
    attach(this, surroundings)
    Module.syncBuiltinESMExports()
    // How a facade reaches this.
    const value = (url: string, call: number): unknown => this.#require(chain.modules.get(url) as Found, call)
    Object.defineProperty(Module, Symbol.for(this.#name), { value })
  }

  async import(url: string): Promise<Record<string, unknown>> {
    const chain = this.#chain
    const call = ++this.#lastCall
    if (call > 1) chain.service.invalidate(url, ...Array.from(chain.modules.values(), ({ key }) => key))
    const found = chain.find(requestFor(url))
    chain.modules.set(urlOf(found.key), found)
    try {
      return await importModule(this.#marked(urlOf(found.key), call))
    } catch (error) {
      if (error instanceof Error && error.stack) error.stack = this.#mapped(error.stack)
      throw error
    }
  }

  *resolve(specifier: string, context: Context): Steps {
    if (this.#callOf(specifier)) return { url: specifier, shortCircuit: true }
    const { parentURL = '' } = context
    const call = this.#callOf(parentURL) ?? this.#callOfRequired.get(parentURL)
    if (!call) return yield [specifier]
    const outcome = yield* this.#imports.resolve(specifier, { ...context, parentURL: this.#unmarked(parentURL) })
    const url = outcome.url as string
    return isProjects(specifier, url) ? { ...outcome, url: this.#marked(url, call) } : outcome
  }

  *load(marked: string, context: Context): Steps {
    const call = this.#callOf(marked)
    if (!call) return yield [marked]
    const url = this.#unmarked(marked)
    const found = this.#chain.modules.get(url)
    if (found?.type !== types.commonjs || context.importAttributes?.type) {
      return { ...(yield* this.#imports.load(url, context)), responseURL: marked }
    }
    const load = `process.getBuiltinModule('node:module')[Symbol.for('${this.#name}')](${JSON.stringify(url)}, ${call})`
    const { names } = exportsOf(this.#chain, this.#chain.load(found))
    return { format: 'module', source: commonJsFacade(found.key, load, names), shortCircuit: true }
  }

  mayLoad(url: string): boolean {
    return this.#callOf(url) !== undefined
  }

  #require(found: Found, call: number): unknown {
    const marked = this.#marked(urlOf(found.key), call)
    const known = this.#required.get(marked)
    if (known) return known.exports
    const filename = filenameOf(found.key)
    const module = new Module(filename)
    module.require = (specifier) => {
      const target = this.#chain.findOrLeave({ referrer: found.key, specifier, kind: 'require', platform: 'node' })
      const isOurs = target && target.type !== types.addon && isProjects(specifier, target.key)
      return isOurs ? this.#require(target, call) : Module.prototype.require.call(module, specifier)
    }
    this.#chain.modules.set(urlOf(found.key), found)
    this.#callOfRequired.set(urlOf(found.key), call)
    this.#required.set(marked, module)
    try {
      const resolved = this.#chain.load(found)
      // Node would keep a required ES module under its plain URL, for good.
      if (resolved.type === types.javascript && Module.registerHooks) {
        module._compile(aliasFacade(resolved, marked), `${filename}.${call}`, 'module')
      } else evaluate(this.#chain, module, filename, resolved)
    } catch (error) {
      this.#required.delete(marked)
      throw error
    }
    return module.exports
  }

  /** No formatter of stacks is installed, so the one error that the caller gets is mended by itself. */
  #mapped(stack: string): string {
    return stack.replace(
      /(?<=at |\()((?:file:|\/|\w:\\)[^\n]*?):(\d+):(\d+)(?=\)?$)/gm,
      (place, name, line, column) => {
        const url = name.startsWith('file:') ? this.#unmarked(name) : pathToFileURL(name).href
        const key = this.#chain.modules.get(url)?.key
        const original =
          key && this.#chain.service.originalPosition({ key, line: Number(line), column: Number(column) })
        return original ? `${filenameOf(original.key)}:${original.line}:${original.column}` : this.#unmarked(place)
      },
    )
  }

  #marked(url: string, call: number): string {
    const [, start, fragment] = /^([^#]*)(.*)$/s.exec(url) as string[]
    return `${start}${start?.includes('?') ? '&' : '?'}${this.#name}-${call}${fragment}`
  }

  #unmarked(url: string): string {
    return url.replace(this.#markPattern, '')
  }

  #callOf(url: string): number | undefined {
    return Number(this.#markPattern.exec(url)?.[1]) || undefined
  }
}

/** Whether a module needs the chain, or may have been edited. A package's JavaScript keeps its one instance. */
function isProjects(specifier: string, url: string): boolean {
  if (!url.startsWith('file:')) return !/^(?:node|data):/.test(url)
  return isCompiled(url) || (/^(?:[./#]|file:)/.test(specifier) && !url.includes('/node_modules/'))
}
