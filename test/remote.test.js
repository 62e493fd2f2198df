import assert from 'node:assert/strict'
import { copyFileSync, rmSync, symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { createLoaderService } from 'loadline'
import { packed } from './support/app-sources.js'
import { loadline, project, text } from './support/project.js'
import { balancer, client, replica, served } from './support/remote.js'
import { loader } from './support/service.js'

const bodyOf = async (service, specifier, more) => text((await service.resolve({ specifier, ...more })).body)

test('data crosses both ways, and a body is made once and only if it is wanted', async (t) => {
  const hook = "return { ...js('virtual:a', () => (note('body'), 'export default 1')), data: request.data }"
  const { remote, notes } = await served(t, { 'a.mjs': loader(hook) })
  const service = client(t, remote)
  const data = new Map([[1n, { bytes: new Uint8Array([1]), zero: -0, lone: '\ud800' }]])
  assert.deepEqual((await service.resolve({ specifier: 'a', data }, { body: false })).data, data)
  assert.deepEqual(notes(), [])
  const bodies = await Promise.all(['b', 'c', 'd'].map((specifier) => bodyOf(service, specifier)))
  assert.deepEqual(bodies, Array(3).fill('export default 1'))
  assert.deepEqual(notes(), ['body'])
})

test('an error keeps its message, code, cause and loader', async (t) => {
  const hook = "throw Object.assign(new Error('no', { cause: new RangeError('why') }), { code: 'E_NO' })"
  const { remote } = await served(t, { 'a.mjs': loader(hook) })
  const error = await bodyOf(client(t, remote), 'x').catch((thrown) => thrown)
  assert.deepEqual([error.message, error.code, error.loader, error.specifier], ['no', 'E_NO', './a.mjs', 'x'])
  assert.ok(error.cause instanceof RangeError)
})

test("one client's data and answers never reach another", async (t) => {
  const hook = "return { ...js('virtual:me', async () => (await sleep(5), `// ${request.data}`)), data: ++count }"
  const { remote } = await served(t, { 'a.mjs': loader(hook, 'let count = 0') })
  const secrets = ['a', 'b', 'c', 'd', 'e', 'f', undefined]
  const bodies = await Promise.all(secrets.map((data) => bodyOf(client(t, remote), 'me', { data })))
  assert.deepEqual(
    bodies,
    secrets.map((data) => `// ${data}`),
  )
  const count = async () => (await client(t, remote).resolve({ specifier: 'me' })).data
  assert.notEqual(await count(), await count())
})

test('TypeScript and its source map are as they are locally, and a local loader sees the source', async (t) => {
  const source = 'interface A {\n  a: 1\n}\nenum E { One }\nexport const e: E = E.One\n'
  const app = project({ 'a.ts': source, 'q.sql': 'select', 'see.js': loader(seeing) })
  const { remote } = await replica(t, app)
  const local = createLoaderService({ root: app.root })
  t.after(() => local.close())
  const [here, there] = [local, client(t, remote)].map((service) => {
    const { key, type, body } = service.resolveSync({ specifier: './a.ts' })
    const line = text(body).split('export const')[0].split('\n').length
    return { key, type, code: text(body), position: service.originalPosition({ key, line, column: 1 }) }
  })
  assert.deepEqual(there, here)
  assert.equal(there.position.line, 5)
  const behind = client(t, remote, { loaders: [app.path('see.js')] })
  assert.equal(await bodyOf(behind, './a.ts'), `text/typescript ${source}`)
  assert.equal(await bodyOf(behind, './q.sql'), 'application/x-unknown select')
  await assert.rejects(bodyOf(client(t, remote), './q.sql'), { code: 'ERR_UNKNOWN_FILE_EXTENSION' })
})
const seeing =
  "const { key, type, body } = await parent.resolve(request); return js(key, type + ' ' + await body.text())"

test('an edit to a file, a side file or a package.json shows at once, as does a removal', async (t) => {
  const hook = `if (specifier !== 'made') return parent.resolve(request)
    const file = new URL('./parts/side.txt', import.meta.url)
    return js('virtual:made', () => ({ code: readFileSync(file), files: [file] }))`
  const app = await served(t, {
    'a.mjs': loader(hook, "import { readFileSync } from 'node:fs'"),
    'node_modules/p/0.js': '0',
    'node_modules/p/1.js': '1',
  })
  const edits = {
    './a.js': (n) => app.write('a.js', `${n}`),
    made: (n) => app.write('parts/side.txt', `${n}`),
    p: (n) => app.write('node_modules/p/package.json', { type: 'module', exports: `./${n}.js` }),
  }
  for (const [specifier, edit] of Object.entries(edits)) {
    for (const n of [0, 1, 0]) {
      edit(n)
      assert.equal(await bodyOf(client(t, app.remote), specifier), `${n}`, specifier)
    }
  }
  assert.equal(await bodyOf(client(t, app.remote), './a.js'), '0')
  rmSync(app.path('a.js'))
  await assert.rejects(bodyOf(client(t, app.remote), './a.js'), { code: 'ERR_MODULE_NOT_FOUND' })
})

test("an edit to an application's folder, archive or page, or to an import map, shows at once", async (t) => {
  const loaders = [
    './a.mjs',
    { use: 'loadline:import-map', options: { map: 'map.json' } },
    { use: 'loadline:app', options: { folder: 'dist' } },
    { use: 'loadline:app', options: { archive: 'app.zip', origin: 'loadline://packed/' } },
  ]
  // Its bodies are kept, and rest on the application's.
  const copying = loader('const found = await parent.resolve(request); return { ...found, body: () => found.body }')
  const app = await served(t, { 'a.mjs': copying, 'map.json': {}, 'dist/0.js': '0', 'dist/1.js': '1' }, { loaders })
  const archives = [await packed({ 'a.js': '0' }), await packed({ 'a.js': '1' })]
  const edits = {
    'loadline://app/a.js': (n) => app.write('dist/a.js', `${n}`),
    'loadline://app/': (n) => app.write('dist/index.html', `<script type="module">${n}</script>`),
    'loadline://packed/a.js': (n) => copyFileSync(archives[n], app.path('app.zip')),
    name: (n) => app.write('map.json', { imports: { name: `loadline://app/${n}.js` } }),
  }
  for (const [specifier, edit] of Object.entries(edits)) {
    await assert.rejects(bodyOf(client(t, app.remote), specifier), specifier)
    for (const n of [0, 1, 0]) {
      edit(n)
      assert.equal((await bodyOf(client(t, app.remote), specifier)).trim(), `${n}`, specifier)
    }
  }
  app.write('map.json', '{')
  await assert.rejects(bodyOf(client(t, app.remote), 'name'), { code: 'ERR_INVALID_IMPORT_MAP' })
  edits.name(1)
  assert.equal(await bodyOf(client(t, app.remote), 'name'), '1')
})

test('a link that is moved, and a file that comes to shadow another, show at once', async (t) => {
  const app = await served(t, { 'v/1/x.js': '1', 'v/2/x.js': '2', 'node_modules/p/index.js': 'far', 'src/a.js': '' })
  for (const [link, end, specifier] of [
    ['file.js', '/x.js', './file.js'],
    ['folder', '', './folder/x.js'],
    ['node_modules/dep', '', 'dep/x.js'],
  ]) {
    for (const version of ['1', '2', '1']) {
      rmSync(app.path(link), { force: true })
      symlinkSync(app.path(`v/${version}${end}`), app.path(link))
      assert.equal(await bodyOf(client(t, app.remote), specifier), version, specifier)
    }
  }
  const fromSrc = () => bodyOf(client(t, app.remote), 'p', { referrer: app.url('src/a.js') })
  assert.equal(await fromSrc(), 'far')
  app.write('src/node_modules/p/index.js', 'near')
  assert.equal(await fromSrc(), 'near')
})

test("a client's invalidate reaches bodies that come from no file", async (t) => {
  const { remote } = await served(t, { 'a.mjs': loader("return js('virtual:n', () => `${++n}`)", 'let n = 0') })
  const service = client(t, remote)
  assert.equal(await bodyOf(service, 'n'), '1')
  service.invalidate('virtual:n')
  assert.notEqual(await bodyOf(service, 'n'), '1')
})

test('a chain that has grown is replaced, and no client notices', async (t) => {
  const files = { 'a.mjs': loader("return js('virtual:' + specifier, specifier)", "note('start')") }
  const { remote, notes } = await served(t, files, { renewAfter: 5000 })
  const service = client(t, remote)
  for (let n = 0; n < 15; n++) assert.equal(await bodyOf(service, `${n}`), `${n}`)
  assert.ok(notes().length >= 3)
})

test('a graph shares its round trips, and a slow request holds up no other', async (t) => {
  const hook = "if (specifier === 'slow') await host.wait(); return js('virtual:' + specifier)"
  let release
  const released = new Promise((resolve) => {
    release = resolve
  })
  const { remote } = await served(t, { 'a.mjs': loader(hook) }, { host: { wait: () => released } })
  let posts = 0
  const service = client(t, await balancer(t, [remote], () => posts++))
  const slow = service.resolve({ specifier: 'slow' })
  await Promise.all(Array.from({ length: 300 }, (_, n) => service.resolve({ specifier: `${n}` })))
  release()
  assert.equal((await slow).key, 'virtual:slow')
  assert.ok(posts < 150, `${posts} requests`)
})

test('both engines run a program through the command, each with its own conditions', async (t) => {
  const app = project({
    'main.ts': "import name from 'p'\nconsole.log(name as string)",
    'node_modules/p/package.json': { type: 'module', exports: { node: './node.js', default: './other.js' } },
    'node_modules/p/node.js': "export default 'node'",
    'node_modules/p/other.js': "export default 'quickjs'",
  })
  const env = { LOADLINE_TOKEN: 'sesame' }
  const { remote } = await replica(t, app, [], env)
  for (const engine of ['quickjs', 'node']) {
    const args = ['run', 'main.ts', '--engine', engine, '--loader', JSON.stringify({ remote })]
    const { stdout, stderr } = await loadline(args, { cwd: app.root, env })
    assert.equal(stdout + stderr, `${engine}\n`)
  }
})

test('the command prints a remote chain as the last member, without its token', async () => {
  const entry = JSON.stringify({ remote: 'http://127.0.0.1:1', token: 'sesame' })
  const { stdout } = await loadline(['chain', '--loader', entry], { cwd: project().root })
  assert.match(stdout, /127\.0\.0\.1:1/)
  assert.doesNotMatch(stdout, /sesame|loadline:default/)
})

test('a bad entry is refused without showing its secret', () => {
  const remote = 'http://127.0.0.1:1'
  const cases = [
    [[{ remote }, './a.js'], /ends the local one/],
    [[{ remote: 'http://me:sesame@127.0.0.1' }], /no password/],
    [[{ remote: 'ftp://127.0.0.1' }], /http: or https:/],
    [[{ remote, token: 'sesame\n' }], /token must be/],
    [[{ remote, token: 'sesame', pool: true }], /remote or token/],
    [{ remote, token: 'sesame' }, /must be an array/],
  ]
  for (const [loaders, expected] of cases) {
    assert.throws(
      () => createLoaderService({ loaders }),
      ({ message }) => expected.test(message) && !message.includes('sesame'),
    )
  }
})
