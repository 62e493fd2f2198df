// Gives what was found its key, type and body.
import { statSync } from 'node:fs'
import { dirname, extname } from 'node:path'
import {
  type Basis,
  installedPackageOf,
  keyOfPath,
  type LoaderContext,
  type LoaderRequest,
  type LoaderResult,
  meansAbsent,
  overMemoryLimit,
  type Transformed,
  typeByExtension,
  types,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { notFound } from './search.ts'

/** Bodies that were read for their syntax may never be asked for, so only this many bytes of them are kept. */
const maxHeldBytes = 16 * 1024 * 1024
/** Bytes that parsing takes for each of a file's, at the least: here for its type, and again in the engine. */
const parsingWeight = 8

/** `path` is a real path. With `isBundler`, an installed file's syntax counts for more than `"type": "commonjs"`. */
export type ModuleAt = (path: string, request: LoaderRequest, isBundler: boolean) => LoaderResult

export function fileModules({ disk, packages }: LoaderContext): ModuleAt {
  const results = disk.memo<LoaderResult>()
  const held = new Map<string, [bytes: Buffer, basis: Basis]>()
  let heldBytes = 0

  function at(path: string, request: LoaderRequest, isBundler: boolean): LoaderResult {
    // Whether a file is too large for a scope must not depend on who has had it before.
    return results(`${request.scope?.memoryLimit ?? ''}${isBundler ? '+' : ''}${path}`, () => {
      return { key: keyOfPath(path), type: typeOf(path, request, isBundler), body: () => bodyOf(path) }
    })
  }

  function typeOf(path: string, request: LoaderRequest, isBundler: boolean): string {
    const extension = path.endsWith('.js') ? '' : extname(path)
    if (extension !== '') return typeByExtension.get(extension) ?? types.unknown
    const declared = packages.scopeOf(dirname(path))?.type
    if (declared === 'module') return types.javascript
    if (declared === 'commonjs' && !(isBundler && installedPackageOf(path))) return types.commonjs
    const limit = request.scope?.memoryLimit ?? Infinity
    const size = limit === Infinity ? 0 : (statSync(path, { throwIfNoEntry: false })?.size ?? 0)
    const text = size > limit ? undefined : hold(path).toString()
    if (text !== undefined && !suspect.test(text)) return types.commonjs
    if (text === undefined || size * parsingWeight > limit) throw overMemoryLimit(request, limit)
    return hasModuleSyntax(text) ? types.javascript : types.commonjs
  }

  function hold(path: string): Buffer {
    const file = read(path)
    if (heldBytes > maxHeldBytes) {
      held.clear()
      heldBytes = 0
    }
    held.set(path, file)
    heldBytes += file[0].length
    return file[0]
  }

  function bodyOf(path: string): Transformed {
    const kept = held.get(path)
    held.delete(path)
    heldBytes -= kept?.[0].length ?? 0
    const [code, basis] = kept && disk.changed(kept[1]).length === 0 ? kept : read(path)
    return { code, basis }
  }

  function read(path: string): [Buffer, Basis] {
    return disk.track(() => {
      try {
        return disk.read(path)
      } catch (error) {
        // It was remembered as a file.
        disk.doubt()
        throw meansAbsent(error) ? notFound('import', `Cannot find module '${path}': it has been removed.`) : error
      }
    })
  }

  return at
}

const commonjsNames = ['exports', 'require', 'module', '__filename', '__dirname']
const suspect = new RegExp(
  String.raw`\b(?:import|export|await)\b|\b(?:let|const|class)\b[^=;]{1,200}?\b(?:${commonjsNames.join('|')})\b`,
)
const moduleOnly = /^Cannot use (?:import statement|'import\.meta') outside a module|^Unexpected token 'export'/

/** Compiles without running. */
function syntaxErrorOf(source: string, parameters: string[]): string | undefined {
  const { compileFunction } = require('node:vm') as typeof import('node:vm')
  try {
    compileFunction(source, parameters)
    return undefined
  } catch (error) {
    return (error as Error).message
  }
}

/** Node's rule for a file with no declared type: it is an ES module if only that would make its syntax valid. */
function hasModuleSyntax(text: string): boolean {
  const source = text.replace(/^\uFEFF?#!/, '//')
  const asCommonjs = syntaxErrorOf(source, commonjsNames)
  if (asCommonjs === undefined) return false
  if (moduleOnly.test(asCommonjs)) return true
  // What is left is top-level await, or a declaration of one of CommonJS's own names.
  const asModule = syntaxErrorOf(`(async () => {${source}\n})`, [])
  return asModule === undefined || moduleOnly.test(asModule)
}

/** The result for a module that the host provides, if `specifier` names one. */
export function hostModule(specifier: string): LoaderResult | undefined {
  if (specifier.startsWith('host:')) return { key: specifier }
  const isPrefixed = specifier.startsWith('node:')
  // node:module takes milliseconds to load on a thread, and paths and URLs need not wait for it.
  if (!isPrefixed && /[:.\\]|^\//.test(specifier)) return undefined
  if (process.getBuiltinModule('node:module').isBuiltin(specifier))
    return { key: isPrefixed ? specifier : `node:${specifier}` }
  if (!isPrefixed) return undefined
  throw failure('ERR_UNKNOWN_BUILTIN_MODULE', `No such built-in module: ${specifier}. Check its spelling.`)
}

/** In place, since a replacement would make an object for each escape. A URL is ASCII, so a character is a byte. */
function unescaped(text: string): Buffer {
  const bytes = Buffer.from(text, 'latin1')
  const percentEscape = /%[\da-f]{2}/iy
  let length = 0
  for (let at = 0; at < text.length; at++) {
    percentEscape.lastIndex = at
    const isEscape = text[at] === '%' && percentEscape.test(text)
    bytes[length++] = isEscape ? Number.parseInt(text.slice(at + 1, at + 3), 16) : text.charCodeAt(at)
    if (isEscape) at += 2
  }
  return bytes.subarray(0, length)
}

function dataModule({ href }: URL): LoaderResult {
  const [, header, content] = /^data:([^,#]*),([^#]*)/.exec(href) ?? []
  if (header === undefined || content === undefined) {
    throw failure('ERR_INVALID_URL', 'A data: URL needs a type, a comma and the content: data:text/javascript,...')
  }
  const type = /^\s*([\w.+-]+\/[\w.+-]+)\s*(?:;|$)/.exec(header)?.[1]?.toLowerCase() ?? types.unknown
  const body = () => {
    const bytes = unescaped(content)
    return new Uint8Array(/;\s*base64\s*$/i.test(header) ? Buffer.from(bytes.toString('latin1'), 'base64') : bytes)
  }
  return { key: href, type: type === 'application/javascript' ? types.javascript : type, body }
}

/** The result for a URL that is not a `file:` URL. */
export function nonFileModule(url: URL): LoaderResult {
  if (url.protocol === 'data:') return dataModule(url)
  const provided = hostModule(url.href)
  if (provided) return provided
  const isNetwork = url.protocol === 'http:' || url.protocol === 'https:'
  const advice = isNetwork ? `Add a loader that allows the host ${url.host}.` : 'Add a loader that handles them.'
  throw failure('ERR_UNSUPPORTED_ESM_URL_SCHEME', `No loader in the chain takes ${url.protocol} URLs. ${advice}`)
}
