import type { HostFunctions, LoaderFactory } from './types.ts'

export { LoaderError } from '../protocol/errors.ts'
export { limits } from '../protocol/limits.ts'
export {
  type Attributes,
  type ModuleRequest,
  type Platform,
  type RequestKind,
  types,
  wantsContent,
} from '../protocol/messages.ts'
export { type DiskStore, openDiskStore } from './disk-store.ts'
export { pathOfKey } from './keys.ts'
export { isSecret } from './secret-names.ts'
export type * from './types.ts'

/** Gives a loader's default export its types. It returns its argument. */
export function defineLoader<Options = Record<string, unknown>, Host = HostFunctions>(
  factory: LoaderFactory<Options, Host>,
): LoaderFactory<Options, Host> {
  return factory
}
