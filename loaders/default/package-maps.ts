import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import { ancestors, child } from './disk.ts'
import type { FileSearch } from './file-search.ts'
import type { Manifest } from './manifests.ts'

/** With `wantsMain`, the folder of a package that has no "exports". */
export type Target = URL & { wantsMain?: true }

/** import-meta-resolve, as build/library-patches.mjs leaves it. */
interface Library {
  moduleResolve(specifier: string, base: URL, conditions: ReadonlySet<string>): Target
  packageExportsResolve(at: URL, subpath: string, manifest: Manifest, base: URL, conditions: ReadonlySet<string>): URL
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
export function targetIn(manifest: Manifest, subpath: string, folder: string, conditions: ReadonlySet<string>): Target {
  const at = pathToFileURL(manifest.pjsonPath)
  if (manifest.exports !== undefined) {
    return library().packageExportsResolve(at, `.${subpath}`, manifest, folderUrl(folder), conditions)
  }
  const target: Target = new URL(`.${subpath}`, at)
  if (subpath === '') target.wantsMain = true
  return target
}

/** Where a package name or a `#` specifier points. It may not exist. Tells `search` which package it is in. */
export function packageTarget(
  search: FileSearch,
  specifier: string,
  folder: string,
  conditions: ReadonlySet<string>,
): Target {
  // The library's own walk up the folders makes several URLs at each, so it is left the unusual cases.
  const name = plainName.exec(specifier)?.[0]
  if (name !== undefined && search.manifests.scopeOf(folder)?.name !== name) {
    for (const above of ancestors(folder)) {
      const modules = child(above, 'node_modules')
      if (search.disk.locate(modules).kind !== 'folder') continue
      const installedAt = name.split('/').reduce(child, modules)
      if (search.disk.locate(installedAt).kind !== 'folder') continue
      search.installedAt = installedAt
      return targetIn(search.manifests.in(installedAt), specifier.slice(name.length), folder, conditions)
    }
  }
  library().hooks.read = (path, isNamedPackage) => {
    if (isNamedPackage) search.installedAt = dirname(path)
    return search.manifests.read(path)
  }
  return library().moduleResolve(specifier, folderUrl(folder), conditions)
}
