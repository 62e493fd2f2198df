// The parts of Rollup's and Vite's plugin interface that mean something without a bundle.
import type { StringFilter } from '../../config/filter.ts'

type Handler = (this: unknown, ...args: never[]) => unknown

export interface HookFilter {
  id?: StringFilter | undefined
  code?: StringFilter | undefined
  moduleType?: readonly string[] | { include?: readonly string[] } | undefined
}

const hookNames = [
  'config',
  'configEnvironment',
  'configResolved',
  'options',
  'buildStart',
  'resolveId',
  'load',
  'transform',
  'buildEnd',
  'closeBundle',
] as const

export type HookName = (typeof hookNames)[number]

export type Plugin = {
  name?: string
  enforce?: 'pre' | 'post'
  apply?: string | ((config: object, environment: object) => boolean)
  applyToEnvironment?(environment: object): unknown
} & Partial<Record<HookName, Handler | { handler: Handler; order?: 'pre' | 'post' | null; filter?: HookFilter }>>

export interface ResolvedId {
  id: string
  external?: boolean | string
  meta?: object
}

/** What `load` and `transform` give. */
export interface SourceDescription {
  code?: string | { toString(): string } | undefined
  map?: string | object | null | undefined
  moduleType?: string | undefined
  meta?: object
}

/** Whether a factory's result is a plugin or a list of them, and no loader. */
export function isPlugins(value: unknown): boolean {
  if (Array.isArray(value)) return true
  const { resolve, ...others } = Object(value)
  return typeof value === 'object' && resolve === undefined && hookNames.some((name) => name in others)
}
