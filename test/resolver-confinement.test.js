import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import fc from 'fast-check'
import { project } from './support/project.js'
import { emptyFiles, link, resolver } from './support/resolver.js'

const denied = 'ERR_IMPORT_DENIED'
const kinds = ['import', 'require']
const store = (name) => `node_modules/.pnpm/${name}@1/node_modules`
const secrets = ['.env', '.env.local', '.ENV.js', '.git/config', 'sub/.Git/a.js', '.ssh/config', '.npmrc', 'id_rsa']
secrets.push('keys/id_ed25519', 'server.pem', 'TLS.KEY')

// The root is app/, inside a workspace.
const workspace = project({
  ...emptyFiles(['outside.js', 'private/index.js', 'app-sibling/a.js', 'app/main.js', 'app/sub/a.js']),
  ...emptyFiles([...secrets, 'api.key.js', 'environment.js', 'id_rsa-parser.js'].map((name) => `app/${name}`)),
  ...emptyFiles(['node_modules/other/index.js', 'node_modules/lone.js', 'elsewhere/node_modules/dep/index.js']),
  'app/package.json': { type: 'module', imports: { '#hoisted': 'hoisted' } },
  'node_modules/hoisted/package.json': { name: 'hoisted', main: 'dist/esm/index.js', imports: { '#top': './top.js' } },
  'node_modules/hoisted/dist/esm/package.json': { type: 'module' },
  ...emptyFiles(['dist/esm/index.js', 'top.js', '.env'].map((name) => `node_modules/hoisted/${name}`)),
  'node_modules/hostile/package.json': { main: '../../outside.js' },
  'node_modules/probing/package.json': { main: '../../gone.js' },
  'node_modules/probing/index.js': '',
  ...emptyFiles([`${store('a')}/a/index.js`, `${store('a')}/a/x.js`, `${store('b')}/b/index.js`]),
  'packages/lib/package.json': { name: 'lib', exports: { '.': './dist/esm/index.js', './top': './top.js' } },
  'packages/lib/dist/esm/package.json': { type: 'module' },
  ...emptyFiles(['packages/lib/dist/esm/index.js', 'packages/lib/top.js']),
  ...Object.fromEntries(
    ['inner', 'nested', 'unlinked'].flatMap((name) => [
      [`packages/${name}/package.json`, {}],
      [`packages/${name}/index.js`, ''],
    ]),
  ),
})
link(workspace, {
  'app/out.js': 'outside.js',
  'app/dangling.js': 'gone.js',
  'app/out': 'private',
  'app/settings.js': 'app/.env',
  'app/.env.linked': 'app/main.js',
  'app/node_modules/a': `${store('a')}/a`,
  [`${store('a')}/b`]: `${store('b')}/b`,
  'app/node_modules/lib': 'packages/lib',
  'app/node_modules/no-package': 'private',
  'app/sub/node_modules/@scope/nested': 'packages/nested',
  'packages/lib/node_modules/inner': 'packages/inner',
  'node_modules/hoisted/out.js': 'outside.js',
  shortcut: 'app',
})
const { url, path } = workspace
const root = path('app')
const main = url('app/main.js')
const hoisted = 'node_modules/hoisted/dist/esm/index.js'
const lib = 'packages/lib/dist/esm/index.js'

const permitted = [
  ['app/main.js', 'hoisted', hoisted],
  ['app/main.js', '#hoisted', hoisted],
  [hoisted, '../../top.js', 'node_modules/hoisted/top.js'],
  [hoisted, 'other', 'node_modules/other/index.js'],
  ['node_modules/hoisted/top.js', '#top', 'node_modules/hoisted/top.js'],
  ['app/main.js', 'a', `${store('a')}/a/index.js`],
  [`${store('a')}/a/index.js`, './x.js', `${store('a')}/a/x.js`],
  [`${store('a')}/a/index.js`, 'b', `${store('b')}/b/index.js`],
  ['app/main.js', 'lib', lib],
  [lib, '../../top.js', 'packages/lib/top.js'],
  ['packages/lib/top.js', 'lib', lib],
  [lib, 'inner', 'packages/inner/index.js'],
  ['packages/inner/index.js', './index.js', 'packages/inner/index.js'],
  ['app/sub/a.js', '@scope/nested', 'packages/nested/index.js'],
  ['packages/nested/index.js', './index.js', 'packages/nested/index.js'],
]

for (const kind of kinds) {
  test(`${kind} reaches installed packages, also when the loader has not seen the referrer before`, (t) => {
    for (const edges of [permitted, permitted.toReversed()]) {
      const { ask } = resolver(t, { root })
      for (const [from, specifier, name] of edges) assert.equal(ask(url(from), specifier, kind), url(name), specifier)
    }
  })

  test(`${kind} cannot leave the root or a package, whether or not the file exists`, (t) => {
    const { ask } = resolver(t, { root })
    const escapes = {
      'app/main.js': [
        ...['../outside.js', '../gone.js', '../private', '../app-sibling/a.js', path('outside.js'), path('gone/a.js')],
        ...['./out.js', './dangling.js', './out/index.js', './out/gone.js', '../node_modules/other/index.js'],
        ...['hoisted/../../outside.js', 'hoisted/../../gone.js', 'hoisted/../other/index.js', 'hoisted/out.js'],
        ...['hoisted/.env', 'hostile', 'probing', 'no-package', 'no-package/gone.js', '@x/../../../outside.js'],
        ...(kind === 'import' ? ['./%2e%2e/outside.js', './.\t./outside.js', url('outside.js')] : []),
      ],
      [hoisted]: ['../../../other/index.js', '../../../../outside.js', '../../out.js', '../../.env'],
      [lib]: ['../../../unlinked/index.js', '../../../inner/index.js', '../../../../outside.js'],
      // Referrers that no guest could have loaded.
      'outside.js': ['./outside.js', './gone.js'],
      'packages/unlinked/index.js': ['./index.js'],
      'elsewhere/node_modules/dep/index.js': ['./index.js'],
    }
    for (const [from, specifier] of permitted) ask(url(from), specifier, kind)
    for (const [from, specifiers] of Object.entries(escapes)) {
      for (const specifier of specifiers) assert.equal(ask(url(from), specifier, kind), denied, `${from} ${specifier}`)
    }
    assert.match(ask(url('elsewhere/a.js'), 'dep', kind), /MODULE_NOT_FOUND/)
    assert.equal(ask(null, path('outside.js'), kind), denied)
  })

  test(`${kind} refuses secrets, by name or through a link`, (t) => {
    const { ask } = resolver(t, { root })
    for (const name of [...secrets, '.env.absent', 'settings.js', '.env.linked']) {
      assert.equal(ask(main, `./${name}`, kind), denied, name)
      assert.equal(ask(null, name, kind), denied, name)
    }
    for (const name of ['api.key.js', 'environment.js', 'id_rsa-parser.js']) {
      assert.equal(ask(main, `./${name}`, kind), url(`app/${name}`))
    }
  })
}

test('guesses that are refused do not hide the file that require means', (t) => {
  const { ask } = resolver(t, { root })
  assert.equal(ask(main, './api.key', 'require'), url('app/api.key.js'))
  assert.equal(ask(main, 'lone', 'require'), url('node_modules/lone.js'))
  assert.equal(ask(main, 'absent', 'require'), 'MODULE_NOT_FOUND')
})

test('the root may be named through a link, or lie in a folder with a secret name', (t) => {
  assert.equal(resolver(t, { root: path('shortcut') }).ask(null, path('shortcut/main.js')), main)
  const app = project({ '.env-test/a.js': '' })
  assert.equal(resolver(t, { root: app.path('.env-test') }).ask(null, 'a.js'), app.url('.env-test/a.js'))
})

test('a file of any name is found by its URL, its path and as an entry point', (t) => {
  const app = project()
  const { ask } = resolver(t, { root: app.root })
  const name = fc.string({ unit: fc.constantFrom(..."ab2F0 é日😀%#?&+~@'[^|;=-"), minLength: 1, maxLength: 8 })
  const property = fc.property(name, name, (folder, file) => {
    const relative = `${folder}/${file}.js`
    app.write(relative, '')
    const key = app.url(relative)
    assert.equal(ask(app.url('main.js'), `./${encodeURIComponent(folder)}/${encodeURIComponent(file)}.js`), key)
    assert.equal(ask(app.url('main.js'), `./${folder}/${file}`, 'require'), key)
    assert.equal(ask(key, `./${encodeURIComponent(file)}.js`), key)
    assert.equal(ask(null, relative), key)
  })
  fc.assert(property, { seed: 1, numRuns: 200 })
})

test('no specifier reaches a file outside the root and the package that it names', (t) => {
  const { ask } = resolver(t, { root })
  const start = fc.constantFrom('.', '..', 'hoisted', '@x', '', root, url('app'), '#hoisted')
  const ups = ['..', '..', '%2e%2e', '.%2E', '.\t.', '.', '']
  const step = fc.constantFrom(...ups, 'app', 'sub', 'out', 'private', 'node_modules', 'other')
  const end = fc.constantFrom('outside.js', 'outside', 'index.js', 'main.js', 'top.js', 'out.js', '.env', '%2eenv', '')
  const separator = fc.constantFrom('/', '/', '/', '\\', '%2f')
  const outcomes = new Set()
  const parts = [start, fc.array(step, { maxLength: 4 }), end, separator, fc.constantFrom(...kinds)]
  const property = fc.property(...parts, (first, steps, last, between, kind) => {
    const answer = ask(main, `${first}/${[...steps, last].join(between)}`, kind)
    outcomes.add(answer)
    if (!answer.startsWith('file:')) return
    const file = fileURLToPath(answer)
    const areas = first === 'hoisted' ? [root, path('node_modules/hoisted')] : [root]
    assert.ok(areas.some((area) => file.startsWith(`${area}/`)) && !file.endsWith('.env'), file)
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
  assert.ok(outcomes.has(main) && outcomes.has(denied))
})
