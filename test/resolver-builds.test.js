// Which of a package's builds a guest gets.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { run, test as testEngines } from './support/engines.js'
import { loadline, project } from './support/project.js'
import { link, resolver } from './support/resolver.js'

const installed = (name, fields, files) =>
  Object.fromEntries(
    Object.entries({ 'package.json': { name, ...fields }, ...files }).map(([file, content]) => [
      `node_modules/${name}/${file}`,
      content,
    ]),
  )

/** The three ways to offer browser.js in place of index.js. */
const offers = {
  string: { browser: 'browser.js' },
  map: { browser: { './index': './browser' } },
  condition: { exports: { browser: './browser.js', default: './index.js' } },
}

const choices = [
  ['needs nothing', 'index', "exports.a = process.env.A ?? require('./data.json')"],
  ['only speaks of Node', 'index', `// require('fs')\nexports.a = "require('fs')" + /require('fs')/ + x.require('fs')`],
  ['has a portable dependency', 'index', "require('portable')"],
  ['requires fs', 'browser', "function later() { return require('fs') }"],
  ['starts with a byte order mark and a hashbang', 'index', '\uFEFF#!/bin/sh\r\nexports.a = 1'],
  ['imports fs', 'browser', "export { readFile } from 'node:fs'"],
  ['imports fs later', 'browser', "import('node:fs')"],
  ['reaches fs through a dependency', 'browser', "require('native')"],
  ["reads Node's process", 'browser', 'exports.a = process.versions.node'],
  ['has a function called process', 'index', 'process.call(this)'],
  [
    'has too many requests to judge',
    'browser',
    Array.from({ length: 2001 }, (_, n) => `require('.${'/'.repeat(n % 50)}/${'./'.repeat(n / 50)}data')\n`).join(''),
  ],
  ['reads process, where the other asks for a page', 'browser', 'process.pid', 'typeof window && window.a'],
  ['lacks a dependency', 'browser', "require('absent')"],
  ['is too large to judge', 'browser', ' '.repeat(3_000_000)],
  ['uses a builtin that guests have', 'browser', "require('util')"],
  ['uses such a builtin, where the other wants a page', 'index', "require('util')", 'document.createElement("p")'],
]

for (const [offer, fields] of Object.entries(offers)) {
  test(`a browser ${offer} counts only where the usual build needs Node`, (t) => {
    const packages = choices.map(([, , index, browser = ''], at) =>
      installed(`p${at}`, fields, { 'index.js': index, 'browser.js': browser, 'data.json': '1' }),
    )
    const { root, url } = project(
      Object.assign(
        installed('portable', {}, { 'index.js': "require('./index.js')" }),
        installed('native', {}, { 'index.js': "require('./deep')", 'deep/index.js': "require('net')" }),
        ...packages,
      ),
    )
    const { ask, service } = resolver(t, { root })
    const asBrowser = resolver(t, { root, conditions: ['browser'] })
    const asNode = resolver(t, { root, conditions: ['node'] })
    for (const [at, [name, expected]] of choices.entries()) {
      const file = (stem) => url(`node_modules/p${at}/${stem}.js`)
      for (const kind of ['import', 'require']) {
        const request = { referrer: url('main.js'), specifier: `p${at}`, kind }
        assert.equal(ask(request.referrer, request.specifier, kind), file(expected), name)
        assert.equal(asBrowser.ask(request.referrer, request.specifier, kind), file('browser'), name)
        assert.equal(asNode.ask(request.referrer, request.specifier, kind), file('index'), name)
        assert.equal(service.resolveSync({ ...request, platform: 'node' }, { body: false }).key, file('index'), name)
      }
    }
  })
}

test('a guest is a worker, and takes a build for browsers or bundlers where there is no other', (t) => {
  const files = { 'a.js': '', 'b.js': '', 'c.js': "require('fs')" }
  const { root, url } = project({
    ...installed('worker', { exports: { worker: './a.js', browser: './b.js', default: './c.js' } }, files),
    ...installed('two', { exports: { node: './c.js', browser: './a.js' } }, files),
    ...installed('esm', { module: './a.js' }, files),
    ...installed('both', { module: './b.js', main: './a.js' }, files),
    ...installed('own', { imports: { '#x': { browser: './a.js', default: './c.js' } } }, files),
  })
  const { ask } = resolver(t, { root })
  for (const name of ['worker', 'two', 'both', 'esm']) {
    assert.equal(ask(url('main.js'), name), url(`node_modules/${name}/a.js`))
  }
  assert.equal(ask(url('node_modules/own/b.js'), '#x'), url('node_modules/own/a.js'))
})

testEngines('a map replaces files, packages and builtins, and false gives an empty module', async () => {
  const browser = {
    fs: false,
    'node:os': './os.js',
    gone: false,
    old: 'new',
    './lib/off.js': false,
    './lib/folder': './lib/other.js',
    'lib/plain.js': './lib/other.js',
    './lib/to-package.js': 'new',
  }
  const { path, root } = project({
    'main.js': "export { default as required } from 'mapped'; export * as imported from 'mapped/esm.mjs'",
    ...installed('new', {}, { 'index.js': "module.exports = 'new'" }),
    ...installed(
      'mapped',
      { browser },
      {
        'index.js': `module.exports = ['node:fs', 'os', 'gone', 'old', './lib/off', './lib/folder', './lib/plain.js',
          './lib/to-package'].map((name) => require(name))`,
        'esm.mjs': "import all, { readFile as read } from 'fs'; export { stat } from 'fs'; export { all, read }",
        'os.js': "module.exports = 'os'",
        'lib/other.js': "module.exports = 'other'",
        ...Object.fromEntries(
          ['off', 'folder/index', 'plain', 'to-package'].map((name) => [`lib/${name}.js`, 'throw 1']),
        ),
      },
    ),
  })
  const policy = { use: 'loadline:policy', options: { allow: ['mapped', 'new'] } }
  for (const loaders of [[], [policy]]) {
    const { exports } = await run(path('main.js'), { root, loaders })
    assert.deepEqual(exports.required, [{}, 'os', {}, 'new', {}, 'other', 'other', 'new'])
    assert.deepEqual({ ...exports.imported }, { all: {}, read: undefined, stat: undefined })
  }
})

testEngines(
  "an installed build may be one that only a bundler can load, and the project's own code may not",
  async () => {
    const { path, root } = project({
      'main.js': "export { all } from 'lax'",
      'strict.js': "import './main'",
      ...installed('dependency', {}, { 'part.js': "module.exports = 'part'" }),
      ...installed(
        'lax',
        { type: 'commonjs', exports: { node: './absent.cjs', default: './index.js' } },
        {
          'index.js': `import a from './a'; import b from './b'; import c from 'dependency/part'; import d from './d'
          export const all = [a, b, c, d]`,
          'a.js': "export default 'a'",
          'a.ts': "export default 'source'",
          'b/index.js': "module.exports = 'b'",
          'd.json': '"d"',
        },
      ),
    })
    assert.deepEqual((await run(path('main.js'), { root })).exports.all, ['a', 'b', 'part', 'd'])
    await assert.rejects(run(path('strict.js'), { root }), { code: 'ERR_MODULE_NOT_FOUND' })
  },
)

testEngines("a minified build for browsers has the usual build's names, and is one module with require's", async () => {
  const minified = '!function(e){e.a=1,e.é=2}(module.exports)'
  const { path, root } = project({
    'main.js': `import whole, { a, é as b } from 'old'
      import * as modern from 'modern'
      import text from 'old' with { type: 'text' }
      import required from './required.cjs'
      export const all = [a, b, modern.a, whole === required, text]`,
    'required.cjs': "module.exports = require('old')",
    ...installed(
      'old',
      { browser: "it's é.js" },
      {
        'index.js': "module.exports = require('./lib')",
        'lib.js': "exports.a = exports.é = require('fs')",
        "it's é.js": minified,
      },
    ),
    ...installed(
      'modern',
      { exports: { browser: './umd.cjs', default: './index.mjs' } },
      {
        'index.mjs': "export { stat as a } from 'fs'",
        'umd.cjs': minified,
      },
    ),
  })
  const loaders = [{ use: 'loadline:policy', options: { allow: ['old', 'modern', './required.cjs'] } }]
  assert.deepEqual((await run(path('main.js'), { root, loaders })).exports.all, [1, 2, 1, true, minified])
})

testEngines('a build for bundlers sees CommonJS as a bundler shows it, and one for Node as Node does', async () => {
  const importer = "import marked, { seen } from 'marked'; export default [marked, seen]"
  const { path, root } = project({
    'main.js': `export { default as lax } from 'lax'; export { default as strict } from 'lax/strict.mjs'
      export { default as plain } from 'plain'; export * from 'lax/names.js'`,
    ...installed(
      'marked',
      { main: '50% é#.js' },
      { '50% é#.js': "exports.__esModule = true; exports.default = 'own'; exports.seen = 1" },
    ),
    ...installed('computed', {}, { 'index.js': 'Object.assign(exports, { hidden: 2, other: 3 })' }),
    ...installed('plain', {}, { 'index.js': importer }),
    ...installed(
      'lax',
      { module: 'index.js' },
      {
        'index.js': importer,
        'strict.mjs': importer,
        'names.js':
          "import { hidden } from 'computed'; export { other, default as whole } from 'computed'; export { hidden }",
      },
    ),
  })
  const asNode = [{ __esModule: true, default: 'own', seen: 1 }, 1]
  const expected = {
    lax: ['own', 1],
    strict: asNode,
    plain: asNode,
    hidden: 2,
    other: 3,
    whole: { hidden: 2, other: 3 },
  }
  assert.deepEqual((await run(path('main.js'), { root })).exports, expected)
})

testEngines('a policy judges a view of a file as it does the file, and its key leads back to it', async () => {
  const { path, root } = project({
    'main.js': "export { again } from 'lax'",
    ...installed('computed', {}, { 'index.js': 'Object.assign(exports, { hidden: 2 })' }),
    ...installed(
      'lax',
      { type: 'commonjs' },
      {
        'index.js': `import { hidden } from 'computed'
        export const again = (await import(import.meta.resolve('computed'))).hidden + hidden`,
      },
    ),
  })
  assert.equal((await run(path('main.js'), { root })).exports.again, 4)
  const loaders = [{ use: 'loadline:policy', options: { rules: [{ from: 'lax', deny: ['computed/index.js'] }] } }]
  await assert.rejects(run(path('main.js'), { root, loaders }), { code: 'ERR_IMPORT_DENIED' })
})

test('a build for browsers that hides thousands of names still loads', (t) => {
  const names = Array.from({ length: 5000 }, (_, index) => `icon${index}`)
  const assigning = (object) => names.map((name) => `${object}.${name} = 1\n`).join('')
  const files = { 'index.js': `require('fs')\n${assigning('exports')}`, 'browser.js': assigning('e') }
  const { root, url } = project(installed('icons', offers.string, files))
  assert.equal(resolver(t, { root }).ask(url('main.js'), 'icons'), url('node_modules/icons/browser.js'))
})

test('Node gains nothing from the rules for bundlers', (t) => {
  const files = { 'index.js': 'export default 1', 'a.js': '' }
  const { root, url } = project(installed('lax', { type: 'commonjs', module: 'a.js', browser: { fs: false } }, files))
  const { service } = resolver(t, { root })
  const referrer = url('node_modules/lax/a.js')
  const ask = (specifier, platform) => service.resolveSync({ referrer, specifier, platform }, { body: false })
  assert.equal(ask('./index', 'sandbox').type, 'text/javascript')
  assert.equal(ask('./index.js', 'node').type, 'application/node')
  assert.throws(() => ask('./index', 'node'), { code: 'ERR_MODULE_NOT_FOUND' })
  assert.equal(ask('fs', 'node').key, 'node:fs')
})

test('no field of a package leads out of it, or to a secret', (t) => {
  const site = project({ 'app/package.json': {}, 'outside.js': '', ...installed('other', {}, { 'x.js': '' }) })
  const targets = ['../../outside.js', site.path('outside.js'), '../other/x.js', './.env', './link.js', './key.pem']
  const { ask } = resolver(t, { root: site.path('app') })
  for (const [at, target] of targets.entries()) {
    const usual = { 'index.js': "require('fs')" }
    const ways = {
      file: [{ browser: { './index.js': target } }, usual],
      name: [{ browser: { fs: target } }, usual],
      string: [{ browser: target }, usual],
      only: [{ browser: target }, {}],
      module: [{ module: target }, {}],
      lax: [{}, usual],
    }
    for (const [way, [fields, files]] of Object.entries(ways)) {
      const name = way + at
      const all = installed(name, fields, { ...files, '.env': '', 'key.pem': '' })
      for (const [file, content] of Object.entries(all)) site.write(file, content)
      link(site, { [`node_modules/${name}/link.js`]: 'outside.js' })
      const index = site.url(`node_modules/${name}/index.js`)
      const main = ask(site.url('app/main.js'), name)
      const inner = { name: 'fs', lax: target.replace(/\.js$/, '') }[way]
      const answer = inner ? ask(index, inner) : main
      assert.ok(
        answer === index || /^ERR_(IMPORT_DENIED|MODULE_NOT_FOUND)$/.test(answer),
        `${way} ${target}: ${answer}`,
      )
    }
  }
})

test('the choice of a build tells nothing about a file that is closed', (t) => {
  const keys = ['', "require('fs')", undefined].map((content) => {
    const { path, url } = project({
      'app/package.json': {},
      'outside.js': content,
      ...installed('p', offers.string, { 'index.js': "require('../../outside.js')", 'browser.js': '' }),
    })
    return resolver(t, { root: path('app') })
      .ask(url('app/main.js'), 'p')
      .split('/')
      .at(-1)
  })
  assert.deepEqual(keys, ['browser.js', 'browser.js', 'browser.js'])
})

test('a warm start notices each change that the choice rests on', async () => {
  const files = { 'index.js': "require('dep'); module.exports = 'usual'", 'browser.js': "module.exports = 'browser'" }
  const { root, write } = project({
    'main.js': "import build from 'p'; console.log(build)",
    ...installed('p', offers.map, files),
    ...installed('dep', {}, { 'index.js': '' }),
  })
  const prints = async (expected) => {
    for (const _ of ['cold', 'warm'])
      assert.equal((await loadline(['run', 'main.js'], { cwd: root })).stdout, `${expected}\n`)
  }
  await prints('usual')
  write('node_modules/dep/index.js', "exports.later = () => require('fs')")
  await prints('browser')
  write('node_modules/p/package.json', {})
  await prints('usual')
  write('node_modules/p/package.json', offers.string)
  await prints('browser')
  write('node_modules/p/node_modules/dep/index.js', '')
  await prints('usual')
})
