// Lets an ES module do what it could have done as CommonJS: use that format's names, and import from it whatever it has.
// A package with no "type" so behaves as it does under tsx, while its files link, await and form cycles as ES modules.
import type { ExportNamedDeclaration, ImportDeclaration } from 'oxc-parser'
import { member, nameOf, type Rewrite } from './rewrite.ts'

/** How a CommonJS module is imported. */
export interface Interop {
  /** Whether it is TypeScript or JSX, whose default export may be its own `export default`. */
  readonly isCompiled: boolean
  /** Whether the mark `__esModule` decides what its default export is. */
  readonly heedsMark: boolean
}

export function lendNames(rewrite: Rewrite, names: readonly string[]): void {
  for (const reference of rewrite.usage.globals(names)) {
    const all = rewrite.lazy('__commonjs', `${rewrite.helper('commonjsOf')}(import.meta)`)
    rewrite.redirect(reference, `${all}.${reference.node.name}`)
  }
}

/** `interops` is by specifier. A name is read from `module.exports` at each use, so it is live, and need not be found first. */
export function importFromCommonjs(rewrite: Rewrite, interops: ReadonlyMap<string, Interop>): void {
  const { body } = rewrite.program
  const lists = body.flatMap((node) => (node.type === 'ExportNamedDeclaration' && !node.source ? node.specifiers : []))
  const exported = new Set(lists.map(({ local }) => nameOf(local)))
  const redirects = new Map<string, string>()

  function convert(statement: ImportDeclaration | ExportNamedDeclaration, specifier: string, interop: Interop): void {
    const all = rewrite.nameFor(specifier)
    const adapted = (helper: 'importStar' | 'importDefault'): string =>
      rewrite.lazy(`__${helper}_${all}`, `${rewrite.helper(helper)}(${all})`)
    const expressionOf = (name: string): string =>
      name !== 'default' ? member(all, name) : interop.heedsMark ? `${adapted('importDefault')}.default` : all
    let code = `import ${interop.isCompiled ? `{ "module.exports" as ${all} }` : all} from ${JSON.stringify(specifier)};`
    for (const part of statement.specifiers) {
      const local = nameOf(part.local)
      if (part.type === 'ExportSpecifier') {
        const copy = rewrite.newName(all)
        rewrite.prepend(`const ${copy} = ${expressionOf(local)};`)
        code += ` export { ${copy} as ${rewrite.sourceOf(part.exported)} };`
      } else if (part.type === 'ImportNamespaceSpecifier' && !interop.heedsMark) {
        code += ` import * as ${local} from ${JSON.stringify(specifier)};`
      } else {
        const name = part.type === 'ImportSpecifier' ? nameOf(part.imported) : 'default'
        const value = part.type === 'ImportNamespaceSpecifier' ? adapted('importStar') : expressionOf(name)
        redirects.set(local, value)
        if (exported.has(local)) rewrite.prepend(`const ${local} = ${value};`)
      }
    }
    rewrite.replace(statement, code)
  }

  for (const statement of body) {
    if (statement.type !== 'ImportDeclaration' && statement.type !== 'ExportNamedDeclaration') continue
    const specifier = statement.source?.value ?? ''
    const interop = interops.get(specifier)
    if (interop && statement.attributes.length === 0) convert(statement, specifier, interop)
  }
  for (const reference of rewrite.usage.references) {
    const value = redirects.get(reference.node.name)
    if (value !== undefined) rewrite.redirect(reference, value)
  }
  for (const { source, end } of rewrite.usage.dynamicImports) {
    const interop = interops.get(source.type === 'Literal' ? String(source.value) : computed)
    if (interop) rewrite.text.appendLeft(end, `.then(${rewrite.helper(interop.heedsMark ? 'unwrap' : 'asOnNode')})`)
  }
}

/** Stands in `interops` for each specifier that is known only when the module runs. */
export const computed = '\0'
