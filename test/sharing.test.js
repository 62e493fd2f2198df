import assert from 'node:assert/strict'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { Worker } from 'node:worker_threads'
import { createLoaderService } from 'loadline'
import { distUrl, node, project, text } from './support/project.js'
import { loader, passThrough, serve, until } from './support/service.js'

const textOf = ({ body }) => text(body)

/** Runs `work(service)` on a worker. `block()` holds this thread until the work is done. */
function onWorker(t, shared, work, options = {}) {
  const done = new Int32Array(new SharedArrayBuffer(4))
  const source = `
    const { parentPort, workerData: { shared, done, options } } = require('node:worker_threads')
    const text = ({ body }) => new TextDecoder().decode(body)
    import(${JSON.stringify(distUrl('index.js'))}).then(async ({ createLoaderService }) => {
      const service = createLoaderService({ shared, ...options })
      const ask = (specifier, options) => {
        try { return text(service.resolveSync({ specifier }, options)) }
        catch ({ code, loader, message }) { return { code, loader, message } }
      }
      parentPort.postMessage(await (${work})(ask, service))
      Atomics.store(done, 0, 1)
      Atomics.notify(done, 0)
    })`
  const worker = new Worker(source, { eval: true, workerData: { shared, done, options } })
  t.after(() => worker.terminate())
  const result = once(worker, 'message').then(([value]) => value)
  return { worker, result, block: () => assert.notEqual(Atomics.wait(done, 0, 0, 40_000), 'timed-out') }
}

function sharer(t, service) {
  const other = createLoaderService({ shared: structuredClone(service.share()) })
  t.after(() => other.close())
  return other
}

const faulty = loader(
  `if (specifier === 'exit') process.exit(3)
  if (specifier === 'loop') for (;;);
  if (specifier === 'never') await new Promise(() => {})
  if (specifier === 'hog') for (const all = []; ; ) all.push(new Array(1e5).fill(0.5))
  if (specifier === 'slow') { note('slow'); await sleep(1000) }
  if (specifier === 'host') return js('x:host', await host.who())
  return js('x:' + specifier, specifier)`,
  `note('start')`,
)

const counting = loader(
  `const found = await parent.resolve(request)
  if (!found.key.includes('/lib/')) return found
  return { ...found, body: async () => (note(found.key.split('/').pop()), found.body.text()) }`,
  `note('start')`,
)
const library = { 'lib/a.js': `import './b.js'`, 'lib/b.js': 'export {}' }

test('eight workers share one chain while its owner is blocked, and each body is made once', async (t) => {
  const { service, notes } = serve(t, { 'first.mjs': passThrough, 'counting.mjs': counting, ...library })
  const shared = service.share()
  const work = (ask, service) => [ask('./lib/a.js'), ask('./lib/b.js'), service.statistics().modules]
  const workers = Array.from({ length: 8 }, () => onWorker(t, shared, work))
  for (const { block } of workers) block()
  for (const { result } of workers) assert.deepEqual(await result, [...Object.values(library), 2])
  assert.deepEqual(notes(), ['start', 'a.js', 'b.js'])
  assert.equal(service.statistics().modules, 0)
})

for (const [specifier, code, words] of [
  ['exit', 'ERR_LOADER_CRASHED', /process\.exit\(3\)/],
  ['hog', 'ERR_LOADER_CRASHED', /out of memory/],
  ['loop', 'ERR_LOADER_TIMEOUT', /in a loop/],
  ['never', 'ERR_LOADER_TIMEOUT', /has not settled/],
]) {
  test(`a sharer's request '${specifier}' names the loader, and all go on, though the owner is blocked`, async (t) => {
    const { service } = serve(t, { 'first.mjs': passThrough, 'faulty.mjs': faulty }, { loaderMemoryLimit: 2 ** 26 })
    const other = sharer(t, service)
    other.resolveSync({ specifier: 'before' })
    const timeout = code === 'ERR_LOADER_TIMEOUT' ? 300 : 60_000
    const work = `(ask) => [ask('warm'), ask('${specifier}', { timeout: ${timeout} }), ask('after')]`
    const { block, result } = onWorker(t, service.share(), work)
    block()
    assert.equal(textOf(other.resolveSync({ specifier: 'other' })), 'other')
    assert.equal(textOf(service.resolveSync({ specifier: 'owner' })), 'owner')
    const [, error, after] = await result
    assert.deepEqual([error.code, error.loader, after], [code, './faulty.mjs', 'after'])
    assert.match(error.message, words)
  })
}

for (const specifier of ['exit', 'loop']) {
  test(`requests of other hosts are not blamed for '${specifier}'`, async (t) => {
    const { service, notes } = serve(t, { 'faulty.mjs': faulty })
    const [guilty, innocent] = [sharer(t, service), sharer(t, service)]
    guilty.resolveSync({ specifier: 'warm' })
    const slow = [service, innocent].map((one) => one.resolve({ specifier: 'slow' }))
    await until(() => notes().length === 3)
    await assert.rejects(guilty.resolve({ specifier }, { timeout: 300 }), { loader: './faulty.mjs' })
    assert.deepEqual((await Promise.all(slow)).map(textOf), ['slow', 'slow'])
  })
}

test('host functions run on the owner, before and after a crash', async (t) => {
  const { service } = serve(t, { 'faulty.mjs': faulty }, { host: { who: async () => 'owner' } })
  const shared = service.share()
  assert.equal(await onWorker(t, shared, (ask) => ask('host')).result, 'owner')
  assert.equal(await onWorker(t, shared, (ask) => ask('exit') && ask('host')).result, 'owner')
})

test("a sharer outlives the owner's close, and its own close ends nothing", async (t) => {
  const { service, notes } = serve(t, { 'faulty.mjs': faulty }, { host: { who: () => 'owner' } })
  const [first, second] = [sharer(t, service), sharer(t, service)]
  first.resolveSync({ specifier: 'one' })
  await first.close()
  const slow = second.resolve({ specifier: 'slow' })
  await until(() => notes().includes('slow'))
  assert.deepEqual(notes(), ['start', 'slow'])
  await service.close()
  assert.equal(textOf(await slow), 'slow')
  assert.throws(() => second.resolveSync({ specifier: 'host' }), /closed service/)
  assert.throws(() => service.share(), { code: 'ERR_SERVICE_CLOSED' })
})

test('a terminated sharer is dropped', async (t) => {
  const { service } = serve(t, { 'faulty.mjs': faulty }, { host: { who: () => new Promise(() => {}) } })
  const { worker, result } = onWorker(t, service.share(), (ask) => setInterval(() => {}, 1000) && ask('one'))
  await result
  await worker.terminate()
  // Only an owner with no sharers can be sure that the promise is its own request's.
  await until(() => {
    try {
      service.resolveSync({ specifier: 'host' }, { maxWait: 50 })
    } catch (error) {
      return /cannot settle/.test(error.message)
    }
  })
})

test("one host's invalidate leaves another its answers, and gives it no wrong position", (t) => {
  const { service, path } = serve(t, { 'a.ts': 'type A = 1\nexport const a: A = 1' }, { cache: false })
  const other = sharer(t, service)
  const request = { specifier: './a.ts' }
  const { key } = service.resolveSync(request)
  const before = textOf(other.resolveSync(request))
  writeFileSync(path('a.ts'), '\n\n\n\nexport const a: number = 2')
  service.invalidate(key)
  assert.match(textOf(service.resolveSync(request)), /= 2/)
  assert.equal(textOf(other.resolveSync(request)), before)
  assert.equal(other.originalPosition({ key, line: 1, column: 1 }), undefined)
  other.invalidate(key)
  assert.match(textOf(other.resolveSync(request)), /= 2/)
  assert.equal(other.originalPosition({ key, line: 1, column: 1 }).line, 5)
})

test('a host that joins after an edit gets the edited file', (t) => {
  const { service, path } = serve(t, { 'counting.mjs': counting, ...library })
  service.resolveSync({ specifier: './lib/b.js' })
  for (const text of ['// one', '// two']) {
    writeFileSync(path('lib/b.js'), text)
    assert.equal(textOf(sharer(t, service).resolveSync({ specifier: './lib/b.js' })), text)
  }
})

const including = loader(`const found = await parent.resolve(request)
  if (!found.key.endsWith('page.js')) return found
  const part = await parent.resolve({ specifier: './part.js', referrer: found.key })
  return { ...found, body: async () => '/* page */' + await part.body.text() }`)

for (const [way, ask] of Object.entries({
  'by request': (host, specifier) => host.resolveSync({ specifier }),
  'by its key first': (host, specifier) =>
    host.resolveSync({ specifier }, { body: false }) && host.resolveSync({ specifier }),
  'by prefetch': (host, specifier) =>
    host.resolveSync({ specifier, referrer: host.resolveSync({ specifier: './main.js' }).key }),
})) {
  for (const [loaded, edited, wanted] of [
    ['./part.js', 'part.js', './part.js'],
    ['./page.js', 'part.js', './page.js'],
    ['./page.js', 'part.js', './part.js'],
  ]) {
    test(`a sharer gets ${wanted} as it is now, though another loaded ${loaded} before an edit (${way})`, (t) => {
      const files = { 'page.js': '', 'part.js': '// old', 'main.js': `import '${wanted}'`, 'warm.js': '' }
      const { service, path } = serve(t, { 'first.mjs': passThrough, 'including.mjs': including, ...files })
      const other = sharer(t, service)
      other.resolveSync({ specifier: './warm.js' })
      service.resolveSync({ specifier: loaded })
      writeFileSync(path(edited), '// new')
      assert.match(textOf(ask(other, wanted)), /new/)
      assert.match(textOf(service.resolveSync({ specifier: loaded })), /old/)
    })
  }
}

test('a bad handle, and options that the owner decides, are refused', (t) => {
  const { service } = serve(t, {})
  for (const shared of [null, {}, JSON.parse(JSON.stringify(service.share()))]) {
    assert.throws(() => createLoaderService({ shared }), /shared must be the result of share/)
  }
  assert.throws(() => createLoaderService({ shared: service.share(), loaders: [] }), /loaders must be left out/)
})

test('a sharer that starts warm finds the default root of its entry point', async (t) => {
  const app = project({ 'a.js': '// a', 'b.js': '// b' })
  const options = { cache: app.path('cache') }
  const earlier = createLoaderService(options)
  earlier.resolveSync({ specifier: app.path('a.js') })
  await earlier.close()
  const owner = createLoaderService(options)
  t.after(() => owner.close())
  assert.equal(textOf(sharer(t, owner).resolveSync({ specifier: app.path('b.js') })), '// b')
})

test("a Node program's workers share a chain", async () => {
  const app = project({
    notes: '',
    'package.json': '{ "type": "module" }',
    'counting.mjs': counting,
    ...library,
    'main.js': `
      import { readFileSync } from 'node:fs'
      import { once } from 'node:events'
      import { Worker } from 'node:worker_threads'
      await Promise.all(Array.from({ length: 8 }, () => once(new Worker('./lib/a.js'), 'exit')))
      console.log(readFileSync('notes', 'utf8').split('\\n').filter((line) => line.endsWith('.js')).join())`,
  })
  const env = { ...process.env, LOADLINE_LOADERS: './counting.mjs', XDG_CACHE_HOME: app.path('cache') }
  const { stdout, stderr } = await node(['--import', distUrl('register.js'), 'main.js'], { cwd: app.root, env })
  assert.equal(stdout.trim(), 'a.js,b.js', stderr)
})
