import { compileWithEsbuild } from './esbuild.ts'
import { compileWithOxc } from './oxc.ts'
import type { Output, Unit } from './unit.ts'

// These look at oxc's output, which has one statement on a line. A match inside a string only costs time.
const standardDecorator = /@(?<!\* @)(?:(?<=^\t*(?:export (?:default )?)?@)[\w$(]|[\w$(].* class\b)/m
const autoAccessor = /accessor (?<=^\t+(?:static )?accessor )/m
const moduleSyntax = /^(?:import|export)\b|\bimport\.meta\b/m
const namespaceName = /\b(?:namespace|module)\s+([\w$]+)[\w$.]*\s*\{/g

/** In oxc's output, one block of a namespace cannot see what another exports. */
function mergesNamespaces({ text }: Unit, code: string): boolean {
  if (!code.includes(' = {}));')) return false
  const names = Array.from(text.matchAll(namespaceName), (match) => match[1])
  return new Set(names).size < names.length
}

const importEquals = /\bimport\s+([\w$]+)\s*=\s*require\b/g

/** An ES module has no `require`. The default export of a CommonJS module is the same value. */
function replaceImportEquals({ text, isCommonjs }: Unit, output: Output): Output {
  if (isCommonjs || !output.code.includes(' = require(')) return output
  const names = new Set(Array.from(text.matchAll(importEquals), (match) => match[1]))
  const code = output.code.replace(/^(export )?const ([\w$]+) = require\((".*")\);$/gm, (line, exported, name, from) =>
    names.has(name) ? `import ${name} from ${from};${exported ? ` export { ${name} };` : ''}` : line,
  )
  return { code, map: output.map }
}

/** Compiles with oxc, which is several times faster, and turns to esbuild for what oxc cannot do. */
async function transform(unit: Unit, withMap: boolean): Promise<Output> {
  const output = await compileWithOxc(unit, withMap)
  const { code, hasMetadata } = output
  const hasHardNamespace = output.hasMutableNamespace || mergesNamespaces(unit, code)
  const convertsModule = unit.isCommonjs && moduleSyntax.test(code)
  const needsEsbuild =
    hasHardNamespace ||
    convertsModule ||
    (!unit.options.experimentalDecorators && (standardDecorator.test(code) || autoAccessor.test(code)))
  if (!needsEsbuild) return output
  // What is written as an ES module stays strict.
  const settled = convertsModule ? { ...unit, options: { ...unit.options, alwaysStrict: true } } : unit
  if (!hasMetadata) return compileWithEsbuild(settled, withMap)
  // Only oxc emits decorator metadata, so esbuild has to go on from its output.
  if (!hasHardNamespace) return compileWithEsbuild(settled, withMap, output)
  throw new Error(
    `${unit.name} needs emitDecoratorMetadata and has a namespace that is merged or exports a variable. ` +
      'Move the namespace to a file without decorators.',
  )
}

export async function compile(unit: Unit, withMap: boolean): Promise<Output> {
  return replaceImportEquals(unit, await transform(unit, withMap))
}
