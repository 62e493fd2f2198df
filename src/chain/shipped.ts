import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import defaultResolver from '../../loaders/default/index.ts'
import type { LoaderFactory } from '../loader/types.ts'

/** A loader that is built into a file of its own, so that a run without it does not parse it. */
const apart = (name: string) => async () =>
  require(join(dirname(fileURLToPath(import.meta.url)), `loaders/${name}.cjs`))

/** The loaders that we ship, each evaluated on first use. */
export const shipped: Record<string, () => Promise<{ default: LoaderFactory<never> }>> = {
  'loadline:app': () => import('../../loaders/app/index.ts'),
  'loadline:babel': () => import('../../loaders/babel/index.ts'),
  'loadline:default': async () => ({ default: defaultResolver }),
  'loadline:http': apart('http'),
  'loadline:import-map': apart('import-map'),
  'loadline:log': apart('log'),
  'loadline:mock': apart('mock'),
  'loadline:policy': apart('policy'),
  'loadline:record': apart('record'),
  'loadline:replay': apart('replay'),
  'loadline:typescript': () => import('../../loaders/typescript/index.ts'),
}
