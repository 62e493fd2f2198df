import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { findRoot } from '../../index.ts'
import type { SharedFlags } from '../service.ts'

/** The path of the module that the project's package.json gives an importer, if it names one. */
export function packageEntry({
  root = findRoot(process.cwd()),
  conditions = [],
  engine,
}: SharedFlags): string | undefined {
  const manifest = join(root, 'package.json')
  if (!existsSync(manifest)) return undefined
  const { exports, main } = require(manifest) as { exports?: unknown; main?: unknown }
  const exported = targetOf(exports, ['.', 'import', 'default', ...conditions, ...(engine === 'node' ? ['node'] : [])])
  if (exported) return join(root, exported)
  if (typeof main !== 'string' || main === '') return undefined
  try {
    // `main` may leave out an extension or `/index.js`.
    return require.resolve(join(root, main))
  } catch {
    // A loader may supply it.
    return join(root, main)
  }
}

function targetOf(exports: unknown, names: string[]): string | undefined {
  if (typeof exports === 'string') return exports
  if (typeof exports !== 'object' || exports === null) return undefined
  const choices = Object.entries(exports).filter(([name]) => Array.isArray(exports) || names.includes(name))
  return choices.map(([, target]) => targetOf(target, names)).find(Boolean)
}
