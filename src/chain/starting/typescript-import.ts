// Node 20 cannot import TypeScript, and hooks would cost a thread. So a loader's TypeScript files are compiled to async
// functions and linked here. Everything else that they import is left to Node.

import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { compileToFunction, type Namespace } from '../../../loaders/typescript/module-function.ts'
import { languages } from '../../../loaders/typescript/unit.ts'
import type { Tsconfigs } from '../../files/tsconfig.ts'
import type { LoaderContext } from '../../loader/types.ts'
import { types } from '../../protocol/messages.ts'
import { importModule } from '../../system/import-module.ts'
import { textOf } from '../body.ts'
import { type NodeResolver, nodeResolver } from './node-resolver.ts'

interface Instance {
  readonly exports: Namespace
  evaluated?: Promise<void>
  /** The static import that it is waiting for. */
  waitsFor?: Instance | undefined
}

/** By key. Loaders that share a thread share modules, as they do in JavaScript. */
const instances = new Map<string, Instance>()
const readText = (path: string) => textOf(readFileSync(path))

export function importTypeScript(url: string, context: LoaderContext): Promise<Namespace> {
  // Has this thread's stack traces read the map that each function carries.
  process.setSourceMapsEnabled(true)
  return new Linker(context).import(url, null)
}

class Linker {
  readonly #resolve: NodeResolver
  readonly #tsconfigs: Tsconfigs

  constructor(context: LoaderContext) {
    this.#resolve = nodeResolver(context)
    this.#tsconfigs = context.tsconfigs
  }

  async import(specifier: string, referrer: string | null, importer?: Instance): Promise<Namespace> {
    const { key, type = '' } = this.#resolve(specifier, referrer)
    const isFile = key.startsWith('file:')
    if (isFile && type === types.json) return { default: JSON.parse(readText(fileURLToPath(key))) }
    if (!isFile || !languages.has(type)) return importModule(key)

    const instance: Instance = instances.get(key) ?? { exports: Object.create(null) }
    instances.set(key, instance)
    // In a cycle, the importer gets the exports as they are so far.
    for (let waiter: Instance | undefined = instance; waiter; waiter = waiter.waitsFor) {
      if (waiter === importer) return instance.exports
    }
    if (importer) importer.waitsFor = instance
    instance.evaluated ??= this.#evaluate(key, type, instance)
    await instance.evaluated
    if (importer) importer.waitsFor = undefined
    return instance.exports
  }

  async #evaluate(key: string, type: string, instance: Instance): Promise<void> {
    const { exports } = instance
    const path = fileURLToPath(key)
    const { options } = this.#tsconfigs.of(path)
    const language = languages.get(type) ?? 'ts'
    const run = await compileToFunction({ key, name: path, text: readText(path), language, isCommonjs: false, options })
    const resolve = (specifier: string) => this.#resolve(specifier, key).key
    const initial = {}
    const module = { exports: initial as Namespace }
    await run({
      exports,
      import: async (specifier, { importedNames = [] } = {}) => {
        const namespace = await this.import(specifier, key, instance)
        // A module in a cycle may still be about to re-export the name.
        const isPartial = instances.get(resolve(specifier))?.waitsFor !== undefined
        const missing = isPartial ? undefined : importedNames.find((name) => !(name in namespace))
        if (missing) throw new SyntaxError(`${path}: '${specifier}' does not provide an export named '${missing}'`)
        return namespace
      },
      dynamicImport: (specifier) => this.import(String(specifier), key),
      exportAll: (from) => exportAll(from, exports),
      meta: { url: key, filename: path, dirname: dirname(path), resolve },
      commonjs: { module, exports: initial, require: createRequire(key), __filename: path, __dirname: dirname(path) },
    })
    if (module.exports === initial && Object.keys(initial).length === 0) return
    exportAll(Object(module.exports), exports)
    exports.default ??= module.exports
  }
}

function exportAll(from: Namespace, to: Namespace): void {
  for (const name of Object.keys(from)) {
    if (name !== 'default' && !(name in to))
      Object.defineProperty(to, name, { enumerable: true, get: () => from[name] })
  }
}
