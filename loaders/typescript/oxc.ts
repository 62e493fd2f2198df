// Takes the types out of a module with oxc, which sees one file at a time.
import type { Export, Import } from 'es-module-lexer'
import type { Node } from 'oxc-parser'
import type { TransformOptions, TransformResult } from 'oxc-transform'
import { lexModule, orNothing } from '../../src/loader/index.ts'
import { runOxc } from './isolation.ts'
import { mayHaveRareSyntax } from './rare-words.ts'
import { nodesIn, parse } from './syntax.ts'
import { type Output, syntaxError, type Unit } from './unit.ts'

/** The `import` and `export` statements of JavaScript, which are those that run. */
export interface Links {
  readonly imports: readonly Import[]
  readonly exports: readonly Export[]
  readonly hasModuleSyntax: boolean
}

export interface Stripped extends Output {
  /** Found on first use, which an ordinary ES module never comes to. */
  links(): Links
  rareSyntax(): Promise<RareSyntax>
}

export function linksOf(code: string): Links {
  // Spares a small script the start of the lexer.
  if (!code.includes('import') && !code.includes('export')) return { imports: [], exports: [], hasModuleSyntax: false }
  // The lexer gives up on deep nesting, which an engine may still run.
  const [imports = [], exports = [], , hasModuleSyntax = true] = orNothing(() => lexModule(code)) ?? []
  return { imports, exports, hasModuleSyntax }
}

export function oxcOptions({ language, settings }: Unit): TransformOptions {
  const { options, isClassicJsx, definesFields, keepsImports } = settings
  const { jsxFactory: pragma = 'React.createElement', jsxFragmentFactory: pragmaFrag = 'React.Fragment' } = options
  const development = options.jsx === 'react-jsxdev'
  return {
    lang: language,
    // The newest that every engine runs.
    target: 'es2024',
    assumptions: { setPublicClassFields: !definesFields },
    // Otherwise a tag would get `<\/script` for `</script`. This takes a helper, and so leaves the file to tsc.
    plugins: { taggedTemplateEscape: true },
    typescript: {
      onlyRemoveTypeImports: keepsImports,
      removeClassFieldsWithoutInitializer: !definesFields,
      // They are compiled all the same, with a warning that tells of them.
      allowNamespaces: false,
      ...(isClassicJsx && { jsxPragma: pragma, jsxPragmaFrag: pragmaFrag }),
    },
    jsx: isClassicJsx
      ? { runtime: 'classic', pragma, pragmaFrag, throwIfNamespace: false }
      : { importSource: options.jsxImportSource ?? 'react', development, throwIfNamespace: false },
  }
}

export const faultOf = ({ errors }: TransformResult) => errors.find(({ severity }) => severity === 'Error')

interface Reading {
  /** If not, the text's own syntax says whether it is read as a module. */
  readonly isModule?: boolean
  readonly sourcemap?: boolean
}

export async function strip(unit: Unit, { isModule = false, sourcemap = false }: Reading = {}): Promise<Stripped> {
  const run = (text: string, sourceType: TransformOptions['sourceType'] = isModule ? 'module' : 'unambiguous') =>
    runOxc('transform', { ...unit, text }, { ...oxcOptions(unit), sourceType, sourcemap })
  // In JSX, what looks like a doc comment may be a pragma or text.
  let text = unit.language === 'ts' ? withoutDocComments(unit.text, sourcemap) : unit.text
  let result = await run(text)
  if (text !== unit.text && (faultOf(result) || markInString.test(result.code))) {
    text = unit.text
    result = await run(text)
  }
  const fault = faultOf(result)
  // CommonJS may `return` at the top level.
  if (fault && !isModule) result = await run(text, 'commonjs')
  const { code, map, errors, helpersUsed } = result
  // oxc counts in bytes.
  const bytes = Buffer.from(errors.length > 0 ? text : '')
  if (fault && faultOf(result)) {
    const { message, helpMessage, labels } = fault
    const offset = bytes.toString('utf8', 0, labels[0]?.start ?? 0).length
    throw syntaxError(unit, helpMessage ? `${message}. ${helpMessage}` : message, offset)
  }
  const needsHelpers = Object.keys(helpersUsed).length > 0
  // Its only warnings are about namespaces.
  const namespaces = errors.map(({ labels: [label] }) => bytes.toString('utf8', label?.start, label?.end))
  let links: Links | undefined
  let rare: Promise<RareSyntax> | undefined
  return {
    code,
    map,
    links: () => (links ??= linksOf(code)),
    rareSyntax: () => (rare ??= rareSyntaxOf({ ...unit, text }, needsHelpers, namespaces)),
  }
}

/** It starts with a space that oxc drops from code. If that is in the output, the comment was part of a string. */
const emptyComment = '\v/**/'
const markInString = /(?:\v|\\v)\/\*\*\//

/** Doc comments are most of some libraries, and oxc would copy them for the cache, the bus and the engine to carry. */
function withoutDocComments(text: string, keepsLines: boolean): string {
  let lean = ''
  let start = 0
  for (let at = text.indexOf('/**'); at !== -1; at = text.indexOf('/**', at + 1)) {
    const end = text.indexOf('*/', at + 2) + 2
    if (end === 1) break
    let before = at - 1
    while (text[before] === ' ' || text[before] === '\t') before--
    // With its lines to itself, it moves no column.
    const isAlone = (before < 0 || text[before] === '\n') && (text[end] === '\n' || text[end] === '\r')
    if (isAlone) {
      const lines = keepsLines ? text.slice(at, end).replace(/.+/g, '') : ''
      lean += text.slice(start, at) + lines + emptyComment
      start = end
    }
    at = end - 1
  }
  return lean + text.slice(start)
}

export interface RareSyntax {
  /** Whether oxc leaves any of it as it is, or gives it another meaning than tsc does. */
  readonly needsTsc: boolean
  /** Whether it has `import x = require()` or `export =`, which cannot be told from CommonJS afterwards. */
  readonly hasEquals: boolean
  readonly hasConstEnum: boolean
}

async function rareSyntaxOf(unit: Unit, needsHelpers: boolean, namespaces: readonly string[]): Promise<RareSyntax> {
  const nodes = mayHaveRareSyntax(unit.text) ? nodesIn((await parse(unit, unit.language)).program) : []
  return {
    needsTsc: needsHelpers || nodes.some(needsTsc) || (await leaveCode(unit, namespaces)),
    hasEquals: nodes.some(({ type }) => type === 'TSExportAssignment' || type === 'TSExternalModuleReference'),
    hasConstEnum: nodes.some((node) => node.type === 'TSEnumDeclaration' && node.const),
  }
}

function needsTsc(node: Node): boolean {
  switch (node.type) {
    case 'Decorator':
    case 'AccessorProperty':
    case 'TSExportAssignment':
      return true
    case 'TSEnumDeclaration':
      return node.const || node.declare || !node.body.members.every(({ initializer }) => isLiteral(initializer))
    case 'TSImportEqualsDeclaration':
      return node.moduleReference.type !== 'TSExternalModuleReference'
    case 'ImportDeclaration':
    case 'ExportNamedDeclaration':
      // tsc drops `import {} from`. An import that names nothing has no braces, and so ends where its specifier does.
      return node.source !== null && node.specifiers.length === 0 && node.source.start - node.start > 'import '.length
    default:
      return false
  }
}

function isLiteral(node: Node | null): boolean {
  if (node?.type === 'UnaryExpression') return node.argument.type === 'Literal'
  if (node?.type === 'BinaryExpression') return node.left.type === 'Literal' && node.right.type === 'Literal'
  return node === null || node.type === 'Literal'
}

/** Most namespaces hold only types, so that nothing is left of them. */
async function leaveCode(unit: Unit, namespaces: readonly string[]): Promise<boolean> {
  if (namespaces.length === 0) return false
  const result = await runOxc('transform', { ...unit, text: namespaces.join('\n') }, { lang: unit.language })
  return result.code !== '' || faultOf(result) !== undefined
}
