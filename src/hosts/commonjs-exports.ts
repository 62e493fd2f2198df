// What an ES module sees of a CommonJS one, on every engine.
import { orNothing } from '../system/or-nothing.ts'

export interface CommonJsSource {
  readonly key: string
  readonly text: string
}

/**
 * The names that a module exports, with those of the modules that it re-exports.
 * `follow` answers a `require`, with `undefined` for a module that is not CommonJS.
 */
export function commonJsExports(
  module: CommonJsSource,
  follow: (referrer: string, specifier: string) => CommonJsSource | undefined,
): Set<string> {
  const { parse } = require('cjs-module-lexer') as typeof import('cjs-module-lexer')
  const names = new Set<string>()
  // A map's iterator visits what is added meanwhile.
  const texts = new Map([[module.key, module.text]])
  for (const [referrer, text] of texts) {
    // As in Node, finding names is a best effort: a real fault shows when the module runs.
    const { exports = [], reexports = [] } = orNothing(() => parse(text)) ?? {}
    for (const name of exports) names.add(name)
    for (const specifier of reexports) {
      const target = orNothing(() => follow(referrer, specifier))
      if (target) texts.set(target.key, target.text)
    }
  }
  return names
}

/**
 * An expression for the default export, given the `variable` that holds `module.exports`. A TypeScript or JSX file
 * keeps its `export default` in whichever format it runs, unless its name promises CommonJS.
 */
export function defaultExport(key: string, variable: string): string {
  if (!/\.(?:ts|[jt]sx)(?:[?#]|$)/.test(key)) return variable
  return `${variable}?.__esModule && 'default' in ${variable} ? ${variable}.default : ${variable}`
}
