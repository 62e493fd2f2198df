import assert from 'node:assert/strict'
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs'
import { dirname } from 'node:path'
import { test } from 'node:test'
import { distUrl, loadline, node, project, repository, text } from './support/project.js'
import { serve } from './support/service.js'

/** Compiles .txt files to a tagged string, and has a virtual module. */
const tag = `export default ({ tag }, host) => (host.note?.('start ' + tag), {
  async resolve(request, parent) {
    if (request.specifier === 'virtual:tag') {
      return { key: 'virtual:tag', type: 'text/javascript', body: 'export { default } from "./own.txt"' }
    }
    const found = await parent.resolve(request)
    if (!found.key.includes('.txt')) return found
    const body = async () => (await host.note?.('body ' + tag), 'export default ' + JSON.stringify(tag + ':' + await found.body.text()))
    return { key: found.key, type: 'text/javascript', body }
  },
})`
const manifest = (loadline, fields) => ({ type: 'module', main: 'index.js', loadline, ...fields })
const tagged = (name, use = './tag.js', more = {}) => ({ loaders: [{ use, options: { tag: name }, ...more }] })
const dependency = (name, loadline, folder = `node_modules/${name}`) => ({
  [`${folder}/package.json`]: manifest(loadline, { name }),
  [`${folder}/tag.js`]: tag,
  [`${folder}/own.txt`]: name,
  [`${folder}/index.js`]: 'export { default } from "virtual:tag"',
})
const scope = {
  'package.json': manifest({ ...tagged('R'), trust: ['a', 'b'] }),
  'tag.js': tag,
  'own.txt': 'root',
  'sub/package.json': { type: 'module' },
  'sub/deep.txt': 'deep',
  ...dependency('a', tagged('A')),
  ...dependency('b', tagged('B', './tag.js', { pool: { max: 1 } })),
  ...dependency('c'),
  'node_modules/c/index.js': 'export default await import("./own.txt").catch((error) => error.code)',
  'main.js': `import own from 'virtual:tag'; import deep from './sub/deep.txt'; import direct from 'b/own.txt'
    import a from 'a'; import b from 'b'; import c from 'c'
    console.log(own, deep, direct, a, b, c, await import('c/own.txt').catch((error) => error.code))`,
}
const ways = {
  quickjs: (app, file) => loadline(['run', '--trust', file], { cwd: app.root }),
  'quickjs without prefetch': (app, file) => loadline(['run', '--trust', '--no-prefetch', file], { cwd: app.root }),
  node: (app, file) => loadline(['run', '--engine', 'node', file], { cwd: app.root }),
  register: (app, file) => node(['--import', distUrl('register.js'), file], { cwd: app.root }),
}

function packages(t, files, options) {
  const notes = []
  const app = serve(t, files, { packageLoaders: true, host: { note: (line) => notes.push(line) }, ...options })
  const ask = (specifier, from = 'main.js') => app.service.resolveSync({ specifier, referrer: app.url(from) })
  return { ...app, notes, ask, body: (...args) => text(ask(...args).body) }
}

function link(app, target, name) {
  mkdirSync(dirname(app.path(name)), { recursive: true })
  symlinkSync(app.path(target), app.path(name))
}

for (const [way, run] of Object.entries(ways)) {
  test(`packages treat one extension differently, and none affects another (${way})`, async () => {
    const { stdout, stderr } = await run(project(scope), 'main.js')
    const unknown = 'ERR_UNKNOWN_FILE_EXTENSION'
    assert.equal(stdout, `R:root R:deep B:b A:a B:b ${unknown} ${unknown}\n`, stderr)
  })

  test(`a dependency needs trust, in a project with no loaders of its own (${way})`, async () => {
    const app = project({ ...dependency('a', tagged('A')), 'main.js': 'import a from "a"; console.log(a)' })
    app.write('package.json', manifest())
    const refused = await run(app, 'main.js')
    assert.equal(refused.status, 1)
    assert.ok(refused.stderr.includes(`"trust": ["a"] } to ${app.path('package.json')}`), refused.stderr)
    app.write('package.json', manifest({ trust: ['a'] }))
    const { stdout, stderr } = await run(app, 'main.js')
    assert.equal(stdout, 'A:a\n', stderr)
  })

  test(`require and the entry file get their package's loaders (${way})`, async () => {
    const app = project({
      'package.json': manifest({ loaders: ['./swap.js'], trust: ['a'] }),
      'swap.js': `export default () => ({ async resolve(request, parent) {
        const found = await parent.resolve(request)
        return found.body ? { ...found, body: (await found.body.text()).replace('BEFORE', 'after') } : found } })`,
      ...dependency('a', { loaders: ['../../swap.js'] }),
      'node_modules/a/x.cjs': 'module.exports = "BEFORE"',
      'node_modules/c/index.js': 'module.exports = "BEFORE " + require("a/x.cjs")',
      'main.cjs': 'console.log("BEFORE", require("c"))',
    })
    const { stdout, stderr } = await run(app, 'main.cjs')
    assert.equal(stdout, 'after BEFORE after\n', stderr)
  })
}

test('the error says what to add even if the root is no package yet', (t) => {
  assert.throws(
    () => packages(t, dependency('a', tagged('A'))).ask('a'),
    /"trust": \["a"\] } to the root's package.json/,
  )
})

test('the library reads package.json only when asked', (t) => {
  const app = packages(t, scope, { packageLoaders: undefined })
  assert.throws(() => app.ask('./own.txt'), { code: 'ERR_UNKNOWN_FILE_EXTENSION' })
})

test('loaders start on first use, are shared, and make each body once', (t) => {
  const app = packages(t, {
    ...scope,
    'package.json': manifest({ trust: ['a', 'b', 'c'] }),
    ...dependency('a', { loaders: [{ use: '../../tag.js', options: { tag: 'S', other: 1 } }] }),
    ...dependency('b', {
      loaders: ['loadline:typescript', { use: '../b/../../tag.js', options: { other: 1, tag: 'S' } }],
    }),
    ...dependency('c', tagged('C')),
  })
  app.ask('./tag.js')
  assert.deepEqual(app.notes, [])
  assert.match(app.body('b/own.txt', 'node_modules/a/index.js'), /S:b/)
  assert.match(app.body('./own.txt', 'node_modules/b/index.js'), /S:b/)
  assert.match(app.body('a/own.txt'), /S:a/)
  assert.deepEqual(app.notes, ['start S', 'body S', 'body S'])
})

test("a loader cannot supply another package's file, or a built-in module", (t) => {
  const app = packages(t, {
    'package.json': manifest({ trust: ['a'] }),
    'mine.js': 'export default "mine"',
    ...dependency('a', { loaders: ['./greedy.js'] }),
    'node_modules/a/node_modules/inner/index.js': 'export default "inner"',
    'node_modules/a/greedy.js': `export default () => ({ resolve: ({ specifier, referrer }) =>
      ({ key: new URL(specifier, referrer).href, type: 'text/javascript', body: 'taken' }) })`,
  })
  const from = 'node_modules/a/index.js'
  assert.match(app.body('../../mine.js', from), /mine/)
  assert.match(app.body('./node_modules/inner/index.js', from), /inner/)
  assert.notEqual(app.ask('node:fs', from).key, 'node:fs')
  assert.equal(app.body('./own.txt', from), 'taken')
})

test('a loader of the service sees each request first, and may refuse it', (t) => {
  const app = packages(t, {
    ...scope,
    'deny.mjs': `export default () => ({ resolve(request, parent) {
      if (request.specifier === 'virtual:tag') throw new Error('denied')
      return parent.resolve(request) } })`,
  })
  assert.throws(() => app.ask('virtual:tag', 'node_modules/a/index.js'), /denied/)
  assert.deepEqual(app.notes, [])
})

test('trust goes by where a package is installed, not by what it calls itself', (t) => {
  const app = packages(t, {
    'package.json': manifest({ trust: ['a', '@team/linked', './vendor/v'] }),
    ...dependency('a', tagged('A'), 'node_modules/.pnpm/a@1/node_modules/a'),
    ...dependency('a', tagged('X'), 'node_modules/other'),
    ...dependency('a', tagged('X'), 'node_modules/other/node_modules/a'),
    ...dependency('a', tagged('X'), 'packages/unlisted'),
    ...dependency('w', tagged('W'), 'packages/w'),
    ...dependency('v', tagged('V'), 'vendor/v'),
  })
  link(app, 'node_modules/.pnpm/a@1/node_modules/a', 'node_modules/a')
  link(app, 'packages/w', 'node_modules/@team/linked')
  assert.match(app.body('a/own.txt'), /A:a/)
  assert.match(app.body('@team/linked/own.txt'), /W:w/)
  assert.match(app.body('./vendor/v/own.txt'), /V:v/)
  assert.throws(() => app.ask('other'), { code: 'ERR_IMPORT_DENIED', message: /\["other"\]/ })
  assert.throws(() => app.ask('other/node_modules/a/index.js'), /\[".\/node_modules\/other\/node_modules\/a"\]/)
  assert.throws(() => app.ask('./packages/unlisted/index.js'), /\["unlisted"\]/)
  assert.ok(!app.notes.includes('start X'))
})

for (const [layout, more] of Object.entries({ thread: {}, pool: { pool: true }, process: { process: true } })) {
  test(`a loader that cannot start fails only its package, until it is mended (${layout})`, (t) => {
    const broken = dependency('a', tagged('A', './tag.js', more))
    const app = packages(t, { ...scope, ...broken, 'node_modules/a/tag.js': 'throw new Error("broken")' })
    assert.throws(() => app.ask('a'), {
      code: 'ERR_LOADER_CRASHED',
      message: /package.json: loadline.loaders\[0\].*broken/,
    })
    assert.match(app.body('./own.txt'), /R:root/)
    app.write('node_modules/a/tag.js', tag)
    assert.match(app.body('a/own.txt'), /A:a/)
    assert.equal(app.service.statistics().restarts, 0)
  })
}

test('a loader that never starts holds up only its package, and virtual keys outlast the restart', async (t) => {
  const app = packages(
    t,
    { ...scope, 'node_modules/b/tag.js': 'setInterval(() => {}, 1000); await new Promise(() => {})' },
    { prefetch: false },
  )
  const { key } = app.ask('virtual:tag', 'node_modules/a/index.js')
  const stuck = app.service.resolve({ specifier: 'b', referrer: app.url('main.js') }, { timeout: 1500 })
  const failure = assert.rejects(stuck, { code: 'ERR_LOADER_TIMEOUT', message: /b.package.json/ })
  assert.match(app.body('./own.txt'), /R:root/)
  await failure
  assert.match(text(app.service.resolveSync({ specifier: './own.txt', referrer: key }).body), /A:a/)
})

test('invalidate rereads package.json', (t) => {
  const app = packages(t, scope)
  assert.match(app.body('./own.txt'), /R:root/)
  app.write('package.json', manifest(tagged('new')))
  app.service.invalidate(app.path('package.json'), app.path('own.txt'))
  assert.match(app.body('./own.txt'), /new:root/)
  assert.throws(() => app.ask('a'), { code: 'ERR_IMPORT_DENIED' })
})

test("a hashbang script gets its package's loaders, also through node_modules/.bin", async () => {
  const app = project({
    ...dependency('tool', tagged('T')),
    'node_modules/tool/cli.js': '#!/usr/bin/env -S loadline run --trust\nimport own from "./own.txt"; console.log(own)',
  })
  chmodSync(app.path('node_modules/tool/cli.js'), 0o755)
  link(app, 'node_modules/tool/cli.js', 'node_modules/.bin/tool')
  symlinkSync(`${repository}dist/cli.cjs`, app.path('node_modules/.bin/loadline'))
  const env = { PATH: `${app.path('node_modules/.bin')}:${process.env.PATH}` }
  const { stdout, stderr } = await node([], { executable: app.path('node_modules/.bin/tool'), cwd: app.root, env })
  assert.equal(stdout, 'T:tool\n', stderr)
})
