// The parts of node:module that its published types lack, on some versions or on all.
import { fileURLToPath } from 'node:url'
import type { Attributes } from '../../protocol/messages.ts'

export interface Context {
  parentURL?: string | undefined
  /** An array, or on some versions a set. */
  conditions?: Iterable<string>
  importAttributes?: Attributes
}

type Next = (name: string, context: Context) => unknown

export interface ImportHooks {
  resolve(specifier: string, context: Context, next: Next): unknown
  load(url: string, context: Context, next: Next): unknown
}

export interface CommonJsModule {
  id: string
  filename: string | null
  paths: string[]
  exports: unknown
  loaded: boolean
  load(filename: string): void
  require(specifier: string): unknown
  _compile(source: string, filename: string, format?: string): void
}

type ResolveFilename = (
  specifier: string,
  parent: CommonJsModule | null | undefined,
  isMain?: boolean,
  options?: { paths?: unknown },
) => string

type Internals = Pick<
  typeof import('node:module'),
  'register' | 'syncBuiltinESMExports' | 'createRequire' | 'isBuiltin'
> & {
  prototype: CommonJsModule
  _extensions: Record<string, unknown>
  _resolveFilename: ResolveFilename
  _nodeModulePaths(folder: string): string[]
  runMain(filename: string): void
  registerHooks?(hooks: ImportHooks): void
}

export const Module = process.getBuiltinModule('node:module') as unknown as Internals

/** The URL of the folder of our built files. */
export const ownFolder = new URL('.', import.meta.url).href
export const ownPath = fileURLToPath(ownFolder)
