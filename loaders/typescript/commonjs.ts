// Turns `import` and `export` into the CommonJS that tsc writes. No fast compiler does: they hoist imports, rename
// classes, or make exports that a test cannot replace.
import type {
  ExportAllDeclaration,
  ExportDefaultDeclaration,
  ExportNamedDeclaration,
  ImportDeclaration,
  Node,
} from 'oxc-parser'
import { member, nameOf, type Rewrite } from './rewrite.ts'
import { declaredBy } from './syntax.ts'
import type { Unit } from './unit.ts'
import { commonjsNames, type Reference } from './usage.ts'

export class CommonjsConversion {
  readonly #rewrite: Rewrite
  readonly #unit: Unit
  readonly #isModule: boolean
  /** What stands for `exports`, which is another name if a function has one of its own. */
  readonly #exports: string
  /** By local name: the expression that is read in its place. */
  readonly #redirects = new Map<string, string>()
  /** Where an exported variable is declared. It is not among the exports until all of that has run. */
  readonly #patterns = new Map<string, Node>()
  /** By local name: the names that it is exported under. */
  readonly #exported = new Map<string, string[]>()
  /** The new names of declarations that would clash with the parameters of a CommonJS module. */
  readonly #renamed = new Map<string, string>()
  /** The local names that have a statement which exports them, and those among them that are hoisted functions. */
  readonly #published = new Set<string>()
  readonly #functions = new Set<string>()
  /** In the order of their statements: each export's name, and the local name that gives it a value. */
  readonly #names = new Map<string, string | undefined>()

  /** `isModule`: the source is one for tsc, even if no `import` or `export` is left of it. */
  constructor(rewrite: Rewrite, unit: Unit, isModule: boolean) {
    this.#rewrite = rewrite
    this.#unit = unit
    this.#isModule = isModule
    this.#exports = isModule && rewrite.usage.innerNames.has('exports') ? rewrite.newName('exports') : 'exports'
  }

  run(): void {
    const rewrite = this.#rewrite
    const { body } = rewrite.program
    for (const name of this.#isModule ? commonjsNames : []) {
      if (rewrite.usage.topNames.has(name)) this.#renamed.set(name, rewrite.newName(name))
    }
    for (const statement of body) this.#noteExports(statement)
    for (const statement of body) this.#convertStatement(statement)
    for (const local of this.#exported.keys()) {
      // A `var` inside a block is left.
      if (!this.#published.has(local)) rewrite.text.append(`\n${this.#publishing(local)}`)
    }
    for (const reference of rewrite.usage.references) this.#convertReference(reference)
    this.#convertExpressions()
    this.#writePrologue()
  }

  #noteExports(statement: Node): void {
    if (statement.type === 'ExportAllDeclaration' && statement.exported)
      this.#note(undefined, nameOf(statement.exported))
    if (statement.type !== 'ExportNamedDeclaration') return
    const { source, declaration, specifiers } = statement
    for (const { local, exported } of specifiers) this.#note(source ? undefined : nameOf(local), nameOf(exported))
    for (const name of declaredBy(declaration)) this.#note(name, name)
    for (const { id } of declaration?.type === 'VariableDeclaration' ? declaration.declarations : []) {
      for (const name of declaredBy(id)) {
        // The module too reads such a variable from its exports, and so sees what a test puts there.
        this.#redirects.set(name, member(this.#exports, name))
        this.#patterns.set(name, id)
      }
    }
  }

  #note(local: string | undefined, name: string): void {
    this.#names.set(name, local)
    if (local !== undefined) this.#exported.set(local, [...(this.#exported.get(local) ?? []), name])
  }

  #convertStatement(statement: Node): void {
    const rewrite = this.#rewrite
    if (statement.type === 'ImportDeclaration') rewrite.replace(statement, this.#importing(statement))
    else if (statement.type === 'ExportAllDeclaration') rewrite.replace(statement, this.#exportingAll(statement))
    else if (statement.type === 'ExportDefaultDeclaration') this.#convertDefault(statement)
    else if (statement.type !== 'ExportNamedDeclaration') this.#exportDeclared(statement)
    else if (!statement.declaration) rewrite.replace(statement, this.#reexporting(statement))
    else {
      rewrite.text.remove(statement.start, statement.declaration.start)
      this.#exportDeclared(statement.declaration)
    }
  }

  #exportingAll(statement: ExportAllDeclaration): string {
    const all = this.#requiring(statement)
    if (!statement.exported) return `${this.#rewrite.helper('exportStar')}(${all}, exports);`
    const name = nameOf(statement.exported)
    return `${member('exports', name)} = ${this.#asNamespace(all)};`
  }

  #requiring({ source, attributes }: Pick<ExportNamedDeclaration, 'source' | 'attributes'>): string {
    const type = attributes.find(({ value }) => value.value !== 'json')?.value.value
    if (type !== undefined) {
      throw new TypeError(`${this.#unit.name} is CommonJS, which can import as '${type}' only with import().`)
    }
    return `require(${JSON.stringify(source?.value)})`
  }

  #asNamespace(all: string): string {
    return this.#unit.settings.hasInterop ? `${this.#rewrite.helper('importStar')}(${all})` : all
  }

  #withDefault(all: string): string {
    return `${this.#rewrite.helper(this.#unit.settings.hasInterop ? 'importDefault' : 'readDefault')}(${all})`
  }

  #importing(statement: ImportDeclaration): string {
    const rewrite = this.#rewrite
    if (statement.specifiers.length === 0) return `${this.#requiring(statement)};`
    const all = rewrite.nameFor(statement.source.value)
    let code = `const ${all} = ${this.#requiring(statement)};`
    for (const specifier of statement.specifiers) {
      const { name: local } = specifier.local
      const name = specifier.type === 'ImportSpecifier' ? nameOf(specifier.imported) : 'default'
      if (specifier.type === 'ImportNamespaceSpecifier') {
        const namespace = this.#localOf(local)
        code += ` const ${namespace} = ${this.#asNamespace(all)};${this.#publishing(local)}`
        continue
      }
      const holder = name === 'default' ? rewrite.nameFor(statement.source.value) : all
      if (holder !== all) code += ` const ${holder} = ${this.#withDefault(all)};`
      const value = member(holder, name)
      this.#redirects.set(local, value)
      this.#published.add(local)
      for (const exported of this.#exported.get(local) ?? []) code += ` ${this.#getter(exported, value)}`
    }
    return code
  }

  #reexporting(statement: ExportNamedDeclaration): string {
    if (!statement.source) return ''
    const all = this.#rewrite.nameFor(statement.source.value)
    const getters = statement.specifiers.map(({ local, exported }) => {
      const name = nameOf(local)
      return this.#getter(nameOf(exported), member(name === 'default' ? this.#withDefault(all) : all, name))
    })
    return `var ${all} = ${this.#requiring(statement)}; ${getters.join(' ')}`
  }

  /** In the form that cjs-module-lexer knows, so that an ES module can import the name. */
  #getter(name: string, value: string): string {
    return `${this.#defining(name)}{ enumerable: true, get: function () { return ${value}; } });`
  }

  #defining(name: string): string {
    const object = this.#rewrite.usage.topNames.has('Object') ? 'globalThis.Object' : 'Object'
    return `${object}.defineProperty(exports, ${JSON.stringify(name)}, `
  }

  #convertDefault({ start, declaration }: ExportDefaultDeclaration): void {
    const rewrite = this.#rewrite
    const keywords = { start, end: start + 'export default'.length }
    if (declaration.type !== 'FunctionDeclaration' && declaration.type !== 'ClassDeclaration') {
      rewrite.replace(keywords, 'exports.default =')
      return
    }
    rewrite.replace(keywords, '')
    const name = declaration.id?.name ?? rewrite.newName('default')
    const head = declaration.type === 'ClassDeclaration' ? 'class'.length : rewrite.sourceOf(declaration).indexOf('(')
    if (!declaration.id) rewrite.text.appendLeft(declaration.start + head, ` ${name}`)
    this.#note(name, 'default')
    if (declaration.type === 'ClassDeclaration') this.#names.delete('default')
    this.#exportDeclared(declaration, [name])
  }

  /** Has each name of a statement exported as soon as it has its value. */
  #exportDeclared(statement: Node, names = declaredBy(statement)): void {
    const { text } = this.#rewrite
    const publishing = (locals: string[]) => locals.map((local) => this.#publishing(local)).join('')
    if (statement.type === 'FunctionDeclaration') {
      const [name = ''] = names
      this.#functions.add(name)
      this.#published.add(name)
    } else if (statement.type !== 'VariableDeclaration') text.appendLeft(statement.end, publishing(names))
    else {
      for (const [index, declarator] of statement.declarations.entries()) {
        const published = publishing(declaredBy(declarator))
        const next = statement.declarations[index + 1]
        if (!published || !declarator.init) continue
        if (next) this.#rewrite.replace({ start: declarator.end, end: next.start }, `;${published} ${statement.kind} `)
        else text.appendLeft(statement.end, published)
      }
    }
  }

  #publishing(local: string): string {
    if (!this.#exported.has(local)) return ''
    this.#published.add(local)
    return ` ${this.#assigning(local)}${this.#localOf(local)};`
  }

  /** What comes before a value, to give it to each export of `local`, `except` one that is written already. */
  #assigning(local: string, except?: string): string {
    const targets = (this.#exported.get(local) ?? []).map((name) => member(this.#exports, name))
    return targets.map((target) => (target === except ? '' : `${target} = `)).join('')
  }

  #localOf(name: string): string {
    return this.#renamed.get(name) ?? name
  }

  #convertReference(reference: Reference): void {
    const rewrite = this.#rewrite
    const { node, parent, role } = reference
    const { name } = node
    const local = this.#localOf(name)
    const pattern = this.#patterns.get(name)
    const isOwn =
      role === 'declare' || (pattern !== undefined && node.start >= pattern.start && node.end <= pattern.end)
    const value = isOwn ? local : (this.#redirects.get(name) ?? local)
    const assigning = role === 'write' ? this.#assigning(name, value) : ''
    if (assigning && parent.type !== 'AssignmentExpression') {
      // `++`, patterns and loops all take a property where they take a name.
      const accessors = `{ get value() { return ${value} }, set value(_${name}) { ${assigning}${value} = _${name} } }`
      rewrite.redirect(reference, `${rewrite.lazy(`__live_${name}`, accessors)}.value`)
    } else if (assigning || value !== name) rewrite.redirect(reference, assigning + value)
  }

  #convertExpressions(): void {
    const rewrite = this.#rewrite
    const { settings, key } = this.#unit
    for (const meta of rewrite.usage.metas) {
      rewrite.replace(meta, rewrite.lazy('__importMeta', `${rewrite.helper('metaOf')}(${JSON.stringify(key)}, module)`))
    }
    for (const node of rewrite.usage.dynamicImports) {
      if (node.options || node.phase) continue
      if (settings.followsNode || !settings.prefersCommonjs) {
        rewrite.text.appendLeft(node.end, `.then(${rewrite.helper(settings.followsNode ? 'asOnNode' : 'unwrap')})`)
        continue
      }
      const adapt = `(all) => ${this.#asNamespace('all')}`
      const load = `(name) => ${rewrite.helper('requireLater')}(name, require, ${adapt}, (name) => import(name))`
      rewrite.replace({ start: node.start, end: node.start + 'import'.length }, rewrite.lazy('__import', load))
    }
  }

  #writePrologue(): void {
    const statements = this.#isModule || this.#unit.settings.isAlwaysStrict ? ['"use strict";'] : []
    if (this.#isModule) statements.push(`${this.#defining('__esModule')}{ value: true });`)
    if (this.#exports !== 'exports') statements.push(`const ${this.#exports} = exports;`)
    // An importer in a cycle finds each name there, and functions ready.
    const functions: string[] = []
    for (const [name, local = ''] of this.#names) {
      if (this.#functions.has(local)) functions.push(`${member('exports', name)} = ${this.#localOf(local)};`)
      else statements.push(`${member('exports', name)} = void 0;`)
    }
    this.#rewrite.prepend([...statements, ...functions].join(' '))
  }
}
