import { existsSync, readdirSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { basename, dirname, isAbsolute, join, posix, sep } from 'node:path'
import {
  ancestors,
  hasScheme,
  installedPackageOf,
  type LoaderError,
  pathFrom,
  pathOfKey,
  quote,
  realPath,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

/** A key in the one spelling that patterns are tested against. */
export interface Subject {
  /** Of a key that is not a file. */
  url?: string
  /** The real path of a file. */
  path?: string
  /** From the name of its installed package on. */
  inPackages?: string | undefined
}

/** Gives the pattern that covers the subject, if one does. */
export type PatternList = (subject: Subject) => string | undefined

type Test = (subject: Subject) => boolean

const packageName = /^(?:@[\w.~-]+\/[\w.~*-]+|\w[\w.~*-]*)(?=\/|$)/
const slashed = (path: string): string => path.replaceAll(sep, '/')

function afterPackages(path: string): string | undefined {
  const installed = installedPackageOf(path)
  return installed && installed.name + path.slice(installed.folder.length)
}

export function subjectOf(key: string): Subject {
  const file = pathOfKey(key)
  if (file !== undefined) {
    const path = slashed(realPath(file))
    return { path, inPackages: afterPackages(path) }
  }
  const url = plainUrl(isBuiltin(key) ? key.replace(/^(node:)?/, 'node:') : key)
  // Anyone can put a package's name in the path of a remote URL, but an application's files are its own.
  return { url, inPackages: url.startsWith('loadline://') ? afterPackages(url) : undefined }
}

/** Without credentials, query, fragment, escapes or anything else that gives one resource several names. */
function plainUrl(key: string): string {
  if (!URL.canParse(key)) return key
  const { protocol, hostname, port, pathname } = new URL(key)
  const path = pathname.replace(/(?:%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString())
  if (!hostname) return protocol + path
  return `${protocol}//${hostname.replace(/\.$/, '')}${port && `:${port}`}${posix.normalize(path || '/')}`
}

/** A pattern that starts with `!` takes what it covers out of the list. */
export function compileList(patterns: readonly string[], base: string): PatternList {
  const exceptions = patterns.filter((text) => text[0] === '!').map((text) => compile(text.slice(1), base))
  const tests = patterns.filter((text) => text[0] !== '!').map((text) => ({ text, test: compile(text, base) }))
  if (tests.length === 0 && exceptions.length > 0) throw refusal(`${patterns[0]}`, 'is an exception to nothing')
  return (subject) =>
    exceptions.some((test) => test(subject)) ? undefined : tests.find(({ test }) => test(subject))?.text
}

function compile(pattern: string, base: string): Test {
  if (pattern === '*' || pattern === '**') return () => true
  if (pattern.startsWith('**/')) return globTest('path', '', pattern)
  if (/^(\.\.?([/\\]|$)|file:.)/.test(pattern) || isAbsolute(pattern)) return pathTest(pattern, base)
  if (pattern === 'file:') return ({ path }) => path !== undefined
  if (isBuiltin(pattern)) return globTest('url', '', subjectOf(pattern).url as string)
  if (!hasScheme(pattern)) return packageTest(pattern, base)
  const [, scheme] = /^([^:]+:)\/*\**$/.exec(pattern) ?? []
  if (scheme) return globTest('url', scheme.toLowerCase(), '**')
  if (!URL.canParse(pattern)) throw refusal(pattern, 'is not a URL')
  if (/^node:[^*]*$/.test(pattern)) throw refusal(pattern, 'names no builtin')
  return globTest('url', '', plainUrl(pattern))
}

function pathTest(pattern: string, base: string): Test {
  const star = pattern.indexOf('*')
  if (star < 0) return globTest('path', slashed(realPath(pathFrom(base, pattern))).replace(/\/$/, ''), '')
  const cut = slashed(pattern).lastIndexOf('/', star) + 1
  const folder = join(realPath(pathFrom(base, pattern.slice(0, cut))), sep)
  return globTest('path', slashed(folder), slashed(pattern.slice(cut)))
}

function packageTest(pattern: string, base: string): Test {
  const name = packageName.exec(pattern)?.[0]
  if (!name) throw refusal(pattern, 'is not a builtin, a package, a path or a URL. A path starts with ./ or **/')
  const isInstalled = globTest('inPackages', '', pattern)
  const links = installations(name, base)
  if (links.length === 0 && existsSync(join(base, name))) {
    throw refusal(pattern, `names a package that is not installed. For the path, write ./${pattern}`)
  }
  // A workspace's packages are links, and so their keys are outside node_modules.
  const linked = links.map((link) => ownFilesTest(slashed(realPath(link)), pattern.slice(name.length)))
  return (subject) => isInstalled(subject) || linked.some((test) => test(subject))
}

/** A package's dependencies are in its folder, and are no part of it. */
function ownFilesTest(folder: string, glob: string): Test {
  const isInside = globTest('path', folder, glob)
  return (subject) => isInside(subject) && !subject.path?.includes('/node_modules/', folder.length)
}

/** Where the packages that a name covers are installed, for code in `folder`. */
function installations(name: string, folder: string): string[] {
  const wanted = globOf('', basename(name))
  const homes = ancestors(folder).map((above) => join(above, 'node_modules', dirname(name)))
  return homes
    .filter(existsSync)
    .flatMap((home) => readdirSync(home).flatMap((entry) => (wanted.test(entry) ? join(home, entry) : [])))
}

function globTest(field: keyof Subject, prefix: string, glob: string): Test {
  const expression = globOf(prefix, glob)
  return ({ [field]: text }) => text !== undefined && expression.test(text)
}

/** Only `*` is special, so that names such as `[id].js` and `(admin)` mean themselves. A folder covers its contents. */
function globOf(prefix: string, glob: string): RegExp {
  const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
  const stars: Record<string, string> = { '**/': '(?:.*/)?', '**': '.*', '*': '[^/]*' }
  const source = glob
    .replace(/\/$/, '')
    .replace(/\*\*\/?|\*|[^*]+/g, (part) => (part[0] === '*' ? `${stars[part]}` : literal(part)))
  return new RegExp(`^${literal(prefix)}${source}(?:/|$)`, 's')
}

function refusal(pattern: string, problem: string): LoaderError {
  return failure('ERR_INVALID_ARG_VALUE', `The pattern ${quote(pattern)} ${problem}`)
}
