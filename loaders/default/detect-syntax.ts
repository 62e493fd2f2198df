const commonjsNames = ['exports', 'require', 'module', '__filename', '__dirname']
const suspect = new RegExp(
  String.raw`\b(?:import|export|await)\b|\b(?:let|const|class)\b[^=;]{1,200}?\b(?:${commonjsNames.join('|')})\b`,
)
const moduleOnly = /^Cannot use (?:import statement|'import\.meta') outside a module|^Unexpected token 'export'/

/** Compiles without running. */
function syntaxErrorOf(source: string, parameters: string[]): string | undefined {
  const { compileFunction } = require('node:vm') as typeof import('node:vm')
  try {
    compileFunction(source, parameters)
    return undefined
  } catch (error) {
    return (error as Error).message
  }
}

/** Node's rule for a file with no declared type: it is an ES module if only that would make its syntax valid. */
export function hasModuleSyntax(text: string): boolean {
  if (!suspect.test(text)) return false
  const source = text.replace(/^\uFEFF?#!/, '//')
  const asCommonjs = syntaxErrorOf(source, commonjsNames)
  if (asCommonjs === undefined) return false
  if (moduleOnly.test(asCommonjs)) return true
  // What is left is top-level await, or a declaration of one of CommonJS's own names.
  const asModule = syntaxErrorOf(`(async () => {${source}\n})`, [])
  return asModule === undefined || moduleOnly.test(asModule)
}
