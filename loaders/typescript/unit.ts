import { type CompilerOptions, types } from '../../src/loader/index.ts'

export type Language = 'ts' | 'tsx' | 'jsx'

/** By type. */
export const languages = new Map<string, Language>([
  [types.typescript, 'ts'],
  [types.tsx, 'tsx'],
  [types.jsx, 'jsx'],
])

/** One module to compile. */
export interface Unit {
  readonly key: string
  /** Its path, or its key if it is no file. */
  readonly name: string
  readonly text: string
  readonly language: Language
  readonly isCommonjs: boolean
  readonly options: CompilerOptions
}

export interface Output {
  readonly code: string
  readonly map?: object | undefined
}

export function withInlineMap({ code, map }: Output): string {
  if (!map) return code
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString('base64')}`
}

interface Settings {
  readonly isClassicJsx: boolean
  readonly isDevelopmentJsx: boolean
  readonly definesFields: boolean
  readonly keepsImports: boolean
}

/** What both compilers need to know of a tsconfig, with the defaults filled in. */
export function settingsOf(options: CompilerOptions): Settings {
  const { jsx, jsxFactory, target = 'esnext' } = options
  return {
    // No engine runs JSX, so "preserve" is compiled too.
    isClassicJsx: jsx === 'react' || (jsxFactory !== undefined && !jsx?.startsWith('react-jsx')),
    isDevelopmentJsx: jsx === 'react-jsxdev',
    definesFields: options.useDefineForClassFields ?? !/^es(?:\d|201\d|202[01])$/i.test(target),
    keepsImports: Boolean(options.verbatimModuleSyntax || options.preserveValueImports),
  }
}

/** `before` is the text that precedes the fault. */
export function syntaxError(name: string, problem: string, text: string, before: string): SyntaxError {
  const lines = before.split(/\r\n?|\n/)
  const start = lines.at(-1) as string
  const rest = /.{0,60}/.exec(text.slice(before.length))?.[0] ?? ''
  const shown = start.slice(-60)
  const excerpt = `  ${shown}${rest}\n  ${shown.replace(/[^\t]/g, ' ')}^`
  const error = new SyntaxError(`${name}:${lines.length}:${start.length + 1}: ${problem}\n${excerpt}`)
  return Object.assign(error, { code: 'ERR_INVALID_TYPESCRIPT_SYNTAX' })
}
