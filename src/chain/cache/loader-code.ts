// Finds the files that stand for a loader's code. A package is stood for by its package.json, which has its version.

import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { namesIn } from '../../files/basis.ts'
import type { Packages } from '../../files/packages.ts'
import { installedPackageOf } from '../../files/paths.ts'
import type { LoaderContext } from '../../loader/types.ts'
import { isCompiledSource, type RequestKind } from '../../protocol/messages.ts'
import { isShipped } from '../../protocol/plan.ts'
import { nodeResolver } from '../starting/node-resolver.ts'

const gap = String.raw`(?:\s|/\*[^*]*\*/|//.*\n)`
/**
 * A literal specifier after `from`, `import`, `require`, `resolve` or `createRequire(...)`. No lexer finds all of
 * these, and a false match does no harm: it names nothing, or one file too many.
 */
const specifiers = new RegExp(
  String.raw`(?:\b(?:from|import)${gap}*|(?:\bimport|[rR]equire|\.resolve|\))\s*\(${gap}*)["'\`](?=([^"'\`\n]+)["'\`])`,
  'g',
)
/** Our dependencies whose version can change a body. */
const compilers = ['oxc-transform', '@oxc-project/runtime', 'esbuild', 'get-tsconfig', '@babel/core']

/** This bundle, and for a loader that is shipped or has to be compiled, the compilers. */
export function loadlineFiles(url: string, packages: Packages): string[] {
  const bundle = fileURLToPath(import.meta.url)
  const manifest = join(bundle, '../../package.json')
  const own = isShipped(url) ? [join(bundle, `../loaders/${url.slice('loadline:'.length)}.cjs`)] : []
  return [
    bundle,
    manifest,
    ...own,
    ...(isShipped(url) || isCompiledSource(url) ? installed(compilers, manifest, packages) : []),
  ]
}

/** A loader's file, the local files that it imports or requires, and the packages that those need, transitively. */
export function loaderFiles(url: string, context: LoaderContext): string[] {
  const resolve = nodeResolver(context)
  const keyOf = (specifier: string, referrer: string, kind: RequestKind): string => {
    try {
      return resolve(specifier, referrer, kind).key
    } catch {
      // The match was no specifier, or names an optional package.
      return ''
    }
  }
  const modules = new Set(url.startsWith('file:') ? [url] : [])
  const manifests = new Set<string>()
  for (const referrer of modules) {
    const path = fileURLToPath(referrer)
    if (/\.(?:json|node|wasm)$/.test(path)) continue
    const ownPackage = installedPackageOf(path)?.folder
    if (ownPackage) manifests.add(join(ownPackage, 'package.json'))
    const found = Array.from(readFileSync(path, 'utf8').matchAll(specifiers), (match) => match[1] as string)
    for (const specifier of new Set(found)) {
      for (const kind of ['import', 'require'] as const) {
        const key = keyOf(specifier, referrer, kind)
        if (!key.startsWith('file:')) continue
        const itsPackage = installedPackageOf(fileURLToPath(key))?.folder
        if (itsPackage && itsPackage !== ownPackage) manifests.add(join(itsPackage, 'package.json'))
        else modules.add(key)
      }
    }
  }
  const { disk, packages, tsconfigs } = context
  for (const manifest of manifests) for (const other of dependenciesOf(manifest, packages)) manifests.add(other)
  const paths = Array.from(modules, (module) => fileURLToPath(module))
  const [, settings] = disk.track(() => paths.filter(isCompiledSource).map((path) => tsconfigs.of(path)))
  return [...new Set([...paths, ...namesIn(settings), ...manifests])]
}

/** The package.json of each installed dependency. Exports may hide that file, so no resolver is asked. */
function dependenciesOf(manifest: string, packages: Packages): string[] {
  const fields = packages.manifestIn(dirname(manifest)).fields as Record<string, object>
  const { dependencies, optionalDependencies, peerDependencies } = fields
  return installed(Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies }), manifest, packages)
}

/** The package.json of each of these packages that is installed for `manifest`'s. */
function installed(names: readonly string[], manifest: string, packages: Packages): string[] {
  const folders = names.flatMap((name) => packages.installedAt(name, dirname(manifest)) ?? [])
  return folders.map((folder) => packages.disk.locate(join(folder, 'package.json')).path)
}
