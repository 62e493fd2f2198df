import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { run } from 'loadline/quickjs'
import { programs } from './support/programs.js'
import { node, project, repository } from './support/project.js'

const settings = { prefetch: {}, 'no prefetch': { prefetch: false }, 'a tiny bus': { busSize: 256 } }

for (const [label, options] of Object.entries(settings)) {
  describe(`with ${label}`, () => {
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
  test(`${name} prints what Node prints`, async () => {
    const expected = node([join(folder, name)])
    let printed = ''
    await run(join(folder, name), { root: repository, stdout: (text) => (printed += text) })
    assert.notEqual(printed, '')
    assert.equal(printed, (await expected).stdout)
  })
}
