import { dirname, isAbsolute } from 'node:path'
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads'
import { Owners, type Package } from '../../config/owners.ts'
import type { LoaderError } from '../../protocol/errors.ts'
import type { TraceEvent } from '../../protocol/events.ts'
import { type ModuleRequest, type RequestKind, types } from '../../protocol/messages.ts'
import { newWords } from '../../protocol/plan.ts'
import type { LoaderService, ServiceOptions, SharedChain } from '../../service/types.ts'
import { keyOfUrl } from './filenames.ts'

const compiledKey = /^file:[^?#]*\.(?:[cm]?ts|[jt]sx)(?:[?#]|$)/
/** Milliseconds, and more than a service waits for its own threads. */
const eventsPatience = 15_000

/** Whether a key names a file that the chain compiles even with no user loaders. */
export const isCompiled = (key: string | null | undefined): boolean => compiledKey.test(key ?? '')

/** A module that the chain resolved, and the request that will bring its body. */
export interface Found {
  readonly key: string
  readonly type: string
  readonly request: ModuleRequest
}

/** The service as Node's hooks see it. It starts on first use, which many programs never come to. */
export class Chain {
  readonly options: ServiceOptions
  /** Whether it has loaders or conditions of the user's, or is traced. Otherwise Node does all that it can by itself. */
  readonly isCustom: boolean
  /** Brings what `remember` was told on Node's hooks thread. */
  loadedElsewhere: MessagePort | undefined
  /** Asks Node's hooks thread for the trace events of its service. */
  eventsElsewhere: MessagePort | undefined
  readonly #requests = new Map<string, ModuleRequest>()
  readonly #owners: Owners | undefined
  #service: LoaderService | undefined
  readonly #shared: SharedChain | undefined

  constructor(options: ServiceOptions, service?: LoaderService, shared?: SharedChain) {
    this.#shared = shared
    this.options = options
    this.isCustom = Boolean(options.loaders?.length || options.conditions?.length || options.trace)
    this.#service = service
    const folder = String(options.rootPackage ?? options.root ?? process.cwd())
    this.#owners = options.packageLoaders ? new Owners(folder) : undefined
  }

  /** As `isCustom`, for one module and its imports: its package may have loaders. `name` is a key, URL or filename. */
  isCustomFor(name: string | null | undefined): boolean {
    if (this.isCustom || !this.#owners) return this.isCustom
    try {
      return this.#ownerOf(name ?? '', this.#owners)?.isCustom === true
    } catch {
      // Node has its own words for a package.json that cannot be read.
      return false
    }
  }

  #ownerOf(name: string, owners: Owners): Package | null {
    return isAbsolute(name) ? owners.ofFolder(dirname(name)) : owners.of(keyOfUrl(name))
  }

  get service(): LoaderService {
    return this.#service ?? this.start()
  }

  start(): LoaderService {
    const { createLoaderService } = require('../../service/service.ts') as typeof import('../../service/service.ts')
    this.#service ??= createLoaderService(this.#shared ? { shared: this.#shared } : this.options)
    return this.#service
  }

  /** The chain for a worker that starts on `filename`. None is started for a worker that may never need one. */
  shareWith(filename: string): SharedChain | undefined {
    if (!this.#service && this.#shared) return this.#shared
    if (!this.#service && !this.isCustomFor(filename) && !isCompiled(`file:${filename}`)) return undefined
    try {
      return this.service.share()
    } catch (error) {
      if ((error as LoaderError).code !== 'ERR_SERVICE_CLOSED') throw error
      return undefined
    }
  }

  takeEvents(): TraceEvent[] {
    const elsewhere = this.eventsElsewhere ? fetchEvents(this.eventsElsewhere) : []
    return [...(this.#service?.takeEvents() ?? []), ...elsewhere].sort((a, b) => a.start - b.start)
  }

  /** Notes that Node runs `key` with the body that `request` brought. */
  remember(key: string, request: ModuleRequest): void {
    this.#requests.set(key, request)
  }

  requestOf(key: string): ModuleRequest | undefined {
    const port = this.loadedElsewhere
    for (let next = port && receiveMessageOnPort(port); next; next = receiveMessageOnPort(port as MessagePort)) {
      this.remember(...(next.message as [string, ModuleRequest]))
    }
    return this.#requests.get(key)
  }

  find(request: ModuleRequest): Found {
    const { key, type } = this.service.resolveSync(request, { body: false })
    return { key, type, request }
  }

  /** Starts prefetch on the imports of a module that Node read by itself. */
  follow(key: string): void {
    try {
      this.service.resolveSync(requestFor(key))
    } catch {
      // Its imports are then asked for one by one.
    }
  }

  /** After Node has failed with `error`: the TypeScript or JSX file that the specifier stands for, or that error. */
  findInstead(request: ModuleRequest, error: unknown): Found {
    try {
      const found = /MODULE_NOT_FOUND|DIR_IMPORT/.test((error as LoaderError).code) ? this.find(request) : undefined
      if (found && isCompiled(found.key)) return found
    } catch {
      // Node's words are the ones that the program expects.
    }
    throw error
  }

  /** Whether a JavaScript importer would have found the same, and Node can load it. Then Node may as well find it. */
  isPlain({ key, type, request }: Found): boolean {
    if (this.isCustomFor(key) || this.isCustomFor(request.referrer)) return false
    if (isCompiled(key) || (type === types.json && request.kind !== 'require')) return false
    try {
      return this.find({ ...request, referrer: new URL('index.js', request.referrer as string).href }).key === key
    } catch {
      // Only TypeScript's rules lead there.
      return false
    }
  }

  /** Whether the chain merely passed a request on to the default resolver, whose failures are Node's to word. */
  leavesToNode(error: unknown, request: ModuleRequest): boolean {
    const { loader, specifier } = error as LoaderError
    return loader === 'loadline:default' && specifier === request.specifier
  }
}

/** A request for a module whose key Node found by itself. */
export function requestFor(key: string, kind?: RequestKind): ModuleRequest {
  return { referrer: null, specifier: key, kind, platform: 'node' }
}

/** The hooks thread's trace events. They are wanted as the process exits, when the event loop no longer turns. */
function fetchEvents(port: MessagePort): TraceEvent[] {
  const isAnswered = newWords(1)
  port.postMessage(isAnswered)
  Atomics.wait(isAnswered, 0, 0, eventsPatience)
  return receiveMessageOnPort(port)?.message ?? []
}
