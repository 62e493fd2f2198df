import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createSandboxPool } from 'loadline/quickjs'
import { distUrl, project } from './support/project.js'
import { host, loader, serve, until } from './support/service.js'

const plugin = `import api from 'host:api'
  let count: number = 0
  setInterval(() => count++, 1)
  export const evaluate = (code: string, value: unknown) => eval(code)
  export function fail() {
    throw Object.assign(new RangeError('mine', { cause: new Error('why') }), { code: 'E_MINE', field: new Set([1]) })
  }
  void api`

async function open(t, { files, api = {}, ...options } = {}) {
  const app = project({ 'plugin.ts': plugin, ...files })
  const settings = { modules: { 'host:api': api }, threads: { min: 1, max: 1 }, ...options }
  const pool = await createSandboxPool(app.path('plugin.ts'), settings)
  t.after(() => pool.close())
  return { ...app, pool, ask: (code, limits, value) => pool.call('evaluate', [code, value], limits) }
}

/** Host functions: `wait()` lasts until `release()`, and `started` counts the calls of `start()` and `wait()`. */
function gate() {
  const ends = []
  const state = { started: 0, release: () => ends.splice(0).map((end) => end('released')) }
  const start = () => void state.started++
  return Object.assign(state, { api: { start, wait: () => new Promise((resolve) => start(ends.push(resolve))) } })
}

test("with `blocking`, no timer of a guest runs while a pool's thread loads its entry", async (t) => {
  const app = project({
    'before.js': 'setTimeout(() => (globalThis.hasTurned = true))',
    'entry.js': 'const seen = globalThis.hasTurned; export const hadTurned = () => seen',
    'slow.mjs': loader(`if (request.specifier.endsWith('slow.js')) await new Promise((end) => setTimeout(end, 300))
      return parent.resolve(request)`),
    'slow.js': "export * from './entry.js'",
  })
  for (const blocking of [false, true]) {
    const options = { root: app.root, loaders: ['./slow.mjs'], preload: ['./before.js'], threads: { min: 1, max: 1 } }
    const pool = await createSandboxPool(app.path('slow.js'), { ...options, blocking })
    t.after(() => pool.close())
    assert.equal(await pool.call('hadTurned'), blocking ? undefined : true)
  }
})

test('each call starts from the loaded state, and values and errors cross whole', async (t) => {
  const { pool, ask } = await open(t, { args: ['x'], env: { A: '1' }, memoryLimit: 32 * 2 ** 20 })
  const look = '[globalThis.mark, (globalThis.mark = 1), process.argv[2], process.env.A]'
  for (let round = 0; round < 2; round++) assert.deepEqual(await ask(look), [undefined, 1, 'x', '1'])
  assert.notEqual(await ask('Math.random()'), await ask('Math.random()'))
  const before = await ask('count')
  assert.equal(await ask('new Promise((end) => setTimeout(() => end(count), 20))').then((n) => n > before), true)
  assert.equal(await ask('count'), before)
  const value = { n: [-0, 1n], url: new URL('a:b'), bytes: new Uint16Array([1]), when: new Date(1) }
  assert.deepEqual(await ask('value', {}, value), value)
  const error = { name: 'RangeError', code: 'E_MINE', field: new Set([1]), stack: /^RangeError: mine\n.*plugin\.ts:6:/ }
  await assert.rejects(pool.call('fail'), error)
  await assert.rejects(ask("import('./absent.js')"), { name: 'LoaderError', code: 'ERR_MODULE_NOT_FOUND' })
  await assert.rejects(pool.call('absent'), { code: 'ERR_EXPORT_NOT_FOUND' })
  for (const [code, message] of [
    ['Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)', /timeLimit is 300 ms/],
    ['for (const all = []; ; ) all.push(new Uint8Array(1e7))', /memoryLimit/],
  ]) {
    await assert.rejects(ask(code, { timeLimit: 300 }), { code: 'ERR_LIMIT_EXCEEDED', message })
  }
  await assert.rejects(ask('process.exit(2)'), { code: 'ERR_SANDBOX_EXITED', exitCode: 2 })
  assert.equal(await ask('1 + 1'), 2)
})

test('host functions run on their own thread, and stay synchronous or not', async (t) => {
  const printed = []
  const fail = () => {
    throw Object.assign(new TypeError('no'), { code: 'E_NO', socket: new (class Socket {})() })
  }
  const api = {
    db: {
      rows: new Map([[1, 'one']]),
      get(id) {
        return this.rows.get(id)
      },
    },
    later: (x) => Promise.resolve([x]),
    fail,
    failLater: async () => fail(),
    uncopyable: async () => () => {},
  }
  const fetch = async (request) => {
    if (request.url.endsWith('/down')) fail()
    return new Response(`${request.headers.get('a')} ${await request.text()}`, { status: 201, headers: { b: '2' } })
  }
  const { ask } = await open(t, { api, fetch, stdout: (text) => printed.push(text) })
  assert.equal(await ask('console.log({ a: 1 }), api.db.get(1) + api.db.get.name'), 'oneget')
  assert.deepEqual(printed, ['{ a: 1 }\n'])
  assert.deepEqual(await ask('api.later(1n).then((list) => list.concat(2))'), [1n, 2])
  const seen = '(e) => [e.name, e.code, e.socket, e.stack.includes("sandbox-pools")]'
  for (const name of ['fail', 'failLater']) {
    assert.deepEqual(await ask(`(async () => api.${name}())().catch(${seen})`), ['TypeError', 'E_NO', undefined, false])
  }
  await assert.rejects(ask('api.uncopyable()'), /result is a function/)
  const request = "fetch('https://a.test/', { method: 'POST', headers: { a: '1' }, body: 'sent' })"
  assert.deepEqual(await ask(`${request}.then(async (r) => [r.status, r.headers.get('b'), await r.text()])`), [
    201,
    '2',
    '1 sent',
  ])
  await assert.rejects(ask("fetch('https://a.test/down')"), { code: 'E_NO' })
})

test("a guest's end aborts its fetch, and an endless response is cut off", async (t) => {
  let [isAborted, isCancelled] = [false, false]
  const endless = { pull: (stream) => stream.enqueue(new Uint8Array(1e6)), cancel: () => (isCancelled = true) }
  const fetch = ({ url, signal }) =>
    url.endsWith('/endless')
      ? new Response(new ReadableStream(endless))
      : new Promise(() => signal.addEventListener('abort', () => (isAborted = true)))
  const { ask } = await open(t, { fetch, memoryLimit: 32 * 2 ** 20 })
  await ask("void fetch('https://a.test/'); new Promise((end) => setTimeout(end, 200))")
  await assert.rejects(ask("fetch('https://a.test/endless')"), { code: 'ERR_LIMIT_EXCEEDED' })
  await until(() => isAborted && isCancelled)
})

test('a signal stops a guest that computes or waits, and harms no call on its thread', async (t) => {
  const state = gate()
  const { pool, ask } = await open(t, { api: state.api, callsPerThread: 2 })
  const neighbour = ask('api.wait()')
  await until(() => state.started === 1)
  for (const code of [
    'for (;;) try { for (;;); } catch {}',
    '[].indexOf.call({ length: 2 ** 53 - 1 }, 1)',
    'api.wait()',
  ]) {
    const controller = new AbortController()
    const { started } = state
    const call = ask(`api.start(); ${code}`, { signal: controller.signal })
    await until(() => state.started > started)
    controller.abort(new Error('enough'))
    await assert.rejects(call, /enough/)
    assert.equal(await ask('1'), 1)
  }
  state.release()
  assert.equal(await neighbour, 'released')
  assert.deepEqual(pool.statistics(), { threads: 1, running: 0, waiting: 0 })
})

test('the queue is bounded, a cancelled call leaves it, and close rejects the rest', async (t) => {
  const state = gate()
  const { pool, ask } = await open(t, { api: state.api, maxQueue: 2 })
  const controller = new AbortController()
  const calls = [ask('api.wait()'), ask('api.start()', { signal: controller.signal }), ask('api.wait()')]
  await assert.rejects(ask('1'), { code: 'ERR_QUEUE_FULL' })
  assert.deepEqual(pool.statistics(), { threads: 1, running: 1, waiting: 2 })
  controller.abort()
  await assert.rejects(calls[1], { name: 'AbortError' })
  const last = ask('1')
  await until(() => state.started === 1)
  state.release()
  assert.equal(await calls[0], 'released')
  await until(() => state.started === 2)
  const closed = { code: 'ERR_SANDBOX_CLOSED' }
  await Promise.all([assert.rejects(calls[2], closed), assert.rejects(last, closed), pool[Symbol.asyncDispose]()])
  await assert.rejects(ask('1'), closed)
})

test('threads share one chain, and a late one runs the program that the first loaded', async (t) => {
  const state = gate()
  const counting = loader(
    "return specifier === 'db:a' ? js(specifier, await host.read()) : parent.resolve(request)",
    "note('started')",
  )
  const files = {
    'count.mjs': counting,
    'main.js':
      "import { wait } from 'host:api'; import a from 'db:a'; import b from './b.js'; export const f = () => wait().then(() => a + b)",
    'b.js': 'export default "old"',
  }
  const { service, path, write, notes } = serve(t, files, { host: { read: async () => 'export default "row "' } })
  const options = { service, modules: { 'host:api': state.api }, threads: { min: 1, max: 2 } }
  const pool = await createSandboxPool(path('main.js'), options)
  t.after(() => pool.close())
  write('b.js', 'export default "newer"')
  const calls = [pool.call('f'), pool.call('f')]
  await until(() => state.started === 2)
  state.release()
  assert.deepEqual(await Promise.all(calls), ['row old', 'row old'])
  assert.deepEqual([pool.statistics().threads, notes()], [2, ['started']])
})

test("a call's modules are let go when it ends", async (t) => {
  const made = loader(
    "return specifier === 'large' ? js(specifier, () => (note('made'), '//'.padEnd(33 * 2 ** 20))) : parent.resolve(request)",
  )
  const files = { 'made.mjs': made, 'main.js': "export const f = () => import('large').then(() => {})" }
  const { service, path, notes } = serve(t, files, { cache: false })
  const pool = await createSandboxPool(path('main.js'), { service, threads: { max: 1 } })
  t.after(() => pool.close())
  // A body this large waits for no later scope.
  for (let round = 0; round < 2; round++) await pool.call('f')
  assert.deepEqual(notes(), ['made', 'made'])
})

test('a broken program or a bad option fails the start', async (t) => {
  await assert.rejects(open(t, { files: { 'plugin.ts': 'throw new URIError("at load")' } }), { name: 'URIError' })
  await assert.rejects(open(t, { files: { 'plugin.ts': 'for (;;);' }, timeLimit: 500 }), /timeLimit/)
  await assert.rejects(open(t, { engine: 'quickjs' }), { code: 'ERR_FORK_UNSUPPORTED' })
  await assert.rejects(open(t, { api: { a: new WeakMap() } }), /modules\["host:api"\]\.a is an instance of WeakMap/)
  for (const [options, message] of [
    [{ threads: 2 }, /options.threads must be an object/],
    [{ threads: { most: 2 } }, /not 'most'/],
    [{ threads: { min: 3, max: 2 } }, /options.threads.min must be at most/],
    [{ maxQueue: -1 }, /options.maxQueue must be/],
    [{ thread: {} }, /not 'thread'/],
  ]) {
    await assert.rejects(open(t, options), { code: 'ERR_INVALID_ARG_VALUE', message })
  }
})

test('an idle pool keeps no process alive, and a call does', async () => {
  const { status, stdout, stderr } = await host(
    { 'a.js': 'export const f = (n) => new Promise((end) => setTimeout(end, 20, n))' },
    `import { createSandboxPool } from ${JSON.stringify(distUrl('quickjs.js'))}
    const pool = await createSandboxPool('./a.js', { threads: { min: 0, max: 2 } })
    console.log(await Promise.all([1, 2, 3].map((n) => pool.call('f', [n]))))`,
  )
  assert.deepEqual({ status, stdout }, { status: 0, stdout: '[ 1, 2, 3 ]\n' }, stderr)
})
