// Says whether a module is an ES module or CommonJS. docs/typescript.md has the table.
import { dirname } from 'node:path'
import {
  type DiskStore,
  digest,
  type LoaderContext,
  type Memo,
  openDiskStore,
  type Packages,
  pathOfKey,
} from '../../src/loader/index.ts'
import type { Stripped } from './oxc.ts'
import { parse } from './syntax.ts'
import type { Unit } from './unit.ts'
import { commonjsNames, type Reference, Usage } from './usage.ts'

/** A `loose` module is an ES module that nothing declares to be one. It can also do what it could as CommonJS. */
export type Format = 'module' | 'commonjs' | 'loose'

const moduleOnlyWords = /\bawait\b|\bwith\s*[{/]/
const decidingWords = /\b(?:await|exports|require|module|__dirname|__filename)\b/

export class Formats {
  readonly #packages: Packages
  readonly #strip: (unit: Unit) => Promise<Stripped>
  readonly #store: DiskStore | undefined
  /** By key, since a module is asked for once for each of its importers. */
  readonly #declared: Memo<Format | undefined>
  readonly #read = new Map<string, { text: string; prefersCommonjs: boolean; format: Promise<Format> }>()

  constructor(context: LoaderContext, strip: (unit: Unit) => Promise<Stripped>) {
    // A warm start keeps the whole answer.
    this.#store = context.isWarm ? undefined : openDiskStore(context)
    this.#packages = context.packages
    this.#strip = strip
    this.#declared = context.disk.memo()
  }

  /** What its extension or its package says. */
  declared(key: string): Format | undefined {
    return this.#declared(key, () => {
      const path = pathOfKey(key)
      const name = path ?? key
      if (name.endsWith('.mts')) return 'module'
      if (name.endsWith('.cts')) return 'commonjs'
      const type = path && this.#packages.scopeOf(dirname(path))?.type
      return type === 'module' || type === 'commonjs' ? type : undefined
    })
  }

  /** For a module whose format nothing declares. */
  bySyntax(unit: Unit): Promise<Format> {
    const { key, text } = unit
    const { prefersCommonjs } = unit.settings
    let known = this.#read.get(key)
    if (known?.text !== text || known.prefersCommonjs !== prefersCommonjs) {
      const fallback = prefersCommonjs ? 'commonjs' : 'loose'
      const isPlain = prefersCommonjs && !moduleOnlyWords.test(text)
      // A fault in the text is reported when the body is asked for.
      const format = isPlain ? Promise.resolve<Format>(fallback) : this.#stored(unit).catch((): Format => fallback)
      known = { text, prefersCommonjs, format }
      if (unit.path !== undefined) this.#read.set(key, known)
    }
    return known.format
  }

  /** A run whose bodies are all cached still needs their formats, and should not have to load a parser for them. */
  async #stored(unit: Unit): Promise<Format> {
    if (!this.#store || unit.path === undefined) return formatOf(unit, await this.#strip(unit))
    const { prefersCommonjs, keepsImports } = unit.settings
    const name = JSON.stringify(['format', buildId, unit.language, prefersCommonjs, keepsImports, digest(unit.text)])
    const kept = this.#store.get(name)?.toString() as Format | undefined
    if (kept) return kept
    const format = await formatOf(unit, await this.#strip(unit))
    this.#store.set(name, Buffer.from(format))
    return format
  }
}

/** Reads the JavaScript that is left, where a name that only a type uses is gone. */
async function formatOf(unit: Unit, { code, links }: Stripped): Promise<Format> {
  const { imports, hasModuleSyntax } = links()
  const needsImport = imports.some(
    (entry) => entry.type === 'static' && entry.attributes?.some(([, value]) => value !== 'json'),
  )
  if (needsImport) return 'loose'
  const usual = hasModuleSyntax && !unit.settings.prefersCommonjs ? 'loose' : 'commonjs'
  if (!decidingWords.test(code)) return usual
  const { program, errors } = await parse({ ...unit, text: code }, 'js')
  // In a script, `await` may be a name.
  if (errors.length > 0 && !hasModuleSyntax) return usual
  const usage = new Usage(program)
  if (usage.topLevelAwait) return 'loose'
  // As CommonJS, it could be in no cycle with the files that it imports.
  const importsScript = imports.some((entry) => entry.type === 'static' && isRelativeScript(entry.specifier))
  const needsCommonjs = (use: Reference): boolean =>
    // Only a file can be lent CommonJS's names.
    unit.path === undefined ? !isTested(use) : isExporting(use) || (!importsScript && requiresScript(use))
  return usage.globals(commonjsNames).some(needsCommonjs) ? 'commonjs' : usual
}

const isTested = ({ parent }: Reference): boolean => parent.type === 'UnaryExpression'

const isRelativeScript = (specifier: string): boolean => specifier.startsWith('.') && !specifier.endsWith('.json')

function isExporting(use: Reference): boolean {
  const { node, parent } = use
  if (node.name === 'exports') return !isTested(use)
  if (node.name !== 'module' || parent.type !== 'MemberExpression') return false
  const { property } = parent
  return ('name' in property ? property.name : 'value' in property && property.value) === 'exports'
}

/** Only CommonJS can be required by a file that it is itself requiring. */
function requiresScript({ node, parent, isEager }: Reference): boolean {
  const [argument] = node.name === 'require' && isEager && parent.type === 'CallExpression' ? parent.arguments : []
  return argument?.type === 'Literal' && isRelativeScript(String(argument.value))
}
