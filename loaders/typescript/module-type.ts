import { dirname } from 'node:path'
import { type LoaderContext, type Memo, type Packages, pathOfKey, types } from '../../src/loader/index.ts'

const typeOfPackage = new Map<string | undefined, string>([
  ['module', types.javascript],
  ['commonjs', types.commonjs],
])

/** Says whether a module is an ES module or CommonJS. */
export class ModuleTypes {
  readonly #packages: Packages
  /** By key, since a module is asked for once for each of its importers. */
  readonly #known: Memo<string | undefined>
  readonly #scanned = new Map<string, { text: string; prefersCommonjs: boolean; type: string }>()

  constructor({ disk, packages }: LoaderContext) {
    this.#packages = packages
    this.#known = disk.memo()
  }

  /** What its extension or its package says. */
  declared(key: string): string | undefined {
    return this.#known(key, () => {
      const path = pathOfKey(key)
      const name = path ?? key
      if (name.endsWith('.mts')) return types.javascript
      if (name.endsWith('.cts')) return types.commonjs
      return path && typeOfPackage.get(this.#packages.scopeOf(dirname(path))?.type)
    })
  }

  bySyntax(key: string, text: string, prefersCommonjs = false): string {
    let scanned = this.#scanned.get(key)
    if (scanned?.text !== text || scanned.prefersCommonjs !== prefersCommonjs) {
      scanned = { text, prefersCommonjs, type: typeBySyntax(text, prefersCommonjs) }
      this.#scanned.set(key, scanned)
    }
    return scanned.type
  }
}

const commentsAndStrings =
  /\/\/.*|\/\*[\s\S]*?\*\/|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|`[^`\\]*(?:\\[\s\S][^`\\]*)*`|\\./g
const substitutions = /\$\{[^}]*\}/g
const moduleSyntax = /(?<![.\w$])(?:import\s*[\w${*"]|export\s*[\w{*@]|await\b)/
/** Only the plain cases. Any other gets an error that says what to do. */
const topLevelAwait = /^(?:(?:export )?(?:const|let|var) [^=\n]*= *|for |[\w$.]+\()?await\b/m
const commonjsUse =
  /(?<![.\w$#])(?:(require)(?:\s*\((?!\s*\w+\??\s*:|\s*\))|\.(?:resolve|main|cache)\b)|(module)\.exports\b|(exports)\.[\w$]+\s*=(?!=)|(__dirname|__filename)\b|export\s*=)/g

/** The text without its comments and the content of its strings. */
function codeOf(text: string): string {
  return text.replace(commentsAndStrings, (found) => {
    if (found[0] === '`') return `"" ${found.match(substitutions)?.join(' ') ?? ''}`
    return found[0] === '/' ? ' ' : '""'
  })
}

/**
 * The type of a module that nothing declares one for. TypeScript is often written with `import` and run as CommonJS,
 * so a use of CommonJS's own names decides before `import` and `export` do.
 */
function typeBySyntax(text: string, prefersCommonjs: boolean): string {
  const code = codeOf(text)
  if (/\bimport\.meta\b/.test(code)) return types.javascript
  if (!moduleSyntax.test(code) || (prefersCommonjs && !topLevelAwait.test(code))) return types.commonjs
  const names = new Set(Array.from(code.matchAll(commonjsUse), (use) => use.slice(1).find(Boolean)))
  for (const name of names) {
    const ownOrTested = new RegExp(String.raw`(?<!declare\s+)\b(?:const|let|var|function|typeof|import)\s+${name}\b`)
    if (name === undefined || !ownOrTested.test(code)) return types.commonjs
  }
  return types.javascript
}
