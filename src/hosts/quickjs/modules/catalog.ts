import { describeRequest, quote } from '../../../protocol/errors.ts'
import type { ModuleRequest, ResolvedModule } from '../../../protocol/messages.ts'
import { types } from '../../../protocol/messages.ts'
import type { LoaderService, ResolveOptions } from '../../../service/types.ts'
import { refusal } from '../errors.ts'
import { RequestBudget } from './budget.ts'

const { isBuiltin } = process.getBuiltinModule('node:module')

/** Modules that the host supplies, by name: an object of exports, or the source of an ES module. */
export type HostModules = Readonly<Record<string, string | object>>

export type Resolver = Pick<LoaderService, 'resolveSync' | 'originalPosition'>

/** How a module's content is handed to a guest. */
export type Format = 'module' | 'commonjs' | 'json' | 'text' | 'bytes' | 'host'

export interface Found {
  key: string
  format: Format
  body: Uint8Array
  compiled?: Uint8Array | undefined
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

/** Finds modules in the service and among those that the host supplies. */
export class Catalog {
  readonly service: Resolver
  readonly #options: ResolveOptions | undefined
  readonly #budget = new RequestBudget()
  readonly #supplied = new Map<string, Found>()
  readonly #exports = new Map<string, object>()

  /** `options` are for every request that wants a body. */
  constructor(service: Resolver, modules: HostModules = {}, options?: ResolveOptions) {
    this.#options = options
    this.service = service
    for (const [name, module] of Object.entries(modules)) {
      const key = isBuiltin(name) && !name.startsWith('node:') ? `node:${name}` : name
      if (typeof module === 'string') {
        this.#supplied.set(key, { key, format: 'module', body: Buffer.from(module) })
      } else {
        this.#supplied.set(key, { key, format: 'host', body: new Uint8Array() })
        this.#exports.set(key, module)
      }
    }
  }

  find(request: ModuleRequest): Found {
    return this.#bypassingChain(request.specifier) ?? this.#classify(this.#resolve(request, this.#options), request)
  }

  keyOf(request: ModuleRequest): string {
    return (this.#bypassingChain(request.specifier) ?? this.#resolve(request, { body: false })).key
  }

  exportsOf(key: string): object {
    return this.#exports.get(key) ?? {}
  }

  #resolve(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    this.#budget.spend(request)
    return this.service.resolveSync(request, options)
  }

  /** `node:` and `host:` names go through the chain, where a policy can deny them. */
  #bypassingChain(specifier: string): Found | undefined {
    const found = this.#supplied.get(specifier)
    return found && !/^(node|host):/.test(specifier) ? found : undefined
  }

  #classify({ key, type, body, compiled }: ResolvedModule, request: ModuleRequest): Found {
    if (body === undefined) return this.#supplied.get(key) ?? refuseUnsupplied(key, request)
    const wanted = request.attributes?.type
    const format = wanted === 'text' || wanted === 'bytes' ? wanted : formats.get(type)
    if (format) return { key, format, body, compiled }
    const message = `Cannot load ${describeRequest(request)}: QuickJS cannot run ${type}. Add a loader for it.`
    throw refusal('ERR_UNKNOWN_MODULE_FORMAT', message, request)
  }
}

function refuseUnsupplied(key: string, request: ModuleRequest): never {
  const [code, problem] = key.startsWith('node:')
    ? ['ERR_IMPORT_DENIED', `a QuickJS guest has no Node builtin ${quote(key)}`]
    : ['ERR_MODULE_NOT_FOUND', `the host has no module ${quote(key)}`]
  throw refusal(
    code,
    `Cannot load ${describeRequest(request)}: ${problem}. Supply it in the "modules" option.`,
    request,
  )
}
