import assert from 'node:assert/strict'
import { test } from 'node:test'
import { node, project } from './support/project.js'
import { emptyFiles, link, resolver } from './support/resolver.js'

const inPackage = (name, manifest, files) => ({
  [`node_modules/${name}/package.json`]: manifest,
  ...emptyFiles(files.map((file) => `node_modules/${name}/${file}`)),
})

const app = project({
  'package.json': {
    name: 'app',
    exports: { '.': './a.js', './dir': './dir/index.js' },
    imports: {
      '#a': './a.js',
      '#dep': 'legacy',
      '#deep': 'legacy/lib/main.js',
      '#absent': 'absent',
      '#gone': './gone.js',
      '#up': '../x.js',
      '#kind': { import: './a.js', require: './b.cjs' },
      '#dir/*.js': './dir/*.js',
      '#any/*': './dir/*',
    },
  },
  ...emptyFiles(['a.js', 'b.cjs', 'a b.js', 'é.js', 'a#b.js', 'a?b.js', '100%.js', 'a%20b.js', 'x~y.js', 'plain']),
  ...emptyFiles(['dir/index.js', 'dir.js', 'only/index.js', 'main/lib/start.js', 'empty/x.js', 'node_modules/lone.js']),
  ...emptyFiles(['node_modules/bare/index.js', 'linked/index.js', 'dir/node_modules/legacy/near.js']),
  'data.json': '1',
  'main/package.json': { main: 'lib/start' },
  'linked/package.json': { exports: './index.js' },
  'dir/package.json': {},
  ...inPackage('app', { exports: './older.js' }, ['older.js']),
  ...inPackage('legacy', { main: 'lib/main' }, ['lib/main.js', 'lib/index.js', 'a#b.js']),
  ...inPackage('esm-legacy', { type: 'module', main: 'lib' }, ['lib/index.js']),
  ...inPackage('empty-main', { main: '' }, ['index.js']),
  ...inPackage('wrong-main', { main: 'gone.js' }, ['index.js']),
  ...inPackage('no-main', {}, []),
  ...inPackage('null-exports', { exports: null }, ['index.js']),
  ...inPackage('@scope/name', { exports: { './sub': './sub.js' } }, ['sub.js']),
  ...inPackage('mixed', { exports: { '.': './a.js', import: './a.js' } }, ['a.js']),
  ...inPackage('broken', '{ "main": ', ['index.js']),
  ...inPackage(
    'maps',
    {
      exports: {
        '.': { import: './i.js', require: './r.js' },
        './node': { node: './i.js', default: './r.js' },
        './nested': { import: { browser: './r.js' }, require: { browser: './r.js' }, default: './i.js' },
        './list': ['bad:x', './i.js'],
        './hidden': null,
        './lib/*': './lib/*.js',
        './lib/private/*': null,
        './raw/*': './lib/*',
        './escape': '../legacy/lib/main.js',
        './gone': './gone.js',
        './folder': './lib',
      },
    },
    ['i.js', 'r.js', 'lib/x.js', 'lib/a b.js', 'lib/private/y.js'],
  ),
})
link(app, { 'alias.js': 'a.js', shortcut: 'dir', 'node_modules/linked': 'linked', 'dangling.js': 'no', loop: 'loop' })

const words = (text) => text.trim().split(/\s+/)
const fromRoot = [
  ...words(`
    ./a.js ./a ./b.cjs ./b ./data ./data.json ./plain ./gone.js ./a.js/x ./dir ./dir/ ./dir/. ./only ./main ./empty
    ./dir/../a.js ./gone/../a.js ./dir//index.js ././a.js ./é.js ./%C3%A9.js ./a%20b.js ./a#b.js ./a%23b.js ./a?b.js
    ./a%3Fb.js ./100%25.js ./a.js?x=1 ./a.js#top ./a.js?x#y ./a.js? ./dir%2Findex.js ./dir%5cindex.js ./x~y.js
    ./dir\\index.js ./alias.js ./alias.js?q ./shortcut/index.js ./dangling.js ./loop .
    fs node:fs fs/promises node:test test data:text/javascript,1
    app app/dir app/a.js #a #dep #deep #absent #gone #up #kind #dir/index.js #any/index.js #any/index #none #
    legacy legacy/lib/main.js legacy/lib/main legacy/lib legacy/lib/ legacy/a#b.js legacy/gone legacy/../bare/index.js
    esm-legacy empty-main wrong-main no-main null-exports bare lone linked linked/index.js absent absent/x.js
    @scope/name @scope/name/sub @scope/absent @scope .hidden a%b mixed
    maps maps/node maps/nested maps/list maps/hidden maps/lib/x maps/lib/a%20b maps/lib/private/y maps/lib/gone
    maps/raw/x maps/raw/x.js maps/raw//x.js maps/raw/../i.js maps/escape maps/gone maps/folder maps/package.json
  `),
  './a b.js',
  app.path('a.js'),
  app.path('a'),
  app.url('a.js'),
  app.url('a b.js'),
  'file://elsewhere/a.js',
]
const fromFolder = words('../a.js ../a .. ../ ./ ./index.js legacy/near.js legacy/lib/main.js legacy app #a maps')
const cases = ['import', 'require'].flatMap((kind) => [
  ...fromRoot.map((specifier) => ({ kind, from: 'a.js', specifier })),
  ...fromFolder.map((specifier) => ({ kind, from: 'dir/index.js', specifier })),
])

// import.meta.resolve forgives what is absent, so import() is asked for those errors.
const oracle = `
  import { createRequire, isBuiltin } from 'node:module'
  import { pathToFileURL } from 'node:url'
  export async function answer({ kind, specifier }) {
    try {
      if (kind === 'require') {
        const path = createRequire(import.meta.url).resolve(specifier)
        return isBuiltin(path) ? path.replace(/^(node:)?/, 'node:') : pathToFileURL(path).href
      }
      const key = import.meta.resolve(specifier)
      await import(specifier, key.endsWith('.json') ? { with: { type: 'json' } } : undefined)
      return key
    } catch (error) {
      return error.code
    }
  }`

test('import and require give the keys and error codes that Node gives', async (t) => {
  app.write('oracle.mjs', oracle)
  app.write('dir/oracle.mjs', oracle)
  app.write(
    'ask.mjs',
    `import * as root from './oracle.mjs'
     import * as folder from './dir/oracle.mjs'
     const answers = []
     for (const one of ${JSON.stringify(cases)}) answers.push(await (one.from === 'a.js' ? root : folder).answer(one))
     console.log(JSON.stringify(answers))`,
  )
  const { stdout, stderr, status } = await node([app.path('ask.mjs')])
  assert.equal(status, 0, stderr)
  const expected = JSON.parse(stdout)
  const { ask } = resolver(t, { root: app.root, conditions: ['node'] })
  const differences = cases
    .map((one, index) => ({ ...one, node: expected[index], ours: ask(app.url(one.from), one.specifier, one.kind) }))
    .filter(({ node, ours }) => node !== ours)
  assert.deepEqual(differences, [])
})

test('the condition "node" applies only if it is given', (t) => {
  assert.equal(resolver(t, { root: app.root }).ask(app.url('a.js'), 'maps/node'), app.url('node_modules/maps/r.js'))
})

test('a package.json that is not JSON is named', (t) => {
  const { service } = resolver(t, { root: app.root })
  for (const kind of ['import', 'require']) {
    assert.throws(() => service.resolveSync({ referrer: app.url('a.js'), specifier: 'broken', kind }), {
      code: 'ERR_INVALID_PACKAGE_CONFIG',
      message: /broken.package\.json is not a valid JSON object/,
    })
  }
})

test('deprecated package layouts print no warning', async () => {
  app.write(
    'quiet.mjs',
    `import { createLoaderService } from ${JSON.stringify(import.meta.resolve('loadline'))}
     const service = createLoaderService({ root: import.meta.dirname })
     for (const specifier of ['esm-legacy', 'maps/raw//x.js']) await service.resolve({ specifier })
     await service.close()`,
  )
  const { stderr, status } = await node([app.path('quiet.mjs')])
  assert.deepEqual({ stderr, status }, { stderr: '', status: 0 })
})
