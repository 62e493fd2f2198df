import defaultResolver from '../../loaders/default/index.ts'
import type { LoaderFactory } from '../loader/types.ts'

/** The loaders that we ship, each evaluated on first use. */
export const shipped: Record<string, () => Promise<{ default: LoaderFactory<never> }>> = {
  'loadline:app': () => import('../../loaders/app/index.ts'),
  'loadline:babel': () => import('../../loaders/babel/index.ts'),
  'loadline:default': async () => ({ default: defaultResolver }),
  'loadline:typescript': () => import('../../loaders/typescript/index.ts'),
}
