import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { createLoaderService } from 'loadline'
import { project } from './support/project.js'

/** Reads the specifier, and answers with the failure's code and whether what the failure rests on still holds. */
const reader = `const fs = require('node:fs')
  const { openSync } = fs
  module.exports = ({ shortage }, host, { disk, base }) => ({
    resolve({ specifier }) {
      if (shortage) fs.openSync = () => { throw Object.assign(new Error(shortage), { code: shortage }) }
      const [code, basis] = disk.track(() => {
        try { disk.read(require('node:path').join(base, specifier), 1) } catch (error) { return error.code }
      })
      fs.openSync = openSync
      return { key: \`test:\${code} \${disk.changed(basis).length === 0}\`, type: 'text/plain', body: '' }
    },
  })`

for (const [what, specifier, shortage, expected] of [
  ['an absent file holds', 'absent', undefined, 'ENOENT true'],
  ['a file that is too large holds', 'large', undefined, 'ERR_LIMIT_EXCEEDED true'],
  ['a link through an absent folder holds', 'link', undefined, 'ENOENT true'],
  ['a file, for want of descriptors, does not hold', 'large', 'EMFILE', 'EMFILE false'],
]) {
  test(`a failure to read ${what}`, async (t) => {
    const app = project({ 'reader.cjs': reader, large: '12' })
    symlinkSync('missing/../large', app.path('link'))
    const service = createLoaderService({ root: app.root, loaders: [{ use: './reader.cjs', options: { shortage } }] })
    t.after(() => service.close())
    assert.equal(service.resolveSync({ referrer: null, specifier }).key, `test:${expected}`)
  })
}
