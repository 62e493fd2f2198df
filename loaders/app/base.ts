import { failure } from '../errors.ts'
import { encodePath, type Origin } from './origin.ts'
import type { AppSource } from './sources/source.ts'

/** A build for `/shop/` names `/shop/main.js` in its page, and holds `main.js`. This says which origin it needs. */
export async function checkBase(script: string, origin: Origin, source: AppSource): Promise<void> {
  if (!origin.has(script)) return
  const { path, query } = origin.locate(script)
  async function exists(candidate: string): Promise<boolean> {
    try {
      return (await source.find(candidate, query)) !== undefined
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ERR_MODULE_NOT_FOUND') return false
      throw error
    }
  }
  if (!path.includes('/') || (await exists(path))) return
  for (const { index } of path.matchAll(/\/(?!$)/g)) {
    if (!(await exists(path.slice(index + 1)))) continue
    const base = encodePath(path.slice(0, index + 1))
    const advice = `It seems to be built for the base /${base}: give it --origin ${origin.root}${base}`
    throw failure('ERR_MODULE_NOT_FOUND', `The application has no file '/${path}'. ${advice}`)
  }
}
