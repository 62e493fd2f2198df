import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { documented, engines } from './support/documented.js'
import { printed } from './support/node-host.js'
import { loadline, project } from './support/project.js'
import { loader, serve } from './support/service.js'

const files = {
  'package.json': { type: 'module', imports: { '#alias': './private/key.js' } },
  'main.js': '',
  'private/key.js': '',
  'private-not.js': '',
  '(admin)/[id].js': '',
  'packages/linked/index.js': '',
  'node_modules/good/index.js': '',
  'node_modules/bad/index.js': '',
  'node_modules/good/node_modules/bad/index.js': '',
  // Stands in for the network, and notes every fetch and every body that is read.
  'parent.mjs': loader(`
    const url = URL.canParse(specifier, request.referrer) ? new URL(specifier, request.referrer).href : ''
    if (url.startsWith('http')) return note('fetched ' + url), js(url.replace('/moved', '/private'))
    const found = await parent.resolve(request)
    return { ...found, body: found.body && (() => (note('read ' + found.key), found.body)) }`),
}

function policed(t, options) {
  const app = serve(t, files, { loaders: [{ use: 'loadline:policy', options }, './parent.mjs'] })
  /** The rule that refuses a request, or 'allowed'. */
  const verdict = (specifier, { from = 'main.js', ...more } = {}) => {
    try {
      app.service.resolveSync({ referrer: URL.canParse(from) ? from : app.url(from), specifier, ...more })
      return 'allowed'
    } catch (error) {
      assert.equal(error.code, 'ERR_IMPORT_DENIED', error.message)
      return error.rule
    }
  }
  return { ...app, verdict }
}

test('no spelling of a denied file gets round the policy, and its body is never read', (t) => {
  const { verdict, path, url, notes } = policed(t, { deny: ['./private', './(admin)/[id].js'] })
  symlinkSync(path('private/key.js'), path('link.js'))
  const key = './private/key.js'
  for (const specifier of [key, '#alias', `${key}?x#y`, './link.js', './%70rivate/key.js', url('private/key.js')]) {
    assert.equal(verdict(specifier), 'deny: ./private', specifier)
  }
  assert.equal(verdict('./private/key', { kind: 'require' }), 'deny: ./private')
  for (const type of ['text', 'bytes']) assert.equal(verdict(key, { attributes: { type } }), 'deny: ./private')
  assert.equal(verdict('./(admin)/[id].js'), 'deny: ./(admin)/[id].js')
  assert.deepEqual(notes(), [])
  assert.equal(verdict('./private-not.js'), 'allowed')
})

test('prefetch passes through the policy, and the error names the rule and the importer', (t) => {
  const { service, write, url, notes } = policed(t, { deny: ['**/k*.js'] })
  write('main.js', "import './private/key.js'; import './private-not.js'")
  const referrer = service.resolveSync({ specifier: './main.js' }).key
  service.resolveSync({ referrer, specifier: './private-not.js' })
  assert.throws(() => service.resolveSync({ referrer, specifier: './private/key.js' }), {
    referrer,
    message: /main\.js" may not import ".*key\.js" \(deny: \*\*\/k\*\.js\)/,
  })
  assert.deepEqual(notes(), [`read ${referrer}`, `read ${url('private-not.js')}`])
})

test('builtins and packages are judged by key', (t) => {
  const { verdict } = policed(t, { deny: ['fs', 'node:child_*', 'bad'] })
  for (const name of ['fs', 'node:fs', 'fs/promises']) assert.equal(verdict(name, { kind: 'require' }), 'deny: fs')
  assert.equal(verdict('child_process'), 'deny: node:child_*')
  assert.equal(verdict('./node_modules/bad/index.js'), 'deny: bad')
  assert.equal(verdict('bad', { from: 'node_modules/good/index.js' }), 'deny: bad')
  assert.deepEqual([verdict('path'), verdict('good')], ['allowed', 'allowed'])
})

test("a package pattern covers a workspace's link", async () => {
  const app = project({ ...files, 'main.js': "import './packages/linked/index.js'" })
  symlinkSync(app.path('packages/linked'), app.path('node_modules/linked'))
  const entry = JSON.stringify({ use: 'loadline:policy', options: { deny: ['linked'] } })
  assert.match((await loadline(['run', app.path('main.js'), '--loader', entry])).stderr, /deny: linked/)
})

test('rules grant and refuse by importer, and a data: module is no go-between', (t) => {
  const rules = [
    { from: 'good', allow: ['fs'] },
    { from: 'bad', deny: ['node:*', '!path'] },
  ]
  const { verdict } = policed(t, { deny: ['fs'], rules })
  assert.equal(verdict('fs', { from: 'node_modules/good/index.js' }), 'allowed')
  assert.equal(verdict('node:fs', { from: 'https://a.test/node_modules/good/index.js' }), 'deny: fs')
  for (const from of ['node_modules/good/node_modules/bad/index.js', 'data:text/javascript,/node_modules/good/']) {
    for (const name of ['fs', 'os']) assert.equal(verdict(name, { from }), 'rules[1].deny: node:*')
    assert.equal(verdict('path', { from }), 'allowed')
  }
  assert.deepEqual([verdict('fs'), verdict('os')], ['deny: fs', 'allowed'])
})

test('a remote specifier is refused before it is fetched, and a redirect by its key', (t) => {
  const { verdict, notes } = policed(t, { allow: ['https://*.a.test'], deny: ['https://cdn.a.test/private'] })
  for (const url of [
    'https://b.test/',
    'https://cdn.a.test.b.test/',
    'https://cdn.a.test@b.test',
    'http://cdn.a.test',
  ]) {
    assert.equal(verdict(url), 'allow: not listed', url)
  }
  for (const url of ['../private/x.js', '//CDN.a.test.:443/%70rivate?x', '/lib/..%2Fprivate', '/./\\private']) {
    assert.match(verdict(url, { from: 'https://cdn.a.test/lib/x.js' }), /^deny/, url)
  }
  assert.deepEqual(notes(), [])
  assert.match(verdict('https://cdn.a.test/moved'), /^deny/)
  assert.equal(verdict('https://cdn.a.test/lib/x.js'), 'allowed')
})

for (const engine of engines) {
  test(`the manual's example runs on ${engine}`, async () => {
    const attempt = (name) => `await import('${name}').then(() => 'loaded', (error) => /may not/.test(error.message));`
    const app = project({
      ...files,
      'main.js': `import granted from './store.js'
        const builtin = ${attempt('fs')} const file = ${attempt('#alias')} console.log(granted, builtin, file)`,
      'store.js': `export default ${attempt('fs')}`,
    })
    const run = loadline(['run', app.path('main.js'), '--engine', engine, ...documented('policy')])
    // A QuickJS guest has no fs to be granted.
    assert.equal(await printed(run), `${engine === 'node' ? 'loaded' : false} true true`)
  })
}
