export type RequestKind = 'import' | 'require'

/** A `sandbox` is confined to the root and has no `node` condition. `node` gets what Node would. */
export type Platform = 'sandbox' | 'node'

export type Attributes = Readonly<Record<string, string>>

/** An attribute whose value is a JSON list of export conditions, which stand in for Node's own in that request. */
export const conditionsAttribute = 'loadline:conditions'

/** Means the same in a URL as `file:///`, and so gives a file a second key. */
export const localFiles = 'file://localhost/'

/** What a host or a loader asks for. */
export interface ModuleRequest {
  /** Key of the importing module; `null` for an entry point. */
  referrer?: string | null
  /** As written in the source. */
  specifier: string
  /** Defaults to `'import'`. */
  kind?: RequestKind
  /** Import attributes, such as `{ type: 'json' }`. */
  attributes?: Attributes
  /** Who will run the module. Defaults to `'sandbox'`. */
  platform?: Platform
  /** Anything serialisable, for the next loader. */
  data?: unknown
}

/** One run of a guest, or whatever else a host has opened a scope for. */
export interface RequestScope {
  /** No other scope has the same. */
  readonly id: string
  /** What the host calls it, such as a tenant's name. */
  readonly name: string | undefined
  /** The folder that it is confined to, if not the service's root. */
  readonly root: string | undefined
  /** The bytes that the service may hold for it. A larger body is refused. */
  readonly memoryLimit: number | undefined
}

/** What the service answers. */
export interface ResolvedModule {
  /** The module's identity. Usually a URL. */
  readonly key: string
  /** A MIME type, in lower case and without parameters. */
  readonly type: string
  /** Absent if the host provides the module (`node:fs`), or if only the key was asked for. Do not write to it. */
  readonly body: Uint8Array | undefined
  /** The body as bytecode for quickjs-wasi, if that was asked for and could be made. It never comes from a loader. */
  readonly compiled?: Uint8Array | undefined
  /** What the first loader returned as `data`. */
  readonly data: unknown
}

/** The types that loadline itself gives a meaning. Loaders may use any other between themselves. */
export const types = {
  javascript: 'text/javascript',
  commonjs: 'application/node',
  json: 'application/json',
  text: 'text/plain',
  bytes: 'application/octet-stream',
  wasm: 'application/wasm',
  addon: 'application/x-node-addon',
  typescript: 'text/typescript',
  tsx: 'text/tsx',
  jsx: 'text/jsx',
  /** A file whose extension means nothing to the default resolver. Some loader has to give it another type. */
  unknown: 'application/x-unknown',
} as const

/** In a package, its manifest may make a `.js` file CommonJS. */
export const typeByExtension: ReadonlyMap<string, string> = new Map([
  ['.js', types.javascript],
  ['.mjs', types.javascript],
  ['.cjs', types.commonjs],
  ['.json', types.json],
  ['.wasm', types.wasm],
  ['.ts', types.typescript],
  ['.mts', types.typescript],
  ['.cts', types.typescript],
  ['.tsx', types.tsx],
  ['.jsx', types.jsx],
  ['.node', types.addon],
])

export const isCompiledType = (type: string | undefined): boolean =>
  type === types.typescript || type === types.tsx || type === types.jsx

/** Whether a path or key names TypeScript or JSX. */
export const isCompiledSource = (name: string): boolean => /\.(?:[cm]?ts|[jt]sx)(?:[?#][^/]*)?$/.test(name)

/** A TypeScript or JSX file keeps its `export default` in whichever format it runs, unless its name promises CommonJS. */
export const keepsOwnDefault = (key: string): boolean => /\.(?:ts|[jt]sx)(?:[?#]|$)/.test(key)

/** Whether a path names a declaration file, which has types only. */
export const isDeclaration = (name: string): boolean => /\.d\.[cm]?ts$/.test(name)

/** Whether the importer asked for a module's content as a value, so that it must not be compiled or run. */
export function wantsContent(attributes: Attributes | undefined): boolean {
  return attributes?.type === 'text' || attributes?.type === 'bytes'
}

/** A hidden property of a result that a filter's or a package's loader has had a part in. Bundles must agree on it. */
export const byLoader: unique symbol = Symbol.for('loadline.byLoader')
