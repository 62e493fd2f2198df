import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const repository = dirname(fileURLToPath(import.meta.resolve('loadline/package.json')))
export const cli = join(repository, 'dist/cli.cjs')
export const fixture = (name: string): string => join(repository, 'bench/fixtures', name)
/** A built file of probes/: a measurement that needs a process of its own. */
export const probe = (name: string): string => join(repository, '.build/bench/probes', `${name}.js`)
