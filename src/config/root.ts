import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'

/** The default root for code in `folder`: the nearest folder with a package.json, else `folder` itself. */
export function findRoot(folder: string): string {
  for (let current = folder; ; current = dirname(current)) {
    if (existsSync(join(current, 'package.json'))) return current
    if (current === dirname(current)) return folder
  }
}
