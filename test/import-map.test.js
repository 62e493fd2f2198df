import assert from 'node:assert/strict'
import { hash } from 'node:crypto'
import { test } from 'node:test'
import { appService, sources } from './support/app-sources.js'
import { project, text } from './support/project.js'
import { loader, serve } from './support/service.js'
import { documentedEntry, runWith, web } from './support/web.js'

const entry = (map, more) => ({ use: 'loadline:import-map', options: { map, ...more } })
const sri = (content, algorithm = 'sha384') => `${algorithm}-${hash(algorithm, content, 'base64')}`
const page = (map, script) =>
  `<script type="importmap">${JSON.stringify(map)}</script><script type="module" ${script}></script>`

function mapped(t, files, map) {
  const app = serve(t, files, { loaders: [entry(map)] })
  const ask = (specifier, from = 'main.js') => app.service.resolveSync({ referrer: app.url(from), specifier })
  return { ...app, ask }
}

for (const engine of ['quickjs', 'node']) {
  test(`the manual's example serves import and require on ${engine}`, async () => {
    const app = project({
      'main.js': `import a from 'lib/é a.js'; import b from './b.cjs'; import c from 'c'
        console.log(a, b, c, await import('left-pad').catch((error) => error.code))`,
      'b.cjs': `module.exports = require('lib/b.cjs')`,
      'src/lib/é a.js': 'export default 1',
      'src/lib/b.cjs': 'module.exports = 2',
      'node_modules/c/index.js': 'module.exports = 3',
      'node_modules/left-pad/index.js': '',
    })
    const { stdout, stderr } = await runWith(app, 'main.js', [documentedEntry('import-map')], '--engine', engine)
    assert.equal(stdout + stderr, '1 2 3 ERR_IMPORT_DENIED\n')
  })
}

test('a bare name goes to a URL that loadline:http serves, and the log shows who answered', async (t) => {
  const site = await web(t, { '/a.js': `export { default } from 'b'`, '/b.js': 'export default 2' })
  const imports = { a: `${site.origin}/a.js`, b: `${site.origin}/b.js` }
  const log = (label) => ({ use: 'loadline:log', options: { format: 'json', label } })
  const app = project({ 'main.js': `import a from 'a'; console.log(a)` })
  const chain = [log('map'), entry({ imports }), log('http'), site.entry(), log('default')]
  const { stdout, stderr } = await runWith(app, 'main.js', chain)
  assert.equal(stdout, '2\n', stderr)
  const lines = stderr.trim().split('\n').map(JSON.parse)
  assert.deepEqual(
    lines
      .filter((line) => line.referrer === app.url('main.js'))
      .map((line) => [line.label, line.key ?? line.specifier]),
    [
      ['map', 'a'],
      ['http', imports.a],
      ['http', imports.a],
      ['map', imports.a],
    ],
  )
})

test('the closest scope wins, and nothing climbs out of a prefix', (t) => {
  const map = {
    imports: { x: './1.js', 'a/': './a/', bad: 'bare' },
    scopes: { './old/': { x: './2.js' }, './old/er/': {} },
  }
  const { ask, url } = mapped(t, { '1.js': '', '2.js': '' }, map)
  assert.equal(ask('x').key, url('1.js'))
  assert.equal(ask('x', 'old/er/main.js').key, url('2.js'))
  assert.throws(() => ask('a/b/../../1.js'), { code: 'ERR_IMPORT_DENIED', message: /does not stay under/ })
  assert.throws(() => ask('bad'), /the entry for 'bad' must be a URL/)
})

test('a map file may have a BOM, and an edit of it reloads its modules', (t) => {
  const files = {
    'main.js': '',
    'maps/1.js': '',
    'maps/2.js': '',
    'maps/m.json': '\ufeff{"imports":{"x":"./1.js"}}\r\n',
  }
  const { ask, service, url, path, write } = mapped(t, files, 'maps/m.json')
  assert.equal(ask('x').key, url('maps/1.js'))
  write('maps/m.json', '{')
  service.invalidate(path('maps/m.json'))
  assert.throws(() => ask('x'), { code: 'ERR_INVALID_IMPORT_MAP', message: /m\.json is invalid/ })
  write('maps/m.json', { imports: { x: './2.js' } })
  assert.equal(ask('x').key, url('maps/2.js'))
})

test('integrity is of the bytes, by the strongest hash, under any name', (t) => {
  const good = '\ufeffexport default "é"'
  const files = { 'good.js': good, 'weak.js': good, 'md5.js': good, 'node_modules/p/index.js': 'changed' }
  const integrity = {
    './good.js': `${sri('other')} ${sri(good)}`,
    './weak.js': `${sri(good, 'sha256')} ${sri('other', 'sha512')}`,
    './md5.js': sri(good, 'md5'),
    './node_modules/p/index.js': sri(good),
  }
  const { ask } = mapped(t, files, { integrity })
  assert.equal(text(ask('./good.js').body), good.slice(1))
  for (const specifier of ['./weak.js', './md5.js', 'p']) assert.throws(() => ask(specifier), { code: 'ERR_INTEGRITY' })
})

test('requests from node:, data: and virtual referrers are passed on', (t) => {
  const loaders = [entry({ scopes: { '/': { './x.js': null } } }), './echo.mjs']
  const { service } = serve(t, { 'echo.mjs': loader('return js(specifier)') }, { loaders })
  for (const referrer of ['node:fs', 'data:text/javascript,1/2', 'virtual:a', '\0a']) {
    for (const specifier of ['./x.js', 'x']) assert.equal(service.resolveSync({ referrer, specifier }).key, specifier)
  }
})

test('wrong options and maps are named', (t) => {
  for (const [loaderEntry, message] of [
    [entry(undefined), /map must be/],
    [entry({}, { base: '/' }), /map or baseURL.*base/],
    [entry({}, { baseURL: './x' }), /baseURL must be an absolute URL/],
    [entry({ imports: [] }), /"imports" must be an object/],
    [entry({ integrity: { x: 'sha256-a' } }), /"x" in "integrity" must be a URL/],
    [entry('absent.json'), /Cannot read the import map .*absent\.json/],
  ]) {
    const { service } = serve(t, {}, { loaders: [loaderEntry] })
    assert.throws(() => service.resolveSync({ referrer: null, specifier: 'x' }), message)
  }
})

for (const [name, run] of Object.entries(sources)) {
  test(`an application's index.html has an import map: ${name}`, async (t) => {
    const first = {
      imports: { a: './a.js', '/js/old/': './new/', '/js/main.js': null },
      integrity: { './a.js': sri('export default 1') },
    }
    const second = '<script type="importmap">{"imports":{"a":null,"c":"/c.js"}}</script>'
    const { stdout, stderr } = await run(
      {
        'index.html': `<base href="/js/">${page(first, 'src="main.js"')}${second}`,
        'js/main.js': `import a from 'a'; import b from './old/b.js'; console.log(a, b, (await import('c')).default)`,
        'js/a.js': 'export default 1',
        'js/new/b.js': 'export default 2',
        'c.js': 'export default 3',
      },
      t,
    )
    assert.equal(stdout + stderr, '1 2 3\n')
  })
}

test("an application's map opens nothing outside it, and its integrity holds", async (t) => {
  const map = { imports: { fs: 'node:fs', far: 'https://example.invalid/x.js' }, integrity: { '/x.js': sri('other') } }
  const { ask } = appService(t, { files: { 'index.html': page(map, 'src="x.js"'), 'x.js': '' } })
  for (const specifier of ['fs', 'far']) await assert.rejects(ask(specifier), { code: 'ERR_IMPORT_DENIED' })
  for (const specifier of ['./x.js', './%78.js']) await assert.rejects(ask(specifier), { code: 'ERR_INTEGRITY' })
})

test("an application's map leads to remote modules, which cannot import its files", async (t) => {
  const site = await web(t, {
    '/a.js': `import b from 'b'; export default [b, await import('own').catch((error) => error.code)]`,
    '/b.js': 'export default 2',
  })
  const imports = { a: `${site.origin}/a.js`, b: `${site.origin}/b.js`, own: '/own.js' }
  const main = `import a from 'a'; console.log(...a)`
  const app = project({ 'out/index.html': page({ imports }, 'src="main.js"'), 'out/main.js': main, 'out/own.js': '' })
  const { stdout, stderr } = await runWith(app, 'out', [site.entry()])
  assert.equal(stdout + stderr, '2 ERR_IMPORT_DENIED\n')
})
