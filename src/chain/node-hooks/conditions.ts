import defaultResolver from '../../../loaders/default/index.ts'
import type { Loader, LoaderContext, LoaderRequest } from '../../loader/types.ts'

/** Export conditions. A hook may pass its own to `nextResolve`, and a request has no field for them. */
export class Conditions {
  readonly #context: LoaderContext
  readonly #resolvers = new Map<string, Loader>()

  constructor(context: LoaderContext) {
    this.#context = context
  }

  of({ platform, kind }: LoaderRequest): string[] {
    const { nodeConditions, conditions } = this.#context
    return [...(platform === 'node' ? nodeConditions : []), kind, ...conditions]
  }

  /** The key that `conditions` lead to, if the request's own would lead elsewhere. */
  async redirect(request: LoaderRequest, conditions: readonly string[]): Promise<string | undefined> {
    const usual = this.of(request)
    if (String(usual) === String(conditions)) return undefined
    const key = await this.#find(request, conditions)
    return key === (await this.#find(request, usual)) ? undefined : key
  }

  /** Whether the default resolver would answer with a JSON file. */
  async leadToJson(request: LoaderRequest): Promise<boolean> {
    return (await this.#find(request, this.of(request)))?.endsWith('.json') === true
  }

  invalidate(): void {
    this.#resolvers.clear()
  }

  async #find(request: LoaderRequest, conditions: readonly string[]): Promise<string | undefined> {
    const id = String(conditions)
    const resolver =
      this.#resolvers.get(id) ?? defaultResolver({}, {}, { ...this.#context, conditions, nodeConditions: [] })
    this.#resolvers.set(id, resolver)
    const kind = conditions.includes('require') ? 'require' : 'import'
    try {
      return (await resolver.resolve({ ...request, kind }, undefined as never)).key
    } catch {
      // A later loader may know the specifier. If none does, the parent says why.
      return undefined
    }
  }
}
