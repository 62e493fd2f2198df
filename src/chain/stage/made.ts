import type { SourceMapValue } from '../../loader/types.ts'
import type { Content } from '../source.ts'

/** What a loader's body came to. */
export interface Made {
  readonly content: Content
  readonly basis?: string | undefined
  readonly map?: SourceMapValue | undefined
  /** Absolute paths of the other files that it depends on, absent ones too. */
  readonly files?: readonly string[] | undefined
}

/** A body that is about to be made, and the parent's bodies that it is made from. */
export interface BodyIdentity {
  readonly key: string
  readonly type: string
  readonly platform: string
  /** Null unless the key alone does not say whose module it is. */
  readonly referrer: string | null
  readonly inputs: readonly { readonly key: string; readonly content: Content }[]
}

/** Keeps one loader's bodies from one process to the next. It never throws for a fault of the cache's own. */
export interface BodyCache {
  /** The kept body, or else what `make` gives, which is kept if `mayKeep()` is still true by then. */
  through(identity: BodyIdentity, make: () => Promise<Made>, mayKeep: () => boolean): Promise<Made>
}
