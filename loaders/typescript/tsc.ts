// Takes the types out of a module with TypeScript's own compiler. It is many times slower than oxc, but it can be told
// about other files, and what it writes is by definition what tsc means.
import type * as TS from 'typescript6'
import { limits } from '../../src/loader/index.ts'
import { Declarations, type TreeOf } from './declarations.ts'
import type { Looks } from './imports.ts'
import { compilerProcess, tooMuch } from './isolation.ts'
import type { Imported } from './origins.ts'
import { Tsc, type TscJob } from './tsc-calls.ts'
import type { Output, Unit } from './unit.ts'

/** `doubtful` are the imports that may be types or `const enum`s. The output keeps `import` and `export`. */
export async function stripWithTsc(
  unit: Unit,
  doubtful: readonly Imported[],
  looks: Looks,
  withMap: boolean,
): Promise<Output> {
  const { path = '/module', language, name, guest } = unit
  // The extension chooses the grammar, and must not choose a format. The statement keeps names from being globals.
  const rootName = path.endsWith(`.${language}`) ? path : `${path}.${language}`
  const rootText = `${unit.text}\nexport {}`
  const trial = guest === undefined ? undefined : new Trial(name, guest)
  const plan = (tsc: Tsc): TscJob | undefined => {
    const treeOf: TreeOf = (name, text) => (trial?.admits(name, text) === false ? undefined : tsc.fileOf(name, text))
    const root = treeOf(rootName, rootText)
    if (!root) return undefined
    const declarations = new Declarations(tsc.ts, treeOf, looks, root, unit)
    declarations.gather(doubtful)
    const files = [...declarations.files].map(([{ fileName, text }, links]) => ({ name: fileName, text, links }))
    // An importer in JavaScript needs a `const enum`'s object. But tsc would then export one that is only declared, too.
    const options = { ...tscOptions(tsc.ts, unit, withMap), preserveConstEnums: !declarations.hasAmbientEnum }
    return { call: 'emit', name, files, options }
  }
  if (!trial) return Tsc.use((tsc) => tsc.emit(plan(tsc) as TscJob))
  let job: TscJob | undefined
  do job = Tsc.use(plan)
  while (await trial.tryNew())
  // A few lines of types or constants can have the checker fill any heap.
  return compilerProcess.run(job as TscJob, guest) as Promise<Output>
}

/** tsc's parser too can take without end, so this thread parses a guest's file only after the other process has. */
class Trial {
  readonly #name: string
  readonly #guest: string
  /** By name, the texts. */
  readonly #passed = new Map<string, string[]>()
  readonly #untried = new Map<string, string>()
  #nodes = 0

  constructor(name: string, guest: string) {
    this.#name = name
    this.#guest = guest
  }

  admits(name: string, text: string): boolean {
    if (this.#passed.get(name)?.includes(text)) return true
    if (text.length > limits.guestSource) throw tooMuch('memory')(this.#name)
    this.#untried.set(name, text)
    return false
  }

  /** False if no file was waiting. */
  async tryNew(): Promise<boolean> {
    const files = [...this.#untried].map(([name, text]) => ({ name, text }))
    this.#untried.clear()
    for (const file of files) {
      const job: TscJob = { call: 'read', name: this.#name, files: [file], options: {} }
      this.#nodes += (await compilerProcess.run(job, this.#guest)) as number
      if (this.#nodes > limits.guestNodes) throw tooMuch('memory')(this.#name)
      this.#passed.set(file.name, [...(this.#passed.get(file.name) ?? []), file.text])
    }
    return files.length > 0
  }
}

export function tscOptions(ts: typeof TS, { settings }: Unit, sourceMap: boolean): TS.CompilerOptions {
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
