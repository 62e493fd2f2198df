// Node's asynchronous module hooks, as far as a hook module sees them.
import type { Attributes } from '../../protocol/messages.ts'

export type Format = string | null | undefined

export interface ResolveContext {
  conditions: readonly string[]
  importAttributes: Attributes
  parentURL: string | undefined
}

export interface Resolution {
  url: string
  format?: Format
  importAttributes?: Attributes | undefined
}

export interface LoadContext {
  conditions: readonly string[]
  importAttributes: Attributes
  format: Format
}

export interface Loaded {
  format: Format
  source?: string | ArrayBuffer | ArrayBufferView | null | undefined
  responseURL?: string
}

type Hook<Context, Result> = (
  subject: string,
  context: Context,
  next: (subject: string, context?: Partial<Context>) => Promise<Result>,
) => Result | Promise<Result>

export interface HookModule {
  initialize?: (data: unknown) => unknown
  resolve?: Hook<ResolveContext, Resolution>
  load?: Hook<LoadContext, Loaded>
}
