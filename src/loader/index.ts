import { identityOf, toCall } from '../protocol/call.ts'
import type { ModuleRequest } from '../protocol/messages.ts'
import type { HostFunctions, LoaderFactory } from './types.ts'

export { attachBasis, type Basis, basisOfError, indirectly, ofReferrer, restamped } from '../files/basis.ts'
export { type Disk, type Entry, type Memo, meansAbsent, notRegular, statOf } from '../files/disk.ts'
export { type Manifest, Packages } from '../files/packages.ts'
export * from '../files/paths.ts'
export { type DiskStore, openDiskStore } from '../files/store.ts'
export type { CompilerOptions, Project, Tsconfigs } from '../files/tsconfig.ts'
export { resolveAsRequire } from '../files/yarn.ts'
export { commonJsExports, markedDefault, namedExports } from '../protocol/commonjs-exports.ts'
export { dataFromJson, dataToJson, errorToJson, type JsonData } from '../protocol/data.ts'
export { describeRequest, LoaderError, overMemoryLimit, quote } from '../protocol/errors.ts'
export { guestBuiltins } from '../protocol/guest-builtins.ts'
export { limits } from '../protocol/limits.ts'
export {
  type Attributes,
  conditionsAttribute,
  isCompiledSource,
  isDeclaration,
  keepsOwnDefault,
  type ModuleRequest,
  type Platform,
  type RequestKind,
  type RequestScope,
  typeByExtension,
  types,
  wantsContent,
} from '../protocol/messages.ts'
export * from '../protocol/options.ts'
export type { Run } from '../protocol/plan.ts'
export {
  exportedNames,
  importedNames,
  lexModule,
  type MapLayer,
  staticImports,
  textOf,
} from '../protocol/source-text.ts'
export { decodeAll } from '../system/decode.ts'
export { digest } from '../system/hash.ts'
export { splitJsonHead, withJsonHead } from '../system/json-head.ts'
export { BoundedMap, getOrInsert, groupBy, remember } from '../system/maps.ts'
export { orNothing } from '../system/or-nothing.ts'
export type * from './types.ts'

/** The same for two requests exactly if a service gives them one answer. `data` plays no part. */
export const requestId = (request: ModuleRequest): string => identityOf(toCall({ ...request, data: undefined }))

/** Gives a loader's default export its types. It returns its argument. */
export function defineLoader<Options = Record<string, unknown>, Host = HostFunctions>(
  factory: LoaderFactory<Options, Host>,
): LoaderFactory<Options, Host> {
  return factory
}
