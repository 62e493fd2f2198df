// What a build of a package needs of the place where it runs, judged by the tokens of its files.
import { dirname, extname } from 'node:path'
import type { Token } from 'acorn'
import { type Disk, guestBuiltins, orNothing, type RequestKind } from '../../src/loader/index.ts'
import type { Found } from './resolve-node.ts'

/** `'builtins'` are those that a guest has too. A build that cannot be judged counts as Node's. */
export type Need = 'nothing' | 'builtins' | 'node'

interface Uses {
  readonly requests: [specifier: string, kind: RequestKind][]
  /** It reads a part of `process` that only Node has. */
  node: boolean
  /** It names something that only a page has. */
  page: boolean
}

/** Bounds one judgement, and the facts that answers then rest on. */
const most = { files: 250, bytes: 2 * 1024 * 1024 }
const portableProcess = new Set<unknown>(['env', 'browser', 'nextTick'])
const pageGlobals = new Set<unknown>(['window', 'document', 'DOMParser', 'XMLHttpRequest'])

type Word = Token & { value?: unknown }

function tokensOf(source: string): Iterable<Word> {
  const { tokenizer } = require('acorn') as typeof import('acorn')
  return tokenizer(source.replace(/^\uFEFF/, ''), { ecmaVersion: 'latest', allowHashBang: true })
}

/** Throws if `source` is not JavaScript. */
function usesIn(source: string): Uses {
  const uses: Uses = { requests: [], node: false, page: false }
  /** The text of the last four tokens, the latest first. A string stands as its opening quote. */
  let [first, second, third, fourth]: unknown[] = []
  let literal = ''
  for (const { type, value } of tokensOf(source)) {
    const isString = type.label === 'string'
    const text = isString ? '"' : type.label === 'name' ? value : type.label
    if (isString) literal = value as string
    if (isString && (first === 'from' || first === 'import')) uses.requests.push([literal, 'import'])
    const isCall = text === ')' && first === '"' && second === '(' && fourth !== '.'
    if (isCall && (third === 'require' || third === 'import')) uses.requests.push([literal, third])
    if (isMember(first) && second === 'process' && !portableProcess.has(text)) uses.node = true
    if (!isMember(first) && pageGlobals.has(text)) uses.page = true
    ;[first, second, third, fourth] = [text, first, second, third]
  }
  return uses
}

const isMember = (text: unknown): boolean => text === '.' || text === '?.'

/** Of one file, without what it imports. */
export const mayNeedPage = (disk: Disk, path: string): boolean =>
  orNothing(() => usesIn(disk.read(path, most.bytes).toString()).page) ?? false

type Follow = (specifier: string, kind: RequestKind, folder: string) => Found

/** The most that these modules and all that they import need. `follow` must give only files that may be read. */
export function needOf(disk: Disk, starts: readonly Found[], follow: Follow): Need {
  // A Set's iterator also visits what is added on the way.
  const paths = new Set<string>()
  let need: Need = 'nothing'
  let room = most.bytes

  function isPortable(found: Found): boolean {
    if (found instanceof URL) {
      need = 'builtins'
      return found.protocol === 'node:' && guestBuiltins.includes(found.pathname)
    }
    return paths.add(typeof found === 'string' ? found : found.path).size <= most.files
  }

  try {
    if (!starts.every(isPortable)) return 'node'
    for (const path of paths) {
      if (extname(path) === '.node') return 'node'
      if (extname(path) === '.json') continue
      const bytes = disk.read(path, room)
      room -= bytes.length
      const { node, requests } = usesIn(bytes.toString())
      if (node || !requests.every(([specifier, kind]) => isPortable(follow(specifier, kind, dirname(path)))))
        return 'node'
    }
  } catch {
    return 'node'
  }
  return need
}
