import defaultResolver from '../../../loaders/default/index.ts'
import type { LoaderContext, LoaderResult } from '../../loader/types.ts'
import type { RequestKind } from '../../protocol/messages.ts'

export type NodeResolver = (specifier: string, referrer: string | null, kind?: RequestKind) => LoaderResult

/** Finds a loader's own code. That runs on Node with the host's rights, so it has Node's conditions and no confinement. */
export function nodeResolver(context: LoaderContext): NodeResolver {
  const resolver = defaultResolver({}, {}, context)
  return (specifier, referrer, kind = 'import') => {
    const request = { referrer, specifier, kind, attributes: {}, platform: 'node', data: undefined } as const
    // The default resolver is synchronous, and asks no parent.
    return resolver.resolve(request, undefined as never) as LoaderResult
  }
}
