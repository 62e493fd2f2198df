import assert from 'node:assert/strict'
import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { createLoaderService } from 'loadline'
import { run } from 'loadline/quickjs'
import { loadline, project, text } from './support/project.js'
import { loader, serve } from './support/service.js'

const noting = (name) =>
  loader(`note('${name} ' + specifier); return parent.resolve(request)`, `note('${name} starts')`)

const files = ['a.sql', 'b.js', 'db/c.sql', 'db/.d.sql', 'db/café (1).sql', 'db/old/e.sql']
const cases = [
  [{ key: '**/*.sql' }, ['a.sql', 'db/c.sql', 'db/.d.sql', 'db/café (1).sql', 'db/old/e.sql']],
  [{ key: '*.sql' }, ['a.sql']],
  [{ key: './db/caf*' }, ['db/café (1).sql']],
  [{ key: /[bc]\.\w+$/g }, ['b.js', 'db/c.sql']],
  [{ key: ['*.js', /old/] }, ['b.js', 'db/old/e.sql']],
  [{ key: { include: 'db/**', exclude: [/old/, '**/.*'] } }, ['db/c.sql', 'db/café (1).sql']],
  [{ key: { exclude: '**/*.sql' } }, ['b.js']],
  [{ specifier: /^\.\/a/, key: '*.js' }, ['a.sql', 'b.js']],
  [{ specifier: ['**/old/*', 'b.js'] }, ['db/old/e.sql']],
  [{ key: [] }, []],
]

for (const [filter, expected] of cases) {
  test(`the filter ${JSON.stringify(filter, (_, one) => (one instanceof RegExp ? `${one}` : one))}`, (t) => {
    const inFolder = Object.fromEntries(files.map((name) => [`[x] (y)+/${name}`, '']))
    const app = project({ ...inFolder, notes: '', 'l.mjs': loader('note(specifier); return parent.resolve(request)') })
    const service = createLoaderService({ root: app.path('[x] (y)+'), loaders: [{ use: app.path('l.mjs'), filter }] })
    t.after(() => service.close())
    for (const name of files) service.resolveSync({ specifier: `./${name}`, platform: 'node' }, { body: false })
    assert.equal(readFileSync(app.path('notes'), 'utf8'), expected.map((name) => `./${name}\n`).join(''))
  })
}

test('a wrong filter is refused by its place', () => {
  const refuses = (filter, message) =>
    assert.throws(() => createLoaderService({ loaders: [{ use: 'x', filter }] }), { message })
  refuses({}, /loaders\[0\]\.filter must be an object with a specifier or a key/)
  refuses({ id: '*' }, /loaders\[0\]\.filter/)
  refuses({ key: [1] }, /filter\.key must be a glob/)
  refuses({ key: { includes: '*' } }, /filter\.key/)
})

const layouts = {
  alone: (use) => ({ use }),
  'in a group': (use) => ({ group: [use] }),
  'in a pool': (use) => ({ use, pool: { max: 1 } }),
  'in a process': (use) => ({ use, process: true }),
}
for (const [layout, entry] of Object.entries(layouts)) {
  test(`${layout}, an entry starts at its first match, and the hooks above it run once`, (t) => {
    const loaders = [
      { ...entry('./one.mjs'), filter: { key: '**/a.js' } },
      { ...entry('./two.mjs'), filter: { specifier: './{a,b}.js' } },
    ]
    const sources = { 'one.mjs': noting('one'), 'two.mjs': noting('two'), 'a.js': '', 'b.js': '', 'c.js': '' }
    const { service, notes } = serve(t, sources, { loaders })
    service.resolveSync({ specifier: './c.js' })
    assert.deepEqual(notes(), [])
    for (const name of ['b', 'a']) service.resolveSync({ specifier: `./${name}.js` })
    assert.deepEqual(notes(), ['two starts', 'two ./b.js', 'two ./a.js', 'one starts', 'one ./a.js'])
  })
}

test('entries that start late keep their realms apart', (t) => {
  const counting = loader('globalThis.count = (globalThis.count ?? 0) + 1; return js(specifier, String(count))')
  const loaders = ['a', 'b', 'c'].map((name) => ({ use: './l.mjs', filter: { specifier: name } }))
  const { service } = serve(t, { 'l.mjs': counting }, { loaders })
  for (const specifier of ['b', 'c', 'a']) assert.equal(text(service.resolveSync({ specifier }).body), '1')
})

test('a loader that cannot start, or dies, fails only the request that matched', (t) => {
  const loaders = [
    { use: './absent.mjs', filter: { specifier: 'a' } },
    { use: './dies.mjs', filter: { specifier: 'b' } },
  ]
  const { service, url } = serve(t, { 'dies.mjs': loader('process.exit(3)'), 'c.js': '' }, { loaders })
  const crash = (name, message) => ({ code: 'ERR_LOADER_CRASHED', loader: `./${name}.mjs`, message })
  assert.throws(() => service.resolveSync({ specifier: 'a' }), crash('absent', /failed to start.*absent\.mjs/))
  assert.throws(() => service.resolveSync({ specifier: 'b' }), crash('dies', /exit/))
  assert.equal(service.resolveSync({ specifier: './c.js' }).key, url('c.js'))
})

const withOwnFilter = `
  import { appendFileSync } from 'node:fs'
  import glob from './glob.js'
  appendFileSync(new URL('./notes', import.meta.url), 'started')
  export default (options) => ({
    filter: { key: options.glob ?? glob },
    resolve: async (request, parent) => ({ ...(await parent.resolve(request)), type: 'text/javascript', body: 'export default "made"' }),
  })`

test("a loader's own filter is kept with its code and options", async () => {
  const app = project({
    'own.mjs': withOwnFilter,
    'glob.js': "export default '**/*.sql'",
    'a.js': "export { default } from './b.js'",
    'b.js': "export default 'plain'",
  })
  const cache = project().path('cache')
  async function load(options) {
    app.write('notes', '')
    // Files that are younger than a clock tick cannot be told from their next edit.
    await setTimeout(30)
    const { exports } = await run('./a.js', { root: app.root, cache, loaders: [{ use: './own.mjs', options }] })
    return [exports.default, readFileSync(app.path('notes'), 'utf8')]
  }
  assert.deepEqual(await load(), ['plain', 'started'])
  assert.deepEqual(await load(), ['plain', ''])
  assert.deepEqual(await load({ glob: '**/b.js' }), ['made', 'started'])
  assert.deepEqual(await load(), ['plain', ''])
  writeFileSync(app.path('glob.js'), "export default '**/b.js'")
  for (let runs = 0; runs < 3; runs++) assert.deepEqual(await load(), ['made', 'started'])
})

test('a kept filter does not outlast a link to a package that the loader imports', async () => {
  const app = project({
    'own.mjs': withOwnFilter,
    'glob.js': "export { default } from 'globs'",
    'store/1/index.js': "export default '**/*.sql'",
    'store/2/index.js': "export default '**/b.js'",
    'node_modules/.keep': '',
    'b.js': "export default 'plain'",
  })
  const options = { root: app.root, cache: project().path('cache'), loaders: ['./own.mjs'] }
  const seen = []
  for (const version of [1, 2]) {
    rmSync(app.path('node_modules/globs'), { force: true })
    symlinkSync(app.path(`store/${version}`), app.path('node_modules/globs'), 'junction')
    await setTimeout(30)
    seen.push((await run('./b.js', options)).exports.default)
  }
  assert.deepEqual(seen, ['plain', 'made'])
})

test('what no filter matches starts warm, and what one does is never kept', async () => {
  const app = project({ 'l.mjs': loader('return js(specifier, String(Math.random()))'), 'a.js': '' })
  const options = { root: app.root, cache: project().path('cache') }
  async function ask(specifier, filter) {
    const service = createLoaderService({ ...options, loaders: [{ use: './l.mjs', filter }] })
    const answer = [text(service.resolveSync({ specifier }).body), service.statistics().blockingWaits]
    await service.close()
    return answer
  }
  assert.deepEqual(await ask('./a.js', { key: '*.sql' }), ['', 1])
  assert.deepEqual(await ask('./a.js', { key: '*.sql' }), ['', 0])
  const made = [await ask('./a.js', { key: '*.js' }), await ask('./a.js', { key: '*.js' })].map(([body]) => body)
  assert.equal(new Set([...made, '']).size, 3)
})

test("a package's entry has a filter, whose globs start at its folder", async () => {
  const loaders = [{ use: './sql.mjs', filter: { key: 'db/*' } }]
  const app = project({
    'package.json': { type: 'module', loadline: { loaders } },
    'sql.mjs': loader("return js((await parent.resolve(request)).key, 'export default 1')"),
    'db/a.sql': '',
    'main.js': "import a from './db/a.sql'; console.log(a)",
  })
  for (let runs = 0; runs < 2; runs++) {
    assert.equal((await loadline(['run', '--trust', 'main.js'], { cwd: app.root })).stdout, '1\n')
  }
})

test('chain, --explain and a trace show what is skipped', async () => {
  const app = project({ 'l.mjs': noting('l'), 'a.js': '' })
  const env = { LOADLINE_LOADERS: JSON.stringify([{ use: './l.mjs', filter: { key: '**/*.sql' } }]) }
  const output = async (...args) => (await loadline(args, { cwd: app.root, env })).stdout
  assert.match(await output('chain'), /l\.mjs .* key is \*\*\/\*\.sql/)
  assert.match(await output('resolve', './a.js', '--explain'), /l\.mjs is skipped/)
  await output('trace', 'a.js', '--out', 'trace.json')
  assert.match(readFileSync(app.path('trace.json'), 'utf8'), /"skipped":"\.\/l\.mjs"/)
})

test('a key with a query is excluded by its path or by its query', (t) => {
  const loaders = [{ use: './l.mjs', filter: { key: { include: /\.svg/, exclude: ['**/old.svg', /\?raw$/] } } }]
  const { service, notes } = serve(t, { 'l.mjs': noting('l'), 'a.svg': '', 'old.svg': '' }, { loaders })
  for (const specifier of ['./old.svg?v=1', './a.svg?raw', './a.svg?v=1']) {
    service.resolveSync({ specifier }, { body: false })
  }
  assert.deepEqual(notes(), ['l starts', 'l ./a.svg?v=1'])
})

test("a package's loader has its own globs, and those of a group's member, start at that package", async () => {
  const made = "return js((await parent.resolve(request)).key, 'export default 2')"
  const member = { use: './member.mjs', filter: { key: 'db/*.txt' } }
  const app = project({
    'package.json': { type: 'module', loadline: { trust: ['dep'] } },
    'node_modules/dep/package.json': { type: 'module', loadline: { loaders: ['./own.mjs', { group: [member] }] } },
    'node_modules/dep/own.mjs': withOwnFilter,
    'node_modules/dep/member.mjs': loader(made),
    'node_modules/dep/glob.js': "export default 'db/*.sql'",
    'node_modules/dep/db/a.sql': '',
    'node_modules/dep/db/b.txt': '',
    'node_modules/dep/index.js': "import a from './db/a.sql'; import b from './db/b.txt'; console.log(a, b)",
    'main.js': "import 'dep'",
  })
  for (const command of [['run', '--trust'], ['node']]) {
    const { stdout, stderr } = await loadline([...command, 'main.js'], { cwd: app.root })
    assert.equal(stdout, 'made 2\n', stderr)
  }
})

test('a kept filter does not outlast a variable that the loader read', async () => {
  const app = project({
    'plugins.mjs': `import { appendFileSync } from 'node:fs'
      appendFileSync(new URL('./notes', import.meta.url), 'started ')
      process.env.SET = 'once'
      process.env.SET = 'twice'
      const taking = (id) => ({ transform: { filter: { id }, handler: () => 'console.log("covered")' } })
      export default () => [taking(/yaml$/), process.env.COVER && taking(/main/)]`,
    'main.js': "console.log('plain')",
    notes: '',
  })
  await setTimeout(30)
  const output = async (env) =>
    (await loadline(['run', 'main.js', '--loader', './plugins.mjs'], { cwd: app.root, env })).stdout
  assert.equal(await output({}), 'plain\n')
  assert.equal(await output({ UNREAD: '1' }), 'plain\n')
  assert.equal(readFileSync(app.path('notes'), 'utf8'), 'started ')
  assert.equal(await output({ COVER: '1' }), 'covered\n')
  assert.equal(await output({}), 'plain\n')
})

test('a kept filter does not outlast a file that the loader read, or looked for', async () => {
  const app = project({
    'plugins.mjs': `import { appendFileSync, existsSync } from 'node:fs'
      import { readFile } from 'node:fs/promises'
      appendFileSync(new URL('./notes', import.meta.url), 'started ')
      export default async () => {
        const wanted = existsSync('settings/all') ? '.' : await readFile(new URL('./settings/wanted', import.meta.url), 'utf8')
        return { transform: { filter: { id: new RegExp(wanted) }, handler: () => 'console.log("covered")' } }
      }`,
    'settings/wanted': 'yaml$',
    'main.js': "console.log('plain')",
    notes: '',
  })
  const output = async () => {
    await setTimeout(30)
    return (await loadline(['run', 'main.js', '--loader', './plugins.mjs'], { cwd: app.root })).stdout
  }
  assert.deepEqual([await output(), await output()], ['plain\n', 'plain\n'])
  assert.equal(readFileSync(app.path('notes'), 'utf8'), 'started ')
  app.write('settings/wanted', 'main')
  assert.equal(await output(), 'covered\n')
  app.write('settings/wanted', 'yaml$')
  assert.equal(await output(), 'plain\n')
  app.write('settings/all', '')
  assert.equal(await output(), 'covered\n')
})
