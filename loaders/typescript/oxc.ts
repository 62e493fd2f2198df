import type { OxcError, TransformOptions } from 'oxc-transform'
import { inlineHelpers } from './runtime-helpers.ts'
import { type Output, settingsOf, syntaxError, type Unit } from './unit.ts'

type Oxc = typeof import('oxc-transform')

export interface OxcOutput extends Output {
  readonly hasMetadata: boolean
  /** oxc copies the first value of `export let` in a namespace, and misses later ones. */
  readonly hasMutableNamespace: boolean
}

/** Shorter text is compiled sooner than another thread could be woken for it. */
const minParallelLength = 4096
let oxc: Oxc | undefined

export function loadOxc(): Oxc {
  // `require` spares the thread the start of Node's ES module loader.
  oxc ??= require('oxc-transform') as Oxc
  return oxc
}

function optionsFor({ language, isCommonjs, options }: Unit, sourcemap: boolean): TransformOptions {
  const { isClassicJsx, isDevelopmentJsx, definesFields, keepsImports } = settingsOf(options)
  const { jsxFactory: pragma = 'React.createElement', jsxFragmentFactory: pragmaFrag = 'React.Fragment' } = options
  return {
    lang: language,
    sourceType: isCommonjs ? 'unambiguous' : 'module',
    sourcemap,
    // The newest that every engine runs. It has `using` compiled.
    target: 'es2024',
    assumptions: { setPublicClassFields: !definesFields },
    typescript: {
      onlyRemoveTypeImports: keepsImports,
      removeClassFieldsWithoutInitializer: !definesFields,
      ...(isClassicJsx && { jsxPragma: pragma, jsxPragmaFrag: pragmaFrag }),
    },
    decorator: {
      legacy: Boolean(options.experimentalDecorators),
      emitDecoratorMetadata: Boolean(options.experimentalDecorators && options.emitDecoratorMetadata),
      strictNullChecks: Boolean(options.strictNullChecks ?? options.strict),
    },
    jsx: isClassicJsx
      ? { runtime: 'classic', pragma, pragmaFrag, throwIfNamespace: false }
      : { importSource: options.jsxImportSource ?? 'react', development: isDevelopmentJsx, throwIfNamespace: false },
  }
}

function toSyntaxError({ name, text }: Unit, { message, helpMessage, labels }: OxcError): SyntaxError {
  // oxc counts in bytes.
  const before = Buffer.from(text).toString('utf8', 0, labels[0]?.start ?? 0)
  return syntaxError(name, helpMessage ? `${message}. ${helpMessage}` : message, text, before)
}

export async function compileWithOxc(unit: Unit, withMap: boolean): Promise<OxcOutput> {
  const { transform, transformSync } = loadOxc()
  const run = unit.text.length < minParallelLength ? transformSync : transform
  const { code, map, errors, helpersUsed } = await run(unit.name, unit.text, optionsFor(unit, withMap))
  const error = errors.find(({ severity }) => severity === 'Error')
  if (error) throw toSyntaxError(unit, error)
  return {
    code: inlineHelpers(code, helpersUsed),
    map: map && { ...map, sources: [unit.key] },
    hasMetadata: 'decorateMetadata' in helpersUsed,
    hasMutableNamespace: errors.some(({ message }) => message.startsWith('Namespaces exporting non-const')),
  }
}
