import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { createLoaderService } from 'loadline'
import { documented, engines } from './support/documented.js'
import { edit } from './support/edits.js'
import { printed } from './support/node-host.js'
import { loadline, project, repository, text } from './support/project.js'
import { loader, passThrough, serve } from './support/service.js'
import { web } from './support/web.js'

const linesOf = (path) => readFileSync(path, 'utf8').trim().split('\n').map(JSON.parse)

for (const engine of engines) {
  test(`the manual's log example lists requests, results and failures on ${engine}`, async () => {
    const app = project({ 'main.js': "import './a.js'; await import('./gone.js').catch(() => {})", 'a.js': '' })
    await printed(loadline(['run', app.path('main.js'), '--engine', engine, ...documented('log')]))
    const lines = linesOf(app.path('requests.jsonl'))
    const about = (specifier) => lines.filter((line) => line.specifier === specifier)
    const [request, result] = about('./a.js')
    assert.deepEqual([request.event, request.referrer, request.label], ['request', app.url('main.js'), 'loaders[0]'])
    assert.deepEqual([result.event, result.id, result.key], ['result', request.id, app.url('a.js')])
    const { event, code, loader } = about('./gone.js')[1]
    assert.deepEqual([event, code, loader], ['failure', 'ERR_MODULE_NOT_FOUND', 'loadline:default'])
  })

  test(`the manual's mock example swaps modules however they are named on ${engine}`, async () => {
    const app = project({
      'main.js': "import { now } from '#clock'; import { EOL } from 'node:os'; console.log(now + EOL)",
      'package.json': { type: 'module', imports: { '#clock': './clock.js' } },
      'clock.js': "export const now = 'real'",
      'fake-clock.js': "import * as real from './clock.js'; export const now = 'not ' + real.now",
    })
    const run = loadline(['run', app.path('main.js'), '--engine', engine, ...documented('mock')])
    assert.equal(await printed(run), 'not real|')
  })

  test(`the coverage example counts calls through LOADLINE_LOADERS on ${engine}`, async () => {
    const options = { cwd: repository, env: { LOADLINE_LOADERS: './fixtures/coverage/coverage.js' } }
    const run = loadline(['run', 'fixtures/coverage/app.js', '--engine', engine], options)
    assert.equal(await printed(run), '25\nshapes.js:1 square: 2\nshapes.js:3 circle: 0')
  })
}

test('two logs show what the loader between them did', async () => {
  const app = project({
    'main.js': "import 'alias'",
    'a.js': '',
    'alias.mjs': loader("return parent.resolve(specifier === 'alias' ? { ...request, specifier: './a.js' } : request)"),
  })
  const chain = ['loadline:log', './alias.mjs', 'loadline:log'].flatMap((name) => ['--loader', name])
  const { stderr } = await loadline(['run', 'main.js', ...chain], { cwd: app.root })
  assert.match(stderr, /^loaders\[0\] #2 import "alias" from ".*main\.js"\nloaders\[2\] #2 import "\.\/a\.js" from/m)
  assert.match(stderr, /^loaders\[0\] #2 -> ".*a\.js" text\/javascript, answered by loadline:default \([\d.]+ ms\)$/m)
})

test('a log shows who answered, across threads and pools', async (t) => {
  const site = await web(t, { '/a.js': '' })
  const loaders = [
    { use: 'loadline:log', options: { format: 'json', file: 'log' } },
    { use: './pass.mjs', pool: true },
    { use: 'loadline:import-map', options: { map: { imports: { a: `${site.origin}/a.js` } } } },
    { use: './own.mjs', process: true },
    site.entry(),
  ]
  const own = loader("return specifier === 'own' ? js(specifier) : parent.resolve(request)")
  const { service, path, url } = serve(t, { 'pass.mjs': passThrough, 'own.mjs': own, 'b.js': '' }, { loaders })
  for (const specifier of ['a', 'own', './b.js']) await service.resolve({ referrer: url('main.js'), specifier })
  const answerers = linesOf(path('log')).flatMap((line) => line.loader ?? [])
  assert.deepEqual(answerers, ['loadline:http', './own.mjs', 'loadline:default'])
})

test('a log reads no body', (t) => {
  const { service, notes } = serve(
    t,
    { 'lazy.mjs': loader("return js(specifier, () => (note('read'), ''))") },
    { loaders: [{ use: 'loadline:log', options: { file: 'logs/a' } }, './lazy.mjs'] },
  )
  assert.equal(service.resolveSync({ specifier: 'a' }, { body: false }).key, 'a')
  assert.deepEqual(notes(), [])
})

test('a package that is not installed can be mocked, and a wrong path is an error', (t) => {
  const mocking = (modules) => serve(t, { 'a.js': '' }, { loaders: [{ use: 'loadline:mock', options: { modules } }] })
  const { service } = mocking({ absent: { source: '[1]', type: 'application/json' } })
  assert.equal(text(service.resolveSync({ specifier: 'absent' }).body), '[1]')
  assert.throws(() => mocking({ './typo.js': './a.js' }).service.resolveSync({ specifier: './a.js' }), /typo\.js/)
})

for (const [name, change] of [
  ['./link.js', { path: 'link.js', content: { to: 'node_modules/p/b.js' } }],
  ['p', { path: 'node_modules/p/package.json', content: '{ "main": "b.js" }' }],
]) {
  test(`a shared chain's mock of ${name} follows that name to another file`, (t) => {
    const loaders = [{ use: 'loadline:mock', options: { modules: { [name]: { source: '' } } } }]
    const files = {
      'node_modules/p/package.json': { main: 'a.js' },
      'node_modules/p/a.js': '',
      'node_modules/p/b.js': '',
    }
    const { service, root, url } = serve(t, { ...files, 'main.js': '' }, { loaders })
    edit(root, { path: 'link.js', content: { to: 'node_modules/p/a.js' } })
    const ask = (specifier) => {
      const sharer = createLoaderService({ shared: service.share() })
      t.after(() => sharer.close())
      return sharer.resolveSync({ specifier, referrer: url('main.js') }).key
    }
    ask('./main.js')
    assert.equal(ask('p/b.js'), url('node_modules/p/b.js'))
    edit(root, change)
    assert.equal(ask('p/b.js'), `mock:${url('node_modules/p/b.js')}`)
  })
}

test('requests from modules that are not files pass through every loader', (t) => {
  const options = {
    record: { file: 'run.jsonl' },
    log: { file: 'log' },
    policy: { deny: ['./b.js'], rules: [{ from: 'some-package', deny: ['fs'] }] },
    mock: { modules: { os: { source: '' } } },
  }
  const loaders = Object.entries(options).map(([name, options]) => ({ use: `loadline:${name}`, options }))
  const { service, url } = serve(t, { 'a.js': '' }, { loaders })
  for (const referrer of ['node:fs', 'data:text/javascript,', 'virtual:x', '\0no url']) {
    assert.equal(service.resolveSync({ referrer, specifier: './a.js' }).key, url('a.js'))
  }
})

test('wrong and unknown options are refused by name', (t) => {
  for (const [name, options, message] of [
    ['log', { format: 'xml' }, /options\.format must be 'text' or 'json'/],
    ['log', { fiel: 'a' }, /format or file or label, not 'fiel'/],
    ['mock', { modules: { a: { code: '' } } }, /source or type, not 'code'/],
    ['record', {}, /options\.file must be a path/],
    ['replay', { file: 'gone' }, /Cannot read the recording.*gone/],
    ['policy', { deny: 'fs' }, /options\.deny must be an array/],
    ['policy', { rules: [{ deny: [] }] }, /rules\[0\]\.from must be/],
    ['policy', { deny: ['src/a.js'] }, /write \.\/src\/a\.js/],
    ['policy', { deny: ['*.key'] }, /A path starts with/],
    ['policy', { deny: ['node:sf'] }, /names no builtin/],
  ]) {
    const { service } = serve(t, { 'src/a.js': '' }, { loaders: [{ use: `loadline:${name}`, options }] })
    assert.throws(() => service.resolveSync({ specifier: './src/a.js' }), message)
  }
})
