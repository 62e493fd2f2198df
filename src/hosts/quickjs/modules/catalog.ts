import { describeRequest, LoaderError, quote } from '../../../protocol/errors.ts'
import { type ModuleRequest, type ResolvedModule, types } from '../../../protocol/messages.ts'
import type { ResolveOptions, Scope } from '../../../service/types.ts'
import type { Budget } from '../budget.ts'
import type { Format } from '../contract.ts'
import type { GuestError } from '../errors.ts'
import { builtinExports } from './builtins.ts'

const { isBuiltin } = process.getBuiltinModule('node:module')

/** Modules that the host supplies, by name: an object of exports, or the source of an ES module. */
export type HostModules = Readonly<Record<string, string | object>>

export type Resolver = Pick<Scope, 'resolveSync' | 'originalPosition'>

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

const decoder = new TextDecoder()

/** Drops a byte order mark, which QuickJS would trip over before a hashbang. */
export const textOf = (body: Uint8Array): string => decoder.decode(body)

/** A lexer makes an object for each import and export, and a list can have one for each comma. */
export function affordLexing(source: string, budget: Budget): void {
  budget.affordEach(source, /import|export|require/g, 300, 'read a module')
  budget.affordEach(source, /,\s*[\p{ID_Start}$_]/gu, 100, 'read a module')
}

/** Nothing, for source that the lexer rejects: the engine has the better message for that. */
export function lex(source: string, budget: Budget): ReturnType<typeof import('es-module-lexer').parse> {
  affordLexing(source, budget)
  const { parse } = require('es-module-lexer') as typeof import('es-module-lexer')
  try {
    return parse(source)
  } catch {
    return [[], [], false, false]
  }
}

export function refusal(code: string, request: ModuleRequest, problem: string): LoaderError {
  const { specifier, referrer } = request
  return new LoaderError(`Cannot load ${describeRequest(request)}: ${problem}`, { code, specifier, referrer })
}

export const tooMany = (request: ModuleRequest, limit: string): Error => refusal('ERR_LIMIT_EXCEEDED', request, limit)

export const isAbsent = ({ code }: GuestError): boolean =>
  code === 'ERR_MODULE_NOT_FOUND' || code === 'ERR_UNSUPPORTED_DIR_IMPORT'

/** Finds modules in the service and among those that the host supplies. */
export class Catalog {
  readonly service: Resolver
  /** Only a guest that has our globals can have them. */
  hasBuiltins = false
  readonly #options: ResolveOptions | undefined
  readonly #supplied = new Map<string, Found>()

  /** `options` are for every request that wants a body. */
  constructor(service: Resolver, modules: HostModules = {}, options?: ResolveOptions) {
    this.#options = options && Object.freeze({ ...options })
    this.service = service
    for (const [name, module] of Object.entries(modules)) {
      const key = isBuiltin(name) && !name.startsWith('node:') ? `node:${name}` : name
      if (typeof module === 'string') {
        this.#supplied.set(key, { key, format: 'module', body: Buffer.from(module) })
      } else {
        this.#supplied.set(key, { key, format: 'host', body: new Uint8Array(), exports: module })
      }
    }
  }

  find(request: ModuleRequest): Found {
    return (
      this.#bypassingChain(request.specifier) ??
      this.#classify(this.service.resolveSync(request, this.#options), request)
    )
  }

  keyOf(request: ModuleRequest): string {
    return (this.#bypassingChain(request.specifier) ?? this.service.resolveSync(request, { body: false })).key
  }

  /** `node:` and `host:` names go through the chain, where a policy can deny them. */
  #bypassingChain(specifier: string): Found | undefined {
    const found = this.#supplied.get(specifier)
    return found && !/^(node|host):/.test(specifier) ? found : undefined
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
