import createAppLoader from '../../../loaders/app/index.ts'

/** An executable's chain names no other loader. */
export const loadApart = (): { default?: unknown } => ({ default: createAppLoader })
