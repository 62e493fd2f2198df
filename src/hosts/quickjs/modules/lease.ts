import type { ModuleRequest, ResolvedModule } from '../../../protocol/messages.ts'
import type { LoaderService, Position, ResolveOptions, Scope, ScopeOptions } from '../../../service/types.ts'
import { checkTime, requestOptions } from '../deadline.ts'
import type { Resolver } from './catalog.ts'

interface Terms {
  readonly service: LoaderService
  /** Whether the service was made for this sandbox, and so ends with the last of its forks. */
  readonly ownsService: boolean
  readonly scope: ScopeOptions
}

/**
 * One guest's use of a service. A fork asks in a scope of its own, and keeps its origin's open for the source maps of
 * the modules that it has taken over.
 */
export class Lease implements Resolver {
  readonly #terms: Terms
  readonly #origin: Lease | undefined
  #scope: Scope | undefined
  #holders = 1

  constructor(terms: Terms, origin?: Lease) {
    this.#terms = terms
    this.#origin = origin
    if (origin) origin.#holders++
    else this.#scope = terms.service.scope(terms.scope)
  }

  fork(): Lease {
    return new Lease(this.#terms, this.#scope ? this : this.#origin)
  }

  async resolve(request: ModuleRequest, options?: ResolveOptions): Promise<ResolvedModule> {
    return this.#open().resolve(request, options)
  }

  /** No request blocks past the deadline. */
  resolveSync(request: ModuleRequest, options?: ResolveOptions): ResolvedModule {
    checkTime()
    const limit = requestOptions()
    try {
      return this.#open().resolveSync(request, limit ? { ...options, ...limit } : options)
    } catch (error) {
      checkTime()
      throw error
    }
  }

  originalPosition(position: Position): Position | undefined {
    const limit = requestOptions()
    if (limit?.maxWait === 0) return undefined
    let found: Position | undefined
    for (let lease: Lease | undefined = this; lease && !found; lease = lease.#origin) {
      found = lease.#scope?.originalPosition(position, limit)
    }
    return found
  }

  /** To be called once. */
  release(): Promise<void> | undefined {
    for (let lease: Lease | undefined = this; lease; lease = lease.#origin) {
      if (--lease.#holders > 0) return undefined
      lease.#scope?.close()
    }
    return this.#terms.ownsService ? this.#terms.service.close() : undefined
  }

  #open(): Scope {
    if (this.#scope) return this.#scope
    const { service, scope } = this.#terms
    let first: Lease = this
    while (first.#origin) first = first.#origin
    // Without a root, a scope takes that of its first request, and a fork's is one of the guest's choosing.
    this.#scope = service.scope({ ...scope, root: first.#scope?.root ?? scope.root })
    if (this.#holders === 0) this.#scope.close()
    return this.#scope
  }
}
