// oxc's output imports its helpers from a package that the user has not installed, and a guest could not reach.
import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

const helperImport = /^(?:import|var) ([\w$]+) (?:from |= require\()"@oxc-project\/runtime\/helpers\/(\w+)".*$/gm
const expressions = new Map<string, string>()

/** An expression whose value is the helper. */
function expressionOf(name: string): string {
  let expression = expressions.get(name)
  if (expression === undefined) {
    const runtime = dirname(require.resolve('@oxc-project/runtime/package.json'))
    const statements = readFileSync(join(runtime, 'src/helpers/esm', `${name}.js`), 'utf8')
      .replace(/^import (\w+) from "\.\/(\w+)\.js";/gm, (_, local, other) => `var ${local} = ${expressionOf(other)};`)
      .replace(/^export \{ (\w+) as default \};/m, 'return $1;')
    expression = `(() => {\n${statements}\n})()`
    expressions.set(name, expression)
  }
  return expression
}

/** Puts the helpers at the end, as hoisted functions, so that no line moves under the source map. */
export function inlineHelpers(code: string, used: Record<string, string>): string {
  if (Object.keys(used).length === 0) return code
  let declarations = ''
  const rest = code.replace(helperImport, (line, local: string, name: string) => {
    if (!(name in used)) return line
    declarations += `\nfunction ${local}(...args) { return ${expressionOf(name)}(...args) }`
    return ''
  })
  return rest + declarations
}
