import { readFileSync } from 'node:fs'
import { createLoaderService } from 'loadline'
import { distUrl, node, project } from './project.js'

/** The source of a loader whose hook has this body. `note(x)` in it appends a line to the project's notes. */
export const loader = (hook, setup = '') => `
  import { appendFileSync } from 'node:fs'
  const note = (line) => appendFileSync(new URL('./notes', import.meta.url), line + '\\n')
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
  const js = (key, body = 'export {}') => ({ key, type: 'text/javascript', body })
  ${setup}
  export default (options, host) => ({
    async resolve(request, parent) {
      const { specifier } = request
      ${hook}
    },
  })`

export const passThrough = loader('return parent.resolve(request)')

/** A project and a service on it, closed after the test. Unless `loaders` is given, they are its .mjs files. */
export function serve(t, files, options = {}) {
  const app = project({ notes: '', ...files })
  const loaders = Object.keys(files).flatMap((name) => (name.endsWith('.mjs') ? [`./${name}`] : []))
  const service = createLoaderService({ root: app.root, loaders, timeout: 20_000, ...options })
  t.after(() => service.close())
  const notes = () => readFileSync(app.path('notes'), 'utf8').split('\n').slice(0, -1)
  return { ...app, service, notes }
}

/** Both ways to ask, each returning a promise. */
export const ways = {
  resolveSync: async (service, ...args) => service.resolveSync(...args),
  resolve: (service, ...args) => service.resolve(...args),
}

/** Runs a host program in a process of its own, with `createLoaderService` in scope. */
export function host(files, source, options) {
  const prologue = `import { createLoaderService } from ${JSON.stringify(distUrl('index.js'))}\n`
  const app = project({ notes: '', ...files, 'host.js': prologue + source })
  return node([app.path('host.js')], { cwd: app.root, ...options })
}

export async function until(condition) {
  for (const end = Date.now() + 20_000; !condition(); ) {
    if (Date.now() > end) throw new Error(`Never came true: ${condition}`)
    await new Promise((resolve) => setTimeout(resolve, 5))
  }
}
