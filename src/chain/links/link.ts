import type { Call } from '../../protocol/call.ts'
import type { EncodedData } from '../../protocol/data.ts'
import type { Source } from '../source.ts'

/** A result that has been checked. */
export interface Answer {
  readonly key: string
  readonly type: string
  readonly source: Source | undefined
  readonly data: EncodedData
  /** The loader that first gave the key. */
  readonly loader: string
}

/** The rest of a chain, wherever it runs. It rejects with LoaderErrors only. */
export interface Link {
  resolve(call: Call): Promise<Answer>
  /** Drops the bodies of these keys. If files have changed, loaders are told too. */
  invalidate(keys: readonly string[], filesChanged: boolean): void
}

/** All that one request needs of the rest of a chain. */
export type Resolver = Pick<Link, 'resolve'>

/** One entry of a chain, here or elsewhere. It is given its parent with each request, so that chains can share it. */
export interface Hop {
  resolve(call: Call, parent: Resolver): Promise<Answer>
  invalidate(keys: readonly string[], filesChanged: boolean): void
}

/** Puts hops, in request order, before the rest of a chain. Only the default resolver has none, and it asks none. */
export function join(hops: readonly Hop[], rest: Link | undefined): Link {
  const [hop, ...others] = hops
  if (!hop) return rest as Link
  const parent: Link | undefined = join(others, rest)
  return {
    resolve: (call) => hop.resolve(call, parent),
    invalidate(keys, filesChanged) {
      hop.invalidate(keys, filesChanged)
      parent?.invalidate(keys, filesChanged)
    },
  }
}
