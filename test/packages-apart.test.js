import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createLoaderService } from 'loadline'
import { distUrl, loadline, node, project, text } from './support/project.js'
import { loader, serve } from './support/service.js'

/** Its virtual module holds the own.txt of the package that asks. */
const config = loader(
  `if (specifier !== 'virtual:config') return parent.resolve(request)
  const file = new URL('own.txt', request.referrer)
  const read = () => readFileSync(file, 'utf8')
  const body = options.isEager ? read() : () => ({ code: read(), files: [file.pathname] })
  return { key: specifier, type: 'text/typescript', body }`,
  `import { readFileSync } from 'node:fs'; note('start')`,
)
const twins = (loaders) => ({
  'package.json': { type: 'module', loadline: { trust: ['a', 'b'] } },
  'config.js': config,
  'node_modules/a/package.json': { name: 'a', loadline: { loaders } },
  'node_modules/b/package.json': { name: 'b', loadline: { loaders } },
  'node_modules/a/own.txt': 'ofA()',
  'node_modules/b/own.txt': 'ofB()',
})
const use = '../../config.js'

for (const [layout, loaders] of Object.entries({
  thread: [use],
  eager: [{ use, options: { isEager: true } }],
  pool: [{ use, pool: { max: 1 } }],
  process: [{ use, process: true }],
  group: [{ group: ['loadline:typescript', use] }],
  cached: [{ use, cache: true }],
  'behind a shipped loader': ['loadline:typescript', use],
})) {
  test(`packages that share an instance each get their own virtual body (${layout})`, (t) => {
    const app = serve(t, twins(loaders), { packageLoaders: true })
    const ask = (name) =>
      app.service.resolveSync({ specifier: 'virtual:config', referrer: app.url(`node_modules/${name}/index.js`) })
    assert.match(text(ask('a').body), /ofA/)
    assert.match(text(ask('b').body), /ofB/)
    app.write('node_modules/b/own.txt', 'edited()')
    app.service.invalidate(ask('b').key)
    assert.match(text(ask('b').body), /edited/)
    assert.match(text(ask('a').body), /ofA/)
    assert.deepEqual(app.notes(), ['start'])
  })
}

test('a package may list one loader twice', (t) => {
  const files = {
    'package.json': { type: 'module', loadline: { loaders: ['./mark.js', './mark.js'] } },
    'mark.js': loader(`const found = await parent.resolve(request)
      return { ...found, body: async () => (await found.body.text()) + '!' }`),
    'a.js': '//',
  }
  const { service } = serve(t, files, { packageLoaders: true })
  assert.equal(text(service.resolveSync({ specifier: './a.js' }).body), '//!!')
})

const swap = loader(`const found = await parent.resolve(request)
  return found.body ? { ...found, body: (await found.body.text()).replace('BEFORE', 'after') } : found`)
const swapping = { type: 'module', main: 'main.js', loadline: { loaders: ['./swap.js'] } }
const preload = ['--import', distUrl('register.js')]

test("loadline/register takes the entry's package as the root, and finds LOADLINE_LOADERS from the working folder", async () => {
  const app = project({ 'package.json': swapping, 'swap.js': swap, 'main.js': 'console.log("BEFORE BEFORE")' })
  const elsewhere = project({ 'mine.js': swap })
  for (const entry of [app.path('main.js'), app.path('main'), app.root]) {
    const env = { LOADLINE_LOADERS: './mine.js' }
    const { stdout, stderr } = await node([...preload, entry], { cwd: elsewhere.root, env })
    assert.equal(stdout, 'after after\n', stderr)
  }
})

test("under an installed tool, the root package is the working folder's", async () => {
  const app = project({
    'package.json': swapping,
    'swap.js': swap,
    'main.js': 'console.log("BEFORE")',
    'node_modules/runner/package.json': { name: 'runner', type: 'module' },
    'node_modules/runner/cli.js': 'await import("../../main.js")',
  })
  const { stdout, stderr } = await node([...preload, 'node_modules/runner/cli.js'], { cwd: app.root })
  assert.equal(stdout, 'after\n', stderr)
})

for (const load of ['await import("a")', 'createRequire(import.meta.url)("a")']) {
  test(`a registered service with no root takes no dependency for the root package: ${load}`, async () => {
    const app = project({
      'package.json': { name: 'app', type: 'module' },
      'node_modules/a/package.json': { ...swapping, type: 'commonjs', loadline: { loaders: ['./swap.mjs'] } },
      'node_modules/a/swap.mjs': swap,
      'node_modules/a/main.js': 'console.log("BEFORE")',
      'main.js': `import { createRequire } from 'node:module'
        import { createLoaderService } from '${distUrl('index.js')}'
        import { register } from '${distUrl('node.js')}'
        register(createLoaderService({ packageLoaders: true }))
        try { ${load} } catch (error) { console.log(error.code) }`,
    })
    const refused = await node(['main.js'], { cwd: app.root })
    assert.equal(refused.stdout, 'ERR_IMPORT_DENIED\n', refused.stderr)
    app.write('package.json', { name: 'app', type: 'module', loadline: { trust: ['a'] } })
    const { stdout, stderr } = await node(['main.js'], { cwd: app.root })
    assert.equal(stdout, 'after\n', stderr)
  })
}

test('a malformed entry is not quoted, since it may hold a token', async () => {
  const { root } = project({ 'a.js': '' })
  for (const json of ['{"remote":"http://127.0.0.1","token":s3cret}', '{"token":"s3cret"', '{"token":"s3cret"}']) {
    const flag = await loadline(['run', 'a.js', '--loader', json], { cwd: root })
    const variable = await loadline(['run', 'a.js'], { cwd: root, env: { LOADLINE_LOADERS: json } })
    assert.equal(flag.status, 2)
    assert.match(flag.stderr, /--loader/)
    assert.match(variable.stderr, /LOADLINE_LOADERS/)
    assert.doesNotMatch(flag.stderr + variable.stderr, /s3cret/)
  }
})

test('--loader takes a group, whose paths are from the working folder', async () => {
  const app = project({ 'tools/swap.js': swap, 'main.js': 'console.log("BEFORE BEFORE")' })
  const group = JSON.stringify({ group: ['./swap.js', { use: './swap.js' }] })
  const { stdout, stderr } = await loadline(['run', '../main.js', '--loader', group], { cwd: app.path('tools') })
  assert.equal(stdout, 'after after\n', stderr)
})

test('rootPackage must be a folder', () => {
  assert.throws(() => createLoaderService({ rootPackage: 'no-such-folder' }), /rootPackage must be a folder/)
})

test('package.json may not list an entry after a remote one', (t) => {
  const loaders = [{ remote: 'http://127.0.0.1:1/' }, './x.js']
  const { service } = serve(t, { 'package.json': { loadline: { loaders } }, 'main.js': '' }, { packageLoaders: true })
  assert.throws(() => service.resolveSync({ specifier: './main.js' }), { message: /package\.json.*entry after/ })
})
