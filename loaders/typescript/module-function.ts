import type { SourceMapInput } from '@jridgewell/remapping'
import { compile } from './compile.ts'
import { loadOxc } from './oxc.ts'
import { type Unit, withInlineMap } from './unit.ts'

export type Namespace = Record<string, unknown>

/** What takes the place of a module's `import` and `export` statements. */
export interface ModuleScope {
  exports: Namespace
  import(specifier: string, details?: { importedNames?: string[] }): Promise<Namespace>
  dynamicImport(specifier: unknown): Promise<Namespace>
  exportAll(from: Namespace): void
  meta: object
  commonjs: Record<'module' | 'exports' | 'require' | '__filename' | '__dirname', unknown>
}

// The names are those that oxc writes. CommonJS's are in an outer scope, so that the module may declare its own.
const opening =
  '({ exports: __vite_ssr_exports__, import: __vite_ssr_import__, dynamicImport: __vite_ssr_dynamic_import__, ' +
  'exportAll: __vite_ssr_exportAll__, meta: __vite_ssr_import_meta__, ' +
  "commonjs: { module, exports, require, __filename, __dirname } }) => (async function () { 'use strict';\n"

/** Compiles a module to a function that runs it on this thread. */
export async function compileToFunction(unit: Unit): Promise<(scope: ModuleScope) => Promise<void>> {
  const compiled = await compile(unit, true)
  const { moduleRunnerTransformSync } = loadOxc()
  const linked = moduleRunnerTransformSync('module.js', compiled.code.replace(/^#!/, '//'), { sourcemap: true })
  if (linked.errors[0]) throw new SyntaxError(`${unit.name}: ${linked.errors[0].message}`)
  const remap = require('@jridgewell/remapping') as typeof import('@jridgewell/remapping').default
  const { mappings, names } = remap([linked.map, compiled.map] as SourceMapInput[], () => null)
  const map = { version: 3, sources: [unit.key], names, mappings: `;${mappings}` }
  const source = withInlineMap({ code: `${opening}${linked.code}\n})()\n//# sourceURL=${unit.key}`, map })
  // biome-ignore lint/security/noGlobalEval: Node reads source maps from `eval`, but not from node:vm.
  const evaluate = eval
  return evaluate(source)
}
