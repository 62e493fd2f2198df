// The names that a module uses, with their scopes.
import type { Node, Program } from 'oxc-parser'
import { childrenOf } from './syntax.ts'

export const commonjsNames = ['exports', 'require', 'module', '__filename', '__dirname']

/** A use of a name that is global, or declared at the top level. */
export interface Reference {
  readonly node: Node & { name: string }
  readonly parent: Node
  readonly role: 'read' | 'write' | 'declare'
  /** Whether it also stands for a property's name, as in `{ name }`. */
  readonly isShorthand: boolean
  /** Whether it is outside every function. */
  readonly isEager: boolean
}

interface Scope {
  readonly outer: Scope | undefined
  readonly holdsVars: boolean
  readonly isEager: boolean
  readonly names: Set<string>
}

/** What one walk over a JavaScript module finds. */
export class Usage {
  readonly references: Reference[]
  /** The names that are declared at the top level, and those that are declared further in. */
  readonly topNames = new Set<string>()
  readonly innerNames = new Set<string>()
  readonly metas: Node[] = []
  readonly dynamicImports: (Node & { type: 'ImportExpression' })[] = []
  topLevelAwait: Node | undefined
  readonly #found: (Reference & { scope: Scope })[] = []
  readonly #shorthands = new Set<number>()
  #scope: Scope = { outer: undefined, holdsVars: true, isEager: true, names: this.topNames }

  constructor(program: Program) {
    this.#visitChildren(program)
    // Only now are all declarations known, since they are hoisted.
    this.references = this.#found.filter(({ node, scope }) => {
      for (let inner = scope; inner.outer; inner = inner.outer) if (inner.names.has(node.name)) return false
      return true
    })
  }

  /** The uses of names that nothing in the module declares. */
  globals(names: readonly string[]): Reference[] {
    return this.references.filter(({ node: { name } }) => names.includes(name) && !this.topNames.has(name))
  }

  #visitChildren(node: Node): void {
    for (const child of childrenOf(node)) this.#visit(child, node)
  }

  #visit(node: Node | null, parent: Node): void {
    if (!node) return
    if (this.#scope.isEager && awaits(node)) this.topLevelAwait ??= node
    switch (node.type) {
      case 'Identifier':
        this.#note(node, parent, 'read')
        break
      case 'MemberExpression':
        this.#visit(node.object, node)
        this.#visit(node.computed ? node.property : null, node)
        break
      case 'Property':
      case 'MethodDefinition':
        if (node.type === 'Property' && node.shorthand) this.#shorthands.add(node.start)
        this.#visitMember(node, () => this.#visit(node.value, node))
        break
      case 'PropertyDefinition':
      case 'AccessorProperty':
        this.#visitMember(node, () => this.#within('function', () => this.#visit(node.value, node)))
        break
      case 'AssignmentExpression':
        this.#visitTarget(node.left, node)
        this.#visit(node.right, node)
        break
      case 'UpdateExpression':
        this.#visitTarget(node.argument, node)
        break
      case 'VariableDeclaration':
        for (const declarator of node.declarations) {
          let scope = this.#scope
          while (node.kind === 'var' && !scope.holdsVars) scope = scope.outer as Scope
          this.#visitTarget(declarator.id, declarator, scope)
          this.#visit(declarator.init, declarator)
        }
        break
      case 'FunctionDeclaration':
      case 'FunctionExpression':
      case 'ArrowFunctionExpression':
        if (node.type === 'FunctionDeclaration') this.#visitTarget(node.id, node, this.#scope)
        this.#within('function', () => {
          if (node.type === 'FunctionExpression') this.#visitTarget(node.id, node, this.#scope)
          for (const parameter of node.params) this.#visitTarget(parameter, node, this.#scope)
          // A parameter's default does not see the variables of the body.
          this.#within('function', () => this.#visit(node.body, node))
        })
        break
      case 'ClassDeclaration':
      case 'ClassExpression':
        if (node.type === 'ClassDeclaration') this.#visitTarget(node.id, node, this.#scope)
        this.#within('block', () => {
          if (node.type === 'ClassExpression') this.#visitTarget(node.id, node, this.#scope)
          this.#visit(node.superClass, node)
          this.#visit(node.body, node)
        })
        break
      case 'CatchClause':
        this.#within('block', () => {
          this.#visitTarget(node.param, node, this.#scope)
          this.#visit(node.body, node)
        })
        break
      case 'ForInStatement':
      case 'ForOfStatement':
        this.#within('block', () => {
          this.#visitTarget(node.left, node)
          this.#visit(node.right, node)
          this.#visit(node.body, node)
        })
        break
      case 'SwitchStatement':
        this.#visit(node.discriminant, node)
        this.#within('block', () => {
          for (const clause of node.cases) this.#visit(clause, node)
        })
        break
      case 'BlockStatement':
      case 'ForStatement':
      case 'StaticBlock':
        this.#within(node.type === 'StaticBlock' ? 'function' : 'block', () => this.#visitChildren(node))
        break
      case 'LabeledStatement':
        this.#visit(node.body, node)
        break
      case 'ImportDeclaration':
        for (const { local } of node.specifiers) this.topNames.add(local.name)
        break
      case 'ExportNamedDeclaration':
        this.#visit(node.declaration, node)
        break
      case 'MetaProperty':
        if (node.meta.name === 'import') this.metas.push(node)
        break
      case 'ImportExpression':
        this.dynamicImports.push(node)
        this.#visitChildren(node)
        break
      case 'ExportAllDeclaration':
      case 'BreakStatement':
      case 'ContinueStatement':
        break
      default:
        this.#visitChildren(node)
    }
  }

  #visitMember(node: Node & { key: Node; computed: boolean }, visitValue: () => void): void {
    if (node.computed) this.#visit(node.key, node)
    visitValue()
  }

  /** What is assigned to, or with `scope`, what is declared there. */
  #visitTarget(node: Node | null, parent: Node, scope?: Scope): void {
    switch (node?.type) {
      case 'Identifier':
        scope?.names.add(node.name)
        if (scope?.outer) this.innerNames.add(node.name)
        else this.#note(node, parent, scope ? 'declare' : 'write')
        break
      case 'ArrayPattern':
      case 'ObjectPattern':
      case 'RestElement':
        for (const part of childrenOf(node)) this.#visitTarget(part, node, scope)
        break
      case 'Property':
        if (node.shorthand) this.#shorthands.add(node.start)
        this.#visitMember(node, () => this.#visitTarget(node.value, node, scope))
        break
      case 'AssignmentPattern':
        this.#visitTarget(node.left, node, scope)
        this.#visit(node.right, node)
        break
      default:
        this.#visit(node, parent)
    }
  }

  #within(kind: 'function' | 'block', visit: () => void): void {
    const outer = this.#scope
    this.#scope = {
      outer,
      holdsVars: kind === 'function',
      isEager: outer.isEager && kind === 'block',
      names: new Set(),
    }
    visit()
    this.#scope = outer
  }

  #note(node: Reference['node'], parent: Node, role: Reference['role']): void {
    const scope = this.#scope
    this.#found.push({
      node,
      parent,
      role,
      isShorthand: this.#shorthands.has(node.start),
      isEager: scope.isEager,
      scope,
    })
  }
}

const awaits = (node: Node): boolean =>
  node.type === 'AwaitExpression' ||
  (node.type === 'ForOfStatement' && node.await) ||
  (node.type === 'VariableDeclaration' && node.kind === 'await using')
