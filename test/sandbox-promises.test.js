// Each promise of docs/errors-and-limits.md is a test of the same name, on both engines.
import assert from 'node:assert/strict'
import { existsSync, readFileSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { test as testOnce } from 'node:test'
import { createSandbox, createSandboxPool } from 'loadline/quickjs'
import { engine, run, test } from './support/engines.js'
import { distUrl, loadline, project, repository } from './support/project.js'
import { host, serve } from './support/service.js'

const MiB = 2 ** 20
const denied = 'ERR_IMPORT_DENIED'
const exceeded = 'ERR_LIMIT_EXCEEDED'

const tested = []
function promise(name, body) {
  tested.push(name)
  test(name, body)
}

/** For a guest: `await outcome(() => ...)` is `'loaded'`, or the code of the error. */
const outcome =
  'const outcome = async (load) => { try { await load(); return "loaded" } catch (e) { return e.code } }\n'
const readsEach = (names) => `${outcome}export const results = {}
  for (const name of ${JSON.stringify(names)}) results[name] = await outcome(() => import('./' + name, { with: { type: 'text' } }))`
const each = (names, value) => Object.fromEntries(names.map((name) => [name, value]))

/** Runs a host of its own, in which `attempt(file, options)` gives a guest's default export or its error's code. */
async function inProcess(files, source) {
  const prologue = `import { run } from ${JSON.stringify(distUrl('quickjs.js'))}
    const service = createLoaderService({ root: '.' })
    const quiet = { stdout() {}, stderr() {} }
    const attempt = (file, options) =>
      run(file, { service, engine: '${engine}', memoryLimit: ${32 * MiB}, timeLimit: 30_000, ...quiet, ...options })
        .then(({ exports }) => exports.default ?? 'done').catch((error) => error.code ?? error.name)
    `
  const { status, signal, stdout, stderr } = await host(files, prologue + source, {
    env: { NODE_OPTIONS: '--expose-gc' },
    timeout: 180_000,
  })
  assert.deepEqual({ status, signal }, { status: 0, signal: null }, stderr)
  return JSON.parse(stdout)
}

promise('It loads only files under its root, and the installed packages that it imports', async (t) => {
  const ways = `${outcome}import { load } from './common.cjs'
    const url = import.meta.url.replace('a/main.js', process.argv[2])
    const quoted = JSON.stringify(url)
    export default await Promise.all([
      () => import(url),
      () => import(url, { with: { type: 'text' } }),
      () => import.meta.resolve(url),
      () => load('../' + process.argv[2]),
      () => eval('import(' + quoted + ')'),
      () => new Function('return import(' + quoted + ')')(),
      () => import('data:text/javascript,import ' + quoted),
    ].map(outcome))`
  const { service, path } = serve(t, {
    'a/main.js': ways,
    'a/common.cjs': 'exports.load = (name) => require(name)',
    'a/own.js': '',
    'a/static.js': "import '../b/own.js'",
    'a/named.js': "export { default } from 'shared'",
    'b/own.js': '',
    'node_modules/shared/index.js': 'module.exports = 7',
    'node_modules/unnamed/index.js': '',
  })
  symlinkSync(path('b/own.js'), path('a/link.js'))
  await run(path('b/own.js'), { service })
  const asTenant = async (file, ...args) => (await run(path(file), { service, root: path('a'), args })).exports.default
  assert.deepEqual(await asTenant('a/main.js', 'a/own.js'), Array(7).fill('loaded'))
  for (const file of ['b/own.js', 'b/absent.js', 'a/link.js', 'node_modules/unnamed/index.js']) {
    assert.deepEqual(await asTenant('a/main.js', file), Array(7).fill(denied), file)
  }
  await assert.rejects(asTenant('a/static.js'), { code: denied })
  await assert.rejects(asTenant('b/own.js'), { code: denied })
  assert.equal(await asTenant('a/named.js'), 7)
})

promise('It never loads a secret file', async () => {
  const secret = ['.env', '.env.js', '.envrc', '.git/hook.js', 'tls.key', '.pgpass', '.kube/config', 'a/.docker/c.json']
  const open = ['.environment.js', '.storybook/main.ts', '.well-known/a.json', 'data.json']
  const { path } = project({ ...each([...secret, ...open], ''), 'main.js': readsEach([...secret, ...open]) })
  const { results } = (await run(path('main.js'))).exports
  assert.deepEqual(results, { ...each(secret, denied), ...each(open, 'loaded') })
})

promise('Its default root is never the home folder, or one above it', async () => {
  const prints = (names) => `${readsEach(names)}\nconsole.log(Object.values(results).join())`
  const { path } = project({
    'home/package.json': {},
    'home/notes.txt': '',
    'home/downloads/beside.txt': '',
    'home/downloads/script.mjs': prints(['beside.txt', '../notes.txt']),
    'home/lone.mjs': prints(['notes.txt', 'downloads/beside.txt']),
    'above.mjs': prints(['home/notes.txt']),
  })
  const printed = async (file, ...flags) =>
    (await loadline(['run', path(file), '--engine', engine, ...flags], { env: { HOME: path('home') } })).stdout
  assert.equal(await printed('home/downloads/script.mjs'), `loaded,${denied}\n`)
  assert.equal(await printed('home/lone.mjs'), `${denied},${denied}\n`)
  assert.equal(await printed('above.mjs'), `${denied}\n`)
  assert.equal(await printed('home/lone.mjs', '--root', path('home')), 'loaded,loaded\n')
})

promise('It has no file system, network or environment, and no builtin that needs rights', async (t) => {
  let connections = 0
  const server = createServer((_, response) => response.end()).on('connection', () => connections++)
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  t.after(() => server.close())
  const { path } = project({
    'main.js': `${outcome}
      export const builtins = await Promise.all(['fs', 'node:net', 'node:child_process'].map((name) => outcome(() => import(name))))
      export const remote = await outcome(() => import('http://127.0.0.1:${server.address().port}/a.js'))
      export const fetched = await fetch('http://127.0.0.1:${server.address().port}/').catch((error) => error.name)
      export const env = Object.keys(process.env).sort()
      export const present = ['require', 'WebSocket', 'Worker', 'std', 'os'].filter((name) => name in globalThis)
        .concat(['binding', 'dlopen', 'kill', 'mainModule'].filter((name) => name in process))`,
  })
  assert.deepEqual((await run(path('main.js'), { env: { GIVEN: '1' } })).exports, {
    builtins: [denied, denied, denied],
    remote: 'ERR_UNSUPPORTED_ESM_URL_SCHEME',
    fetched: 'TypeError',
    env: ['GIVEN', 'NODE_ENV'],
    present: [],
  })
  assert.equal(connections, 0)
})

promise('It brings no code that runs with your rights', async () => {
  const marking = (name) => `import { writeFileSync } from 'node:fs'
    writeFileSync(new URL('${name}', import.meta.url), '')
    export default () => ({ resolve: (request, parent) => parent.resolve(request) })`
  const declaring = { type: 'module', loadline: { loaders: ['./loader.js'] } }
  const { path, root } = project({
    'download/package.json': declaring,
    'download/loader.js': marking('ran'),
    'download/app.js': "console.log('app')",
    'download/uses.js': "import 'dep'",
    'download/node_modules/dep/package.json': declaring,
    'download/node_modules/dep/loader.js': marking('ran'),
    'download/node_modules/dep/index.js': '',
    'plain/package.json': {},
    'plain/app.js': "console.log('app')",
    'plain/node_modules/mine/index.js': "require('node:fs').writeFileSync(__dirname + '/ran', '')",
    'plain/node_modules/@babel/core/index.js': "require('node:fs').writeFileSync(__dirname + '/ran', '')",
    'node_modules/mine/package.json': { type: 'module' },
    'node_modules/mine/index.js': marking('ran'),
  })
  const command = (...args) => loadline(['run', ...args, '--engine', engine], { cwd: root })
  const refused = await command('download/app.js')
  assert.deepEqual([refused.status, refused.stdout], [1, ''])
  assert.match(refused.stderr, /package\.json declares loaders.*--trust/)
  await run(path('download/app.js'), { stdout() {} })
  assert.equal(existsSync(path('download/ran')), false)

  assert.equal((await command('download/app.js', '--trust')).stdout, 'app\n')
  assert.equal(existsSync(path('download/ran')), true)
  // What a trusted run has left in the cache is no consent.
  assert.equal((await command('download/app.js')).status, 1)
  assert.match((await command('download/uses.js', '--trust')).stderr, /"trust"/)
  assert.equal(existsSync(path('download/node_modules/dep/ran')), false)

  assert.equal((await command('plain/app.js', '--loader', 'mine')).stdout, 'app\n')
  const ran = ['node_modules', 'plain/node_modules'].map((folder) => existsSync(path(`${folder}/mine/ran`)))
  assert.deepEqual(ran, [true, false])
  assert.match((await command('plain/app.js', '--loader', 'loadline:babel')).stderr, /full rights.*--trust/)
  assert.equal(existsSync(path('plain/node_modules/@babel/core/ran')), false)
})

promise('It sees nothing of another guest', async (t) => {
  const main = `${outcome}import counter from 'counter'
    export const seen = [counter.count++, globalThis.mark, [].mark, await outcome(() => import('../' + process.argv[2] + '/own.js'))]
    globalThis.mark = Array.prototype.mark = 1
    export const draws = [Math.random(), Math.random()]`
  const files = { 'node_modules/counter/index.js': 'exports.count = 0' }
  for (const name of 'ab')
    Object.assign(files, {
      [`${name}/package.json`]: { type: 'module' },
      [`${name}/main.js`]: main,
      [`${name}/own.js`]: '',
    })
  const { service, path } = serve(t, files, { root: undefined })
  const runs = [...'abababab'].map((name) =>
    run(path(`${name}/main.js`), { service, args: [name === 'a' ? 'b' : 'a'] }),
  )
  const results = (await Promise.all(runs)).map(({ exports }) => exports)
  for (const { seen } of results) assert.deepEqual(seen, [0, undefined, undefined, denied])
  assert.equal(new Set(results.flatMap(({ draws }) => draws)).size, 16)
})

promise('It cannot pass its memory, stack or time limit', async (t) => {
  const { service, path } = serve(t, {
    'memory.js': 'const all = []; for (;;) try { all.push(new Uint8Array(1e6)) } catch {}',
    'stack.js': 'let depth = 0; const down = () => (depth++, down() + 1); try { down() } catch {}\nexport { depth }',
    'time.js': 'for (;;) try { for (;;); } catch {}',
  })
  const limited = (file, limit) => run(path(file), { service, ...limit })
  await assert.rejects(limited('memory.js', { memoryLimit: 16 * MiB }), { code: exceeded, message: /memoryLimit/ })
  await assert.rejects(limited('time.js', { timeLimit: 100 }), { code: exceeded, message: /timeLimit/ })
  const depthWith = async (stackSize) => (await limited('stack.js', { stackSize })).exports.depth
  assert.ok(2 * (await depthWith(64 * 1024)) < (await depthWith(256 * 1024)))
})

const wasteful = {
  queries: "for (let n = 0; ; n++) await import('./broken.js?' + n).catch((e) => { if (e.code) throw e })",
  prefetched: Array.from({ length: 400 }, (_, n) => `import './large.js?${n}'`).join('\n'),
  dataModules: "for (let n = 0; ; n++) await import('data:text/javascript,//' + 'x'.repeat(1e6) + n)",
  answers: "for (let n = 0; ; n++) import.meta.resolve('./' + 'a/'.repeat(100) + 'x?'.padEnd(9000) + n)",
  table: "console.table(Array.from({ length: 3000 }, (_, n) => ({ ['c' + n]: 1 })))",
  sharedObjects: 'let a = [1]; for (let n = 0; n < 40; n++) a = [a, a]; console.dir(a, { depth: null })',
  indentation: "console.group('x'); for (let n = 0; n < 2000; n++) console.group(); console.log('\\n'.repeat(1e6))",
  url: "new URLSearchParams('&a'.repeat(2e6)).size",
  openCalls: "import { never } from 'host:api'; const text = 'x'.repeat(1e6); for (;;) never(text)",
  unreadResults: "import { large } from 'host:api'; for (let n = 0; n < 2000; n++) large()",
  pattern: "import { never } from 'host:api'; never(new RegExp('[a]'.repeat(20000), 'v'))",
  json: "await import('./lists.json', { with: { type: 'json' } })",
}

promise('It costs the host a bounded amount of memory', async () => {
  const files = Object.fromEntries(Object.entries(wasteful).map(([name, source]) => [`${name}.js`, source]))
  const data = {
    'broken.js': '@'.repeat(2 * MiB),
    'large.js': '//'.padEnd(2 * MiB),
    'lists.json': `[${'[],'.repeat(3e6)}0]`,
  }
  const { outcomes, peak } = await inProcess(
    { ...files, ...data },
    `const held = []
    const api = { never: (value) => new Promise((end) => held.push(value, end)), large: async () => text }
    const text = 'x'.repeat(1e6)
    const outcomes = {}
    for (const name of ${JSON.stringify(Object.keys(wasteful))}) {
      outcomes[name] = await attempt('./' + name + '.js', { modules: { 'host:api': api } })
      held.length = 0
      gc()
    }
    console.log(JSON.stringify({ outcomes, peak: process.resourceUsage().maxRSS / 1024 }))`,
  )
  assert.deepEqual(outcomes, each(Object.keys(wasteful), exceeded))
  assert.ok(peak < 600, `${peak} MB`)
})

promise('What only it needed is let go when it ends', async () => {
  const guest = `const n = process.argv[2]
    await import('data:text/javascript,//' + 'x'.repeat(1e6) + n)
    for (let more = 0; more < 20; more++) import.meta.resolve('./main.js?' + 'x'.repeat(20000) + n + '-' + more)
    if (n % 2) throw new Error('x'.repeat(1e6))`
  const { growth, modules, outcomes } = await inProcess(
    { 'main.js': guest },
    `const outcomes = new Set()
    async function heldAfter(first, last) {
      for (let n = first; n < last; n++) outcomes.add(await attempt('./main.js', { args: [String(n)] }))
      for (let round = 0; round < 3; round++) await new Promise((resolve) => setTimeout(resolve, 20, gc()))
      const { heapUsed, arrayBuffers } = process.memoryUsage()
      return (heapUsed + arrayBuffers) / ${MiB}
    }
    const growth = -(await heldAfter(0, 4)) + (await heldAfter(4, 44))
    console.log(JSON.stringify({ growth, modules: service.statistics().modules, outcomes: [...outcomes] }))`,
  )
  assert.deepEqual({ modules, outcomes }, { modules: 1, outcomes: ['done', 'Error'] })
  assert.ok(growth < 10, `${growth} MiB`)
})

promise('It cannot crash the process, or make another guest fail', async () => {
  const deep = (open, close) => open.repeat(100_000) + close.repeat(100_000)
  const texts = {
    'deep.mjs': deep('[', ']'),
    'untyped/deep.js': `export default ${deep('(', ')')}`,
    'deep.cjs': `exports.a = ${deep('{a:', '}')}`,
    'templates.mjs': deep('`${', '}`'),
    'pattern.mjs': `/${deep('(', ')')}/`,
    'deep.ts': `let a: ${deep('Array<', '>')}`,
    'data.mjs': `await import('data:text/typescript,' + '['.repeat(1e5))`,
    'deep.json': deep('[', ']'),
    'value.mjs': 'let a = []; for (let n = 0; n < 1e5; n++) a = [a]; throw Object.assign(new Error(), { a })',
  }
  const files = { ...texts, 'untyped/package.json': { name: 'untyped' }, 'good.js': 'export default "good"' }
  const results = await inProcess(
    files,
    `const results = []
    for (const name of ${JSON.stringify(Object.keys(texts))}) {
      results.push([name, ...(await Promise.all([attempt('./' + name, { memoryLimit: ${64 * MiB} }), attempt('./good.js')]))])
    }
    console.log(JSON.stringify(results))`,
  )
  assert.equal(results.length, Object.keys(texts).length)
  for (const [name, own, neighbour] of results) {
    assert.match(own, /^ERR_|Error$/, name)
    assert.equal(neighbour, 'good', name)
  }
})

testOnce('a fork and a pool are confined as their origin is, from their first request on', async (t) => {
  const marking = "require('node:fs').writeFileSync(__dirname + '/ran', '')"
  const { service, path, url } = serve(
    t,
    {
      'a/package.json': { type: 'module', loadline: { loaders: ['./loader.cjs'] } },
      'a/loader.cjs': marking,
      'a/main.js': `${outcome}export const load = (name) => outcome(() => import(name, { with: { type: 'text' } }))
        export const env = () => Object.keys(process.env), network = () => fetch('http://127.0.0.1/').catch(String)`,
      'a/.env': '',
      'b/package.json': {},
      'b/own.js': '',
    },
    { root: undefined },
  )
  const ways = [
    (options) => createSandboxPool(path('a/main.js'), { ...options, threads: { max: 1 } }),
    async (options) => {
      const origin = await createSandbox(path('a/main.js'), options)
      return origin.fork().finally(() => origin.close())
    },
  ]
  for (const open of ways) {
    for (const options of [{}, { service }, { service, root: new URL(url('a')) }]) {
      const guest = await open(options)
      t.after(() => guest.close())
      for (const name of [url('b/own.js'), './.env', 'node:fs'])
        assert.equal(await guest.call('load', [name]), denied, name)
      assert.equal(await guest.call('load', ['./main.js']), 'loaded')
      assert.deepEqual(await guest.call('env'), ['NODE_ENV'])
      assert.match(await guest.call('network'), /given this program no fetch/)
    }
  }
  assert.equal(existsSync(path('a/ran')), false)
})

testOnce('what a closed sandbox needed is let go, although the host keeps its object', async () => {
  const { growth } = await inProcess(
    {
      'main.js':
        'export const fill = () => import("data:text/javascript,//" + "x".repeat(2e6) + Math.random()).then(() => {})',
    },
    `const { createSandbox } = await import(${JSON.stringify(distUrl('quickjs.js'))})
    const kept = []
    async function heldAfter(count) {
      for (let n = 0; n < count; n++) {
        const origin = await createSandbox('./main.js', { service })
        const pair = [origin, await origin.fork()]
        for (const sandbox of pair) await sandbox.call('fill').then(() => sandbox.close())
        kept.push(pair)
      }
      for (let round = 0; round < 3; round++) await new Promise((resolve) => setTimeout(resolve, 20, gc()))
      const { heapUsed, external } = process.memoryUsage()
      return (heapUsed + external) / ${MiB}
    }
    console.log(JSON.stringify({ growth: -(await heldAfter(2)) + (await heldAfter(10)) }))`,
  )
  assert.ok(growth < 10, `${growth} MiB`)
})

testOnce('the manual makes these promises, and no others', () => {
  const manual = readFileSync(join(repository, 'docs/errors-and-limits.md'), 'utf8')
  const section = manual.slice(manual.indexOf('## What the sandbox promises'), manual.indexOf('It does not promise'))
  const items = section.split('\n- ').slice(1)
  assert.deepEqual(
    items.map((item) => /^\*\*(.+?)[.,]\*\*/.exec(item)?.[1]),
    tested,
  )
})
