// `this` in a plugin's hook.
import { resolve } from 'node:path'
import { getOrInsert } from '../../system/maps.ts'
import type { Hook } from './hooks.ts'

export interface ResolveOptions {
  attributes?: Record<string, string> | undefined
  custom?: object | undefined
  isEntry?: boolean | undefined
  skipSelf?: boolean | undefined
}

/** In `transform`: the module's id, its code so far, and the maps that lead back from that. */
export type Transforming = { readonly id: string; readonly code: string; readonly maps: readonly string[] }

/** What the plugins of an entry have in common. */
export interface Shared {
  readonly base: string
  readonly hooks: Record<'resolveId' | 'load' | 'transform', readonly Hook[]>
  environment: object | undefined
  /** By id, what plugins have noted about a module. */
  readonly metas: Map<string, object>
  /** The side files that they named at their start, before any guest could lead them anywhere. */
  ownFiles: ReadonlySet<string>
}

type Log = string | { message: string } | (() => string | { message: string })
type Place = number | { line: number; column: number }

const bundleOnly = ['emitFile', 'getFileName', 'setAssetSource', 'getModuleIds'] as const

const refusals = bundleOnly.map((method) => [
  method,
  () => {
    const message = `this.${method} needs a bundle, and loadline loads each module as it is asked for`
    throw Object.assign(new Error(message), { code: 'ERR_LOADER_FAILED' })
  },
])

const withoutModules = {
  ...Object.fromEntries(refusals),
  meta: { rollupVersion: '4.50.0', watchMode: false },
  fs: process.getBuiltinModule('node:fs').promises,
  info() {},
  debug() {},
  /** Not a native parser, which a guest's text could crash. */
  parse: (code: string, options?: { allowReturnOutsideFunction?: boolean }) =>
    (require('acorn') as typeof import('acorn')).parse(code, {
      ecmaVersion: 'latest',
      sourceType: 'module',
      ...options,
    }),
}

export const metaOf = ({ metas }: Shared, id: string): object => getOrInsert(metas, id, () => ({}))

export const moduleInfo = (shared: Shared, id: string, code: string | null = null): object => ({
  id,
  code,
  meta: metaOf(shared, id),
  attributes: {},
  isEntry: false,
  isExternal: false,
  moduleSideEffects: true,
})

/** All but `resolve` and `load`, which run other hooks. `files` collects the side files. */
export function contextFor(plugin: string, shared: Shared, files: Set<string>, source?: Transforming): object {
  const describe = (given: Log, place?: Place): [message: string, fields: object] => {
    const log = typeof given === 'function' ? given() : given
    const loc = source && place !== undefined ? { file: source.id, ...lineAndColumn(source.code, place) } : undefined
    const message = typeof log === 'string' ? log : log.message
    const fields = { id: source?.id, ...(typeof log === 'object' && log), ...(loc && { loc }) }
    return [loc ? `${loc.file}:${loc.line}:${loc.column + 1}: ${message}` : message, fields]
  }
  return {
    __proto__: withoutModules,
    environment: shared.environment,
    addWatchFile: (file: string) => void files.add(resolve(shared.base, file)),
    getWatchFiles: () => [...files],
    getModuleInfo: (id: string) => moduleInfo(shared, id),
    getCombinedSourcemap: () => source && combinedMap(source),
    warn: (log: Log, place?: Place) => console.warn(`[plugin ${plugin}] ${describe(log, place)[0]}`),
    error(log: Log, place?: Place): never {
      const [message, fields] = describe(log, place)
      throw Object.assign(new Error(message, log instanceof Error ? { cause: log } : {}), fields, { message })
    },
  }
}

function lineAndColumn(code: string, place: Place): { line: number; column: number } {
  if (typeof place !== 'number') return place
  const lines = code.slice(0, place).split('\n')
  return { line: lines.length, column: (lines.at(-1) as string).length }
}

function combinedMap({ id, code, maps }: Transforming): object {
  const remap = require('@jridgewell/remapping') as typeof import('@jridgewell/remapping').default
  const { default: MagicString } = require('magic-string') as typeof import('magic-string')
  const map = maps.length > 0 ? remap([...maps], () => null) : new MagicString(code).generateMap({ hires: 'boundary' })
  return { ...map, sources: [id] }
}
