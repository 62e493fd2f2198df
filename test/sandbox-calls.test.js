// Sandboxes that stay, on both engines.
import assert from 'node:assert/strict'
import { setTimeout as delay } from 'node:timers/promises'
import { createSandbox } from 'loadline/quickjs'
import { engine, run, test } from './support/engines.js'
import { distUrl, project } from './support/project.js'
import { host, loader, serve, until } from './support/service.js'

const exceeds = (message) => ({ code: 'ERR_LIMIT_EXCEEDED', message })
const never = () => new Promise(() => {})
const sleep = 'const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));'

async function open(t, source, { api = {}, modules, ...options } = {}) {
  const all = { plugin: `import api from 'host:api';${sleep}${source}`, 'host:api': api, ...modules }
  const sandbox = await createSandbox('plugin', { engine, modules: all, ...options })
  t.after(() => sandbox.close())
  return sandbox
}

test('exported functions keep their state, and their values are copied', async (t) => {
  const sandbox = await open(
    t,
    `let count = await api.first()
    export const next = () => count++, echo = (...args) => args, notCalled = 1, bad = () => ({ list: [Symbol()] })
    export default async (n) => (await sleep(1), api.double(n))`,
    { api: { first: async () => 5, double: async (n) => 2 * n } },
  )
  assert.deepEqual([await sandbox.call('next'), await sandbox.call('next')], [5, 6])
  assert.equal(await sandbox.call('default', [4]), 8)
  const args = [undefined, -0, 1n, '\0\ud800é', new Map([[1, new Date(2)]]), new Uint8Array([0, 255]), new URL('a:b')]
  args.push(args)
  assert.deepEqual((await sandbox.call('echo', [args]))[0], args)
  await assert.rejects(sandbox.call('echo', [{ a: [() => {}] }]), {
    name: 'TypeError',
    message: /^args\[0\]\.a\[0\] is a f/,
  })
  await assert.rejects(sandbox.call('bad'), { name: 'TypeError', message: /^result\.list\[0\] is a symbol/ })
  for (const name of ['notCalled', 'toString', '"\\']) {
    await assert.rejects(sandbox.call(name), {
      code: 'ERR_EXPORT_NOT_FOUND',
      message: /It has: bad, default, echo, next$/,
    })
  }
})

test('the functions of CommonJS can be called', async (t) => {
  const { path } = project({
    'a.cjs': 'module.exports = Object.assign(() => 1, { n: 2, ["tw" + "o"]() { return this.n } })',
  })
  const sandbox = await createSandbox(path('a.cjs'), { engine })
  t.after(() => sandbox.close())
  assert.deepEqual([await sandbox.call('default'), await sandbox.call('two')], [1, 2])
})

test('a bad argument or option of a call is refused by name', async (t) => {
  const sandbox = await open(t, 'export const f = () => 1')
  for (const [args, message] of [
    [[5], /^name must be/],
    [['f', 'text'], /^args must be an array/],
    [['f', [], { timelimit: 5 }], /not 'timelimit'/],
    [['f', [], { timeLimit: 0 }], /options.timeLimit must be/],
    [['f', [], { signal: {} }], /options.signal must be/],
  ]) {
    await assert.rejects(sandbox.call(...args), { code: 'ERR_INVALID_ARG_VALUE', message })
  }
  await assert.rejects(open(t, '', { threads: {} }), { code: 'ERR_INVALID_ARG_VALUE', message: /not 'threads'/ })
})

test('a failure fails its own call, and no other', async (t) => {
  let printed = ''
  const gate = {}
  gate.promise = new Promise((resolve) => (gate.resolve = resolve))
  const sandbox = await open(
    t,
    `const fail = () => { throw Object.assign(new RangeError('mine'), { code: 'E_MINE', field: [1] }) }
    const during = (start) => () => (start(), api.gate())
    export const ticks = [], thrown = fail, rejected = async () => (await sleep(1), fail()), patient = api.gate
    export const stray = () => void [1, 2].map(async () => fail())
    export const inTimer = during(() => setTimeout(fail, 1)), inMicrotask = during(() => queueMicrotask(fail))
    export const inTick = during(() => { process.nextTick(fail); process.nextTick(() => ticks.push(1)) })
    export const afterHost = during(() => api.soon().then(fail)), afterwards = () => void setTimeout(fail, 1)
    export const recursion = () => recursion() + 1, countTicks = () => ticks.length`,
    { api: { gate: () => gate.promise, soon: async () => {} }, stderr: (text) => (printed += text) },
  )
  const patient = sandbox.call('patient')
  for (const name of ['thrown', 'rejected', 'stray', 'inTimer', 'inMicrotask', 'inTick', 'afterHost']) {
    await assert.rejects(sandbox.call(name), { name: 'RangeError', message: 'mine', code: 'E_MINE', field: [1] }, name)
  }
  await assert.rejects(sandbox.call('recursion'), /stack overflow|call stack size/)
  assert.equal(printed, '')
  await sandbox.call('afterwards')
  await until(() => printed)
  assert.match(printed, /^Uncaught RangeError: mine\n\s+at /)
  gate.resolve('open')
  assert.deepEqual([await patient, await sandbox.call('countTicks')], ['open', 1])
})

test('a sandbox that has passed a limit says so on later calls', async (t) => {
  const limited = { timeLimit: 50 }
  for (const [body, options, message] of [
    ['for (;;) try { for (;;); } catch {}', limited, /timeLimit is 50 ms/],
    ['for (;;) await 0', limited, /timeLimit/],
    ['for (;;) await sleep(1)', limited, /timeLimit/],
    ['await sleep(1); for (;;);', limited, /timeLimit/],
    ['await api.never()', limited, /timeLimit/],
    ['Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)', limited, /timeLimit/],
    ['"a".repeat(4e6).indexOf("a".repeat(2e6) + "b")', limited, /timeLimit/],
    ['for (const bytes = new Uint8Array(2e7); ; ) bytes.copyWithin(1, 0)', limited, /timeLimit/],
    ['for (const all = []; ; ) try { all.push(new Uint8Array(1e6)) } catch {}', {}, /memoryLimit/],
  ]) {
    const source = `export async function f() { ${body} }; export const g = () => 1`
    const sandbox = await open(t, source, { api: { never }, memoryLimit: 48 * 2 ** 20 })
    await assert.rejects(sandbox.call('f', [], options), exceeds(message), body)
    await assert.rejects(sandbox.call('g'), exceeds(message), body)
  }
})

test('work that a call leaves behind has a time limit too', async (t) => {
  const sandbox = await open(t, 'export const f = () => void setTimeout(() => { for (;;); }), g = () => sleep(20)')
  await sandbox.call('f', [], { timeLimit: 200 })
  await assert.rejects(sandbox.call('g'), exceeds(/timeLimit is 200 ms/))
})

test("a call is not charged for a neighbour's time", async (t) => {
  const source = `export const wait = () => sleep(5).then(() => sleep(5)).then(() => 'in time')
    export async function spin() { await sleep(1); for (const end = Date.now() + 700; Date.now() < end; ); }`
  const [one, other] = [await open(t, source, { timeLimit: 10_000 }), await open(t, source)]
  const results = await Promise.all([
    one.call('spin'),
    ...[one, other].map((each) => each.call('wait', [], { timeLimit: 500 })),
  ])
  assert.deepEqual(results, [undefined, 'in time', 'in time'])
  assert.ok(one.usage().time > other.usage().time + 300)
})

test('a signal ends one call, and that of the options ends the sandbox', async (t) => {
  const [whole, one] = [new AbortController(), new AbortController()]
  const source = 'export const wait = () => api.never(), f = () => 1'
  const sandbox = await open(t, source, { api: { never }, signal: whole.signal })
  const [first, second] = [sandbox.call('wait', [], { signal: one.signal }), sandbox.call('wait')]
  one.abort(new Error('one'))
  await assert.rejects(first, /one/)
  await assert.rejects(sandbox.call('f', [], { signal: one.signal }), /one/)
  assert.equal(await sandbox.call('f'), 1)
  whole.abort(new Error('whole'))
  await assert.rejects(second, /whole/)
  await assert.rejects(sandbox.call('f'), /whole/)
  await assert.rejects(open(t, source, { signal: whole.signal }), /whole/)
})

test('a call that nothing can settle fails, unless a limit lets it wait for another', async (t) => {
  const sandbox = await open(
    t,
    'let end; export const wait = () => new Promise((r) => (end = r)), wake = (x) => end(x)',
  )
  await assert.rejects(sandbox.call('wait'), { code: 'ERR_UNSETTLED_CALL' })
  const waiting = sandbox.call('wait', [], { timeLimit: 20_000 })
  await delay(10)
  await sandbox.call('wake', [7])
  assert.equal(await waiting, 7)
  await assert.rejects(open(t, 'await new Promise(() => {})'), { code: 'ERR_UNSETTLED_TOP_LEVEL_AWAIT' })
})

test('a host function may call its own sandbox, and close it', async (t) => {
  const api = { again: (n) => sandbox.call('sum', [n]), close: () => void sandbox.close(), never }
  const sandbox = await open(
    t,
    `export const sum = async (n) => n && n + (await api.again(n - 1)), wait = api.never
    export function quit() { api.close(); for (;;); }`,
    { api },
  )
  assert.equal(await sandbox.call('sum', [4]), 10)
  const closed = { code: 'ERR_SANDBOX_CLOSED' }
  await Promise.all(['wait', 'quit', 'sum'].map((name) => assert.rejects(sandbox.call(name), closed)))
})

test('process.exit ends a sandbox', async (t) => {
  const sandbox = await open(t, 'export const quit = () => process.exit(3), f = () => 1')
  for (const name of ['quit', 'f'])
    await assert.rejects(sandbox.call(name), { code: 'ERR_SANDBOX_EXITED', exitCode: 3 })
  await assert.rejects(open(t, 'process.exit()'), { code: 'ERR_SANDBOX_EXITED', exitCode: 0 })
})

test('it reports the memory that it has used, also once it is closed', async (t) => {
  const sandbox = await open(t, 'export const grow = () => void (globalThis.kept = new Uint8Array(4e7).fill(1))')
  assert.ok(sandbox.usage().memory < 4e7)
  await sandbox.call('grow')
  await sandbox[Symbol.asyncDispose]()
  assert.ok(sandbox.usage().memory > 4e7)
})

test('timers run between calls, and keep no process alive', async () => {
  const { status, stdout, stderr } = await host(
    { 'a.js': 'let n = 0; setInterval(() => n++, 1); export const count = () => n' },
    `import { createSandbox } from ${JSON.stringify(distUrl('quickjs.js'))}
    const sandbox = await createSandbox('./a.js', { engine: '${engine}' })
    while ((await sandbox.call('count')) < 3) await new Promise((resolve) => setTimeout(resolve, 5))
    console.log('counted')`,
  )
  assert.deepEqual({ status, stdout }, { status: 0, stdout: 'counted\n' }, stderr)
})

test('unreferenced timers run once the entry is loaded, and keep no call waiting', async (t) => {
  let ticks = 0
  const sandbox = await open(
    t,
    `setInterval(() => api.tick(), 1).unref()
    export const stuck = () => new Promise(() => {})
    export const timedOut = () => new Promise((resolve) => setTimeout(resolve, 5, 'late').unref())`,
    { api: { tick: () => ticks++ } },
  )
  await until(() => ticks > 2)
  assert.equal(await sandbox.call('timedOut', [], { timeLimit: 10_000 }), 'late')
  await assert.rejects(sandbox.call('stuck'), { code: 'ERR_UNSETTLED_CALL' })
})

const database = loader(`if (!specifier.startsWith('db:')) return parent.resolve(request)
  note(specifier)
  return js(specifier, await host.read(specifier))`)

test('a loader may await the host, for the entry and all that is imported', async (t) => {
  const rows = {
    'db:main':
      "export * from 'db:b'; export const { c } = await import('db:c'), e = await import('db:e').catch((e) => e.code)",
    'db:b': "import 'db:main'; export const b = 1",
    'db:c': "export { d as c } from 'db:d'",
    'db:d': 'export const d = 2',
  }
  const read = (key) => delay(2).then(() => rows[key] ?? Promise.reject(Object.assign(new Error(), { code: 'E_ROW' })))
  const { service, notes } = serve(t, { 'db.mjs': database }, { host: { read } })
  assert.deepEqual((await run('db:main', { service })).exports, { b: 1, c: 2, e: 'E_ROW' })
  assert.equal(notes().filter((key) => key === 'db:e').length, 1)
})

test('with `blocking`, the entry loads while the host stands still, and `import()` is still awaited', async (t) => {
  const rows = { 'db:main': "import 'db:b'; export const { c } = await import('db:c')", 'db:b': '' }
  let hasTurned = false
  const turned = []
  const read = (key) => {
    turned.push(hasTurned)
    setImmediate(() => (hasTurned = true))
    return rows[key] ?? delay(2).then(() => 'export const c = 3')
  }
  const { service } = serve(t, { 'db.mjs': database }, { host: { read } })
  assert.deepEqual((await run('db:main', { service, blocking: true })).exports, { c: 3 })
  assert.deepEqual(turned.slice(0, 2), [false, false])
  await assert.rejects(run('db:late', { service, blocking: true }), { code: 'ERR_LOADER_DEADLOCK' })
})

test('a large module of data is not charged for a lexer that it does not need', async () => {
  const modules = {
    main: "export { size } from 'size'",
    size: "import list from 'list'; export const size = list.length",
  }
  modules.list = `// Taken from a survey.\nexport default [${'null,'.repeat(400_000)}]`
  assert.deepEqual((await run('main', { modules, memoryLimit: 32 * 2 ** 20 })).exports, { size: 400_000 })
})

test('a slow import stops no timer and no later import, and those of one turn keep their order', async (t) => {
  let release
  const read = (key) => {
    const source = `order.push('${key}')`
    return key === 'db:slow' ? new Promise((resolve) => (release = () => resolve(source))) : source
  }
  const main = `import { release } from 'host:api';${sleep}
    export const order = (globalThis.order = [])
    const together = Promise.all([import('db:slow'), import('db:fast')])
    await sleep(1)
    await import('db:later')
    release()
    await together`
  const { service } = serve(t, { 'db.mjs': database }, { host: { read } })
  const { exports } = await run('main', { service, modules: { main, 'host:api': { release: () => release() } } })
  assert.deepEqual(exports.order, ['db:later', 'db:slow', 'db:fast'])
})

test('sources from memory are TypeScript, and import each other and packages', async (t) => {
  const { root } = project({
    'node_modules/answer/index.js': 'module.exports = 42',
    'disk.js': 'export default "disk"',
  })
  const modules = {
    'src/main.ts': `import answer from 'answer'
      import { Color, type Shape } from './shapes.js'
      import { name } from '../lib'
      import disk from './disk.js'
      export const all = async (shape: Shape) => [answer, Color.Green, name, disk, (await import('./late')).default]
      export { fail } from './shapes.ts'`,
    'src/shapes.ts': `\uFEFFexport interface Shape {\r\n}\r\nexport enum Color { Red, Green }\r\nexport function fail(): never {\r\n  throw new Error('é')\r\n}`,
    './lib/index.ts': 'export const name: string = import.meta.url',
    'src/late.js': "export { default } from './common.ts'",
    'src/common.ts': 'export default 7 as const',
    'broken.ts': '\nlet a: = 1',
  }
  const sandbox = await createSandbox('./src/main.ts', { engine, root, modules })
  t.after(() => sandbox.close())
  assert.deepEqual(await sandbox.call('all'), [42, 1, './lib/index.ts', 'disk', 7])
  await assert.rejects(sandbox.call('fail'), { stack: /^Error: é\n\s+at fail \(src\/shapes\.ts:5:/ })
  const broken = await run('broken.ts', { root, modules }).catch((error) => error)
  assert.equal(broken.code, 'ERR_INVALID_TYPESCRIPT_SYNTAX')
  assert.match(broken.message, /broken\.ts:2/)
  assert.doesNotMatch(broken.stack, /data:/)
})
