// Each program prints the same as on plain Node, with no loaders and with one that changes nothing.
import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { nodeProject, printed } from './support/node-host.js'
import { passThrough } from './support/service.js'

const attempt = `const attempt = async (action) => {
  try { console.log(await action()) } catch (error) { console.log(error.name, error.code, error.message) }
}\n`

const programs = {
  'a package with import and require entries': {
    'node_modules/dual/package.json': { exports: { import: './a.mjs', require: './b.cjs' } },
    'node_modules/dual/a.mjs': "export default 'import'",
    'node_modules/dual/b.cjs': "module.exports = 'require'",
    'other.cjs': "module.exports = require('dual')",
    'main.mjs': "import a from 'dual'; import b from './other.cjs'; console.log(a, b)",
  },
  'cycles, self-imports and late exports': {
    'b.js': "import * as main from './main.mjs'; export let late; export const set = () => { late = main.name }",
    'c.cjs': "exports.early = 1; exports.seen = require('./d.cjs'); setImmediate(() => { exports.late = 2 })",
    'd.cjs': "module.exports = Object.keys(require('./c.cjs'))",
    'e.cjs': "module.exports = require('./c.cjs')",
    'main.mjs': `import * as self from './main.mjs'; import { late, set } from './b.js'; import { seen, late as never } from './e.cjs'
      export const name = 'main'; set(); console.log(self.name, late, seen, never)`,
  },
  'failures to resolve': {
    'node_modules/closed/package.json': { exports: {} },
    'bad.json': '{',
    'main.cjs': `${attempt}(async () => {
      for (const name of ['./none.js', 'none', 'closed/x', 'node:none', './node_modules', '#none']) {
        await attempt(() => require(name))
        await attempt(() => import(name))
      }
      await attempt(() => require('./bad.json'))
    })()`,
  },
  'the parts of CommonJS': {
    'global/far.js': "module.exports = 'far'",
    'global/package.json': {},
    'sub/node_modules/near.js': '',
    'a.custom': 'custom',
    'edited.cjs': 'module.exports = 1',
    'data.json': '\ufeff{"n":1}',
    'main.cjs': `#!/usr/bin/env node
      const fs = require('fs')
      require.extensions['.custom'] = (module, file) => { module.exports = fs.readFileSync(file, 'utf8') }
      fs.writeFileSync('edited.cjs', 'module.exports = 1')
      require('./edited.cjs')
      fs.writeFileSync('edited.cjs', 'module.exports = 22')
      delete require.cache[require.resolve('./edited.cjs')]
      console.log(require('./edited.cjs'), require('./a'), require('far'), require('./data'), require.main === module)
      console.log(require.resolve('near', { paths: ['sub'] }), require.resolve('fs'), require.resolve('node:fs'))
      console.log(module.id, module.paths, module.children.length, process.argv.slice(1))
      process.exitCode = 7`,
  },
  'a graph that Node is slow to resolve, so that the chain takes over': {
    'package.json': {
      type: 'module',
      exports: Object.fromEntries(Array.from({ length: 5000 }, (_, n) => [`./${n}`, { import: './m0.js' }])),
    },
    ...Object.fromEntries(
      Array.from({ length: 63 }, (_, n) => {
        const imports = n < 31 ? [`m${2 * n + 1}.js`, `m${2 * n + 2}.js`] : ['leaf.cjs', 'm62.js?é', 'm0.js']
        return [
          `m${n}.js`,
          `\ufeff${imports.map((name) => `import './${name}';`).join('')} console.log(import.meta.url)`,
        ]
      }),
    ),
    'leaf.cjs': 'console.log(typeof require.cache)',
    'main.mjs': `${attempt}await import('./m0.js'); await attempt(() => import('./none.js'))`,
  },
  'a native addon': {
    'broken.node': 'not a library',
    'main.cjs': `${attempt}attempt(() => require('./broken.node'))`,
  },
  'a signal': { 'main.mjs': "process.kill(process.pid, 'SIGTERM'); setTimeout(() => {}, 20_000)" },
  'a file that is not there, by import.meta.resolve': { 'main.mjs': "console.log(import.meta.resolve('./none.js'))" },
}

const outcome = async (run) => {
  const { status, signal, stdout } = await run
  return { status, signal, stdout }
}

for (const [name, files] of Object.entries(programs)) {
  test(name, async () => {
    const app = nodeProject({ 'pass.mjs': passThrough, ...files })
    const args = ['main.mjs' in files ? 'main.mjs' : 'main.cjs', 'argument']
    const env = { NODE_PATH: app.path('global') }
    const expected = await outcome(app.plain(args, env))
    assert.ok(expected.stdout || expected.signal)
    assert.deepEqual(await outcome(app.preload(args, env)), expected)
    assert.deepEqual(await outcome(app.command(args, env)), expected)
    assert.deepEqual(await outcome(app.preload(args, { ...env, LOADLINE_LOADERS: './pass.mjs' })), expected)
  })
}

test('with no loaders, Node judges JSON, wasm, attributes and missing exports', async () => {
  const app = nodeProject({
    'a.json': '1',
    'a.wasm': new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]),
    'a.txt': '',
    'a.cjs': '',
    'b.js': "import { none } from 'node:fs'",
    'main.js': `${attempt}for (const name of ['a.json', 'a.wasm', 'a.txt', 'a.cjs', 'b.js']) {
      for (const type of [undefined, 'json', 'text']) await attempt(() => import('./' + name, { with: type && { type } }))
    }`,
  })
  assert.equal(await printed(app.preload(['main.js'])), await printed(app.plain(['main.js'])))
})

test('with no loaders, --preserve-symlinks holds', async () => {
  const app = nodeProject({ 'real.js': 'console.log(import.meta.url)', 'main.js': "import './link.js'" })
  symlinkSync(app.path('real.js'), app.path('link.js'))
  assert.equal(await printed(app.preload(['--preserve-symlinks', 'main.js'])), app.url('link.js'))
})

test("with no loaders, the program's own hooks see its imports", async () => {
  const app = nodeProject({
    'a.js': "export default 'disk'",
    'hooks.js': `export const load = (url, context, next) =>
      url.endsWith('a.js') ? { format: 'module', source: 'export default "hook"', shortCircuit: true } : next(url)`,
    'main.js': `import { register } from 'node:module'
      register('./hooks.js', import.meta.url)
      console.log((await import('./a.js')).default)`,
  })
  assert.equal(await printed(app.preload(['main.js'])), 'hook')
})
