// Finds the files that stand for a loader's code. A package is stood for by its package.json, which has its version.

import { existsSync, readFileSync, realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ancestors } from '../../../loaders/default/disk.ts'
import { compiledSource } from '../../../loaders/default/resolve-typescript.ts'
import { Tsconfigs } from '../../../loaders/typescript/tsconfigs.ts'
import { readPackageFields } from '../../config/owners.ts'
import type { LoaderContext } from '../../loader/types.ts'
import type { RequestKind } from '../../protocol/messages.ts'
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
const installedPackage = /^.*[\\/]node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+(?=[\\/])/

/** This bundle, and for a loader that is shipped or has to be compiled, the compilers. */
export function loadlineFiles(url: string): string[] {
  const bundle = fileURLToPath(import.meta.url)
  const manifest = join(bundle, '../../package.json')
  const own = isShipped(url) ? [join(bundle, `../loaders/${url.slice('loadline:'.length)}.cjs`)] : []
  return [
    bundle,
    manifest,
    ...own,
    ...(isShipped(url) || compiledSource.test(url) ? installed(compilers, manifest) : []),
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
    const ownPackage = installedPackage.exec(path)?.[0]
    if (ownPackage) manifests.add(join(ownPackage, 'package.json'))
    const found = Array.from(readFileSync(path, 'utf8').matchAll(specifiers), (match) => match[1] as string)
    for (const specifier of new Set(found)) {
      for (const kind of ['import', 'require'] as const) {
        const key = keyOf(specifier, referrer, kind)
        if (!key.startsWith('file:')) continue
        const itsPackage = installedPackage.exec(fileURLToPath(key))?.[0]
        if (itsPackage && itsPackage !== ownPackage) manifests.add(join(itsPackage, 'package.json'))
        else modules.add(key)
      }
    }
  }
  for (const manifest of manifests) for (const dependency of dependenciesOf(manifest)) manifests.add(dependency)
  const paths = Array.from(modules, (module) => fileURLToPath(module))
  const tsconfigs = new Tsconfigs()
  const settings = paths.flatMap((path) => (compiledSource.test(path) ? tsconfigs.of(path).files : []))
  return [...paths, ...new Set(settings), ...manifests]
}

/** The package.json of each installed dependency. Exports may hide that file, so no resolver is asked. */
function dependenciesOf(manifest: string): string[] {
  const fields = (readPackageFields(dirname(manifest)) ?? {}) as Record<string, object>
  const { dependencies, optionalDependencies, peerDependencies } = fields
  return installed(Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies }), manifest)
}

/** The package.json of each of these packages that is installed for `manifest`'s. */
function installed(names: readonly string[], manifest: string): string[] {
  return names.flatMap((name) => {
    const candidates = ancestors(dirname(manifest)).map((folder) => join(folder, 'node_modules', name, 'package.json'))
    const found = candidates.find(existsSync)
    return found ? realpathSync.native(found) : []
  })
}
