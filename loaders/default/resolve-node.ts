// Node's two algorithms, for `import` and for `require`.
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { ancestors, child, type Manifest, type RequestKind } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { codeOf, extensions, type FileSearch, namesFolder, notFound } from './search.ts'

/** With `wantsMain`, the folder of a package that has no "exports". */
type Target = URL & { wantsMain?: true }

type Conditions = Pick<ReadonlySet<string>, 'has'>

/** import-meta-resolve, as build/library-patches.mjs leaves it. */
interface Library {
  moduleResolve(specifier: string, base: URL, conditions: Conditions): Target
  packageExportsResolve(at: URL, subpath: string, manifest: Manifest, base: URL, conditions: Conditions): URL
  hooks: { read(path: string, isNamedPackage: boolean): Manifest }
}

const plainName = /^(?:@[\w.-]+\/)?\w[\w.-]*(?=\/|$)/
// In a constant, so that the bundler leaves the `require` alone.
const bundle = './import-meta-resolve.cjs'
let loaded: Library | undefined

function library(): Library {
  loaded ??= require(bundle) as Library
  return loaded
}

const folderUrl = (folder: string) => pathToFileURL(child(folder, ''))

/** Where `subpath`, which is empty or starts with a slash, points in the package that `manifest` describes. */
function targetIn(manifest: Manifest, subpath: string, folder: string, conditions: Conditions): Target {
  const at = pathToFileURL(manifest.pjsonPath)
  if (manifest.exports !== undefined) {
    return library().packageExportsResolve(at, `.${subpath}`, manifest, folderUrl(folder), conditions)
  }
  const target: Target = new URL(`.${subpath}`, at)
  if (subpath === '') target.wantsMain = true
  return target
}

/** Where a package name or a `#` specifier points. It may not exist. Tells `search` which package it is in. */
function packageTarget(search: FileSearch, specifier: string, folder: string): Target {
  const { packages } = search
  // The library's own walk up the folders makes several URLs at each, so it is left the unusual cases.
  const name = plainName.exec(specifier)?.[0]
  if (name !== undefined && packages.scopeOf(folder)?.name !== name) {
    search.installedAt = packages.installedAt(name, folder)
    const manifest = search.installedAt && packages.manifestIn(search.installedAt)
    if (manifest) return targetIn(manifest, specifier.slice(name.length), folder, search)
  }
  library().hooks.read = (path, isNamedPackage) => {
    if (isNamedPackage) search.installedAt = dirname(path)
    return packages.manifestIn(dirname(path))
  }
  return library().moduleResolve(specifier, folderUrl(folder), search)
}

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
function followTarget(search: FileSearch, target: Target, kind: RequestKind): Found {
  if (target.protocol !== 'file:') return target
  const asked = pathOf(target)
  const suffix = kind === 'import' ? target.search + target.hash : ''
  search.lead = { path: asked, suffix, isFolder: target.pathname.endsWith('/') }
  if (target.wantsMain) {
    const main = search.mainOf(asked, kind)
    if (main) return main
    throw search.refusal ?? notFound(kind, `Cannot find the main file of '${asked}'. Check "main" in its package.json.`)
  }
  const path = exactFile(search, asked, kind, target.pathname.endsWith('/'))
  return suffix ? { path, suffix } : path
}

/** Resolves a package name or a `#` specifier by the rules of ES modules. */
function followPackage(search: FileSearch, specifier: string, folder: string, kind: RequestKind): Found {
  let target: Target
  try {
    target = packageTarget(search, specifier, folder)
  } catch (error) {
    if (codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error
    throw notFound(kind, `${(error as Error).message}. Install it, or start the specifier with "./" if it is a file.`)
  }
  return followTarget(search, target, kind)
}

export function resolveImport(search: FileSearch, specifier: string, folder: string): Found {
  if (plainRelative.test(specifier) && !specifier.includes('//')) {
    const isSibling = specifier.lastIndexOf('/') === 1
    return exactFile(search, isSibling ? child(folder, specifier.slice(2)) : join(folder, specifier), 'import')
  }
  if (pathLike.test(specifier)) return followTarget(search, new URL(specifier, folderUrl(folder)), 'import')
  if (specifier.includes(':') && URL.canParse(specifier)) return followTarget(search, new URL(specifier), 'import')
  return followPackage(search, specifier, search.guard.lookupFolder(), 'import')
}

const packageName = /^(?:@[^/]+\/)?[^/]*/

function fileOrFolder(search: FileSearch, path: string, specifier: string): string | undefined {
  search.lead = { path, suffix: '', isFolder: namesFolder.test(specifier) }
  if (search.lead.isFolder) return search.mainOf(path, 'require')
  return search.file(path) ?? search.withExtension(path) ?? search.mainOf(path, 'require')
}

/** `node_modules/name.js` is a package of one file. */
function loneFile(search: FileSearch, installedAt: string): string | undefined {
  for (const extension of ['', ...extensions]) {
    const path = installedAt + extension
    if (search.disk.locate(path).kind === 'file') return search.file(path, path)
  }
  return undefined
}

function inPackages(search: FileSearch, specifier: string): Found | undefined {
  const folder = search.guard.lookupFolder()
  const name = packageName.exec(specifier)?.[0] ?? specifier
  const scope = search.packages.scopeOf(folder)
  const isOwn = specifier.startsWith('#') ? scope?.imports : scope?.name === name && scope.exports !== undefined
  if (isOwn) return followPackage(search, specifier, folder, 'require')

  for (const above of ancestors(folder)) {
    const modules = child(above, 'node_modules')
    if (basename(above) === 'node_modules' || search.disk.locate(modules).kind !== 'folder') continue
    const installedAt = resolve(modules, name)
    const isInstalled = search.disk.locate(installedAt).kind !== 'absent'
    search.installedAt = installedAt
    const manifest = isInstalled && search.look(installedAt) ? search.packages.manifestIn(installedAt) : undefined
    if (manifest?.exports !== undefined) {
      return followTarget(search, targetIn(manifest, specifier.slice(name.length), folder, search), 'require')
    }
    let found: string | undefined
    if (isInstalled) search.lead = { path: installedAt, suffix: '', isFolder: true }
    if (specifier === name)
      found = loneFile(search, installedAt) ?? (isInstalled ? search.mainOf(installedAt, 'require') : found)
    else if (isInstalled || specifier.includes('..')) {
      found = fileOrFolder(search, resolve(join(modules, specifier)), specifier)
    }
    if (found || search.refusal) return found
  }
  return undefined
}

/** CommonJS's rules: a specifier is a path, not a URL, and its extension or index file may be left out. */
export function resolveRequire(search: FileSearch, specifier: string, folder: string): Found {
  const isPath = pathLike.test(specifier.replace(sep, '/')) || isAbsolute(specifier)
  const found = isPath ? fileOrFolder(search, resolve(folder, specifier), specifier) : inPackages(search, specifier)
  if (found) return found
  const advice = isPath ? 'Check the path.' : 'Install its package, or start the specifier with "./" if it is a file.'
  throw search.refusal ?? notFound('require', `Cannot find module '${specifier}' from ${folder}. ${advice}`)
}
