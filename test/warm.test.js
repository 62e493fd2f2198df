import assert from 'node:assert/strict'
import { once } from 'node:events'
import {
  chmodSync,
  cpSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import Module, { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { createLoaderService } from 'loadline'
import { run as runGuest } from 'loadline/quickjs'
import { preload, printed } from './support/node-host.js'
import { distUrl, entriesWith, node, project, repository } from './support/project.js'
import { loader, until } from './support/service.js'

const program = {
  'main.ts': "import { a } from './a'\nimport dep from 'dep'\nconsole.log(a, dep, (await import('./late.js')).default)",
  'a.ts': "import data from './data.json'\nexport const a: number = data.n",
  'data.json': { n: 1 },
  'late.js': "export default 'late'",
  'node_modules/dep/index.js': "module.exports = require('./inner')",
  'node_modules/dep/inner.js': "module.exports = 'dep'",
  'threads.cjs': "process.on('worker', () => console.error('thread'))",
  'guest.js': `import { run } from '${distUrl('quickjs.js')}'
    await run('./main.ts', { engine: process.argv[2] })`,
}

function warmProject(files = program) {
  const app = project(files)
  const cache = project().root
  const start = (args, env) => node(args, { cwd: app.root, env: { XDG_CACHE_HOME: cache, ...env } })
  /** What it printed, and whether it started a thread. */
  async function run(...args) {
    const { stdout, stderr } = await start(['--require', './threads.cjs', ...args])
    assert.equal(stderr.replaceAll('thread\n', ''), '')
    return `${stdout.trim()} ${stderr ? 'cold' : 'warm'}`
  }
  return { ...app, cache, start, run }
}

const ways = {
  quickjs: ['guest.js', 'quickjs'],
  'quickjs-wasi': ['guest.js', 'quickjs-wasi'],
  // Before that, Node has a thread of its own for hooks.
  ...(Module.registerHooks && { node: [...preload, 'main.ts'] }),
}

for (const [name, args] of Object.entries(ways)) {
  test(`no thread starts until something is missing (${name})`, async () => {
    const { run, write } = warmProject()
    assert.equal(await run(...args), '1 dep late cold')
    assert.equal(await run(...args), '1 dep late warm')
    write('a.ts', 'export const a: number = 2')
    assert.equal(await run(...args), '2 dep late cold')
    assert.equal(await run(...args), '2 dep late warm')
  })
}

test('a tool that tries for a plugin and imports its configuration starts no thread', async () => {
  const { run } = warmProject({
    ...program,
    'tsconfig.json': {},
    'config.js': "export { default } from 'dep'",
    'node_modules/tool/index.js': `const base = process.cwd() + '/placeholder.js'
      try { require('node:module').createRequire(base).resolve('tool-plugin') } catch {}
      import(require('node:url').pathToFileURL('config.js') + '?mtime=1').then((config) => console.log(config.default))`,
  })
  // Before Node 22.15, Node has a thread of its own for hooks.
  assert.match(await run(...preload, 'node_modules/tool'), Module.registerHooks ? /^dep warm$/ : /^dep /)
})

test("an optional require that fails starts no thread, and one that TypeScript's rules answer is found", async () => {
  const { run, write } = warmProject({
    'threads.cjs': program['threads.cjs'],
    'tsconfig.json': { compilerOptions: { paths: { '@/*': ['./src/*'] } } },
    'main.cjs': `const attempt = (name) => { try { return require(name).word } catch (error) { return error.code } }
      console.log(...new Set(['absent', '@/word', './src/word.js'].map(attempt)))`,
  })
  // Before Node 22.15, Node has a thread of its own for hooks.
  assert.match(
    await run(...preload, 'main.cjs'),
    Module.registerHooks ? /^MODULE_NOT_FOUND warm$/ : /^MODULE_NOT_FOUND /,
  )
  write('src/word.ts', "export const word: string = 'found'")
  assert.equal(await run(...preload, 'main.cjs'), 'MODULE_NOT_FOUND found cold')
})

test('an edit has only that file compiled again, and a touch has none', async () => {
  const { run, write, path, cache } = warmProject()
  const compiled = (code) => entriesWith(cache, code).length
  await run(...ways.quickjs)
  const copies = compiled('import { a } from')
  write('a.ts', 'export const a: number = 2')
  utimesSync(path('main.ts'), new Date(), new Date())
  assert.equal(await run(...ways.quickjs), '2 dep late cold')
  assert.deepEqual([compiled('import { a } from'), compiled('const a = 2')], [copies, 1])
})

test('what was compiled is not used with another compiler, though the old one is still on the disk', async () => {
  const { start, write, path } = warmProject({ 'main.cts': "console.log('WORD' as string)" })
  const link = (target, name) => {
    rmSync(path(name), { force: true })
    symlinkSync(target, path(name), 'junction')
  }
  const real = createRequire(import.meta.url).resolve('oxc-transform')
  for (const version of ['one', 'two']) {
    write(`store/${version}/package.json`, { version })
    write(
      `store/${version}/index.js`,
      `const real = require(${JSON.stringify(real)})
      exports.transformSync = (name, code, options) => real.transformSync(name, code.replace('WORD', '${version}'), options)`,
    )
  }
  link(join(repository, 'node_modules'), 'node_modules')
  for (const copy of ['local', 'global']) {
    cpSync(join(repository, 'dist'), path(`${copy}/dist`), { recursive: true })
    cpSync(join(repository, 'package.json'), path(`${copy}/package.json`))
    write(`${copy}/node_modules/.keep`, '')
  }
  async function runWith(copy, version) {
    link(path(`store/${version}`), `${copy}/node_modules/oxc-transform`)
    return printed(start([`${copy}/dist/cli.cjs`, 'run', '--engine', 'node', 'main.cts']))
  }
  assert.equal(await runWith('local', 'one'), 'one')
  assert.equal(await runWith('local', 'two'), 'two')
  assert.equal(await runWith('global', 'one'), 'one')
})

test('a file that is written between its resolution and its load runs as written, cold and warm', async () => {
  const { start, write } = warmProject({
    'package.json': {},
    'main.mts': `import { writeFileSync } from 'node:fs'
      import { createRequire } from 'node:module'
      const require = createRequire(import.meta.url)
      for (const file of [require.resolve('./a'), new URL(import.meta.resolve('./b'))]) {
        if (process.argv[2]) writeFileSync(file, 'module.exports = "new"')
      }
      console.log(require('./a'), (await import('./b')).default)`,
  })
  for (const words of ['new new', 'old old', 'new new']) {
    for (const name of ['a.ts', 'b.ts']) write(name, 'module.exports = "old"')
    assert.equal(await printed(start([...preload, 'main.mts', words === 'old old' ? '' : 'write'])), words)
  }
})

test("a file that a wrapper of Node's loader writes runs as written, cold and warm", async () => {
  const { start, write } = warmProject({
    'main.cts': `const { prototype } = require('node:module'), { load } = prototype
      prototype.load = function (file: string) {
        if (process.argv[2] && file.endsWith('a.cts')) require('node:fs').writeFileSync(file, 'module.exports = "new"')
        return load.call(this, file)
      }
      void (() => console.log(require('./a.cts')))()`,
  })
  for (const word of ['old', 'old', 'new']) {
    write('a.cts', 'module.exports = "old"')
    await sleep(25)
    assert.equal(await printed(start([...preload, 'main.cts', word === 'old' ? '' : 'write'])), word)
  }
})

for (const [how, folder] of [
  ['URL', "require('node:url').pathToFileURL('.') + '/'"],
  ['relative path', "'../../'"],
]) {
  test(`what a tool writes counts for the next file that it imports by its ${how}`, async () => {
    const { start } = warmProject({
      'src/first.ts': "import './word'",
      'src/word/index.ts': "export default 'index'",
      'other/second.ts':
        "import word from '../src/word'\nclass A { field?: 1 }\nconsole.log(word, Object.keys(new A()))",
      'node_modules/tool/index.js': `const { writeFileSync } = require('node:fs'), folder = ${folder}
        import(folder + 'src/first.ts').then(() => {
          if (process.argv[2]) {
            writeFileSync('src/word.ts', "export default 'written'")
            writeFileSync('tsconfig.json', '{ "compilerOptions": { "useDefineForClassFields": false } }')
          }
          return import(folder + 'other/second.ts')
        })`,
    })
    assert.equal(await printed(start([...preload, 'node_modules/tool'])), "index [ 'field' ]")
    assert.equal(await printed(start([...preload, 'node_modules/tool', 'write'])), 'written []')
  })
}

test('resolveSync is answered from what another process learned, but not for other conditions', async () => {
  const { run } = warmProject({
    ...program,
    'node_modules/two/package.json': { exports: { x: './x.js', default: './other.js' } },
    'node_modules/two/x.js': 'x',
    'node_modules/two/other.js': 'other',
    'ask.js': `import { createLoaderService } from '${distUrl('index.js')}'
      const service = createLoaderService({ root: '.', conditions: process.argv.slice(2) })
      console.log(Buffer.from(service.resolveSync({ specifier: 'two' }).body).toString())`,
  })
  const outputs = []
  for (const args of [[], [], ['x'], ['x'], []]) outputs.push(await run('ask.js', ...args))
  assert.deepEqual(outputs, ['other cold', 'other warm', 'x cold', 'x warm', 'other warm'])
})

test('an edit deep in a program has its thread started as soon as the entry is loaded, unless prefetch is off', async () => {
  const { run, write } = warmProject({
    ...program,
    'a.ts': "export { a } from './deep/b'\nimport 'node:path'\nimport './data.json' with { type: 'json' }",
    'deep/b.ts': 'export const a: number = 1',
    'ask.js': `import { createLoaderService } from '${distUrl('index.js')}'
      const service = createLoaderService({ root: '.', prefetch: process.argv[2] !== 'off' })
      const { key } = service.resolveSync({ specifier: './main.ts' })
      if (process.argv[2] === 'all') {
        const referrer = service.resolveSync({ referrer: key, specifier: './a' }).key
        console.log(Buffer.from(service.resolveSync({ referrer, specifier: './deep/b' }).body).toString())
      }`,
  })
  assert.equal(await run('ask.js', 'all'), 'export const a = 1; cold')
  assert.equal(await run('ask.js'), ' warm')
  write('deep/b.ts', 'export const a: number = 2')
  assert.equal(await run('ask.js', 'off'), ' warm')
  assert.equal(await run('ask.js'), ' cold')
  assert.equal(await run('ask.js', 'all').then((text) => text.split(';')[0]), 'export const a = 2')
})

test("a module gets its neighbour's kept answer only if the same rules hold for both", async () => {
  const app = project({
    'x.js': '',
    'x.ts': '',
    'sub/x.js': '',
    'two/tsconfig.json': { files: [], references: ['real', 'mock'].map((name) => ({ path: `./${name}.json` })) },
    'two/real.json': { compilerOptions: { rootDirs: ['src', 'real'] }, include: ['src/app.ts'] },
    'two/mock.json': { compilerOptions: { rootDirs: ['src', 'mock'] }, include: ['src/spec.ts'] },
    ...Object.fromEntries(['src/app', 'src/spec', 'real/y', 'mock/y'].map((name) => [`two/${name}.ts`, ''])),
    'node_modules/lib/package.json': { module: 'plain.js' },
    'node_modules/lib/plain.js': "import { seen } from './common.cjs'",
    'node_modules/lib/hidden.js': "import { hidden } from './common.cjs'",
    'node_modules/lib/common.cjs': "exports.seen = 1; exports['hid' + 'den'] = 2",
  })
  const requests = [
    ...['a.js', 'b.ts', 'c.js', 'sub/..', 'sub/d.js'].map((name) => [`${app.url('.')}/${name}`, './x.js']),
    ...['app', 'spec'].map((name) => [app.url(`two/src/${name}.ts`), './y']),
    ...['plain', 'hidden'].map((name) => [app.url(`node_modules/lib/${name}.js`), './common.cjs']),
  ]
  async function keysWith(cache) {
    const service = createLoaderService({ root: app.root, cache })
    const keys = requests.map(([referrer, specifier]) => service.resolveSync({ referrer, specifier }).key)
    await service.close()
    return keys
  }
  const [cache, expected] = [project().root, await keysWith(false)]
  assert.equal(new Set(expected).size, 7)
  assert.deepEqual([await keysWith(cache), await keysWith(cache)], [expected, expected])
})

test("a neighbour's answer is prefetched for a module only if the chain would give it that one", async () => {
  const importing = (specifier) => `export { default } from '${specifier}'`
  // Each neighbour is reached through the last one's answer, which is therefore there when its prefetch starts.
  const app = project({
    'package.json': { type: 'module' },
    'two/tsconfig.json': { files: [], references: ['real', 'mock'].map((name) => ({ path: `./${name}.json` })) },
    'two/real.json': { compilerOptions: { rootDirs: ['src', 'real'] }, include: ['src/app.ts'] },
    'two/mock.json': { compilerOptions: { rootDirs: ['src', 'mock'] }, include: ['src/spec.ts'] },
    ...Object.fromEntries(['app', 'spec'].map((name) => [`two/src/${name}.ts`, importing('./y')])),
    'two/real/y.ts': "import next from '../src/spec.ts'; export default ['real', next]",
    'two/mock/y.ts': "export default 'mock'",
    ...Object.fromEntries([1, 2, 3].map((n) => [`${n}.js`, importing('virtual:next')])),
    'next.mjs': loader(`const n = Number(request.referrer.at(-4))
      const next = n < 3 ? 'import next from "' + new URL(n + 1 + '.js', request.referrer) + '"' : 'const next = []'
      return { key: 'next:' + n, type: 'text/javascript', body: next + '; export default [' + n + ', ...next]' }`),
    'writes.js': `import { write } from 'host'
      const first = await import('./sub/a.js')
      write()
      export default [first.default, (await import('./sub/b.js')).default]`,
    ...Object.fromEntries(['sub/a.js', 'sub/b.js'].map((name) => [name, importing('dep')])),
    'node_modules/dep/index.js': "module.exports = 'far'",
  })
  const write = () => void app.write('sub/node_modules/dep/index.js', "module.exports = 'near'")
  const loaders = [{ use: './next.mjs', filter: { specifier: /^virtual:/ } }]
  async function answersOf(entry) {
    const options = { root: app.root, cache: project().root, loaders, modules: { host: { write } } }
    return (await runGuest(app.path(entry), options)).exports.default
  }
  assert.deepEqual(await answersOf('two/src/app.ts'), ['real', 'mock'])
  assert.deepEqual(await answersOf('1.js'), [1, 2, 3])
  assert.deepEqual(await answersOf('writes.js'), ['far', 'near'])
})

test('what a caller does to bytecode does not reach later runs', async () => {
  const app = project({ 'main.mjs': `export const answer = 42, filling = '${'x'.repeat(200_000)}'` })
  const options = { root: app.root, cache: project().root }
  const service = createLoaderService(options)
  const request = { specifier: './main.mjs' }
  service.resolveSync(request)
  const { compiled } = service.resolveSync(request, { compile: true })
  try {
    structuredClone(compiled, { transfer: [compiled.buffer] })
  } catch (error) {
    assert.equal(error.name, 'DataCloneError')
  }
  assert.ok(compiled.length > 200_000)
  compiled.fill(0)
  await service.close()
  assert.equal((await runGuest(app.path('main.mjs'), options)).exports.answer, 42)
})

test('a file that is rewritten between its import as text and as a module is read anew, with any cache', async () => {
  const [asText, asModule] = [", { with: { type: 'text' } }", '']
  for (const [first, second, name] of [
    [asText, asModule, 'word.ts'],
    [asText, asModule, 'word.mjs'],
    [asModule, asText, 'word.ts'],
  ]) {
    const app = project({
      'main.mjs': `import { write } from 'host'
        await import('./${name}'${first})
        write('new')
        export const { default: word } = await import('./${name}'${second})`,
    })
    const write = (word) => void app.write(name, `export default '${word}'`)
    const folder = project().root
    for (const cache of [false, folder, folder]) {
      write('old')
      const { exports } = await runGuest(app.path('main.mjs'), { root: app.root, cache, modules: { host: { write } } })
      assert.match(exports.word, /new/)
    }
  }
})

test('a source that is imported as text is not compiled ahead, since the program may yet rewrite it', async () => {
  const app = project({
    'other.ts': "export const load = () => import('./word.ts')",
    'main.ts': `import { write } from 'host'
      import text from './word.ts' with { type: 'text' }
      import { load } from './other.ts'
      await write(text.replace('old', 'new'))
      export const { default: word } = await load()`,
  })
  const write = (text) => sleep(300).then(() => void app.write('word.ts', text))
  const options = { root: app.root, cache: project().root, modules: { host: { write } } }
  for (let run = 0; run < 3; run++) {
    app.write('word.ts', "export default 'old'")
    assert.equal((await runGuest(app.path('main.ts'), options)).exports.word, 'new')
  }
})

test("a user's hook runs on every run", async () => {
  const app = project({ notes: '', 'a.js': '', 'l.mjs': loader('note(specifier); return parent.resolve(request)') })
  for (const loaders of [[], ['./l.mjs'], ['./l.mjs']]) {
    const service = createLoaderService({ root: app.root, loaders })
    service.resolveSync({ specifier: './a.js' })
    await service.close()
  }
  assert.equal(readFileSync(app.path('notes'), 'utf8'), './a.js\n./a.js\n')
})

test('a package that is no longer linked is closed to a guest again', {
  skip: process.platform === 'win32',
}, async () => {
  const app = project({ 'app/node_modules/.keep': '', 'lib/package.json': {}, 'lib/index.js': '', 'lib/b.js': '' })
  symlinkSync(app.path('lib'), app.path('app/node_modules/lib'))
  async function ask() {
    const service = createLoaderService({ root: app.path('app') })
    try {
      service.resolveSync({ specifier: 'node:fs' }, { body: false })
      return service.resolveSync({ referrer: app.url('lib/index.js'), specifier: './b.js' }).key
    } finally {
      await service.close()
    }
  }
  assert.equal(await ask(), app.url('lib/b.js'))
  assert.equal(await ask(), app.url('lib/b.js'))
  rmSync(app.path('app/node_modules/lib'))
  await assert.rejects(ask(), { code: 'ERR_IMPORT_DENIED' })
})

test('a server that is killed has left what it learned', async () => {
  const { run, start, write, cache } = warmProject()
  write('server.js', `${program['guest.js']}\nsetInterval(() => {}, 1000)`)
  const server = start(['server.js', 'quickjs'])
  await once(server.child.stdout, 'data')
  await until(() => entriesWith(cache, "default 'late'").length > 0)
  await sleep(200)
  server.child.kill('SIGKILL')
  await server
  assert.equal(await run(...ways.quickjs), '1 dep late warm')
})

test('processes that run side by side each add to what the next one knows', async () => {
  const names = ['a', 'b', 'c', 'd']
  const { run } = warmProject({
    ...program,
    ...Object.fromEntries(names.map((name) => [`${name}.ts`, `console.log('${name}' as string)`])),
    'some.js': `import { run } from '${distUrl('quickjs.js')}'
      for (const name of process.argv.slice(2)) await run('./' + name + '.ts')`,
  })
  await Promise.all(names.map((name) => run('some.js', name)))
  assert.equal(await run('some.js', ...names), 'a\nb\nc\nd warm')
})

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile())

for (const [how, damage] of Object.entries({
  'cut short': (bytes) => bytes.subarray(0, -9),
  zeroed: (bytes) => bytes.fill(0),
  'changed in one letter': (bytes) => Buffer.from(bytes.toString('latin1').replaceAll('late', 'lame'), 'latin1'),
  'changed throughout': (bytes) => bytes.map((byte, index) => (index % 37 === 5 ? byte ^ 1 : byte)),
})) {
  test(`a cache whose files are ${how} is a miss, and mends`, async () => {
    const { run, cache } = warmProject()
    const args = ways['quickjs-wasi']
    await run(...args)
    for (const path of filesIn(cache)) writeFileSync(path, damage(readFileSync(path)))
    assert.equal(await run(...args), '1 dep late cold')
    assert.equal(await run(...args), '1 dep late warm')
  })
}

test('a cache that others can write is not believed', { skip: process.platform === 'win32' }, async () => {
  const { run, cache } = warmProject()
  await run(...ways.quickjs)
  chmodSync(join(cache, 'loadline'), 0o777)
  assert.equal(await run(...ways.quickjs), '1 dep late cold')
})

test("V8's code is kept in the cache from the second run on, unless somebody objects", {
  skip: !Module.flushCompileCache,
}, async () => {
  const { start, cache, path } = warmProject({
    'which.ts': "import module from 'node:module'\nconsole.log(module.getCompileCacheDir() ?? 'none' as string)",
    'own.cjs': "const m = require('node:module'); m.enableCompileCache('own'); console.log(m.getCompileCacheDir())",
  })
  const folder = (flags = [], env = {}) =>
    printed(start([...flags, ...preload, 'which.ts'], { NODE_DISABLE_COMPILE_CACHE: undefined, ...env }))
  assert.equal(await folder(), 'none')
  const ours = await folder()
  assert.ok(ours.startsWith(cache) && filesIn(ours).length > 0, ours)
  assert.equal(await folder([], { NODE_V8_COVERAGE: path('coverage') }), 'none')
  assert.equal(await folder(['--inspect=0']), 'none')
  assert.equal(await folder([], { NODE_DISABLE_COMPILE_CACHE: '1' }), 'none')
  assert.ok((await folder([], { NODE_COMPILE_CACHE: path('mine') })).startsWith(path('mine')))
  await start([...preload, 'own.cjs'])
  assert.ok((await printed(start([...preload, 'own.cjs']))).startsWith(path('own')))
})
