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

/** The rest of a chain, wherever it runs. It rejects with LoaderErrors only. */
export interface Link {
  resolve(call: Call): Promise<Answer>
}
