import type { TransformFailure, TransformOptions } from 'esbuild'
import { type Output, settingsOf, syntaxError, type Unit, withInlineMap } from './unit.ts'

function optionsFor({ key, isCommonjs, options }: Unit): TransformOptions {
  const { isClassicJsx, isDevelopmentJsx, definesFields, keepsImports } = settingsOf(options)
  const { experimentalDecorators, jsxFactory, jsxFragmentFactory, jsxImportSource } = options
  const automaticJsx = isDevelopmentJsx ? 'react-jsxdev' : 'react-jsx'
  const compilerOptions = {
    experimentalDecorators,
    jsx: isClassicJsx ? 'react' : automaticJsx,
    jsxFactory,
    jsxFragmentFactory,
    jsxImportSource,
    useDefineForClassFields: definesFields,
    verbatimModuleSyntax: keepsImports,
    alwaysStrict: isCommonjs && (options.alwaysStrict ?? options.strict),
  }
  const meta = {
    'import.meta.url': JSON.stringify(key),
    'import.meta.dirname': '__dirname',
    'import.meta.filename': '__filename',
  }
  return {
    tsconfigRaw: JSON.stringify({ compilerOptions }),
    supported: { decorators: false, using: false },
    // For this platform, esbuild lists the exports in a form that an importing ES module can find.
    ...(isCommonjs && { format: 'cjs', platform: 'node', define: meta }),
  }
}

/** Compiles the unit's text, or else JavaScript that has been made `from` it. */
export async function compileWithEsbuild(unit: Unit, withMap: boolean, from?: Output): Promise<Output> {
  const { transform } = require('esbuild') as typeof import('esbuild')
  try {
    const { code, map } = await transform(from ? withInlineMap(from) : unit.text, {
      ...optionsFor(unit),
      loader: from ? 'js' : unit.language,
      sourcemap: withMap && 'external',
    })
    return { code, map: withMap ? { ...JSON.parse(map), sources: [unit.key] } : undefined }
  } catch (error) {
    const [first] = (error as Partial<TransformFailure>).errors ?? []
    if (!first?.location) throw error
    const advice = first.text.startsWith('Top-level await') && 'Top-level await needs an ES module. Name the file .mts'
    if (from) throw new SyntaxError(`${unit.name}: ${advice || first.text}`)
    const { line, column, lineText } = first.location
    const above = unit.text.split(/(?<=\n)/, line - 1).join('')
    throw syntaxError(
      unit.name,
      advice || first.text,
      unit.text,
      above + Buffer.from(lineText).toString('utf8', 0, column),
    )
  }
}
