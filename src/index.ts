export { environmentLoaders } from './config/entries.ts'
export { findRoot } from './files/packages.ts'
export { LoaderError } from './protocol/errors.ts'
export type { BodyEvent, HookEvent, RequestEvent, StartEvent, TraceEvent } from './protocol/events.ts'
export type {
  Attributes,
  ModuleRequest,
  Platform,
  RequestKind,
  RequestScope,
  ResolvedModule,
} from './protocol/messages.ts'
export { type ChainMember, describeChain } from './service/describe-chain.ts'
export { createLoaderService } from './service/service.ts'
export type {
  LoaderEntry,
  LoaderService,
  Position,
  ResolveOptions,
  Scope,
  ScopeOptions,
  ServiceOptions,
  ServiceStatistics,
  SharedChain,
} from './service/types.ts'
