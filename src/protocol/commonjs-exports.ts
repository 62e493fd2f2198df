// What an ES module sees of a CommonJS one, on every engine.

import { orNothing } from '../system/or-nothing.ts'
import { keepsOwnDefault } from './messages.ts'
import { textOf } from './source-text.ts'

interface CommonJsSource {
  readonly key: string
  readonly body?: Uint8Array | undefined
}

/**
 * The names that a module exports, with those of the modules that it re-exports.
 * `follow` answers a `require`, with `undefined` for a module that is not CommonJS.
 */
export function commonJsExports(
  module: CommonJsSource,
  follow: (referrer: string, specifier: string) => CommonJsSource | undefined,
): string[] {
  const { parse } = require('cjs-module-lexer') as typeof import('cjs-module-lexer')
  const names = new Set<string>()
  // A map's iterator visits what is added meanwhile.
  const bodies = new Map([[module.key, module.body]])
  for (const [referrer, body] of bodies) {
    // As in Node, finding names is a best effort: a real fault shows when the module runs.
    const { exports = [], reexports = [] } = orNothing(() => parse(textOf(body))) ?? {}
    for (const name of exports) names.add(name)
    for (const specifier of reexports) {
      const target = orNothing(() => follow(referrer, specifier))
      if (target) bodies.set(target.key, target.body)
    }
  }
  return [...names]
}

/** An expression for the default export of code that may have been compiled from an ES module. */
export const markedDefault = "all?.__esModule && 'default' in all ? all.default : all"

/** An expression for the default export, where the variable `all` holds `module.exports`. */
export function defaultExport(key: string): string {
  return keepsOwnDefault(key) ? markedDefault : 'all'
}

/** Statements that export these properties of `all`. `pick` names a function that reads one from an object. */
export function namedExports(names: string[], pick: string): string {
  return names
    .filter((name) => name !== 'default' && name.isWellFormed())
    .map((name) => JSON.stringify(name))
    .map((name, index) => `const _${index}=${pick}(all,${name});export{_${index} as ${name}};`)
    .join('')
}
