// Finds the files that stand for a loader's code. A package is stood for by its package.json, which has its version.

import { readFileSync } from 'node:fs'
import { dirname, extname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type * as TS from 'typescript6'
import { namesIn } from '../../files/basis.ts'
import type { Packages } from '../../files/packages.ts'
import { installedPackageOf } from '../../files/paths.ts'
import { type DiskStore, openDiskStore } from '../../files/store.ts'
import type { LoaderContext } from '../../loader/types.ts'
import { isCompiledSource } from '../../protocol/messages.ts'
import { isShipped } from '../../protocol/plan.ts'
import { digest } from '../../system/hash.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { nodeResolver } from '../starting/node-resolver.ts'

const codeExtensions = new Set(['', '.js', '.mjs', '.cjs', '.jsx', '.ts', '.mts', '.cts', '.tsx'])
/** Our dependencies whose version can change a body. */
const compilers = ['oxc-transform', 'oxc-parser', 'magic-string', '@babel/core']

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
  const store = openDiskStore(context)
  const modules = new Set(url.startsWith('file:') ? [url] : [])
  const manifests = new Set<string>()
  for (const referrer of modules) {
    const path = fileURLToPath(referrer)
    if (!codeExtensions.has(extname(path))) continue
    const ownPackage = installedPackageOf(path)?.folder
    if (ownPackage) manifests.add(join(ownPackage, 'package.json'))
    for (const specifier of storedSpecifiers(path, store)) {
      for (const kind of ['import', 'require'] as const) {
        // The call may load nothing, or name an optional package.
        const key = orNothing(() => resolve(specifier, referrer, kind).key)
        if (!key?.startsWith('file:')) continue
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

/** A warm run must not load a parser, so what one has found in a text is kept. */
function storedSpecifiers(path: string, store: DiskStore | undefined): string[] {
  const bytes = readFileSync(path)
  const name = JSON.stringify(['specifiers', extname(path), digest(bytes)])
  const kept = store?.get(name)
  if (kept) return JSON.parse(kept.toString())
  const specifiers = [...specifiersIn(path, bytes.toString())]
  store?.set(name, Buffer.from(JSON.stringify(specifiers)))
  return specifiers
}

/** What is imported, or passed as a literal to `require`, `resolve` or `createRequire(...)`. One too many does no harm. */
function specifiersIn(path: string, text: string): Set<string> {
  // This parser reads every dialect, and unlike a native one it can only throw.
  const { ts } = require(fileURLToPath(new URL('./tsc.cjs', import.meta.url))) as { ts: typeof TS }
  const loads = (callee: TS.Expression): boolean => {
    const name = ts.isPropertyAccessExpression(callee) ? callee.name : callee
    if (ts.isIdentifier(name)) return name.text === 'resolve' || name.text.toLowerCase().includes('require')
    return callee.kind === ts.SyntaxKind.ImportKeyword || ts.isCallExpression(callee)
  }
  const specifiers = new Set<string>()
  const nodes: TS.Node[] = [ts.createSourceFile(extname(path) ? path : `${path}.js`, text, ts.ScriptTarget.Latest)]
  for (const node of nodes) {
    let named: TS.Expression | undefined
    if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) named = node.moduleSpecifier
    else if (ts.isExternalModuleReference(node)) named = node.expression
    else if (ts.isCallExpression(node) && loads(node.expression)) named = node.arguments[0]
    if (named && ts.isStringLiteralLike(named)) specifiers.add(named.text)
    ts.forEachChild(node, (child) => void nodes.push(child))
  }
  return specifiers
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
