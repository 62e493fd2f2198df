import { mkdirSync, symlinkSync } from 'node:fs'
import { dirname } from 'node:path'
import { createLoaderService } from 'loadline'

/** Makes `{ 'link': 'target' }` in a project, both relative to it. */
export function link({ path }, links) {
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(path(name)), { recursive: true })
    symlinkSync(path(target), path(name))
  }
}

/** A service with no loaders. `ask` gives the key, or else the error's code. */
export function resolver(t, options) {
  const service = createLoaderService({ prefetch: false, ...options })
  t.after(() => service.close())
  const ask = (referrer, specifier, kind = 'import') => {
    try {
      return service.resolveSync({ referrer, specifier, kind }, { body: false }).key
    } catch (error) {
      return error.code
    }
  }
  return { service, ask }
}

export const emptyFiles = (names) => Object.fromEntries(names.map((name) => [name, '']))
