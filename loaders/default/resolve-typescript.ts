// What TypeScript adds to Node's rules. Each guess passes the guard like any other path.
import { extname, join, resolve } from 'node:path'
import { child, type Project, type RequestKind } from '../../src/loader/index.ts'
import { type FileSearch, namesFolder } from './search.ts'

const sourcesOf = new Map([
  ['.js', ['.ts', '.tsx', '.js', '.jsx']],
  ['.jsx', ['.tsx', '.ts', '.jsx']],
  ['.mjs', ['.mts', '.mjs']],
  ['.cjs', ['.cts', '.cjs']],
])
const leftOut = ['.ts', '.tsx', '.js', '.jsx', '.mts', '.mjs', '.cts', '.cjs', '.json']
const relative = /^\.\.?(?:\/|$)/
/** What a URL reads differently from a path. */
const urlSyntax = /[%?#\\]/

/** The file that TypeScript means by `path`. As for tsc, a source comes before the JavaScript made from it. */
export function sourceAt(search: FileSearch, path: string, isFolder = false, followsMain = true): string | undefined {
  if (!isFolder) {
    const extension = extname(path)
    const sources = sourcesOf.get(extension)
    const file = sources
      ? search.withExtension(path.slice(0, -extension.length), sources)
      : (search.file(path) ?? search.withExtension(path, leftOut))
    if (file) return file
  }
  if (search.look(path)?.kind !== 'folder') return undefined
  const { main } = search.packages.manifestIn(path)
  const target = resolve(join(path, main ?? ''))
  const mainFile = followsMain && target !== path ? sourceAt(search, target, false, false) : undefined
  return mainFile ?? search.withExtension(child(path, 'index'), leftOut)
}

/** Follows a relative specifier, or the tsconfig's `paths` and `baseUrl`. Undefined leaves it to Node's rules. */
export function resolveTypeScript(
  search: FileSearch,
  specifier: string,
  kind: RequestKind,
  folder: string,
  project: () => Project,
): string | undefined {
  const isFolder = namesFolder.test(specifier)
  if (relative.test(specifier)) {
    if (kind === 'import' && urlSyntax.test(specifier)) return undefined
    return sourceAt(search, resolve(folder, specifier), isFolder)
  }
  if (/^(?:file|data|https?):/.test(specifier)) return undefined
  for (const candidate of project().candidates(specifier)) {
    const found = sourceAt(search, resolve(candidate), isFolder)
    if (found) return found
  }
  return undefined
}
