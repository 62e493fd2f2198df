import type { HostFunctions, LoaderFactory } from './types.ts'

export { describeRequest, LoaderError, quote } from '../protocol/errors.ts'
export { limits } from '../protocol/limits.ts'
export {
  type Attributes,
  type ModuleRequest,
  type Platform,
  type RequestKind,
  types,
  wantsContent,
} from '../protocol/messages.ts'
export * from '../protocol/options.ts'
export type { Run } from '../protocol/plan.ts'
export type { MapLayer } from '../protocol/source-map.ts'
export { digest } from './digest.ts'
export { type DiskStore, openDiskStore } from './disk-store.ts'
export { dataFromJson, dataToJson, errorToJson, type JsonData } from './json-data.ts'
export { hasScheme, pathFrom, pathOfKey, realPath } from './paths.ts'
export { isSecret } from './secret-names.ts'
export { staticImports } from './static-imports.ts'
export type * from './types.ts'

/** Gives a loader's default export its types. It returns its argument. */
export function defineLoader<Options = Record<string, unknown>, Host = HostFunctions>(
  factory: LoaderFactory<Options, Host>,
): LoaderFactory<Options, Host> {
  return factory
}
