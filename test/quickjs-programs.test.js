import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { run } from 'loadline/quickjs'
import { engines, programs } from './support/programs.js'
import { node, project, repository } from './support/project.js'

const variants = { prefetch: {}, 'no prefetch': { prefetch: false }, 'a tiny bus': { busSize: 256 } }
const settings = engines.flatMap((engine) =>
  Object.entries(variants).map(([label, options]) => [`${engine} with ${label}`, { engine, ...options }]),
)

for (const [label, options] of settings) {
  describe(label, () => {
    for (const [name, { files, entry = 'main.js', stdout = '', error }] of Object.entries(programs)) {
      test(name, async () => {
        const { path, url } = project(files)
        let printed = ''
        const running = run(path(entry), { ...options, stdout: (text) => (printed += text) })
        if (error)
          await assert.rejects(running, { ...error, ...(error.importers && { importers: error.importers.map(url) }) })
        else await running
        assert.equal(printed, stdout)
      })
    }
  })
}

const folder = join(repository, 'fixtures/programs')
for (const name of readdirSync(folder)) {
  for (const engine of engines)
    test(`${name} prints on ${engine} what Node prints`, async () => {
      const expected = node([join(folder, name)])
      let printed = ''
      await run(join(folder, name), { engine, root: repository, stdout: (text) => (printed += text) })
      assert.notEqual(printed, '')
      assert.equal(printed, (await expected).stdout)
    })
}
