// Syntax trees.
import type { Node, OxcError, Program } from 'oxc-parser'
import { runOxc } from './isolation.ts'
import type { Language, Source } from './unit.ts'

/**
 * A tree costs seven times what compiling does. So callers build one only for text that has a word without which the
 * syntax in question cannot be written. Strings and comments count, and the tree gives the answer.
 */
export async function parse(
  source: Source,
  lang: Language | 'js',
  sourceType: 'module' | 'commonjs' = 'module',
): Promise<{ program: Program; errors: OxcError[] }> {
  const { program, errors } = await runOxc('parse', source, { lang, sourceType, preserveParens: false })
  return { program: JSON.parse(program).node, errors }
}

export function childrenOf(node: Node): Node[] {
  const children: Node[] = []
  for (const name in node) {
    const value = node[name as keyof Node] as unknown
    if (typeof value !== 'object' || value === null) continue
    if (!Array.isArray(value)) {
      if ('type' in value) children.push(value as Node)
    } else for (const item of value) if (item) children.push(item)
  }
  return children
}

export function nodesIn(root: Node): Node[] {
  const nodes = [root]
  // An array's iterator also visits what is added on the way.
  for (const node of nodes) for (const child of childrenOf(node)) nodes.push(child)
  return nodes
}

/** The names that a declaration or a pattern brings in. */
export function declaredBy(node: Node | null): string[] {
  switch (node?.type) {
    case 'Identifier':
      return [node.name]
    case 'VariableDeclarator':
    case 'FunctionDeclaration':
    case 'ClassDeclaration':
      return declaredBy(node.id)
    case 'Property':
      return declaredBy(node.value)
    case 'AssignmentPattern':
      return declaredBy(node.left)
    case 'VariableDeclaration':
    case 'ArrayPattern':
    case 'ObjectPattern':
    case 'RestElement':
      return childrenOf(node).flatMap(declaredBy)
    default:
      return []
  }
}
