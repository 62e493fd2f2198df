import assert from 'node:assert/strict'
import { test } from 'node:test'
import { nodeProject, printed } from './support/node-host.js'
import { loader } from './support/service.js'

const taking = loader(`
  const cjs = (key, value) => ({ key, type: 'application/node', body: 'module.exports = ' + JSON.stringify(value) })
  if (specifier === 'virtual:a') return { ...cjs(specifier), body: "module.exports = 'virtual ' + require('./plain.cjs')" }
  if (specifier === 'disguised') return cjs((await parent.resolve({ ...request, specifier: './other.cjs' })).key, 'changed')
  const found = await parent.resolve(request)
  if (found.key === 'node:os') return cjs('fake:os', 'no os')
  if (!found.key.endsWith('secret.cjs')) return cjs(found.key, 'sql')
  if (request.referrer.endsWith('stranger.cjs')) throw Object.assign(new Error('No'), { code: 'E_NO' })
  return found`)
const filter = { specifier: ['virtual:*', 'disguised'], key: ['**/*.sql', '**/secret.cjs', 'node:os'] }
const specifiers = ['./plain.cjs', './a.sql', 'virtual:a', 'disguised', 'os', 'node:os', './secret.cjs']
const files = {
  'l.mjs': taking,
  'plain.cjs': "module.exports = 'plain'",
  'other.cjs': "module.exports = 'other'",
  'secret.cjs': "module.exports = 'secret'",
  'stranger.cjs': "try { module.exports = require('./secret.cjs') } catch (error) { module.exports = error.code }",
  'a.sql': 'select',
  'main.cjs': `console.log([...${JSON.stringify(specifiers)}, './stranger.cjs'].map(require).join())`,
  'main.js': `const all = []
    for (const name of [...${JSON.stringify(specifiers)}, './stranger.cjs']) all.push((await import(name)).default)
    console.log(all.join())`,
}

for (const entry of ['main.cjs', 'main.js']) {
  test(`${entry} gets the loader for what its filter matches, cold and warm`, async () => {
    const app = nodeProject(files)
    const env = { LOADLINE_LOADERS: JSON.stringify([{ use: './l.mjs', filter }]) }
    for (let runs = 0; runs < 2; runs++) {
      const expected = 'plain,sql,virtual plain,changed,no os,no os,secret,E_NO'
      assert.equal(await printed(app.preload([entry], env)), expected)
    }
  })
}

test('a require that cannot match starts no thread', async () => {
  const main = "require('./plain.cjs'); require('fs'); console.log(process.report.getReport().workers.length)"
  const app = nodeProject({ ...files, 'main.cjs': main })
  const count = (env) => printed(app.preload(['main.cjs'], env))
  assert.equal(await count({ LOADLINE_LOADERS: JSON.stringify([{ use: './l.mjs', filter }]) }), await count())
})
