import type { Loader, LoaderContext, LoaderFactory, Platform } from '../../src/loader/index.ts'
import { forgetManifests } from './manifests.ts'
import { Resolver } from './resolver.ts'

/** The last loader of every chain: Node's resolution, confined to the roots. docs/resolution.md has its rules. */
export default (function createDefaultLoader(_options: unknown, _host: unknown, context: LoaderContext): Loader {
  let resolvers: Partial<Record<Platform, Resolver>> = {}
  const invalidate = () => {
    resolvers = {}
    forgetManifests(context)
  }
  return {
    resolve(request) {
      const resolver = resolvers[request.platform] ?? new Resolver(context, request.platform, invalidate)
      resolvers[request.platform] = resolver
      return resolver.resolve(request)
    },
    invalidate,
  }
} satisfies LoaderFactory)
