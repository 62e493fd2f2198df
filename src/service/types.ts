import type { LoaderEntry } from '../config/entries.ts'
import type { TraceEvent } from '../protocol/events.ts'
import type { ModuleRequest, ResolvedModule } from '../protocol/messages.ts'

export type { LoaderEntry }

declare const opaque: unique symbol

/** What `share()` returns. It can be cloned to any thread of this process. */
export interface SharedChain {
  readonly [opaque]: true
}

export interface ServiceOptions {
  /** Another service's chain, to use in place of starting one. Only `timeout` and `prefetch` may go with it. */
  shared?: SharedChain
  /**
   * The folder whose files may be loaded, and that loaders and entry points are resolved against.
   * Default: the nearest folder with a package.json, from each entry point, else that entry point's folder.
   */
  root?: string | URL
  /** The chain, in request order: each loader's parent is the next. */
  loaders?: readonly LoaderEntry[]
  /** Whether packages get the loaders that their package.json declares, after `loaders`. Default false. */
  packageLoaders?: boolean
  /** A folder of the package whose own loaders run, and whose `trust` counts. Default: `root`. */
  rootPackage?: string | URL
  /**
   * False if the root holds somebody else's code. Loaders that a package.json declares are then refused, and `loaders`
   * are looked for from the working folder first. Default true, and for `run` the same as `packageLoaders`.
   */
  trust?: boolean
  /** Export conditions, beside `default` and `import` or `require`. */
  conditions?: readonly string[]
  /** The tsconfig for all TypeScript outside `node_modules`, or its folder. Default: LOADLINE_TSCONFIG, else the nearest. */
  tsconfig?: string | URL
  /** Milliseconds that one request may take. Default 30,000. */
  timeout?: number
  /** Whether static imports are resolved ahead of the engine. Default true. */
  prefetch?: boolean
  /** The folder for disk caches, or false for none. Default: `loadline` in the user's cache folder. */
  cache?: string | boolean
  /** Bytes that the disk cache may hold. Default 512 MiB. */
  cacheSize?: number
  /** Bytes of shared memory in each direction between two threads. A larger message goes in pieces. */
  busSize?: number
  /** Bytes of JavaScript heap that each loader thread may use. Default 1 GiB. */
  loaderMemoryLimit?: number
  /** Whether to record events for `takeEvents`. */
  trace?: boolean
  /** Functions that loaders may call, also while this thread is blocked. */
  host?: Readonly<Record<string, (...args: never[]) => unknown>>
}

export interface ResolveOptions {
  /** `false` asks for the key and type only, so that nothing is read or compiled. */
  body?: boolean
  /** Has JavaScript that is loaded from now on compiled for quickjs-wasi too. `run` sets it for that engine. */
  compile?: boolean
  /** Requests with the same object share one look at the disk. Give another once the program may have changed a file. */
  stretch?: object
  /** Milliseconds for this request, in place of the service's `timeout`. */
  timeout?: number
  /** Milliseconds after which this caller stops waiting, even if the service is trying again after another's fault. */
  maxWait?: number
}

export interface ServiceStatistics {
  /** Calls of `resolveSync` and `resolve`. */
  requests: number
  /** Requests whose answer prefetch had already brought. */
  prefetched: number
  /** Requests for which this thread blocked. */
  blockingWaits: number
  /** Modules in the map. */
  modules: number
  /** Times that the loaders were restarted after a crash or timeout. */
  restarts: number
}

/** A place in a module. Lines and columns count from 1, as in stack traces, and columns count UTF-16 units. */
export interface Position {
  key: string
  line: number
  column: number
}

export interface ScopeOptions {
  /** The folder whose files may be loaded. Default: the service's, or if it has none, that of the first entry point. */
  root?: string | URL
  /** For loaders, which see it as `request.scope.name`. */
  name?: string
  /** Bytes of answers and bodies that the service may hold for it. Default: no limit. */
  memoryLimit?: number
}

/** Answers of its own, under a root of its own, with bodies that it shares with the rest of the service. */
export interface Scope extends Disposable, Pick<LoaderService, 'resolveSync' | 'resolve'> {
  /** As the service's, for the body that this scope was given. */
  originalPosition(position: Position, options?: Pick<ResolveOptions, 'maxWait'>): Position | undefined
  /** The folder that it is confined to, if not the service's. A default root is known after the first request. */
  readonly root: string | undefined
  /** The bytes that count against its `memoryLimit`. */
  readonly memoryUsed: number
  /** Rejects what is pending, and lets go of its answers and of the bodies that only it needed. */
  close(): void
}

/** A source map from a body to its originals, whose `sources` are keys. */
export interface BodyMap {
  version: 3
  sources: string[]
  sourcesContent: (string | null)[]
  names: string[]
  mappings: string
}

export interface LoaderService extends AsyncDisposable {
  /** Options that start a service with the same chain, whatever the working folder is by then. */
  readonly options: Readonly<ServiceOptions>
  /** Blocks this thread until the chain answers. Throws a `LoaderError`. */
  resolveSync(request: ModuleRequest, options?: ResolveOptions): ResolvedModule
  /** The same answer, without blocking. */
  resolve(request: ModuleRequest, options?: ResolveOptions): Promise<ResolvedModule>
  /** Opens a scope for one guest. */
  scope(options?: ScopeOptions): Scope
  /** Where a place in a loaded body came from, through all its source maps, or `undefined` if none says. It may block. */
  originalPosition(position: Position): Position | undefined
  /** The same for a whole body, as one map, or `undefined` if no transform gave one. It may block. */
  sourceMap(key: string): BodyMap | undefined
  /**
   * Drops the modules with these keys or absolute paths, those made from them, and all that import any of those.
   * Returns the keys dropped. Loaders forget what they knew of the disk.
   */
  invalidate(...keys: (string | URL)[]): string[]
  /** The keys of the modules in the map, and of the side files that they were made from. */
  sources(): string[]
  /** With `trace`, what every thread has recorded since the last call, by start time. It blocks briefly. */
  takeEvents(): TraceEvent[]
  statistics(): ServiceStatistics
  /** A handle with which services on other threads use this one's loader threads: see the `shared` option. */
  share(): SharedChain
  /** Rejects what is pending and ends every loader thread that this service started. */
  close(): Promise<void>
}
