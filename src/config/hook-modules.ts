// Tells a module for Node's `module.register` from a loader without running it, since threads are laid out first.
import { pathFrom } from '../files/paths.ts'
import { resolveAsRequire } from '../files/yarn.ts'
import { isUsers, type LoaderPlan } from '../protocol/plan.ts'
import { exportedNames } from '../protocol/source-text.ts'
import { orNothing } from '../system/or-nothing.ts'

/** Adjacent hook modules become one entry, and so share a realm, as they do on Node. */
export function joinHookModules(entries: LoaderPlan[][], base: string): LoaderPlan[][] {
  const isAlone = (plans: LoaderPlan[] | undefined): boolean => plans?.length === 1 && plans.every(isUsers)
  const joined: LoaderPlan[][] = []
  let followsHooks = false
  for (const [index, plans] of entries.entries()) {
    const mayJoin: boolean = isAlone(plans) && (followsHooks || isAlone(entries[index + 1]))
    const isHooks: boolean = mayJoin && orNothing(() => exportsHooks((plans[0] as LoaderPlan).use, base)) === true
    if (isHooks && followsHooks) joined.at(-1)?.push(...plans)
    else joined.push([...plans])
    followsHooks = isHooks
  }
  return joined
}

function exportsHooks(use: string, base: string): boolean {
  const isPath = use.startsWith('.') || use.startsWith('file:')
  const path = isPath ? pathFrom(base, use) : resolveAsRequire(use, base)
  const text = process.getBuiltinModule('node:fs').readFileSync(path, 'utf8')
  const names = exportedNames(text)
  return !names.includes('default') && ['resolve', 'load', 'initialize'].some((name) => names.includes(name))
}
