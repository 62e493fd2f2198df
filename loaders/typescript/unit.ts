// One module to compile, with what its tsconfig means for it.
import { dirname } from 'node:path'
import {
  type CompilerOptions,
  type LoaderContext,
  type LoaderRequest,
  limits,
  pathOfKey,
  types,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

export type Language = 'ts' | 'tsx' | 'jsx'

/** By type. */
export const languages = new Map<string, Language>([
  [types.typescript, 'ts'],
  [types.tsx, 'tsx'],
  [types.jsx, 'jsx'],
])

/** Text for a parser. */
export interface Source {
  /** Its path, or its key if it is no file. */
  readonly name: string
  readonly text: string
  /** Who asked for it, if that is a guest or a client, whose text may be written to do harm. */
  readonly guest: string | undefined
}

export interface Unit extends Source {
  readonly key: string
  readonly path: string | undefined
  readonly language: Language
  readonly settings: Settings
}

export interface Output {
  readonly code: string
  readonly map?: object | undefined
}

/** A tsconfig's options, with the defaults filled in. */
export interface Settings {
  readonly options: CompilerOptions
  readonly isClassicJsx: boolean
  readonly definesFields: boolean
  readonly keepsImports: boolean
  /** Whether tsc would make CommonJS of a file whose package has no type. */
  readonly prefersCommonjs: boolean
  /** Whether tsc leaves `import()`, and the default export of CommonJS, to Node's rules. */
  readonly followsNode: boolean
  /** Whether a file with no `import` or `export` is a module all the same. */
  readonly isAlwaysModule: boolean
  readonly isAlwaysStrict: boolean
  readonly checksNull: boolean
  readonly hasInterop: boolean
}

export type Projects = Pick<LoaderContext, 'tsconfigs' | 'packages'>

export const guestOf = ({ platform, scope }: LoaderRequest): string | undefined =>
  platform === 'node' ? undefined : (scope?.id ?? '')

export function unitOf(
  { key, type, text }: { key: string; type: string; text: string },
  guest: string | undefined,
  context: Projects,
): Unit {
  const path = pathOfKey(key)
  if (guest !== undefined && text.length > limits.guestSource) {
    const name = path ?? key.slice(0, 80)
    throw failure(
      'ERR_LIMIT_EXCEEDED',
      `${name} has ${text.length} characters, and a guest may compile ${limits.guestSource}.`,
    )
  }
  const language = languages.get(type) ?? 'ts'
  return { key, path, name: path ?? key, text, language, guest, settings: settingsOf(path, context) }
}

function settingsOf(path: string | undefined, { tsconfigs, packages }: Projects): Settings {
  const { options = {}, folder = undefined } = path === undefined ? {} : tsconfigs.of(path)
  /** Of the project's own TypeScript, since version 6 changed the defaults. Few tsconfigs leave it to them. */
  const version = (): number => {
    const installedAt = folder && path && packages.installedAt('typescript', dirname(path))
    return installedAt ? Number.parseInt(String(packages.manifestIn(installedAt).fields.version), 10) : Number.NaN
  }
  const { jsx, jsxFactory, module, moduleDetection, strict } = options
  const followsNode = module?.startsWith('node') === true
  const target = options.target ?? (!followsNode && version() < 6 ? 'es5' : 'esnext')
  const prefersCommonjs = followsNode || (module ? module === 'commonjs' : ['es3', 'es5'].includes(target))
  const isNamedModule = folder !== undefined && moduleDetection !== 'legacy' && path?.endsWith('.cts') === true
  return {
    options,
    // No engine runs JSX, so "preserve" is compiled too.
    isClassicJsx: jsx === 'react' || (jsxFactory !== undefined && !jsx?.startsWith('react-jsx')),
    definesFields: options.useDefineForClassFields ?? !/^es(?:\d|201\d|202[01])$/.test(target),
    keepsImports: Boolean(options.verbatimModuleSyntax || options.preserveValueImports),
    prefersCommonjs,
    followsNode,
    isAlwaysModule: isNamedModule || (moduleDetection ? moduleDetection === 'force' : followsNode),
    isAlwaysStrict: options.alwaysStrict ?? (strict || version() >= 6),
    checksNull: options.strictNullChecks ?? strict ?? version() >= 6,
    hasInterop: options.esModuleInterop ?? (!prefersCommonjs || followsNode || version() >= 6),
  }
}

/** `offset` is the place of the fault in the text. */
export function syntaxError({ name, text }: Source, problem: string, offset: number): SyntaxError {
  const lines = text.slice(0, offset).split(/\r\n?|\n/)
  const start = lines.at(-1) as string
  const rest = /.{0,60}/.exec(text.slice(offset))?.[0] ?? ''
  const shown = start.slice(-60)
  const excerpt = `  ${shown}${rest}\n  ${shown.replace(/[^\t]/g, ' ')}^`
  // In UTF-16, one byte of each ASCII character is zero.
  const message = text.slice(0, 4).includes('\0')
    ? `${name} is encoded as UTF-16. Save it as UTF-8.`
    : `${name}:${lines.length}:${start.length + 1}: ${problem}\n${excerpt}`
  // Our own frames would tell the user nothing.
  const stack = `SyntaxError: ${message}`
  return Object.assign(new SyntaxError(message), { code: 'ERR_INVALID_TYPESCRIPT_SYNTAX', stack })
}
