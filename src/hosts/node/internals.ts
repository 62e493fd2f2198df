// The parts of node:module that its published types lack, on some versions or on all.
import { fileURLToPath } from 'node:url'
import type { Attributes } from '../../protocol/messages.ts'

export interface Context {
  parentURL?: string | undefined
  /** An array, or on some versions a set. */
  conditions?: Iterable<string> | undefined
  importAttributes?: Attributes | undefined
  format?: string | null | undefined
  /** For `load`: Node takes this in place of the file's content. */
  source?: Source | undefined
}

export type Source = string | Uint8Array | ArrayBuffer | null

/** What `resolve` or `load` returns. */
export interface Outcome {
  url?: string
  importAttributes?: Attributes | undefined
  format?: string | null | undefined
  source?: Source | undefined
  responseURL?: string
  shortCircuit?: boolean
}

/**
 * A hook at work. It yields to call the next hook, with a subject and changes to the context, so that one text serves
 * where that call returns at once and where it goes to another thread.
 */
export type Steps = Generator<[subject: string, changes?: Context], Outcome, Outcome>

export type HookName = 'resolve' | 'load'
export type Hook = (subject: string, context: Context) => Steps

export interface ImportHooks extends Record<HookName, Hook> {
  /** Whether `load` may do more than pass this URL on. */
  mayLoad(url: string): boolean
}

export type Next = (subject: string, context: Context) => Outcome
export type SyncHook = (subject: string, context: Context, next: Next) => Outcome

export interface CommonJsModule {
  id: string
  path: string
  filename: string | null
  paths: string[]
  exports: unknown
  loaded: boolean
  load(filename: string): void
  require(specifier: string): unknown
  _compile(source: string, filename: string, format?: string): void
}

export type Parent = CommonJsModule | null | undefined
export type Handler = (module: CommonJsModule, filename: string) => void

export interface ResolveFilenameOptions {
  paths?: unknown
  conditions?: Iterable<string>
}

type Published = 'register' | 'syncBuiltinESMExports' | 'createRequire' | 'isBuiltin' | 'findSourceMap' | 'SourceMap'

interface Internals extends Pick<typeof import('node:module'), Published> {
  new (id: string): CommonJsModule
  prototype: CommonJsModule
  _extensions: Record<string, Handler>
  _findPath: unknown
  _load(specifier: string, parent: Parent, ...rest: unknown[]): unknown
  _resolveFilename(specifier: string, parent: Parent, isMain?: boolean, options?: ResolveFilenameOptions): string
  _nodeModulePaths(folder: string): string[]
  runMain(filename?: string): void
  registerHooks?(hooks: Partial<Record<HookName, SyncHook>>): { deregister(): void }
}

export const Module = process.getBuiltinModule('node:module') as unknown as Internals

/** The URL of the folder of our built files. */
export const ownFolder = new URL('.', import.meta.url).href
export const ownPath = fileURLToPath(ownFolder)
