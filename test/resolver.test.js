import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { chmodSync, rmSync, truncateSync } from 'node:fs'
import { test } from 'node:test'
import { limits, types } from 'loadline/loader'
import { project, text } from './support/project.js'
import { emptyFiles, resolver } from './support/resolver.js'

test('an entry point is a path, a URL or a package', (t) => {
  const app = project(
    emptyFiles(['app.js', 'a b#c.js', '100%.js', 'dep/x.js', 'src/x.js', 'node_modules/dep/index.js']),
  )
  const { ask } = resolver(t, { root: app.root })
  for (const entry of ['app.js', './app.js', app.path('app.js'), app.url('app.js')]) {
    assert.equal(ask(null, entry), app.url('app.js'))
  }
  assert.equal(ask(null, './a b#c.js'), app.url('a b#c.js'))
  assert.equal(ask(null, '100%.js'), app.url('100%.js'))
  assert.equal(ask(null, 'dep'), app.url('node_modules/dep/index.js'))
  assert.equal(ask(null, 'src'), 'ERR_UNSUPPORTED_DIR_IMPORT')
  assert.equal(ask(null, 'gone.js'), 'ERR_MODULE_NOT_FOUND')
  assert.equal(ask(null, 'gone%.js'), 'ERR_MODULE_NOT_FOUND')
  assert.equal(ask('virtual:x', 'app.js'), 'ERR_MODULE_NOT_FOUND')
})

test('a referrer that is no file resolves against the base', (t) => {
  const app = project(emptyFiles(['a.js', 'sub/b.js', 'node_modules/dep/index.js']))
  const { ask } = resolver(t, { root: app.root })
  for (const referrer of ['main.js', 'virtual:a/b/c', 'node:fs', 'data:text/javascript,1']) {
    assert.equal(ask(referrer, './a.js'), app.url('a.js'))
    assert.equal(ask(referrer, 'dep'), app.url('node_modules/dep/index.js'))
    assert.equal(ask(referrer, '../a.js'), 'ERR_IMPORT_DENIED')
  }
  assert.equal(ask(`${app.url('sub/x.js')}?from=/a/b.js`, './b.js'), app.url('sub/b.js'))
})

test('builtins and host modules have no body, and other schemes need a loader', (t) => {
  const { service, ask } = resolver(t, { root: project().root })
  for (const [specifier, key] of Object.entries({ fs: 'node:fs', 'node:path': 'node:path', 'host:api': 'host:api' })) {
    const found = service.resolveSync({ referrer: 'main.js', specifier })
    assert.deepEqual([found.key, found.body], [key, undefined])
  }
  assert.equal(ask('main.js', 'node:nothing'), 'ERR_UNKNOWN_BUILTIN_MODULE')
  for (const specifier of ['https://example.invalid/a.js', 'custom:thing']) {
    assert.throws(() => service.resolveSync({ specifier }), {
      code: 'ERR_UNSUPPORTED_ESM_URL_SCHEME',
      message: /Add a loader/,
    })
  }
})

test('a data: URL is decoded', (t) => {
  const { service, ask } = resolver(t, { root: project().root })
  const source = 'export default "é" + 5 % 2 ? 1 : 0'
  for (const specifier of [
    `data:text/javascript,${source}`,
    `data:application/javascript;charset=utf-8,${encodeURIComponent(source)}#fragment`,
    `data:text/javascript;base64,${Buffer.from(source).toString('base64')}`,
  ]) {
    const { type, body } = service.resolveSync({ specifier })
    assert.deepEqual([type, text(body)], [types.javascript, source])
  }
  assert.equal(ask(null, 'data:text/javascript'), 'ERR_INVALID_URL')
})

test('the type comes from the extension, then package.json, then the syntax', async (t) => {
  const { javascript, commonjs } = types
  const files = {
    'a.mjs': ['', javascript],
    'a.cjs': ['export {}', commonjs],
    'a.json': ['1', types.json],
    'a.ts': ['', types.typescript],
    'a.mts': ['', types.typescript],
    'a.cts': ['', types.typescript],
    'a.tsx': ['', types.tsx],
    'a.jsx': ['', types.jsx],
    'a.wasm': ['', types.wasm],
    'a.node': ['', types.addon],
    'a.sql': ['', types.unknown],
    'esm/deep/a.js': ['module.exports = 1', javascript],
    'esm/script': ['', javascript],
    'esm/node_modules/dep/a.js': ['', commonjs],
    'cjs/a.js': ['export {}', commonjs],
    'empty.js': ['', commonjs],
    'export.js': ['export default 1', javascript],
    'import.js': ['\uFEFF#!/usr/bin/env node\r\nimport "x"', javascript],
    'meta.js': ['import.meta.url', javascript],
    'await.js': ['console.log(await 1)', javascript],
    'await-export.js': ['await 1; export {}', javascript],
    'redeclare.js': ['const require = 1', javascript],
    'dynamic.js': ['import("x"); return', commonjs],
    'comment.js': ['// export default\nexports.a = "import x from y"', commonjs],
    'invalid.js': ['await (', commonjs],
    script: ['export {}', javascript],
  }
  const app = project({
    'package.json': {},
    'esm/package.json': '\uFEFF{ "type": "module" }',
    'cjs/package.json': { type: 'commonjs' },
    // The service may finish a type for the engine, so a loader reports what the resolver said.
    'report.mjs': `export default () => ({
      async resolve(request, parent) {
        const { key, type } = await parent.resolve(request)
        return { key, data: type }
      },
    })`,
    ...Object.fromEntries(Object.entries(files).map(([name, [source]]) => [name, source])),
  })
  const { service } = resolver(t, { root: app.root, loaders: [app.path('report.mjs')] })
  for (const [name, [, type]] of Object.entries(files)) {
    assert.equal(service.resolveSync({ specifier: name }, { body: false }).data, type, name)
  }
})

test('a file that was read for its syntax and then edited gives its new body', (t) => {
  const app = project({ 'package.json': {}, 'a.js': 'export default 1' })
  const { service, ask } = resolver(t, { root: app.root })
  assert.equal(ask(null, 'a.js'), app.url('a.js'))
  app.write('a.js', 'export default 22')
  assert.equal(text(service.resolveSync({ specifier: './a.js' }).body), 'export default 22')
})

test('a package.json may start with a byte order mark', (t) => {
  const app = project({ 'node_modules/dep/package.json': '\uFEFF{ "exports": "./x.js" }', 'node_modules/dep/x.js': '' })
  const { ask } = resolver(t, { root: app.root })
  for (const kind of ['import', 'require']) assert.equal(ask('main.js', 'dep', kind), app.url('node_modules/dep/x.js'))
})

for (const kind of ['import', 'require']) {
  test(`${kind} sees what was created after a failure`, (t) => {
    const app = project(emptyFiles(['node_modules/half/x.js', 'node_modules/other/index.js']))
    const { ask } = resolver(t, { root: app.root })
    const appears = (specifier, files, name) => {
      assert.match(ask(app.url('main.js'), specifier, kind), /^[A-Z_]+$/)
      for (const [file, content] of Object.entries(files)) app.write(file, content)
      assert.equal(ask(app.url('main.js'), specifier, kind), app.url(name))
    }
    appears('./new/a.js', { 'new/a.js': '' }, 'new/a.js')
    appears('dep', { 'node_modules/dep/index.js': '' }, 'node_modules/dep/index.js')
    const half = { 'node_modules/half/package.json': { main: 'x.js' }, 'node_modules/half/index.js': '' }
    appears('half', half, 'node_modules/half/x.js')
    appears('#a', { 'package.json': { imports: { '#a': './new/a.js' } } }, 'new/a.js')

    // This package.json was last read for a success.
    app.write('package.json', { imports: { '#later': './new/a.js' } })
    assert.equal(ask(app.url('main.js'), '#later', kind), app.url('new/a.js'))
  })
}

test('a file that is removed after it was found is reported as missing, and may come back', (t) => {
  const app = project({ 'a.js': '1' })
  const { service, ask } = resolver(t, { root: app.root })
  assert.equal(ask(null, 'a.js'), app.url('a.js'))
  rmSync(app.path('a.js'))
  assert.throws(() => service.resolveSync({ specifier: 'a.js' }), { code: 'ERR_MODULE_NOT_FOUND' })
  app.write('a.js', '2')
  assert.equal(text(service.resolveSync({ specifier: 'a.js' }).body), '2')
})

test('a huge file is refused', (t) => {
  const app = project({ 'huge.js': '' })
  truncateSync(app.path('huge.js'), limits.bodySize + 1)
  const { service } = resolver(t, { root: app.root })
  assert.throws(() => service.resolveSync({ specifier: 'huge.js' }), { code: 'ERR_LIMIT_EXCEEDED' })
})

test('a named pipe is not waited for', { skip: process.platform === 'win32' }, (t) => {
  const app = project({ 'node_modules/dep/index.js': '' })
  execFileSync('mkfifo', [app.path('pipe.js'), app.path('node_modules/dep/package.json')])
  const { service, ask } = resolver(t, { root: app.root })
  assert.throws(() => service.resolveSync({ specifier: 'pipe.js' }), { message: /Only regular files/ })
  assert.equal(ask(null, 'dep'), app.url('node_modules/dep/index.js'))
})

test('what may not be read is not reported as missing', { skip: !process.getuid?.() }, (t) => {
  const app = project(emptyFiles(['a.js', 'closed/b.js']))
  const { service } = resolver(t, { root: app.root })
  for (const name of ['a.js', 'closed']) chmodSync(app.path(name), 0)
  t.after(() => chmodSync(app.path('closed'), 0o700))
  for (const specifier of ['./a.js', './closed/b.js']) {
    assert.throws(() => service.resolveSync({ specifier }), { code: 'EACCES' })
  }
})

test('an "imports" name may start with a slash, and so may "main"', (t) => {
  const app = project({
    'package.json': { imports: { '#/*': './src/*' } },
    'node_modules/rooted/package.json': { main: '/lib/start.js' },
    ...emptyFiles(['main.js', 'src/a.js', 'node_modules/rooted/lib/start.js']),
  })
  const { ask } = resolver(t, { root: app.root })
  for (const kind of ['import', 'require']) {
    assert.equal(ask(app.url('main.js'), '#/a.js', kind), app.url('src/a.js'))
    assert.equal(ask(app.url('main.js'), 'rooted', kind), app.url('node_modules/rooted/lib/start.js'))
  }
})
