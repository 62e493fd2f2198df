export { LoaderError } from './protocol/errors.ts'
export type { Attributes, ModuleRequest, RequestKind, ResolvedModule } from './protocol/messages.ts'
export { findRoot } from './protocol/root.ts'
export type * from './service/types.ts'
