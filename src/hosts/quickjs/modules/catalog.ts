import { describeRequest, LoaderError, quote } from '../../../protocol/errors.ts'
import { type Attributes, type ModuleRequest, type ResolvedModule, types } from '../../../protocol/messages.ts'
import { lexModule } from '../../../protocol/source-text.ts'
import type { Position, ResolveOptions, Scope } from '../../../service/types.ts'
import { orNothing } from '../../../system/or-nothing.ts'
import type { Budget } from '../budget.ts'
import type { Format } from '../contract.ts'
import type { GuestError } from '../errors.ts'
import { builtinExports } from './builtins.ts'
import { Sources } from './sources.ts'

const { isBuiltin } = process.getBuiltinModule('node:module')

/** Modules that the host supplies, by name: an object of exports, or the source of a module. */
export type HostModules = Readonly<Record<string, string | object>>

export type Resolver = Pick<Scope, 'resolve' | 'resolveSync' | 'originalPosition'>

export interface Found {
  key: string
  format: Format
  body: Uint8Array
  compiled?: Uint8Array | undefined
  /** Of a module in the `host` format. Of a builtin, only their names count. */
  exports?: object
}

const formats = new Map<string, Format>([
  [types.javascript, 'module'],
  [types.commonjs, 'commonjs'],
  [types.json, 'json'],
  [types.text, 'text'],
  [types.bytes, 'bytes'],
])

/** A lexer makes an object for each import and export, and a list can have one for each comma. */
export function affordLexing(source: string, budget: Budget): void {
  budget.affordEach(source, /import|export|require/g, 300, 'read a module')
  budget.affordEach(source, /,\s*[\p{ID_Start}$_]/gu, 100, 'read a module')
}

/** Nothing, for source that the lexer rejects: the engine has the better message for that. */
export function lex(source: string, budget: Budget): ReturnType<typeof lexModule> {
  affordLexing(source, budget)
  return orNothing(() => lexModule(source)) ?? [[], [], false, false]
}

export function refusal(code: string, request: ModuleRequest, problem: string): LoaderError {
  const { specifier, referrer } = request
  return new LoaderError(`Cannot load ${describeRequest(request)}: ${problem}`, { code, specifier, referrer })
}

export const tooMany = (request: ModuleRequest, limit: string): Error => refusal('ERR_LIMIT_EXCEEDED', request, limit)

export const isAbsent = ({ code }: GuestError): boolean =>
  code === 'ERR_MODULE_NOT_FOUND' || code === 'ERR_UNSUPPORTED_DIR_IMPORT'

export const importName = (specifier: string, attributes?: Attributes): string =>
  attributes && Object.keys(attributes).length > 0 ? `\0${JSON.stringify([specifier, attributes])}` : specifier

/** The same for two imports exactly if they lead to the same module. */
export const requestName = ({ referrer, specifier, attributes }: ModuleRequest): string =>
  `${referrer?.length} ${referrer}${importName(specifier, attributes)}`

/** What some imports have led to, failures included, by `requestName`. */
export type Answers = Map<string, Found | { error: unknown }>

/** Finds modules in the service and among those that the host supplies. */
export class Catalog {
  /** Only a guest that has our globals can have them. */
  hasBuiltins = false
  readonly #service: Resolver
  readonly #options: ResolveOptions | undefined
  readonly #supplied = new Map<string, Found>()
  readonly #sources: Sources
  #atHand: Answers | undefined
  /** The options for a stretch in which the guest touches nothing outside. Absent if nobody tells when one ends. */
  #stretch: ResolveOptions | 'ended' | undefined

  /** `options` are for every request that wants a body. A fork's has the modules of its `origin`. */
  constructor(service: Resolver, modules: HostModules = {}, options?: ResolveOptions, origin?: Catalog) {
    this.#service = service
    this.#options = options && Object.freeze({ ...options })
    this.#sources = origin ? origin.#sources : new Sources()
    if (origin) this.#supplied = origin.#supplied
    for (const [name, module] of origin ? [] : Object.entries(modules)) {
      const key = isBuiltin(name) && !name.startsWith('node:') ? `node:${name}` : name
      if (typeof module === 'string') {
        this.#supplied.set(key, { key, format: 'module', body: Buffer.from(module) })
        this.#sources.add(key, module)
      } else {
        this.#supplied.set(key, { key, format: 'host', body: new Uint8Array(), exports: module })
      }
    }
  }

  /** The guest, or its host, may have changed a file. */
  endStretch(): void {
    this.#stretch = 'ended'
  }

  /** Blocks, unless the answer is at hand. */
  find(request: ModuleRequest): Found {
    const answer = request.kind === 'require' ? undefined : this.#atHand?.get(requestName(request))
    if (answer && 'error' in answer) throw answer.error
    if (answer) return answer
    const found = this.#bypassingChain(request) ?? this.#classify(this.#resolveSync(request), request)
    const compiling = this.#sources.requestFor(found.key, request)
    try {
      return compiling ? this.#adopt(found, this.#service.resolveSync(compiling), request) : found
    } catch (error) {
      throw this.#sources.explain(found.key, error)
    }
  }

  async fetch(request: ModuleRequest): Promise<Found> {
    const found =
      this.#bypassingChain(request) ?? this.#classify(await this.#service.resolve(request, this.#options), request)
    const compiling = this.#sources.requestFor(found.key, request)
    try {
      return compiling ? this.#adopt(found, await this.#service.resolve(compiling), request) : found
    } catch (error) {
      throw this.#sources.explain(found.key, error)
    }
  }

  /** `action` finds these without asking again. */
  withAnswers<T>(answers: Answers | undefined, action: () => T): T {
    this.#atHand = answers
    try {
      return action()
    } finally {
      this.#atHand = undefined
    }
  }

  keyOf(request: ModuleRequest): string {
    return (this.#bypassingChain(request) ?? this.#service.resolveSync(request, { body: false })).key
  }

  isSupplied(request: ModuleRequest): boolean {
    return this.#bypassingChain(request) !== undefined
  }

  originalPosition(position: Position): Position | undefined {
    return this.#sources.originalPosition(position, (place) => this.#service.originalPosition(place))
  }

  #resolveSync(request: ModuleRequest): ResolvedModule {
    if (this.#stretch === 'ended') this.#stretch = Object.freeze({ ...this.#options, stretch: {} })
    try {
      return this.#service.resolveSync(request, this.#stretch ?? this.#options)
    } catch (error) {
      // A loader may have written a file before it failed.
      this.#stretch &&= 'ended'
      throw error
    }
  }

  /** `node:` and `host:` names go through the chain, where a policy can deny them. */
  #bypassingChain(request: ModuleRequest): Found | undefined {
    const name = this.#sources.relative(request) ?? request.specifier
    const found = this.#supplied.get(name)
    return found && !/^(node|host):/.test(name) ? found : undefined
  }

  /** What the chain has made of a supplied source. */
  #adopt({ key }: Found, { type, body }: ResolvedModule, request: ModuleRequest): Found {
    return this.#classify({ key, type, body, data: undefined }, request)
  }

  #builtin(key: string): Found | undefined {
    const exports = this.hasBuiltins && builtinExports(key)
    return exports ? { key, format: 'builtin', body: new Uint8Array(), exports } : undefined
  }

  #classify({ key, type, body, compiled }: ResolvedModule, request: ModuleRequest): Found {
    if (body === undefined) return this.#supplied.get(key) ?? this.#builtin(key) ?? refuseUnsupplied(key, request)
    const wanted = request.attributes?.type
    const format = wanted === 'text' || wanted === 'bytes' ? wanted : formats.get(type)
    if (format) return { key, format, body, compiled }
    throw refusal('ERR_UNKNOWN_MODULE_FORMAT', request, `QuickJS cannot run ${type}. Add a loader for it.`)
  }
}

function refuseUnsupplied(key: string, request: ModuleRequest): never {
  const [code, problem] = key.startsWith('node:')
    ? ['ERR_IMPORT_DENIED', `a QuickJS guest has no Node builtin ${quote(key)}`]
    : ['ERR_MODULE_NOT_FOUND', `the host has no module ${quote(key)}`]
  throw refusal(code, request, `${problem}. Supply it in the "modules" option.`)
}
