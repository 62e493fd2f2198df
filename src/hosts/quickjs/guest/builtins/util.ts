// Node's own `inspect` and `format` do the printing, as they do for `console`.
import type { InspectOptions } from 'node:util'
import stripAnsi from 'strip-ansi'
import { kindOf } from '../../../../protocol/tagged.ts'
import { type Core, inspectSymbol } from '../parts.ts'
import { globalsNamed, lazily } from './internal/globals.ts'

declare const core: Core

const util = require('util/util.js') as typeof import('node:util')

function inspect(value: unknown, options?: InspectOptions | boolean, depth?: number | null, colors?: boolean): string {
  const positional = Object.entries({ showHidden: options, depth, colors }).filter(([, given]) => given !== undefined)
  const given = typeof options === 'object' ? options : Object.fromEntries(positional)
  return core.use('console').inspect(value, { ...given })
}
Object.defineProperty(inspect, 'defaultOptions', {
  get: () => core.use('console').defaults,
  set: (options) => Object.assign(core.use('console').defaults, options),
})
Object.assign(inspect, { custom: inspectSymbol, colors: util.inspect.colors, styles: util.inspect.styles })

// The package takes any thenable for a promise, and has these others throw or leaves them out.
const types = {
  ...util.types,
  isPromise: (value: unknown): boolean => value instanceof Promise,
  isNativeError: (value: unknown): boolean => value instanceof Error && kindOf(value) !== 'Object',
  isModuleNamespaceObject: (value: object): boolean => kindOf(value) === 'Module' && !Object.getPrototypeOf(value),
  isCryptoKey: (value: object): boolean => kindOf(value) === 'CryptoKey',
  isKeyObject: (): boolean => false,
  isExternal: (): boolean => false,
}

function promisify(original: () => void): unknown {
  const timer = ['setTimeout', 'setImmediate'].find((name) => original === Reflect.get(globalThis, name))
  return timer ? core.use('node:timers/promises')[timer] : util.promisify(original)
}
promisify.custom = util.promisify.custom

export default Object.assign(globalsNamed('TextDecoder TextEncoder'), util, {
  inspect,
  promisify,
  types,
  format: (...values: unknown[]): string => core.use('console').format(values),
  formatWithOptions: (options: InspectOptions, ...values: unknown[]) => core.use('console').format(values, options),
  isDeepStrictEqual: lazily('node:internal/comparisons', 'isDeepStrictEqual'),
  parseArgs: lazily('node:internal/parse-args', 'parseArgs'),
  stripVTControlCharacters: stripAnsi,
  toUSVString: (value: unknown): string => `${value}`.toWellFormed(),
})
