// What is learned from a module's text before any engine sees it.
import { getOrInsert } from '../system/maps.ts'
import type { Content } from './frames.ts'
import type { ModuleRequest } from './messages.ts'

const decoder = new TextDecoder()

/** Without a byte order mark, which engines trip over before a hashbang. */
export const textOf = (content: Content | undefined): string =>
  typeof content === 'string' ? content.replace(/^\ufeff/, '') : decoder.decode(content)

let lexer: typeof import('es-module-lexer') | undefined

/** A module's imports and exports, and last whether it has any module syntax. Throws for text that it cannot read. */
export function lexModule(source: string): ReturnType<NonNullable<typeof lexer>['parse']> {
  lexer ??= require('es-module-lexer') as typeof import('es-module-lexer')
  return lexer.parse(source)
}

export const exportedNames = (source: string): string[] =>
  lexModule(source)[1].flatMap((one) => ('name' in one ? one.name : []))

/** Spares a program with no imports the start of the lexer. */
export const mayImport = /\b(?:import|from)\s*["'{*/]|\bimport\s/

/** The static imports of an ES module, in source order. */
export function staticImports(referrer: string, source: string): ModuleRequest[] {
  if (!mayImport.test(source)) return []
  const requests: ModuleRequest[] = []
  for (const found of lexModule(source)[0]) {
    if (found.type !== 'static' && found.type !== 'reexport-star') continue
    const attributes = found.attributes ? Object.fromEntries(found.attributes) : undefined
    requests.push({ referrer, specifier: found.specifier, attributes })
  }
  return requests
}

/** By specifier, the names that a module imports or exports again. Throws for text that is no module. */
export function importedNames(source: string): Map<unknown, string[]> {
  const { parse } = require('acorn') as typeof import('acorn')
  const imports = new Map<unknown, string[]>()
  for (const statement of parse(source, { ecmaVersion: 'latest', sourceType: 'module' }).body) {
    if (statement.type !== 'ImportDeclaration' && statement.type !== 'ExportNamedDeclaration') continue
    const names = getOrInsert(imports, statement.source?.value, () => [])
    for (const part of statement.specifiers) {
      if (part.type === 'ImportDefaultSpecifier') names.push('default')
      const name = part.type === 'ImportSpecifier' ? part.imported : part.type === 'ExportSpecifier' && part.local
      if (name) names.push(String(name.type === 'Identifier' ? name.name : name.value))
    }
  }
  return imports
}

/** One step back from a body towards its original: a source map as JSON, or the URL that a comment gives for one. */
export type MapLayer = { json: string } | { url: string }

const mapMarker = 'sourceMappingURL='
const mapComment = /^\/[/*][#@] sourceMappingURL=([^\s*'"`]+)[ \t]*(?:\*\/)?/
const lineOfComment = /^\s*(?:\/\/[^'"`]*|\/\*[^'"`*]*\*\/\s*)?$/

/**
 * The URL of a module's source map, by ECMA-426's rule for tools that do not parse: only comments may follow its
 * comment, and none of them may hold a quote, which could end a string that the comment is a part of.
 */
export function sourceMapUrl(source: string): string | undefined {
  const at = source.lastIndexOf(mapMarker) - '//# '.length
  const [comment, url] = (at >= 0 && mapComment.exec(source.slice(at))) || []
  const rest = comment ? source.slice(at + comment.length).split('\n') : []
  return rest.every((line) => lineOfComment.test(line)) ? url : undefined
}

const literalRequire = /(?<![\w$.])require\(\s*('[^'\\\n]*'|"[^"\\\n]*")\s*\)/g

/**
 * The `require` calls with a literal name that stand outside all brackets. The lexer knows only imports, so whatever
 * looks like such a call is written as one, and it then tells which are code, and at the top level.
 */
export function topLevelRequires(referrer: string, source: string): ModuleRequest[] {
  if (!source.includes('require(')) return []
  const asImports = source.replace(literalRequire, ';import $1;')
  return staticImports(referrer, asImports).map((request) => ({ ...request, kind: 'require' }))
}
