import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import { child } from './disk.ts'
import type { FileSearch } from './file-search.ts'
import type { Manifest } from './manifests.ts'

/** With `wantsMain`, the folder of a package that has no "exports". */
export type Target = URL & { wantsMain?: true }

/** import-meta-resolve, as library-patches.mjs leaves it. */
interface Library {
  moduleResolve(specifier: string, base: URL, conditions: ReadonlySet<string>): Target
  hooks: { read(path: string, isNamedPackage: boolean): Manifest }
}

let library: Library | undefined

/** Where a package name or a `#` specifier points. It may not exist. Tells `search` which package it is in. */
export function packageTarget(
  search: FileSearch,
  specifier: string,
  folder: string,
  conditions: ReadonlySet<string>,
): Target {
  // In a variable, so that the bundler leaves it alone.
  const bundle = './import-meta-resolve.cjs'
  library ??= require(bundle) as Library
  library.hooks.read = (path, isNamedPackage) => {
    if (isNamedPackage) search.installedAt = dirname(path)
    return search.manifests.read(path)
  }
  return library.moduleResolve(specifier, pathToFileURL(child(folder, '')), conditions)
}
