// Finds the roots of a service that was given none. Only the host asks for entry points, so a guest adds none.
import { existsSync, realpathSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { statOf } from '../files/disk.ts'
import { findRoot } from '../files/packages.ts'
import type { Call } from '../protocol/call.ts'
import type { ChainSettings } from '../protocol/plan.ts'

/** Adds the root that this request brings, if any, to the settings, and returns it. */
export function admitRoot({ referrer, specifier, platform }: Call, { roots, base }: ChainSettings): string | undefined {
  if (referrer !== null && roots.length > 0) return undefined
  // Node asks for any file that it found by itself as if it were an entry point, a dependency's too.
  const file = platform === 'node' ? undefined : fileOf(referrer ?? specifier, base)
  if (!file && roots.length > 0) return undefined
  const root = rootOf(file, base)
  if (roots.includes(root)) return undefined
  roots.push(root)
  return root
}

/** The root of a scope whose first request this is. It adds nothing to the service's. */
export function rootFor({ referrer, specifier }: Call, base: string): string {
  return rootOf(fileOf(referrer ?? specifier, base), base)
}

/** Where there is no default root, a program has only its entry's own file and the installed packages. */
function rootOf(file: string | undefined, base: string): string {
  if (statOf(file)?.isDirectory()) return findRoot(file as string) ?? join(base, 'node_modules')
  return findRoot(file ? dirname(file) : base) ?? file ?? join(base, 'node_modules')
}

function fileOf(name: string, base: string): string | undefined {
  const isUrl = name.startsWith('file:')
  if (!isUrl && /^[\w+.-]{2,}:|^[^./\\]*$/.test(name)) return undefined
  try {
    const path = isUrl ? fileURLToPath(name) : resolve(base, name)
    // A missing entry gets its folder too, so that it is reported as missing and not as forbidden.
    if (existsSync(path)) return realpathSync.native(path)
    return isUrl || /^[./\\]/.test(name) ? path : undefined
  } catch {
    // The resolver says what is wrong with the name.
    return undefined
  }
}
