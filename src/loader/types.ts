import type { LoaderFilter } from '../config/filter.ts'
import type { Basis } from '../files/basis.ts'
import type { Disk } from '../files/disk.ts'
import type { Packages } from '../files/packages.ts'
import type { Tsconfigs } from '../files/tsconfig.ts'
import type { Attributes, ModuleRequest, Platform, RequestKind, RequestScope } from '../protocol/messages.ts'
import type { Run } from '../protocol/plan.ts'
import type { MapLayer } from '../protocol/source-text.ts'

/** A request as a loader receives it, with the defaults filled in. */
export interface LoaderRequest extends ModuleRequest {
  referrer: string | null
  kind: RequestKind
  attributes: Attributes
  /** A loader cannot change it: requests to the parent keep it. */
  readonly platform: Platform
  /** The run that it is for, if any. Requests to the parent keep this too. */
  readonly scope?: RequestScope
  data: unknown
}

/** The parent's body. Nothing is read, compiled or sent between threads until one of these is called. */
export interface Body {
  /** The body as UTF-8 text, without a byte order mark. */
  text(): Promise<string>
  bytes(): Promise<Uint8Array>
  arrayBuffer(): Promise<ArrayBuffer>
  /** The steps from the body back to its original. The list can be given as the `map` of a copy of the body. */
  sourceMaps(): Promise<MapLayer[]>
}

export type Code = string | ArrayBuffer | ArrayBufferView | Blob | Body

type SourceMapData = string | object | null | undefined

/** A source map or its JSON. A function that makes one runs only if a stack trace needs it. */
export type SourceMapValue = SourceMapData | (() => SourceMapData | Promise<SourceMapData>)

/** A transform's output, in the shape that most compilers return. */
export interface Transformed {
  code: Code
  /** From `code` to the parent's body. loadline composes it with the parent's own. */
  map?: SourceMapValue
  /** The other files that the output depends on, as paths or `file:` URLs. Absent ones count too. */
  files?: readonly (string | URL)[] | undefined
  /** What was looked at through `context.disk` to make it. */
  basis?: Basis | undefined
}

export type BodyValue = Code | Transformed

export interface LoaderResult {
  /** The module's identity in the module map. Usually a URL. */
  key: string
  /** A MIME type. Required with a body. */
  type?: string | undefined
  /** A function runs at most once per key, and only if the body is needed. Absent: the host has the module. */
  body?: BodyValue | (() => BodyValue | Promise<BodyValue>) | undefined
  /** Anything serialisable, for the loader or host that asked. */
  data?: unknown
  /** What was looked at through `context.disk` to choose the key and the type. */
  basis?: Basis | undefined
}

export interface ParentResult {
  key: string
  type: string
  /** Absent for a module that the host provides, such as `node:fs`. */
  body: Body | undefined
  data: unknown
  /** The loader that first gave the key, or `remote` for a server's chain. */
  loader: string
}

/** The rest of the chain. */
export interface Parent {
  resolve(request: ModuleRequest): Promise<ParentResult>
}

export interface Loader {
  /** The requests that it is asked about. It is kept with the loader's code and options, and may depend on nothing else. */
  filter?: LoaderFilter | undefined
  resolve(request: LoaderRequest, parent: Parent): LoaderResult | Promise<LoaderResult>
  /** Called when files may have changed. A loader that remembers anything about them forgets it here. */
  invalidate?(): void
  /** Called by `service.close()`. A loader that is restarted, or whose process exits, gets no such call. */
  close?(): void | Promise<void>
}

/** The functions that the host passed as `host`, each made asynchronous. */
export type HostFunctions = Readonly<Record<string, (...args: unknown[]) => Promise<unknown>>>

/** The service's settings, and the loader's place. */
export interface LoaderContext {
  /** The loader's entry, as errors name it: `loaders[1]`, or `loaders[1].group[0]`. */
  readonly place: string
  readonly run: Run
  /** Absolute path that entry points, and imports from modules that are not files, are resolved against. */
  readonly base: string
  /** Absolute paths of the folders whose files may be loaded, unless a request's scope has a root of its own. It grows if the service was given no `root`. */
  readonly roots: readonly string[]
  /** Export conditions, beside `default` and the request's kind. */
  readonly conditions: readonly string[]
  /** The conditions that Node itself has in this process, which a request for the `node` platform has too. */
  readonly nodeConditions: readonly string[]
  /** Absolute path of the tsconfig that was named for all files, if one was. */
  readonly tsconfig: string | undefined
  /** Whether `loadline:policy` is among the service's loaders, so that a guest may be refused files under its root. */
  readonly hasPolicy: boolean
  /** The working folder, if the root holds code that must not run with a loader's rights. */
  readonly untrustedFrom: string | undefined
  /** Whether the answers of the default resolver and the compilers are kept for a warm start. */
  readonly isWarm: boolean
  /** The folder for disk caches, or `undefined` if they are off. It may not exist yet. */
  readonly cacheFolder: string | undefined
  /** The most bytes that disk caches may hold together. */
  readonly cacheSize: number
  /** The view of the disk that all loaders of this realm share, and the settings files in it. */
  readonly disk: Disk
  readonly packages: Packages
  readonly tsconfigs: Tsconfigs
}

export type LoaderFactory<Options = unknown, Host = HostFunctions> = (
  options: Options,
  host: Host,
  context: LoaderContext,
) => Loader | Promise<Loader>
