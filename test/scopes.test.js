import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { text } from './support/project.js'
import { client, served } from './support/remote.js'
import { loader, passThrough, serve, until } from './support/service.js'

const denied = { code: 'ERR_IMPORT_DENIED' }
const tenants = { 'a/main.js': "import '../b/own.js'", 'a/own.js': 'a', 'b/main.js': '', 'b/own.js': 'b' }

for (const [layout, loaders] of Object.entries({
  'no loader': [],
  'two threads': ['./pass.mjs', './pass.mjs'],
  'a pool': [{ use: './pass.mjs', pool: true }],
})) {
  test(`a scope is confined to its own root, whatever others have loaded: ${layout}`, (t) => {
    const { service, path, url } = serve(t, { 'pass.mjs': passThrough, ...tenants }, { loaders })
    const request = { referrer: url('a/main.js'), specifier: '../b/own.js' }
    service.resolveSync(request)
    service.scope({ root: path('b') }).resolveSync({ specifier: url('b/own.js') })
    const scope = service.scope({ root: path('a') })
    scope.resolveSync({ specifier: url('a/main.js') })
    assert.throws(() => scope.resolveSync(request), denied)
    for (const referrer of ['<input>', 'data:text/javascript,', url('b/main.js')]) {
      assert.throws(() => scope.resolveSync({ referrer, specifier: url('b/own.js') }), denied)
    }
    assert.equal(text(scope.resolveSync({ referrer: '<input>', specifier: './own.js' }).body), 'a')
  })
}

test("a scope's root narrows a server's, and never widens it", async (t) => {
  const app = await served(t, { ...tenants, '.git/x.js': '' })
  const service = client(t, app.remote)
  await assert.rejects(service.scope({ root: app.path('a') }).resolve({ specifier: app.url('b/own.js') }), denied)
  await assert.rejects(service.scope({ root: app.path('.git') }).resolve({ specifier: app.url('.git/x.js') }), denied)
  await assert.rejects(service.scope({ root: '/' }).resolve({ specifier: import.meta.url }), denied)
})

test('loaders see whose request it is, and scopes share bodies and prefetch', async (t) => {
  const noting = loader(`const found = await parent.resolve(request)
    note(request.scope.name + ' ' + specifier)
    return js(found.key, async () => (note('body'), found.body.text()))`)
  const { service, notes } = serve(t, { 'a.mjs': noting, 'main.js': "import './x.js'", 'x.js': '' })
  for (const name of ['one', 'two']) {
    const scope = service.scope({ name })
    const referrer = scope.resolveSync({ specifier: './main.js' }).key
    await until(() => notes().includes(`${name} ./x.js`))
    scope.resolveSync({ referrer, specifier: './x.js' })
    scope.close()
    assert.throws(() => scope.resolveSync({ specifier: './main.js' }), { code: 'ERR_SERVICE_CLOSED' })
  }
  assert.deepEqual(notes(), ['one ./main.js', 'body', 'one ./x.js', 'body', 'two ./main.js', 'two ./x.js'])
})

test('a scope pays for what is held for it, and that is let go with it', (t) => {
  const { service } = serve(t, { 'large.js': '//'.padEnd(2 ** 20) })
  const fill = (name) => {
    const scope = service.scope({ memoryLimit: 2 ** 23 })
    scope.resolveSync({ specifier: `data:text/javascript,${name}` })
    const load = (n) => scope.resolveSync({ specifier: `./large.js?${name}${n}` })
    for (let n = 0; n < 7; n++) load(n)
    assert.throws(() => load(7), { code: 'ERR_LIMIT_EXCEEDED', message: /memoryLimit/ })
    assert.ok(load(0).body)
    scope.close()
  }
  for (let round = 0; round < 12; round++) fill(`round${round}`)
  // 64 MiB of bodies stay for later scopes.
  assert.equal(service.statistics().modules, 63)
  assert.equal(service.scope().resolveSync({ specifier: './large.js?round00' }).body.length, 2 ** 20)
})

test('a scope keeps the positions of the module that it runs', (t) => {
  const { service, write, path } = serve(t, { 'a.ts': 'type A = 1\n\nexport const a: A = 1' })
  const scope = service.scope()
  const { key } = scope.resolveSync({ specifier: './a.ts' })
  write('a.ts', '\n\n\n\n\nexport const a = 2')
  service.invalidate(path('a.ts'))
  service.resolveSync({ specifier: './a.ts' })
  const lines = [scope, service].map((asker) => asker.originalPosition({ key, line: 1, column: 1 }).line)
  assert.deepEqual(lines, [3, 6])
})

test('the room for idle bodies stays the same when they get their bytecode later', (t) => {
  const { service } = serve(t, { 'large.js': `export default '${'x'.repeat(2 ** 20)}'` })
  const load = (name, options) => {
    const scope = service.scope()
    scope.resolveSync({ specifier: `./${name}` }, options)
    scope.close()
  }
  const fill = (round) => {
    for (let n = 0; n < 70; n++) load(`large.js?${round}${n}`)
    return service.statistics().modules
  }
  const before = fill('a')
  for (let n = 60; n < 70; n++) load(`large.js?a${n}`, { compile: true })
  assert.equal(fill('b'), before)
})

test("a link in a scope's own node_modules cannot lead to a neighbour", (t) => {
  const store = 'node_modules/.pnpm/dep@1/node_modules/dep'
  const files = { 'b/package.json': {}, 'b/index.js': '', [`${store}/index.js`]: '', 'a/node_modules/.keep': '' }
  const { service, path, url } = serve(t, files)
  symlinkSync(path('b'), path('a/node_modules/neighbour'))
  symlinkSync(path(store), path('a/node_modules/dep'))
  const scope = service.scope({ root: path('a') })
  const ask = (specifier) => scope.resolveSync({ referrer: url('a/main.js'), specifier }).key
  assert.equal(ask('dep'), url(`${store}/index.js`))
  assert.throws(() => ask('neighbour'), denied)
})

test('a scope that keeps crashing a loader is the only one to be paused', (t) => {
  const { service } = serve(t, {
    'a.mjs': loader("return specifier.startsWith('exit') ? process.exit(1) : js(specifier)"),
  })
  const [bad, good] = [service.scope(), service.scope()]
  for (let n = 0; n < 6; n++)
    assert.throws(() => bad.resolveSync({ specifier: `exit${n}` }), { code: 'ERR_LOADER_CRASHED' })
  assert.equal(good.resolveSync({ specifier: 'fine' }).key, 'fine')
})

test('a loader that a finished guest left in a loop is replaced, and the next guest is answered', async (t) => {
  const looping = loader("if (specifier === 'loop') for (note('looping'); ; ); return js(specifier)")
  const { service, notes } = serve(t, { 'a.mjs': looping })
  const [bad, good] = [service.scope(), service.scope()]
  good.resolveSync({ specifier: 'started' })
  assert.throws(() => bad.resolveSync({ specifier: 'loop' }, { maxWait: 50, timeout: 1000 }), /maxWait/)
  await until(() => notes().length > 0)
  bad.close()
  assert.equal(good.resolveSync({ specifier: 'fine' }).key, 'fine')
  assert.deepEqual(notes(), ['looping'])
})
