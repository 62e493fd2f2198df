import { join, resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { RequestKind } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { child } from './disk.ts'
import { codeOf, notFound } from './errors.ts'
import type { FileSearch } from './file-search.ts'
import { packageTarget, type Target } from './package-maps.ts'

/** A real path; a real path with the query and fragment that its key keeps; or a URL that is no file's. */
export type Found = string | { path: string; suffix: string } | URL

/** A relative specifier that means the same as a URL and as a path. */
const plainRelative = /^\.\.?\/[\w./@+-]*[\w-]$/
export const pathLike = /^(?:\/|\.\.?(?:\/|$))/

function exactFile(search: FileSearch, path: string, kind: RequestKind, endsInSlash = false): string {
  const entry = search.look(path)
  if (!entry) throw search.refusal
  if (entry.kind === 'file' && !endsInSlash) return entry.path
  if (kind === 'import' && (entry.kind === 'folder' || endsInSlash)) {
    throw failure('ERR_UNSUPPORTED_DIR_IMPORT', `Directory import '${path}' is not supported. Name a file in it.`)
  }
  throw notFound(kind, `Cannot find module '${path}'. Check the path and its extension.`)
}

function pathOf(url: URL): string {
  if (/%2f|%5c/i.test(url.pathname)) {
    throw failure('ERR_INVALID_MODULE_SPECIFIER', `'${url.pathname}' must not include an encoded "/" or "\\".`)
  }
  try {
    return resolve(fileURLToPath(url))
  } catch (error) {
    if (!(error instanceof URIError)) throw error
    throw failure('ERR_INVALID_MODULE_SPECIFIER', `'${url.pathname}' is not a valid URL path. Write "%" as "%25".`)
  }
}

/** The file that a URL names, with no guessing of extensions. */
export function followTarget(search: FileSearch, target: Target, kind: RequestKind): Found {
  if (target.protocol !== 'file:') return target
  const asked = pathOf(target)
  const suffix = kind === 'import' ? target.search + target.hash : ''
  search.lead = { path: asked, suffix, isFolder: target.pathname.endsWith('/') }
  if (target.wantsMain) {
    const main = search.mainOf(asked)
    if (main) return main
    throw search.refusal ?? notFound(kind, `Cannot find the main file of '${asked}'. Check "main" in its package.json.`)
  }
  const path = exactFile(search, asked, kind, target.pathname.endsWith('/'))
  return suffix ? { path, suffix } : path
}

/** Resolves a package name or a `#` specifier by the rules of ES modules. */
export function followPackage(
  search: FileSearch,
  specifier: string,
  folder: string,
  conditions: ReadonlySet<string>,
  kind: RequestKind,
): Found {
  let target: Target
  try {
    target = packageTarget(search, specifier, folder, conditions)
  } catch (error) {
    if (codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error
    throw notFound(kind, `${(error as Error).message}. Install it, or start the specifier with "./" if it is a file.`)
  }
  return followTarget(search, target, kind)
}

export function resolveImport(
  search: FileSearch,
  specifier: string,
  folder: string,
  conditions: ReadonlySet<string>,
): Found {
  if (plainRelative.test(specifier) && !specifier.includes('//')) {
    const isSibling = specifier.lastIndexOf('/') === 1
    return exactFile(search, isSibling ? child(folder, specifier.slice(2)) : join(folder, specifier), 'import')
  }
  if (pathLike.test(specifier)) {
    return followTarget(search, new URL(specifier, pathToFileURL(child(folder, ''))), 'import')
  }
  if (specifier.includes(':') && URL.canParse(specifier)) return followTarget(search, new URL(specifier), 'import')
  return followPackage(search, specifier, search.guard.lookupFolder(), conditions, 'import')
}
