// Takes the types out of a module with TypeScript's own compiler. It is many times slower than oxc, but it can be told
// about other files, and what it writes is by definition what tsc means.
import type * as TS from 'typescript6'
import { Declarations } from './declarations.ts'
import type { Imported, Looks } from './imports.ts'
import { runApart } from './isolation.ts'
import { Tsc, type TscJob } from './tsc-calls.ts'
import type { Output, Unit } from './unit.ts'

/** `doubtful` are the imports that may be types or `const enum`s. The output keeps `import` and `export`. */
export async function stripWithTsc(
  unit: Unit,
  doubtful: readonly Imported[],
  looks: Looks,
  withMap: boolean,
): Promise<Output> {
  const job = Tsc.use((tsc): TscJob => {
    const { path = '/module', language } = unit
    // The extension chooses the grammar, and must not choose a format. The statement keeps names from being globals.
    const root = tsc.fileOf(path.endsWith(`.${language}`) ? path : `${path}.${language}`, `${unit.text}\nexport {}`)
    const declarations = new Declarations(tsc, looks, root, unit.key, unit.settings.options)
    declarations.gather(doubtful)
    const files = [...declarations.files].map(([{ fileName, text }, links]) => ({ name: fileName, text, links }))
    // An importer in JavaScript needs a `const enum`'s object. But tsc would then export one that is only declared, too.
    const options = { ...optionsFor(tsc.ts, unit, withMap), preserveConstEnums: !declarations.hasAmbientEnum }
    return { call: 'emit', name: unit.name, files, options }
  })
  // Parsing is safe, but a few lines of types or constants can have the checker fill any heap.
  return unit.isUntrusted ? (runApart(job) as Promise<Output>) : Tsc.use((tsc) => tsc.emit(job))
}

function optionsFor(ts: typeof TS, { settings }: Unit, sourceMap: boolean): TS.CompilerOptions {
  const { experimentalDecorators, emitDecoratorMetadata, isolatedModules } = settings.options
  const { jsx, jsxFactory, jsxFragmentFactory, jsxImportSource } = settings.options
  const automaticJsx = jsx === 'react-jsxdev' ? ts.JsxEmit.ReactJSXDev : ts.JsxEmit.ReactJSX
  return {
    // The newest that has decorators and `using` compiled.
    target: ts.ScriptTarget.ES2024,
    module: ts.ModuleKind.Preserve,
    useDefineForClassFields: settings.definesFields,
    verbatimModuleSyntax: settings.keepsImports,
    strictNullChecks: settings.checksNull,
    jsx: settings.isClassicJsx ? ts.JsxEmit.React : automaticJsx,
    ...{ experimentalDecorators, emitDecoratorMetadata, isolatedModules },
    ...(settings.isClassicJsx ? { jsxFactory, jsxFragmentFactory } : { jsxImportSource }),
    allowJs: true,
    noCheck: true,
    noLib: true,
    noResolve: true,
    types: [],
    outDir: '/loadline/output',
    sourceMap,
  } as TS.CompilerOptions
}
