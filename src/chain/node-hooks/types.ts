// Node's asynchronous module hooks, as far as a hook module sees them, and its formats as MIME types.
import type { ParentResult } from '../../loader/types.ts'
import { type Attributes, types } from '../../protocol/messages.ts'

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

export type Hook<Context, Result> = (
  subject: string,
  context: Context,
  next: (subject: string, context?: Partial<Context>) => Promise<Result>,
) => Result | Promise<Result>

export interface HookModule {
  initialize?: (data: unknown) => unknown
  resolve?: Hook<ResolveContext, Resolution> | undefined
  load?: Hook<LoadContext, Loaded> | undefined
}

/** The context for the next hook. Most hooks pass on the one that they were given, which on Node too they then share. */
export const merged = <Context>(context: Context, changes: Partial<Context> | undefined): Context =>
  changes === context ? context : { ...context, ...changes }

const typeByFormat = new Map<string, string>([
  ['module', types.javascript],
  ['commonjs', types.commonjs],
  ['json', types.json],
  ['wasm', types.wasm],
  ['addon', types.addon],
  ['module-typescript', types.typescript],
  ['commonjs-typescript', types.typescript],
  ['typescript', types.typescript],
])

const formatByType = new Map(Array.from(typeByFormat, ([format, type]) => [type, format]))

const customPrefix = 'application/x-node-format.'

export function typeOf(format: string): string {
  // A MIME type has no capitals and few signs, and a custom format has to come back as it was.
  const escaped = (sign: string): string => `_${sign.charCodeAt(0).toString(16)}_`
  return typeByFormat.get(format) ?? customPrefix + format.replace(/[^a-z\d-]/g, escaped)
}

/** `undefined` for a type that Node has no name for. */
export function formatOf({ key, type, body }: ParentResult): string | undefined {
  if (!body) return 'builtin'
  if (type === types.typescript) return /\.cts(?:[?#]|$)/.test(key) ? 'commonjs-typescript' : 'module-typescript'
  if (!type.startsWith(customPrefix)) return formatByType.get(type)
  const unescaped = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16))
  return type.slice(customPrefix.length).replace(/_([\da-f]+)_/g, unescaped)
}
