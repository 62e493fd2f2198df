import commonjsSource from 'guest:./guest/commonjs.ts'
import hostValuesSource from 'guest:./guest/host-values.ts'
import runtimeSource from 'guest:./guest/runtime.ts'
import { noAttributes } from '../../protocol/call.ts'
import type { Attributes, RequestKind } from '../../protocol/messages.ts'
import { type Code, type Engine, type HostResult, type Linker, runtimeName } from './engine.ts'
import type { ErrorRecord, GuestError } from './errors.ts'
import { ErrorExchange } from './errors.ts'
import { HostFunctions } from './host-functions.ts'
import type { Catalog } from './modules/catalog.ts'
import { textOf } from './modules/catalog.ts'
import type { GuestModule } from './modules/graph.ts'
import { importersOf, ModuleGraph, stub } from './modules/graph.ts'
import { explainLinkError } from './modules/link-errors.ts'
import { refuseRequireCycle } from './modules/require-cycle.ts'
import { mapFrames } from './stacks.ts'
import type { Encoded } from './values.ts'

const { fileURLToPath } = process.getBuiltinModule('node:url')
const { dirname } = process.getBuiltinModule('node:path')

export type Handlers = Record<string, (...args: never[]) => HostResult>

export interface GuestHostOptions {
  /** An entry has been evaluated, or has failed. */
  settled(id: number, error: GuestError | undefined): void
  /** A host's promise has settled. `task` tells the guest, whose jobs then have to run. */
  schedule(task: () => void): void
  /** Answers every other call from the guest. */
  otherCall?(name: string, json: string): HostResult
}

export const script = (source: string): Code => ({ kind: 'script', name: runtimeName, source })

const locate = (key: string): string => (key.startsWith('file:') ? fileURLToPath(key) : key)

/** QuickJS-ng names the file of a syntax error only in the first frame. */
const unparsedFile = ({ fileName, stack = '' }: ErrorRecord): string =>
  fileName ?? /^\s+at (.*):\d+:\d+\n/.exec(stack)?.[1] ?? ''

/** The host's half of a guest's module system, for any engine. The other half is in guest/. */
export class GuestHost {
  readonly functions: HostFunctions
  readonly #errors = new ErrorExchange((frames) => this.mapFrames(frames))
  readonly #engine: Engine
  readonly #catalog: Catalog
  readonly #graph: ModuleGraph
  readonly #linker: Linker
  #main: GuestModule | undefined

  constructor(engine: Engine, catalog: Catalog, options: GuestHostOptions) {
    this.#engine = engine
    this.#catalog = catalog
    this.#graph = new ModuleGraph(catalog)
    this.#linker = engine.createLinker(this.#graph)
    this.functions = new HostFunctions(this.#errors, (...args) =>
      options.schedule(() => engine.call('settle', JSON.stringify(args))),
    )
    const handlers = new Map(Object.entries(this.#handlers(options)))
    engine.start(
      script(`(...args)=>{const module={};${runtimeSource}(module);return module.exports.install(...args)}`),
      {
        call(name, json) {
          const handler = handlers.get(name)
          return handler ? handler(...(JSON.parse(json) as never[])) : options.otherCall?.(name, json)
        },
        errorToGuest: (error) => JSON.stringify(this.#errors.toGuest(error)),
        errorFromGuest: (json) => this.errorFromGuest(JSON.parse(json)),
      },
    )
  }

  /** Loads an entry point, and returns its id. The first that is no preload is the main module. */
  loadEntry(specifier: string, isPreload = false): number {
    const entry = this.#graph.find({ referrer: null, specifier }, undefined)
    this.#linker.load(entry)
    if (!isPreload) this.#main ??= entry
    return entry.id
  }

  /** `settled` is called when it is done. */
  evaluateEntry(id: number): void {
    this.#engine.call('evaluateEntry', `[${id}]`)
  }

  errorFromGuest(record: ErrorRecord): GuestError {
    const isSyntax = record.name === 'SyntaxError'
    const link = isSyntax ? explainLinkError(record.message, this.#graph.modules) : undefined
    const error = this.#errors.fromGuest(link ? { ...record, message: link.message } : record)
    const culprit = link?.importer ?? (isSyntax ? this.#graph.byName.get(unparsedFile(record)) : undefined)
    if (culprit) error.importers ??= importersOf(culprit)
    return error
  }

  /** Gives the stack frames in a text their original positions. */
  mapFrames(text: string): string {
    return mapFrames(text, this.#graph.byName, this.#catalog.service, this.#engine, this.#linker)
  }

  #module(id: number): GuestModule {
    const module = this.#graph.modules[id]
    if (!module) throw new TypeError('There is no such module')
    return module
  }

  /** The referrer is always a module's key, so a guest cannot ask as an entry point does. */
  #request(id: number, specifier: string, kind: RequestKind, attributes: Attributes = noAttributes) {
    return { referrer: this.#module(id).key, specifier, kind, attributes }
  }

  #handlers(options: GuestHostOptions): Handlers {
    const graph = this.#graph
    const linker = this.#linker
    const catalog = this.#catalog
    const parts: Record<string, string> = { commonjs: commonjsSource, hostValues: hostValuesSource }
    return {
      runtimeModule: () => ({
        kind: 'module',
        name: runtimeName,
        source: 'export let runtime;export function set(value){runtime=value}',
      }),
      runtimePart: (name: string) => script(parts[name] ?? ''),
      describeModule: (id: number) => {
        const module = this.#module(id)
        const filename = locate(module.key)
        const { key, format } = module
        return JSON.stringify({ key, format, filename, dirname: dirname(filename), main: this.#main?.id })
      },
      content: (id: number) => {
        const { format, body, key } = this.#module(id)
        if (format === 'bytes') return body
        if (format === 'host') return JSON.stringify(this.functions.expose(catalog.exportsOf(key)))
        if (format === 'commonjs') return linker.commonjsFunction(this.#module(id))
        return format === 'json' ? textOf(body) : JSON.stringify(textOf(body))
      },
      findModule: (id: number, specifier: string, kind: RequestKind, attributes?: Attributes) => {
        const module = graph.find(this.#request(id, specifier, kind, attributes), this.#module(id))
        if (kind === 'import' || module.format === 'module') linker.load(module)
        return String(module.id)
      },
      findModuleFrom: (base: string, specifier: string, attributes?: Attributes) => {
        const module = graph.findFrom(base, specifier, attributes)
        linker.load(module)
        return String(module.id)
      },
      resolveImport: (id: number, specifier: string) => JSON.stringify(this.#resolveImport(id, specifier)),
      resolveRequire: (id: number, specifier: string) => {
        const key = catalog.keyOf(this.#request(id, specifier, 'require'))
        return JSON.stringify(key === `node:${specifier}` ? specifier : locate(key))
      },
      evaluateModule: (id: number) => stub(`export*as namespace from${JSON.stringify(this.#module(id).name)}`),
      markAsModule: (id: number) => {
        const name = JSON.stringify(this.#module(id).name)
        return stub(`export*from${name};export{default}from${name};export const __esModule=true`)
      },
      refuseRequireCycle: (id: number, stack: string, commonjs: number[]) =>
        void refuseRequireCycle(graph, linker, this.#module(id), { stack, commonjs }),
      callFunction: (index: number, args: Encoded) => JSON.stringify(this.functions.call(index, args)),
      entrySettled: (id: number, error?: ErrorRecord) => void options.settled(id, error && this.errorFromGuest(error)),
    }
  }

  /** As in Node, a path resolves whether or not a file is there. */
  #resolveImport(id: number, specifier: string): string {
    const request = this.#request(id, specifier, 'import')
    try {
      return this.#catalog.keyOf(request)
    } catch (error) {
      const isAbsent = /^ERR_(MODULE_NOT_FOUND|UNSUPPORTED_DIR_IMPORT)$/.test(String((error as GuestError).code))
      const isPath = /^(\.{0,2}\/|\.{1,2}$|file:)/.test(specifier) && URL.canParse(specifier, request.referrer)
      if (isAbsent && isPath) return new URL(specifier, request.referrer).href
      throw error
    }
  }
}
