// The `loadline` field of package.json: what it may hold, and whose is obeyed.

import { basename, relative, resolve, sep } from 'node:path'
import { Packages } from '../files/packages.ts'
import { installedPackageOf } from '../files/paths.ts'
import { LoaderError } from '../protocol/errors.ts'
import { allOptional, arrayRule, checkOptions, stringsRule } from '../protocol/options.ts'
import type { LoaderPlan } from '../protocol/plan.ts'
import { endAtRemote, toPlans } from './entries.ts'
import type { Package } from './owners.ts'

const trustRule: typeof stringsRule = ['an array of package names', stringsRule[1]]
const declarationRules = allOptional({ loaders: arrayRule, trust: trustRule })

/** The entries that `owner` declares. It throws unless `owner` is one of the root packages, or one of them trusts it. */
export function trustedEntries(owner: Package, roots: readonly Package[], packages = new Packages()): LoaderPlan[][] {
  const isTrusted = (root: Package): boolean =>
    root.folder === owner.folder || check(root).trust.some((entry) => names(entry, owner.folder, root.folder, packages))
  if (roots.some(isTrusted)) return check(owner).entries
  const { loaders = [] } = Object(owner.declaration)
  if (Array.isArray(loaders) && loaders.length === 0) return []
  throw untrusted(owner, roots[0], packages)
}

export function badDeclaration({ file }: Package, problem: string, code = 'ERR_INVALID_PACKAGE_CONFIG'): LoaderError {
  return new LoaderError(`${file}: ${problem}`, { code, loader: file })
}

/** Each of the `entries` is a list of loaders. */
function check(owner: Package): { entries: LoaderPlan[][]; trust: string[] } {
  const { declaration = {} } = owner
  try {
    const { loaders = [], trust = [] } = checkOptions(declaration, declarationRules, 'loadline')
    const entries = loaders.map((entry, index) => toPlans(entry, `loadline.loaders[${index}]`))
    return { entries: endAtRemote(entries), trust }
  } catch (error) {
    throw badDeclaration(owner, (error as Error).message)
  }
}

/** Whether an entry of `trust` means the package in `folder`. What a package calls itself plays no part. */
function names(entry: string, folder: string, root: string, packages: Packages): boolean {
  const installed = installedPackageOf(folder)
  const path = /^\.\.?\//.test(entry) ? resolve(root, entry) : packages.installedAt(entry, root)
  const meant = path && packages.disk.locate(path)
  if (meant && meant.kind !== 'absent') return meant.path === folder || meant.path === installed?.folder
  return (installed?.name ?? basename(folder)) === entry
}

export function unconsented({ file }: Package): LoaderError {
  const advice = 'If you trust the program, run it with --trust'
  const message = `${file} declares loaders, which would run outside the sandbox with your full rights. ${advice}`
  return new LoaderError(message, { code: 'ERR_IMPORT_DENIED', loader: file })
}

function untrusted({ folder, file }: Package, root: Package | undefined, packages: Packages): LoaderError {
  let entry = installedPackageOf(folder)?.name ?? basename(folder)
  if (root && !names(entry, folder, root.folder, packages)) {
    entry = relative(root.folder, folder)
      .replaceAll(sep, '/')
      .replace(/^(?!\.\.\/)/, './')
  }
  const where = root?.file ?? "the root's package.json"
  const advice = `If you trust it, add "loadline": { "trust": [${JSON.stringify(entry)}] } to ${where}`
  const message = `${file} declares loaders, which would run with your full rights. ${advice}`
  return new LoaderError(message, { code: 'ERR_IMPORT_DENIED', loader: file })
}
