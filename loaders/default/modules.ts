// Gives what was found its key, type and body.
import { extname, sep } from 'node:path'
import { pathToFileURL } from 'node:url'
import {
  type Basis,
  type Disk,
  type LoaderContext,
  type LoaderResult,
  type Memo,
  meansAbsent,
  type Packages,
  type Transformed,
  typeByExtension,
  types,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { notFound } from './search.ts'

const sameInUrl = /^[\w.@+-]+$/
/** Bodies that were read for their syntax may never be asked for, so only this many bytes of them are kept. */
const maxHeldBytes = 16 * 1024 * 1024

export class FileModules {
  readonly #disk: Disk
  readonly #packages: Packages
  readonly #results: Memo<LoaderResult>
  readonly #folderUrls = new Map<string, string>()
  readonly #held = new Map<string, [bytes: Buffer, basis: Basis]>()
  #heldBytes = 0

  constructor({ disk, packages }: LoaderContext) {
    this.#disk = disk
    this.#packages = packages
    this.#results = disk.memo()
  }

  /** `path` is a real path. */
  at(path: string): LoaderResult {
    return this.#results(path, () => {
      const cut = path.lastIndexOf(sep)
      const folder = path.slice(0, cut) || sep
      const name = path.slice(cut + 1)
      const key = sameInUrl.test(name) ? this.#urlOf(folder) + name : pathToFileURL(path).href
      return { key, type: this.#typeOf(path, folder, name), body: () => this.#bodyOf(path) }
    })
  }

  #urlOf(folder: string): string {
    let url = this.#folderUrls.get(folder)
    if (url === undefined) {
      url = pathToFileURL(folder + sep).href
      this.#folderUrls.set(folder, url)
    }
    return url
  }

  #typeOf(path: string, folder: string, name: string): string {
    const extension = name.endsWith('.js') ? '' : extname(name)
    if (extension !== '') return typeByExtension.get(extension) ?? types.unknown
    const declared = this.#packages.scopeOf(folder)?.type
    if (declared === 'module') return types.javascript
    if (declared === 'commonjs') return types.commonjs
    return hasModuleSyntax(this.#hold(path).toString()) ? types.javascript : types.commonjs
  }

  #hold(path: string): Buffer {
    const read = this.#read(path)
    if (this.#heldBytes > maxHeldBytes) {
      this.#held.clear()
      this.#heldBytes = 0
    }
    this.#held.set(path, read)
    this.#heldBytes += read[0].length
    return read[0]
  }

  #bodyOf(path: string): Transformed {
    const held = this.#held.get(path)
    this.#held.delete(path)
    this.#heldBytes -= held?.[0].length ?? 0
    const [code, basis] = held && this.#disk.changed(held[1]).length === 0 ? held : this.#read(path)
    return { code, basis }
  }

  #read(path: string): [Buffer, Basis] {
    return this.#disk.track(() => {
      try {
        return this.#disk.read(path)
      } catch (error) {
        // It was remembered as a file.
        this.#disk.doubt()
        throw meansAbsent(error) ? notFound('import', `Cannot find module '${path}': it has been removed.`) : error
      }
    })
  }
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
  if (!suspect.test(text)) return false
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

function dataModule({ href }: URL): LoaderResult {
  const [, header, content] = /^data:([^,#]*),([^#]*)/.exec(href) ?? []
  if (header === undefined || content === undefined) {
    throw failure('ERR_INVALID_URL', 'A data: URL needs a type, a comma and the content: data:text/javascript,...')
  }
  const type = /^\s*([\w.+-]+\/[\w.+-]+)\s*(?:;|$)/.exec(header)?.[1]?.toLowerCase() ?? types.unknown
  const body = () => {
    // A URL is ASCII, so each character here stands for one byte.
    const text = content.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    return new Uint8Array(Buffer.from(text, /;\s*base64\s*$/i.test(header) ? 'base64' : 'latin1'))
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
