import type { Loader, LoaderContext, LoaderFactory } from '../../src/loader/index.ts'
import { Resolver } from './resolver.ts'

/** The last loader of every chain: Node's resolution, confined to the roots. docs/resolution.md has its rules. */
export default (function createDefaultLoader(_options: unknown, _host: unknown, context: LoaderContext): Loader {
  let resolver: Resolver | undefined
  const invalidate = () => {
    resolver = undefined
  }
  return {
    resolve(request) {
      resolver ??= new Resolver(context, invalidate)
      return resolver.resolve(request)
    },
    invalidate,
  }
} satisfies LoaderFactory)
