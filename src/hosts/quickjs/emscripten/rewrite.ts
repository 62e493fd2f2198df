// The engine tells its host nothing of import.meta or import attributes, and cuts specifiers at a NUL. These are
// replaced in the source by text of the same length, so that no position in a stack trace moves. So is the export of
// an imported name, which it takes for another binding, and drops as ambiguous where `export *` finds both.
import type { Export, Import } from 'es-module-lexer'
import { groupBy } from '../../../system/maps.ts'
import { commonjsHead, commonjsScript, type StaticImport } from '../../../wasi/compiled.ts'
import type { Budget } from '../budget.ts'
import { lex } from '../modules/catalog.ts'

/** Imported by rewritten code, for its own `import.meta` and `import()`. */
export const selfSpecifier = 'loadline:self'

export interface Rewritten {
  source: string
  /** The real requests behind the specifiers that were put in their place. */
  aliases?: Map<string, StaticImport>
}

/** A type in JSDoc, `@type {import('x')}`, or a "with" in a sentence, is no reason to load the lexer. */
const mayUseImportSyntax = /import(?<!@\w+ \{import)\s*[.(/]|with(?<=(?:["'/]|^)[^\S\r\n]*with)\s*[{/]/m
const nul = /\\(?:0|x00|u0000|u\{0+\})|\0/
/** A string with an escape or a NUL in it, where a specifier can stand. */
const escapedSpecifier = /(?:from|import|\*\/|^)[^\S\r\n]*(?:"[^"\\\n\0]*|'[^'\\\n\0]*)[\\\0]/m

const exportList = /\bexport\s*[{/]/

const mayNeedRewriting = (source: string): boolean =>
  mayUseImportSyntax.test(source) ||
  (exportList.test(source) && source.includes('import')) ||
  (nul.test(source) && escapedSpecifier.test(source))

/** A name as long as the word `import`, that the source does not use. */
function unusedName(source: string, prefix: string): string {
  for (let count = 0; ; count++) {
    const name = prefix + count.toString(36).padStart(4, '_')
    if (!source.includes(name)) return name
  }
}

type Edit = [start: number, end: number, text: string]

const blank = (text: string): string => text.replace(/[^\r\n]/g, ' ')

function applyEdits(source: string, edits: Edit[]): string {
  let result = ''
  let done = 0
  for (const [start, end, text] of edits.sort((a, b) => a[0] - b[0])) {
    const padding = blank(source.slice(start, end)).replace(new RegExp(`^ {0,${text.length}}`), '')
    result += source.slice(done, start) + text + padding
    done = end
  }
  return result + source.slice(done)
}

function dynamicImportEdits(source: string, imports: readonly Import[], name: string): Edit[] {
  return imports.flatMap((found): Edit[] => {
    if (found.type !== 'dynamic' || found.phase) return []
    // `import()` with no argument and `new import(x)` stay as they are, and so stay syntax errors.
    if (found.start >= found.end || followsNew(source, found.importStart)) return []
    return [[found.importStart, found.importStart + name.length, name]]
  })
}

const followsNew = (source: string, at: number): boolean =>
  /(?<![\w$.#])new[ \t]+$/.test(source.slice(Math.max(0, at - 40), at))

/** From the last name of an export list to its end. */
const listEnd = /(?:[\s,]|\/\*.*?\*\/|\/\/[^\r\n]*)*\}/sy

/** Replaces each export list that has an imported name, and gives the statements that stand for those lists. */
function forwardExports(source: string, exports: readonly Export[], specifiers: Map<number, string>, edits: Edit[]) {
  const named = exports.filter((found) => found.type !== 'reexport-all')
  let statements = ''
  for (const [start, list] of groupBy(named, (found) => found.exportStart)) {
    const forwarded = list.filter((found) => found.type === 'reexport')
    // In `export { a } from`, the name is the statement's own. The engine cannot forward a name that is a string.
    const isLeft = ({ importNameStart: at }: (typeof forwarded)[number]) =>
      (at > start && at < (list.at(-1) as Export).end) || /["']/.test(source[at] ?? '')
    listEnd.lastIndex = (list.at(-1) as Export).end
    if (forwarded.length === 0 || forwarded.some(isLeft) || !listEnd.test(source)) continue
    edits.push([start, listEnd.lastIndex, ';'])
    for (const found of list) {
      const name = source.slice(found.start, found.end)
      if (found.type !== 'reexport') statements += `export{${found.localName} as ${name}};`
      else {
        const clause = found.importName === null ? `*as ${name} ` : `{${found.importName} as ${name}}`
        statements += `export${clause}from${specifiers.get(found.importIndex)};`
      }
    }
  }
  return statements
}

export function rewriteModule(source: string, budget: Budget): Rewritten {
  if (!mayNeedRewriting(source)) return { source }
  const [imports, exports] = lex(source, budget)
  const load = unusedName(source, '$i')
  const meta = unusedName(source, '$m')
  const edits = dynamicImportEdits(source, imports, load)
  const aliases = new Map<string, StaticImport>()
  /** As the engine is to see them, by the import's number. */
  const specifiers = new Map<number, string>()
  for (const [index, found] of imports.entries()) {
    if (found.type === 'dynamic') continue
    specifiers.set(index, source.slice(found.start - 1, found.end + 1))
    if (found.type === 'import-meta') {
      edits.push([found.start, found.end, followsNew(source, found.start) ? `(${meta}())` : `${meta}()`])
    } else if (found.attributesStart >= 0 || found.specifier.includes('\0')) {
      const attributes = Object.fromEntries(found.attributes ?? [])
      // A repeated attribute is left for the engine to reject.
      if (Object.keys(attributes).length < (found.attributes?.length ?? 0)) continue
      const alias = `\x01${aliases.size}`
      specifiers.set(index, `"${alias}"`)
      aliases.set(alias, [found.specifier, attributes])
      edits.push([found.start - 1, found.importEnd, `"${alias}"`])
    }
  }
  // Imports are hoisted, so this works from the end, in cycles too.
  const own = edits.length > aliases.size ? `import{load as ${load},meta as ${meta}}from"${selfSpecifier}";` : ''
  const epilogue = own + forwardExports(source, exports, specifiers, edits)
  return { source: applyEdits(source, edits) + (epilogue && `\n${epilogue}`), aliases }
}

/** After CommonJS's five variables, a sixth stands for `import()` where that is used. */
export function wrapCommonJS(source: string, budget: Budget): { head: string; source: string } {
  if (!/import\s*[(/]/.test(source)) return { head: commonjsHead(), source: commonjsScript(source) }
  const load = unusedName(source, '$i')
  const head = commonjsHead(`,${load}`)
  return {
    head,
    source: commonjsScript(applyEdits(source, dynamicImportEdits(source, lex(source, budget)[0], load)), head),
  }
}
