// Which requests a loader is asked about.
import { isAbsolute, sep } from 'node:path'
import { pathOfKey } from '../files/paths.ts'
import { invalid } from '../protocol/errors.ts'
import { anyRule, checkOptions, isName, isRecord } from '../protocol/options.ts'
import type { Filter, Pattern, Patterns } from '../protocol/plan.ts'

type Given = string | RegExp | readonly (string | RegExp)[]

/** A glob, a RegExp, a list of them, or the two lists. What is excluded never matches. */
export type StringFilter = Given | { include?: Given | undefined; exclude?: Given | undefined }

/** A request matches if its specifier does, or the key that the parent gives. A file's key is matched as its path. */
export interface LoaderFilter {
  specifier?: StringFilter | undefined
  key?: StringFilter | undefined
}

export interface Matcher {
  specifier(specifier: string): boolean
  key(key: string): boolean
}

export function toFilter(given: unknown, name: string): Filter {
  const { specifier, key } = checkOptions(given, { specifier: anyRule, key: anyRule }, name)
  if (specifier === undefined && key === undefined) throw invalid(name, 'an object with a specifier or a key', given)
  return { specifier: toPatterns(specifier, `${name}.specifier`), key: toPatterns(key, `${name}.key`) }
}

export function toPatterns(given: unknown, name: string): Patterns | undefined {
  if (given === undefined) return undefined
  if (!isRecord(given)) return { include: toList(given, name), exclude: [] }
  const { include, exclude = [] } = checkOptions(given, { include: anyRule, exclude: anyRule }, name)
  return {
    include: include === undefined ? undefined : toList(include, `${name}.include`),
    exclude: toList(exclude, `${name}.exclude`),
  }
}

function toList(given: unknown, name: string): Pattern[] {
  return [given].flat().map((one) => {
    if (isName(one)) return one
    // These two flags would make each test depend on the last.
    if (one instanceof RegExp) return { source: one.source, flags: one.flags.replace(/[gy]/g, '') }
    throw invalid(name, 'a glob, a RegExp, a list of them, or { include, exclude }', one)
  })
}

/** A relative glob for files starts at `base`. */
export function matcherOf({ specifier, key }: Filter, base: string): Matcher {
  const [isKey, isPath] = [testOf(key, nameExpression), testOf(key, pathExpression(base))]
  return {
    specifier: testOf(specifier, nameExpression),
    key(given) {
      const path = key && pathOf(given)
      if (!path) return isKey(given)
      const query = given.indexOf('?')
      const plain = withSlashes(path)
      return query === -1 ? isPath(plain) : isPath(plain, plain + given.slice(query))
    },
  }
}

let last: [key: string, path: string | undefined] = ['', undefined]

/** Each filter of a chain asks about the same key in turn. */
function pathOf(key: string): string | undefined {
  if (last[0] !== key) last = [key, pathOfKey(key)]
  return last[1]
}

/** A thing that has two names is included, or excluded, if either of them is. */
type Test = (name: string, otherName?: string) => boolean

/** `fromText` says what a pattern that is a string stands for. */
export function testOf(patterns: Patterns | undefined, fromText: (text: string) => RegExp): Test {
  if (!patterns) return () => false
  const compile = (one: Pattern): RegExp => (typeof one === 'string' ? fromText(one) : RegExp(one.source, one.flags))
  const [include, exclude] = [patterns.include?.map(compile), patterns.exclude.map(compile)]
  return (name, otherName) => {
    const fits = (one: RegExp): boolean => one.test(name) || (otherName !== undefined && one.test(otherName))
    return (include?.some(fits) ?? true) && !exclude.some(fits)
  }
}

export const withSlashes = (path: string): string => (sep === '/' ? path : path.replaceAll(sep, '/'))

const globExpression = (glob: string): RegExp =>
  (require('picomatch') as typeof import('picomatch')).makeRe(glob, { dot: true })

/** In a specifier, a leading `./` or `../` is text like any other, where picomatch would drop it or refuse to cross it. */
function nameExpression(glob: string): RegExp {
  const { source } = globExpression(glob.replace(/^\./, '\\.'))
  return RegExp(glob.startsWith('**') ? `^(?:\\.\\.?/)*${source.slice(1)}` : source)
}

export function pathExpression(base: string): (glob: string) => RegExp {
  const folder = withSlashes(base)
    .replace(/\/$/, '')
    .replace(/[^\w/:. -]/gu, (mark) => (mark > '~' ? mark : `\\${mark}`))
  const { join } = process.getBuiltinModule('node:path').posix
  return (glob) => globExpression(glob.startsWith('**') || isAbsolute(glob) ? glob : join(folder, glob))
}
