// The empty module that stands for what a "browser" field turns off with `false`.
import { fileURLToPath, pathToFileURL } from 'node:url'
import { child, type LoaderRequest, type LoaderResult, orNothing, types } from '../../src/loader/index.ts'
import type { FileSearch } from './search.ts'

/** A larger importer is not parsed, and its names then fail to link. */
const mostBytes = 1024 * 1024

export class Omitted {
  readonly #key: string

  /** Its key is under the package's folder, so that a policy which allows the package allows it too. */
  constructor(folder: string, name: string) {
    this.#key = `${pathToFileURL(child(folder, ''))}?omitted=${encodeURIComponent(name)}`
  }

  /** As under a bundler, any name can be imported from it, and is undefined. `search` is the referrer's. */
  moduleFor(request: LoaderRequest, search: FileSearch): LoaderResult {
    const names = (request.kind === 'import' && orNothing(() => namesImported(request, search))) || []
    const key = names.length > 0 ? `${this.#key}&names=${encodeURIComponent(JSON.stringify(names))}` : this.#key
    // Never run, but read by the lexer that finds the names of CommonJS.
    return {
      key,
      type: types.commonjs,
      body: names.map((name) => `0&&(exports[${JSON.stringify(name)}]=0)\n`).join(''),
    }
  }
}

function namesImported({ referrer, specifier }: LoaderRequest, search: FileSearch): string[] {
  const path = search.file(fileURLToPath(referrer ?? ''))
  if (!path) return []
  const { parse } = require('acorn') as typeof import('acorn')
  const source = new TextDecoder().decode(search.disk.read(path, mostBytes))
  return parse(source, { ecmaVersion: 'latest', sourceType: 'module' }).body.flatMap((statement) => {
    const isNamed = statement.type === 'ImportDeclaration' || statement.type === 'ExportNamedDeclaration'
    if (!isNamed || statement.source?.value !== specifier) return []
    return statement.specifiers.flatMap((part) => {
      const name = part.type === 'ImportSpecifier' ? part.imported : part.type === 'ExportSpecifier' && part.local
      return name ? String(name.type === 'Identifier' ? name.name : name.value) : []
    })
  })
}
