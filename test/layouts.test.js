// Rules 7 and 8: one loader file and one table of programs give the same results in every layout.
import assert from 'node:assert/strict'
import { after, before, describe, test } from 'node:test'
import { createLoaderService } from 'loadline'
import { run } from 'loadline/quickjs'
import { programs } from './support/programs.js'
import { project } from './support/project.js'
import { replica } from './support/remote.js'

/** Makes every other body again, byte for byte, and passes the rest on. */
const copying = `export default () => ({
  async resolve(request, parent) {
    const found = await parent.resolve(request)
    return found.body && found.key.length % 2 ? { ...found, body: () => found.body.bytes() } : found
  },
})`
const use = './copying.js'

const endings = []
const atEnd = (end) => endings.push(end)
after(() => Promise.all(endings.map((end) => end())))

const layouts = {
  'a thread each': () => [use, use],
  'a group': () => [{ group: [use, use] }],
  filters: () => [
    { use, filter: { key: '**/*.js' } },
    { use, filter: { specifier: /^\.\/[a-m]/, key: { exclude: '**/main.*' } } },
  ],
  'filters on a group, a pool and a process': () => [
    { group: [use, { use, filter: { key: '**/*.cjs' } }], filter: { key: /[a-c]\.\w+$/ } },
    { use, pool: { max: 1 }, filter: { specifier: /^\w/ } },
    { use, process: true, filter: { key: '**/main.*' } },
  ],
  'a pool': () => [{ use, pool: { min: 2, max: 2 } }],
  'a child process': () => [{ use, process: true }],
  'filters before and inside a remote chain': async (app) => {
    const LOADLINE_LOADERS = JSON.stringify([{ use, filter: { key: '**/[a-m]*.js' } }])
    const { remote } = await replica({ after: atEnd }, app, [], { LOADLINE_LOADERS })
    return [{ use, filter: { specifier: /^\.\/[h-z]/, key: '**/*.cjs' } }, { remote }]
  },
  'a remote chain': async (app) => [{ remote: (await replica({ after: atEnd }, app, ['--loader', use])).remote }],
}
const settings = { prefetch: {}, 'no prefetch': { prefetch: false }, 'a tiny bus': { busSize: 256 } }

for (const [layout, loadersFor] of Object.entries(layouts)) {
  for (const [setting, options] of Object.entries(settings)) {
    describe(`${layout}, with ${setting}`, () => {
      const app = project({ 'copying.js': copying })
      let service
      before(async () => {
        service = createLoaderService({ root: app.root, loaders: await loadersFor(app), ...options })
      })
      after(() => service.close())

      for (const [index, [name, program]] of Object.entries(programs).entries()) {
        const { files, entry = 'main.js', stdout = '', error } = program
        const folder = program.isAtRoot ? '.' : index
        test(name, async () => {
          for (const [file, content] of Object.entries({ 'package.json': { type: 'module' }, ...files })) {
            if (content !== undefined) app.write(`${folder}/${file}`, content)
          }
          let printed = ''
          const running = run(app.path(`${folder}/${entry}`), { service, stdout: (text) => (printed += text) })
          const importers = error?.importers?.map((file) => app.url(`${folder}/${file}`))
          if (error) await assert.rejects(running, { ...error, ...(importers && { importers }) })
          else await running
          assert.equal(printed, stdout)
        })
      }
    })
  }
}
