// Modules that no file holds, but that a bundler would make up where it takes a build for browsers.
import { basename, dirname } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import {
  child,
  commonJsExports,
  type Disk,
  type LoaderRequest,
  type LoaderResult,
  orNothing,
  types,
} from '../../src/loader/index.ts'
import type { Follow } from './needs.ts'
import type { FileSearch } from './search.ts'

/** A module that depends on more of the request than its folder and specifier. `search` is the referrer's. */
export type StandIn = (request: LoaderRequest, search: FileSearch) => LoaderResult

/** A larger file is not read for its names, which then fail to link. */
const mostBytes = 2 * 1024 * 1024

/**
 * CommonJS that is said to export `names`. Its key is the folder with a query, which no file has, and which a policy
 * takes for a part of the package.
 */
function madeUp(folder: string, query: Record<string, string>, source: string, names: string[]): LoaderResult {
  const search = new URLSearchParams([...Object.entries(query), ...names.map((name) => ['name', name])])
  // Never run, but read by the lexer that finds the names of CommonJS.
  const hints = names.map((name) => `\n0&&(exports[${JSON.stringify(name)}]=0)`)
  return { key: `${pathToFileURL(child(folder, ''))}?${search}`, type: types.commonjs, body: source + hints.join('') }
}

/** What a "browser" field turns off with `false`. Any name can be imported from it, and is undefined. */
export const omitted =
  (folder: string, name: string): StandIn =>
  (request, search) => {
    const names = request.kind === 'import' ? orNothing(() => namesImported(request, search)) : undefined
    return madeUp(folder, { omitted: name }, '', names ?? [])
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

/**
 * A minified build hides its names from the lexer. If the CommonJS file `other` hides any of those of the file that it
 * replaces, this is a module that has its exports under those names too.
 */
export function withNamesOf(usual: string, other: string, disk: Disk, follow: Follow): LoaderResult | undefined {
  const bodies: Buffer[] = []
  const source = (key: string) => {
    const body = disk.read(key, mostBytes)
    bodies.push(body)
    return { key, body }
  }
  const ofCommonJs = (path: string): string[] =>
    commonJsExports(source(path), (referrer, specifier) => {
      const found = follow(specifier, 'require', dirname(referrer))
      return typeof found === 'string' ? source(found) : undefined
    })
  const ofModule = (path: string): string[] => {
    const { parse } = require('es-module-lexer') as typeof import('es-module-lexer')
    return parse(source(path).body.toString())[1].flatMap((found) => ('name' in found ? found.name : []))
  }
  const namesBy = (lex: typeof ofModule, path: string): string[] => orNothing(() => lex(path)) ?? []

  const seen = new Set(['default', '__esModule', ...namesBy(ofCommonJs, other)])
  const words = new Set(bodies.flatMap((body) => body.toString().match(/[\p{ID_Continue}$]+/gu) ?? []))
  // A name that is nowhere in the text is not hidden, but left out.
  const hidden = [...namesBy(ofCommonJs, usual), ...namesBy(ofModule, usual)].filter(
    (name) => !seen.has(name) && words.has(name),
  )
  if (hidden.length === 0) return undefined
  const file = `./${basename(other)}`
  return madeUp(dirname(other), { file }, `module.exports=require(${JSON.stringify(file)})`, hidden)
}
