import type { LoaderError } from '../../protocol/errors.ts'
import type { ModuleRequest, ResolvedModule } from '../../protocol/messages.ts'
import { createLoaderService } from '../../service/service.ts'
import type { LoaderService, ServiceOptions } from '../../service/types.ts'

const compiledKey = /^file:[^?#]*\.(?:[cm]?ts|[jt]sx)(?:[?#]|$)/
const decoder = new TextDecoder()

/** Whether a key names a file that the chain compiles even with no user loaders. */
export const isCompiled = (key: string | null | undefined): boolean => compiledKey.test(key ?? '')

export const textOf = ({ body }: ResolvedModule): string => decoder.decode(body)

/** A module that the chain resolved, and the request that will bring its body. */
export interface Found {
  readonly key: string
  readonly type: string
  readonly request: ModuleRequest
}

/** The service as Node's hooks see it. It starts on first use, which many programs never come to. */
export class Chain {
  readonly options: ServiceOptions
  readonly hasLoaders: boolean
  /** By key, the request for each module that Node is to run with a body from the chain. */
  readonly requests = new Map<string, ModuleRequest>()
  #service: LoaderService | undefined

  constructor(options: ServiceOptions, service?: LoaderService) {
    this.options = options
    this.hasLoaders = options.loaders?.length !== 0 && options.loaders !== undefined
    this.#service = service
  }

  get service(): LoaderService {
    this.#service ??= createLoaderService(this.options)
    return this.#service
  }

  find(request: ModuleRequest): Found {
    const { key, type } = this.service.resolveSync(request, { body: false })
    return { key, type, request }
  }

  /** Whether the chain merely passed a request on to the default resolver, whose failures are Node's to word. */
  leavesToNode(error: unknown, request: ModuleRequest): boolean {
    const { loader, specifier } = error as LoaderError
    return loader === 'loadline:default' && specifier === request.specifier
  }
}

/** A request for a module whose key Node found by itself. */
export const requestFor = (key: string): ModuleRequest => ({ referrer: null, specifier: key, platform: 'node' })
