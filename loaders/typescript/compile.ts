import { compileWithEsbuild } from './esbuild.ts'
import { compileWithOxc } from './oxc.ts'
import type { Output, Unit } from './unit.ts'

// These look at oxc's output, which has one statement on a line. A match inside a string only costs time.
const standardDecorator =
  /^\t*(?:(?:export (?:default )?)?@[\w$(]|(?:static )?accessor [\w$#["])|[ (]@[\w$(].* class\b/m
const moduleSyntax = /^(?:import|export)\b|\bimport\.meta\b/m
const namespaceName = /\b(?:namespace|module)\s+([\w$]+)[\w$.]*\s*\{/g

/** In oxc's output, one block of a namespace cannot see what another exports. */
function mergesNamespaces({ text }: Unit, code: string): boolean {
  if (!code.includes(' = {}));')) return false
  const names = Array.from(text.matchAll(namespaceName), (match) => match[1])
  return new Set(names).size < names.length
}

/** Compiles with oxc, which is several times faster, and turns to esbuild for what oxc cannot do. */
export async function compile(unit: Unit, withMap: boolean): Promise<Output> {
  const output = await compileWithOxc(unit, withMap)
  const { code, hasMetadata } = output
  const hasHardNamespace = output.hasMutableNamespace || mergesNamespaces(unit, code)
  const needsEsbuild =
    hasHardNamespace ||
    (unit.isCommonjs && moduleSyntax.test(code)) ||
    (!unit.options.experimentalDecorators && standardDecorator.test(code))
  if (!needsEsbuild) return output
  if (!hasMetadata) return compileWithEsbuild(unit, withMap)
  // Only oxc emits decorator metadata, so esbuild has to go on from its output.
  if (!hasHardNamespace) return compileWithEsbuild(unit, withMap, output)
  throw new Error(
    `${unit.name} needs emitDecoratorMetadata and has a namespace that is merged or exports a variable. ` +
      'Move the namespace to a file without decorators.',
  )
}
