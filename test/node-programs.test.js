// Real programs print the same as on plain Node, with no loaders and with one that changes nothing.
import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { nodeProject } from './support/node-host.js'
import { repository } from './support/project.js'
import { passThrough } from './support/service.js'

const files = {
  'pass.mjs': passThrough,
  'untidy.js': 'const   unused = {a:1}',
  'eslint.config.js': "export default [{ rules: { 'no-unused-vars': 'error' } }]",
  'server.js': `import express from 'express'
    const server = express().use(express.json()).post('/', (request, response) => response.json(request.body))
      .listen(0, '127.0.0.1', async () => {
        const options = { method: 'POST', body: '{"echo":1}', headers: { 'content-type': 'application/json' } }
        console.log(await (await fetch('http://127.0.0.1:' + server.address().port, options)).text())
        server.close().closeAllConnections()
      })`,
  'suite.js': `import { test } from 'node:test'; import semver from 'semver'
    test('passes', () => semver.parse('1.0.0').major)
    test('fails', () => semver.parse('x').major)`,
  'verdicts.js': `export default async function* (events) {
      for await (const { type, data } of events) if (/pass|fail/.test(type)) yield type + ' ' + data.name + '\\n'
    }`,
}

for (const [name, args, expected] of [
  ['an express server', ['server.js'], /"echo":1/],
  ['prettier', ['node_modules/prettier/bin/prettier.cjs', 'untidy.js'], /const unused = \{ a: 1 \}/],
  ['eslint', ['node_modules/eslint/bin/eslint.js', 'untidy.js'], /no-unused-vars/],
  ['a node:test suite', ['--test', '--test-reporter=./verdicts.js', 'suite.js'], /pass passes\ntest:fail fails/],
]) {
  test(name, async () => {
    const app = nodeProject(files)
    symlinkSync(join(repository, 'node_modules'), app.path('node_modules'), 'junction')
    const plain = await app.plain(args)
    assert.match(plain.stdout, expected)
    assert.deepEqual(await app.preload(args), plain)
    assert.deepEqual(await app.preload(args, { LOADLINE_LOADERS: './pass.mjs' }), plain)
  })
}
