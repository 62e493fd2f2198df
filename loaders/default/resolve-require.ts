import { basename, isAbsolute, join, resolve } from 'node:path'
import { ancestors, child } from './disk.ts'
import { notFound } from './errors.ts'
import { extensions, type FileSearch } from './file-search.ts'
import { targetIn } from './package-maps.ts'
import { type Found, followPackage, followTarget, pathLike } from './resolve-import.ts'
import { namesFolder } from './resolve-typescript.ts'

const packageName = /^(?:@[^/]+\/)?[^/]*/

function fileOrFolder(search: FileSearch, path: string, specifier: string): string | undefined {
  search.lead = { path, suffix: '', isFolder: namesFolder.test(specifier) }
  if (search.lead.isFolder) return search.mainOf(path)
  return search.file(path) ?? search.withExtension(path) ?? search.mainOf(path)
}

/** `node_modules/name.js` is a package of one file. */
function loneFile(search: FileSearch, installedAt: string): string | undefined {
  for (const extension of ['', ...extensions]) {
    const path = installedAt + extension
    if (search.disk.locate(path).kind === 'file') return search.file(path, path)
  }
  return undefined
}

function inPackages(search: FileSearch, specifier: string, conditions: ReadonlySet<string>): Found | undefined {
  const folder = search.guard.lookupFolder()
  const name = packageName.exec(specifier)?.[0] ?? specifier
  const scope = search.manifests.scopeOf(folder)
  const isOwn = specifier.startsWith('#') ? scope?.imports : scope?.name === name && scope.exports !== undefined
  if (isOwn) return followPackage(search, specifier, folder, conditions, 'require')

  for (const above of ancestors(folder)) {
    const modules = child(above, 'node_modules')
    if (basename(above) === 'node_modules' || search.disk.locate(modules).kind !== 'folder') continue
    const installedAt = resolve(modules, name)
    const isInstalled = search.disk.locate(installedAt).kind !== 'absent'
    search.installedAt = installedAt
    const manifest = isInstalled && search.look(installedAt) ? search.manifests.in(installedAt) : undefined
    if (manifest?.exports !== undefined) {
      return followTarget(search, targetIn(manifest, specifier.slice(name.length), folder, conditions), 'require')
    }
    let found: string | undefined
    if (isInstalled) search.lead = { path: installedAt, suffix: '', isFolder: true }
    if (specifier === name) found = loneFile(search, installedAt) ?? (isInstalled ? search.mainOf(installedAt) : found)
    else if (isInstalled || specifier.includes('..')) {
      found = fileOrFolder(search, resolve(join(modules, specifier)), specifier)
    }
    if (found || search.refusal) return found
  }
  return undefined
}

/** CommonJS's rules: a specifier is a path, not a URL, and its extension or index file may be left out. */
export function resolveRequire(
  search: FileSearch,
  specifier: string,
  folder: string,
  conditions: ReadonlySet<string>,
): Found {
  const isPath = pathLike.test(specifier) || isAbsolute(specifier)
  const found = isPath
    ? fileOrFolder(search, resolve(folder, specifier), specifier)
    : inPackages(search, specifier, conditions)
  if (found) return found
  const advice = isPath ? 'Check the path.' : 'Install its package, or start the specifier with "./" if it is a file.'
  throw search.refusal ?? notFound('require', `Cannot find module '${specifier}' from ${folder}. ${advice}`)
}
