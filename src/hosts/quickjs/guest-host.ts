import runtimeSource from 'guest:./guest/runtime.ts'
import { pathOfKey } from '../../files/paths.ts'
import { noAttributes } from '../../protocol/call.ts'
import { quote } from '../../protocol/errors.ts'
import type { Attributes, ModuleRequest, RequestKind } from '../../protocol/messages.ts'
import { textOf } from '../../protocol/source-text.ts'
import { type Code, type ErrorRecord, failureMark, type HostResult, runtimeName } from './contract.ts'
import type { Engine, Linker } from './engine.ts'
import { ErrorExchange, type GuestError } from './errors.ts'
import type { HostFunctions } from './globals/arguments.ts'
import { webPlatform } from './globals/web/load.ts'
import type { Parts } from './guest/parts.ts'
import type { WebParts } from './guest/web/parts.ts'
import { HostCalls, type Outcome, type Scheduler } from './host-calls.ts'
import { builtinSource } from './modules/builtins.ts'
import { type Answers, type Catalog, isAbsent } from './modules/catalog.ts'
import { fetchGraph } from './modules/fetching.ts'
import { type GuestModule, importersOf, ModuleGraph, stub, unknownReferrer } from './modules/graph.ts'
import { type Arrival, Imports } from './modules/imports.ts'
import { explainLinkError } from './modules/link-errors.ts'
import { refuseRequireCycle, StackMapper } from './stacks.ts'
import type { Packed } from './values.ts'

const { dirname } = process.getBuiltinModule('node:path')

const partSources: Record<Exclude<keyof Parts, keyof WebParts | `node:${string}`>, string> = {
  calls: require('guest:./guest/calls.ts'),
  commonjs: require('guest:./guest/commonjs.ts'),
  console: require('guest:./guest/console.ts'),
  encoding: require('guest:./guest/encoding.ts'),
  globals: require('guest:./guest/globals.ts'),
  hostValues: require('guest:./guest/host-values.ts'),
  performance: require('guest:./guest/performance.ts'),
  process: require('guest:./guest/process.ts'),
  timers: require('guest:./guest/timers.ts'),
  url: require('guest:./guest/url.ts'),
}

type Handlers = Record<string, (...args: never[]) => HostResult>

interface GuestHostOptions {
  /** An entry has been evaluated, or has failed. */
  settled(id: number, error: GuestError | undefined): void
  scheduler: Scheduler
  /** What the guest's globals call. It is asked for at each call. An attached guest has none. */
  globals?(): HostFunctions
}

const script = (source: string): Code => ({ kind: 'script', name: runtimeName, source })

const runtime = script(`(...args)=>{const module={};${runtimeSource}(module);return module.exports.install(...args)}`)

const asOutcome = (arrival: Arrival): Outcome => arrival
const isArrival = (outcome: Outcome): outcome is Arrival => typeof outcome === 'object' && 'answers' in outcome

/** QuickJS-ng names the file of a syntax error only in the first frame. */
const unparsedFile = ({ fileName, stack = '' }: ErrorRecord): string =>
  fileName ?? /^\s+at (.*):\d+:\d+\n/.exec(stack)?.[1] ?? ''

/** The host's half of a guest's module system, for any engine. The other half is in guest/. */
export class GuestHost {
  readonly calls: HostCalls
  readonly imports: Imports
  /** Until then, nobody need ask the guest about its timers. */
  hasTimers = false
  readonly #errors: ErrorExchange
  readonly #engine: Engine
  readonly #graph: ModuleGraph
  readonly #linker: Linker
  readonly #stacks: StackMapper
  readonly #handlers: Handlers
  readonly #options: GuestHostOptions
  /** Of the call that the guest is being told has settled. */
  #outcome: Outcome
  #main: number | undefined

  /** With an `origin`, the engine is a fork of that one's. */
  constructor(engine: Engine, catalog: Catalog, options: GuestHostOptions, origin?: GuestHost) {
    this.#options = options
    this.#engine = engine
    catalog.hasBuiltins = options.globals !== undefined
    const { budget } = engine
    this.#graph = new ModuleGraph(catalog, budget, origin ? origin.#graph : undefined)
    this.imports = new Imports(this.#graph)
    this.#stacks = new StackMapper(this.#graph, engine)
    const mapStack = (stack: string): string => (engine.mapsStacks ? stack : this.#stacks.map(stack))
    this.#errors = new ErrorExchange(budget.guard, mapStack, origin ? origin.#errors : undefined)
    const settle = (call: number, outcome: Outcome): void => {
      this.#outcome = outcome
      engine.call('settle', call)
      this.#outcome = undefined
    }
    this.calls = new HostCalls({ budget, errors: this.#errors, scheduler: options.scheduler, settle }, origin?.calls)
    this.#main = origin ? origin.#main : undefined
    this.hasTimers = origin?.hasTimers ?? false
    this.#handlers = this.#moduleHandlers(options)
    this.#linker = engine.start(runtime, this.#graph, {
      call: (name, json) => this.#answer(name, budget.read(json)),
      errorToGuest: (error) => this.#errors.toGuest(error),
      errorFromGuest: (json) => this.errorFromGuest(budget.read(json)),
      mapStack: (stack) => this.#stacks.map(stack),
    })
  }

  /** Gets what `loadEntry` would block for. */
  fetchEntry(specifier: string): Promise<Answers> {
    return fetchGraph({ referrer: null, specifier }, this.#graph)
  }

  /** Loads an entry point, and returns its id. The first that is no preload is the main module. */
  loadEntry(specifier: string, answers?: Answers, isPreload = false): number {
    const { id } = this.#load({ referrer: null, specifier }, undefined, answers)
    if (!isPreload) this.#main ??= id
    return id
  }

  errorFromGuest(record: ErrorRecord): GuestError {
    const isSyntax = record.name === 'SyntaxError'
    const link = isSyntax ? explainLinkError(record.message, this.#graph) : undefined
    const error = this.#errors.fromGuest(link ? { ...record, message: link.message } : record)
    const culprit = link?.importer ?? (isSyntax ? this.#graph.byName.get(unparsedFile(record)) : undefined)
    if (culprit) error.importers ??= importersOf(culprit)
    return error
  }

  #answer(name: string, args: never[]): HostResult {
    const handler = this.#handlers[name]
    try {
      if (handler) return handler(...args)
      const result = this.#options.globals?.()[name]?.(...args)
      return result instanceof Uint8Array ? result : JSON.stringify(result)
    } catch (thrown) {
      // A global fails for a mistake of the guest's, such as a bad URL.
      return failureMark + this.#errors.toGuest(thrown, handler ? undefined : 'copy')
    } finally {
      // A guest that is attached has functions of its caller's too, so nobody can tell when its stretch ends.
      if (this.#options.globals && (!handler || name === 'callFunction')) this.#graph.catalog.endStretch()
    }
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

  #moduleHandlers(options: GuestHostOptions): Handlers {
    const graph = this.#graph
    return {
      runtimeModule: () => ({
        kind: 'module',
        name: runtimeName,
        source: 'export let runtime;export function set(value){runtime=value}',
      }),
      part: (name: never) => {
        this.hasTimers ||= name === 'timers'
        return script(partSources[name] ?? builtinSource(name) ?? webPlatform().sources[name])
      },
      describeModule: (id: number) => {
        const module = this.#module(id)
        const filename = pathOfKey(module.key) ?? module.key
        const { key, format } = module
        const cacheKey = /[?#]/.test(key) ? key : undefined
        return JSON.stringify({ key, format, filename, dirname: dirname(filename), cacheKey, main: this.#main })
      },
      content: (id: number) => {
        const { format, body, key, exports } = this.#module(id)
        if (format === 'bytes') return body
        if (exports) return JSON.stringify(this.calls.expose(`modules[${quote(key)}]`, exports))
        if (format === 'commonjs') return this.#linker.commonjsFunction(this.#module(id))
        const text = textOf(body)
        if (format === 'json') return text
        graph.budget.affordEach(text, /\p{Cc}/gu, 8, 'read a module')
        return JSON.stringify(text)
      },
      importModule: (id: number, specifier: string, attributes?: Attributes) =>
        this.#import(this.#request(id, specifier, 'import', attributes), this.#module(id)),
      importModuleFrom: (json: string) => {
        const [base, specifier, attributes] = graph.budget.read<[string, string, Attributes?]>(json)
        const importer = graph.byName.get(base)
        // Any other name would be a referrer of the guest's own choosing.
        return this.#import({ referrer: importer?.key ?? unknownReferrer, specifier, attributes }, importer)
      },
      requireModule: (id: number, specifier: string) => {
        const module = graph.find(this.#request(id, specifier, 'require'), this.#module(id))
        if (module.format === 'module') this.#linker.load(module)
        return String(module.id)
      },
      resolveImport: (id: number, specifier: string) => JSON.stringify(this.#resolveImport(id, specifier)),
      resolveRequire: (id: number, specifier: string) => {
        const key = graph.catalog.keyOf(this.#request(id, specifier, 'require'))
        return JSON.stringify(key === `node:${specifier}` ? specifier : (pathOfKey(key) ?? key))
      },
      evaluateModule: (id: number) => stub(`export*as namespace from${JSON.stringify(this.#module(id).name)}`),
      markAsModule: (id: number) => {
        const name = JSON.stringify(this.#module(id).name)
        return stub(`export*from${name};export{default}from${name};export const __esModule=true`)
      },
      refuseRequireCycle: (id: number, given: string, commonjs: number[]) => {
        // The guest's own copy may name sources in place of modules. An engine that knows what is running needs none.
        const stack = this.#linker.isEvaluating ? '' : this.#engine.mapsStacks ? this.#stacks.latest : given
        return void refuseRequireCycle(graph, this.#linker, this.#module(id), { stack, commonjs })
      },
      mapStack: (stack: string) => JSON.stringify(this.#stacks.map(stack)),
      callFunction: (index: number, args: Packed) => this.calls.callFunction(index, args),
      outcome: () => (isArrival(this.#outcome) ? this.#arrive(this.#outcome) : this.#outcome),
      entrySettled: (id: number, error?: ErrorRecord) => void options.settled(id, error && this.errorFromGuest(error)),
    }
  }

  /** Gives the module's id, or a list with the number of a call whose outcome will be that. */
  #import(request: ModuleRequest, importer: GuestModule | undefined): string {
    const known = this.#graph.importedBy(request)
    if (known !== undefined) return String(known)
    // An attached guest has no event loop of ours, so its `import()` blocks.
    if (!this.#options.globals) return String(this.#load(request, importer?.id).id)
    return `[${this.calls.later(this.imports.start(request, importer?.id), asOutcome)}]`
  }

  #arrive({ request, importer, answers, line }: Arrival): string {
    this.imports.line = line
    const module = this.#load(request, importer, answers)
    this.#graph.noteImport(request, module)
    return String(module.id)
  }

  #load(request: ModuleRequest, importer: number | undefined, answers?: Answers): GuestModule {
    return this.#graph.catalog.withAnswers(answers, () => {
      const module = this.#graph.find(request, this.#graph.modules[importer ?? -1])
      this.#linker.load(module)
      return module
    })
  }

  /** As in Node, a path resolves whether or not a file is there. */
  #resolveImport(id: number, specifier: string): string {
    const request = this.#request(id, specifier, 'import')
    try {
      return this.#graph.catalog.keyOf(request)
    } catch (error) {
      const isPath = /^(\.{0,2}\/|\.{1,2}$|file:)/.test(specifier) && URL.canParse(specifier, request.referrer)
      if (isAbsent(error as GuestError) && isPath) return new URL(specifier, request.referrer).href
      throw error
    }
  }
}
