// Compiles a module in two steps. Its types are taken out, by oxc or else by tsc. Then its imports and exports are given
// the form that its format needs. An ordinary ES module is done after oxc.
import type { SourceMapInput } from '@jridgewell/remapping'
import { isDeclaration, keepsOwnDefault, limits } from '../../src/loader/index.ts'
import { CommonjsConversion } from './commonjs.ts'
import type { Format } from './format.ts'
import type { Looks } from './imports.ts'
import { tooDeep, tooMuch } from './isolation.ts'
import { computed, type Interop, importFromCommonjs, lendNames } from './module.ts'
import { type Imported, likeEnums, reexportsOf } from './origins.ts'
import { linksOf, type Stripped, strip } from './oxc.ts'
import { Rewrite } from './rewrite.ts'
import { parse } from './syntax.ts'
import { stripWithTsc } from './tsc.ts'
import { type Output, syntaxError, type Unit } from './unit.ts'
import { commonjsNames, Usage } from './usage.ts'

const commonjsWords = new RegExp(String.raw`\b(?:${commonjsNames.join('|')})\b`)

export async function compile(unit: Unit, format: Format, looks: Looks, withMap: boolean): Promise<Output> {
  if (isDeclaration(unit.name)) return { code: '' }
  try {
    const isModule = format === 'module'
    let stripped = await (withMap ? strip(unit, { isModule, sourcemap: true }) : looks.modules.strip(unit))
    // Only its `await` has made it one.
    if (format === 'loose' && !stripped.links().hasModuleSyntax)
      stripped = await strip(unit, { isModule: true, sourcemap: withMap })
    const { needsTsc, hasEquals } = await stripped.rareSyntax()
    const doubtful = await doubtfulImports(unit, stripped, looks)
    const plain = needsTsc || doubtful.length > 0 ? await stripWithTsc(unit, doubtful, looks, withMap) : stripped
    const rewrite = await (format === 'commonjs'
      ? asCommonjs(unit, plain, hasEquals || stripped.links().hasModuleSyntax)
      : asModule(unit, plain, format === 'loose' && unit.path !== undefined, hasEquals, looks))
    const { code, map } = rewrite?.finish(withMap) ?? plain
    // Still in pieces, which share what they repeat.
    if (unit.guest !== undefined && code.length > limits.guestOutput) throw tooMuch('memory')(unit.name)
    if (!withMap) return { code }
    const whole = rewrite ? joinMaps(map, plain.map) : map
    return { code, map: { ...whole, sources: [unit.key], sourcesContent: [unit.text] } }
  } catch (error) {
    throw error instanceof RangeError && error.message.includes('stack') ? tooDeep(unit.name) : error
  }
}

function joinMaps(...lastFirst: unknown[]): object {
  const remap = require('@jridgewell/remapping') as typeof import('@jridgewell/remapping').default
  return remap(lastFirst as SourceMapInput[], () => null)
}

/**
 * The imports that oxc has kept, though tsc might not: a type that is exported again, or a `const enum`. A file that has
 * neither form looks at no other.
 */
async function doubtfulImports({ key, settings }: Unit, stripped: Stripped, looks: Looks): Promise<Imported[]> {
  if (settings.keepsImports || !key.startsWith('file:')) return []
  const { code } = stripped
  const links = stripped.links()
  const reexports = [...reexportsOf(code, links).values()]
  // With isolatedModules, tsc does not look for `const enum`s either.
  const enums = settings.options.isolatedModules ? [] : likeEnums(code, links)
  const values = await looks.valuesAmong(key, [...reexports, ...enums])
  const doubtful = reexports.filter((suspect) => !values.has(suspect))
  for (const suspect of enums) {
    if (!values.has(suspect) && !(await looks.rulesOutEnum(key, suspect))) doubtful.push(suspect)
  }
  return doubtful
}

async function asCommonjs(unit: Unit, { code }: Output, hasModuleSyntax: boolean): Promise<Rewrite> {
  const isModule = hasModuleSyntax || unit.settings.isAlwaysModule
  const { program, errors } = await parse({ ...unit, text: code }, 'js', hasModuleSyntax ? 'module' : 'commonjs')
  const rewrite = new Rewrite(code, program)
  if (rewrite.usage.topLevelAwait || (errors.length > 0 && program.body.length === 0)) {
    const { topLevelAwait } = new Usage((await parse(unit, unit.language)).program)
    const advice = 'Top-level await needs an ES module. Name the file .mts'
    throw syntaxError(unit, topLevelAwait ? advice : String(errors[0]?.message), topLevelAwait?.start ?? 0)
  }
  new CommonjsConversion(rewrite, unit, isModule).run()
  return rewrite
}

async function asModule(
  unit: Unit,
  plain: Output,
  isLoose: boolean,
  hasEquals: boolean,
  looks: Looks,
): Promise<Rewrite | undefined> {
  const { code } = plain
  const names = isLoose && commonjsWords.test(code) ? commonjsNames : hasEquals ? ['require'] : []
  // For tsc, the default export of a CommonJS file beside an .mts file is Node's.
  const needsInterop = isLoose || (unit.settings.followsNode && unit.name.endsWith('.mts'))
  const interops = needsInterop ? await interopsOf(unit, plain, isLoose, looks) : new Map()
  if (names.length === 0 && interops.size === 0) return undefined
  const rewrite = new Rewrite(code, (await parse({ ...unit, text: code }, 'js')).program)
  lendNames(rewrite, names)
  importFromCommonjs(rewrite, interops)
  return rewrite
}

async function interopsOf(unit: Unit, plain: Output | Stripped, isLoose: boolean, looks: Looks) {
  const interops = new Map<string, Interop>()
  for (const entry of ('links' in plain ? plain.links() : linksOf(plain.code)).imports) {
    if (entry.type !== 'static' && entry.type !== 'dynamic') continue
    const specifier = entry.type === 'dynamic' && entry.glob ? undefined : entry.specifier
    if (specifier === undefined) interops.set(computed, { isCompiled: false, heedsMark: isLoose })
    const found = specifier === undefined ? undefined : looks.find(unit.key, specifier)
    if (!found || (await looks.formatOf(found)) !== 'commonjs') continue
    const isCompiled = keepsOwnDefault(found.key)
    const heedsMark = isLoose && !found.key.endsWith('.cts')
    if (isLoose || isCompiled) interops.set(specifier as string, { isCompiled, heedsMark })
  }
  return interops
}
