import type { Call } from '../protocol/call.ts'
import type { EncodedData } from '../protocol/data-format.ts'
import type { Source } from './source.ts'

/** A result that has been checked. */
export interface Answer {
  readonly key: string
  readonly type: string
  readonly source: Source | undefined
  readonly data: EncodedData
}

/** All that one request needs of the rest of a chain. */
export type Resolver = Pick<Link, 'resolve'>

/** The rest of a chain, wherever it runs. It rejects with LoaderErrors only. */
export interface Link {
  resolve(call: Call): Promise<Answer>
  /** Drops the bodies of these keys. If files have changed, loaders are told too. */
  invalidate(keys: readonly string[], filesChanged: boolean): void
}
