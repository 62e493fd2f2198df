// Modules that no file holds, but that a bundler would make up.
import { dirname } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import {
  child,
  commonJsExports,
  type Disk,
  exportedNames,
  importedNames,
  type LoaderRequest,
  type LoaderResult,
  limits,
  type Memo,
  markedDefault,
  namedExports,
  orNothing,
  textOf,
  types,
  wantsContent,
} from '../../src/loader/index.ts'
import { type Follow, mostFiles } from './needs.ts'
import type { FileSearch } from './search.ts'

/** A module that depends on more of the request than its folder and specifier. `search` is the referrer's. */
export type StandIn = (request: LoaderRequest, search: FileSearch) => LoaderResult

/** A larger file is not read for its names, which then fail to link. */
const mostBytes = 2 * 1024 * 1024

const queryOf = (start: string, names: string[]): string =>
  start + names.map((name) => `&${new URLSearchParams({ name })}`).join('')

/** Starts the query of a view. `marked` or `whole` follows, which says what its default export is. */
export const viewQuery = '?loadline-view='

/**
 * An ES module with the exports of the CommonJS file whose key is `fileKey`, and the names in `query` beside them. It has
 * the file's own path, since that is what a policy judges, and its key alone says what is in it.
 */
export function viewOf(fileKey: string, query: string): LoaderResult {
  const names = [...new Set(new URLSearchParams(query).getAll('name'))]
  const from = JSON.stringify(`.${fileKey.slice(fileKey.lastIndexOf('/'))}`)
  const whole = query.startsWith(`${viewQuery}marked`) ? markedDefault : 'all'
  const body = `import all from${from};export*from${from};export default ${whole};${namedExports(names, 'Reflect.get')}`
  return { key: fileKey + query, type: types.javascript, body }
}

export class StandIns {
  readonly #disk: Disk
  readonly #follow: Follow
  readonly #imports: Memo<Map<unknown, string[]> | undefined>
  readonly #exports: Memo<string[]>

  constructor(disk: Disk, follow: Follow) {
    this.#disk = disk
    this.#follow = follow
    this.#imports = disk.memo()
    this.#exports = disk.memo()
  }

  /** What a "browser" field turns off with `false`. Any name can be imported from it, and is undefined. */
  omitted(folder: string, name: string): StandIn {
    return (request, search) => {
      const names = this.#namesImported(request, search).filter((imported) => imported !== 'default')
      // Never run, but read by the lexer that finds the names of CommonJS.
      const body = names.map((imported) => `0&&(exports[${JSON.stringify(imported)}]=0)\n`).join('')
      // A folder with a query is no file's key, and a policy takes it for a part of the package.
      const key = pathToFileURL(child(folder, '')) + queryOf(`?${new URLSearchParams({ omitted: name })}`, names)
      return { key, type: types.commonjs, body }
    }
  }

  /** The CommonJS `file` at `path`, with the names of the file that it replaces, which minifying may have hidden. */
  withNamesOf(usual: string, path: string, file: LoaderResult): LoaderResult | StandIn {
    const bodies: Buffer[] = []
    const seen = new Set(['default', '__esModule', ...this.#namesOfCommonJs(path, bodies)])
    const words = new Set(bodies.flatMap((body) => body.toString().match(/[\p{ID_Continue}$]+/gu) ?? []))
    const ofModule = orNothing(() => exportedNames(this.#read(usual).toString())) ?? []
    const wanted = [...this.#namesOfCommonJs(usual), ...ofModule]
    // A name that is nowhere in the text is not hidden, but left out.
    const hidden = wanted.filter((name) => !seen.has(name) && words.has(name))
    if (hidden.length === 0) return file
    const named = viewOf(file.key, queryOf(`${viewQuery}whole`, hidden))
    // The default export is still of use, where there are more names than a key can hold.
    if (named.key.length > limits.specifierLength) return file
    return ({ attributes }) => (wantsContent(attributes) ? file : named)
  }

  /** The CommonJS `file` at `path` as a bundler shows it to a module: with any name, and a default that `__esModule` marks. */
  asBundled(path: string, file: LoaderResult): StandIn {
    return (request, search) => {
      const wanted = request.referrer?.endsWith('.js') ? this.#namesImported(request, search) : []
      if (wanted.length === 0 || wantsContent(request.attributes)) return file
      const seen = new Set(this.#exports(path, () => this.#namesOfCommonJs(path)))
      const hidden = wanted.filter((name) => name !== 'default' && !seen.has(name))
      if (hidden.length === 0 && !(wanted.includes('default') && seen.has('__esModule'))) return file
      return viewOf(file.key, queryOf(`${viewQuery}marked`, hidden))
    }
  }

  /** The names that the referrer takes from the specifier, in its static imports. */
  #namesImported({ referrer, specifier, kind }: LoaderRequest, search: FileSearch): string[] {
    const path = kind === 'import' ? orNothing(() => search.file(fileURLToPath(referrer ?? ''))) : undefined
    const imports = path && this.#imports(path, () => orNothing(() => importedNames(textOf(this.#read(path)))))
    return imports ? [...new Set(imports.get(specifier))] : []
  }

  /** Adds what it reads to `bodies`. */
  #namesOfCommonJs(path: string, bodies: Buffer[] = []): string[] {
    const source = (key: string) => {
      bodies.push(this.#read(key))
      return { key, body: bodies.at(-1) }
    }
    const follow = (referrer: string, specifier: string) => {
      const found = this.#follow(specifier, 'require', dirname(referrer))
      const room = mostBytes - bodies.reduce((sum, body) => sum + body.length, 0)
      return typeof found === 'string' && room > 0 && bodies.length < mostFiles ? source(found) : undefined
    }
    return orNothing(() => commonJsExports(source(path), follow)) ?? []
  }

  #read(path: string): Buffer {
    return this.#disk.read(path, mostBytes)
  }
}
