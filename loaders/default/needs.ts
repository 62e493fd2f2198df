// What a build of a package needs of the place where it runs, judged by the tokens of its files.
import { dirname, extname } from 'node:path'
import type { Token } from 'acorn'
import { type Disk, guestBuiltins, orNothing, type RequestKind } from '../../src/loader/index.ts'
import type { Found } from './resolve-node.ts'

/**
 * How much of Node a build needs. With `'little'` it may well run in a guest: it uses builtins that a guest has, or looks
 * at `process`. One that cannot be judged counts as `'node'`.
 */
export type Need = 'nothing' | 'little' | 'node'

/** Finds a module for those of `folder`. It must give only files that may be read. */
export type Follow = (specifier: string, kind: RequestKind, folder: string) => Found

interface Uses {
  readonly requests: Record<RequestKind, Set<string>>
  readonly readsProcess: boolean
  /** It names one of a page's globals, and never asks whether that is there. */
  readonly needsPage: boolean
}

/** These bound one judgement, and the facts that answers then rest on. */
export const mostFiles = 250
const mostRequests = 2000
const mostBytes = 2 * 1024 * 1024

/** Named one by one, since a function of a program's own may be called `process`. */
const nodesProcess = new Set<unknown>(
  `version versions release platform arch pid execPath execArgv argv stdin stdout stderr cwd chdir umask exit kill on once
  emitWarning hrtime uptime memoryUsage binding getBuiltinModule`.split(/\s+/),
)
const pageGlobals = new Set<unknown>(['window', 'document', 'DOMParser', 'XMLHttpRequest'])

const isDot = (text: unknown): boolean => text === '.' || text === '?.'

/** Throws if `source` is not JavaScript. */
function usesIn(source: Uint8Array): Uses {
  const { tokenizer } = require('acorn') as typeof import('acorn')
  const tokens = tokenizer(new TextDecoder().decode(source), { ecmaVersion: 'latest', allowHashBang: true })
  const requests: Uses['requests'] = { import: new Set(), require: new Set() }
  const named = new Set<unknown>()
  const tested = new Set<unknown>()
  let readsProcess = false
  /** The text of the last four tokens, the latest first. A string stands as its opening quote. */
  let [first, second, third, fourth]: unknown[] = []
  let literal = ''
  for (const { type, value } of tokens as Iterable<Token & { value?: unknown }>) {
    const isString = type.label === 'string'
    const text = isString ? '"' : type.label === 'name' ? value : type.label
    if (isString) literal = value as string
    if (isString && (first === 'from' || first === 'import')) requests.import.add(literal)
    const isCall = text === ')' && first === '"' && second === '(' && !isDot(fourth)
    if (isCall && (third === 'require' || third === 'import')) requests[third].add(literal)
    readsProcess ||= isDot(first) && second === 'process' && nodesProcess.has(text)
    if (!isDot(first) && pageGlobals.has(text)) (first === 'typeof' ? tested : named).add(text)
    ;[first, second, third, fourth] = [text, first, second, third]
  }
  return { requests, readsProcess, needsPage: [...named].some((name) => !tested.has(name)) }
}

/** Of one file, without what it imports. */
export const needsPage = (disk: Disk, path: string): boolean =>
  orNothing(() => usesIn(disk.read(path, mostBytes)).needsPage) ?? false

/** The most that these modules and all that they import need. */
export function needOf(disk: Disk, starts: readonly Found[], follow: Follow): Need {
  // A Set's iterator also visits what is added on the way.
  const paths = new Set<string>()
  let need: Need = 'nothing'
  let bytesLeft = mostBytes
  let requestsLeft = mostRequests

  function mayRun(found: Found): boolean {
    if (--requestsLeft < 0) return false
    if (found instanceof URL) {
      need = 'little'
      return found.protocol === 'node:' && guestBuiltins.includes(found.pathname)
    }
    const path = typeof found === 'string' ? found : found.path
    return extname(path) !== '.node' && paths.add(path).size <= mostFiles
  }

  try {
    if (!starts.every(mayRun)) return 'node'
    for (const path of paths) {
      if (extname(path) === '.json') continue
      const source = disk.read(path, bytesLeft)
      bytesLeft -= source.length
      const { readsProcess, requests } = usesIn(source)
      if (readsProcess) need = 'little'
      for (const kind of ['import', 'require'] as const) {
        for (const specifier of requests[kind]) if (!mayRun(follow(specifier, kind, dirname(path)))) return 'node'
      }
    }
  } catch {
    return 'node'
  }
  return need
}
