import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createSandbox } from 'loadline/quickjs'
import { project } from './support/project.js'
import { until } from './support/service.js'

const MiB = 2 ** 20
const plugin = `import api from 'host:api'
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
  let state: unknown[] = [Math.random()]
  export const evaluate = (code: string) => eval(code)
  export function fail() {
    throw new Error('mine')
  }`

/** `ask(sandbox, code)` evaluates code inside the plugin. */
async function open(t, { files, api = {}, ...options } = {}) {
  const app = project({ 'plugin.ts': `${plugin}; void [api, sleep, state]`, ...files })
  const sandbox = await createSandbox(app.path('plugin.ts'), { modules: { 'host:api': api }, ...options })
  t.after(() => sandbox.close())
  return { ...app, sandbox }
}
const ask = (sandbox, code, options) => sandbox.call('evaluate', [code], options)

async function fork(t, sandbox) {
  const copy = await sandbox.fork()
  t.after(() => copy.close())
  return copy
}

test('a fork has the state of its origin, and is apart from then on', async (t) => {
  const { sandbox } = await open(t)
  await ask(sandbox, 'state = [1]')
  const child = await fork(t, sandbox)
  await ask(sandbox, 'state.push(2)')
  await ask(child, 'state.push(3)')
  const grandchild = await fork(t, child)
  await ask(grandchild, 'state.push(4)')
  const all = [sandbox, child, grandchild, await fork(t, sandbox)]
  assert.deepEqual(await Promise.all(all.map((each) => ask(each, 'state'))), [
    [1, 2],
    [1, 3],
    [1, 3, 4],
    [1, 2],
  ])
  const draws = await Promise.all(all.map((each) => ask(each, '[Math.random(), crypto.randomUUID()]')))
  assert.equal(new Set(draws.flat()).size, 8)
})

test('nothing of a closed fork reaches the next, however it ended', async (t) => {
  const { sandbox } = await open(t, { memoryLimit: 64 * MiB, api: { later: async () => 1 } })
  const look = `[state.length, globalThis.mark, [].mark, new Uint8Array(3e6).some(Boolean), Error().stack.split('\\n').length,
    (function depth() { try { return depth() + 1 } catch { return 0 } })()]`
  const first = await ask(await fork(t, sandbox), look)
  for (const ending of [
    '',
    'for (;;);',
    '(function down(n) { if (n) down(n - 1); else for (;;); })(100)',
    'for (const all = []; ; ) all.push(new Uint8Array(1e6).fill(1))',
    'Promise.resolve().then(() => process.exit()); Promise.reject(1); Promise.resolve().then(() => state.push(1))',
    'setTimeout(() => state.push(1)); void api.later().then(() => state.push(1))',
  ]) {
    const used = await sandbox.fork()
    const marks = 'state.push(new Uint8Array(5e6).fill(1)); globalThis.mark = Array.prototype.mark = 1;'
    await ask(used, marks + ending, { timeLimit: 100 }).catch(() => {})
    await used.close()
    const next = await sandbox.fork()
    await ask(next, 'sleep(3)')
    assert.deepEqual(await ask(next, look), first, ending)
    await next.close()
  }
})

test('a fork of a sandbox whose memory has grown can grow further', async (t) => {
  const { sandbox } = await open(t)
  await (await sandbox.fork()).close()
  const grow = 'for (let n = 0; n < 40; n++) state.push(new Uint8Array(1e6).fill(state.length)); state.length'
  await ask(sandbox, grow)
  for (let round = 0; round < 2; round++) {
    const copy = await sandbox.fork()
    assert.equal(await ask(copy, grow), 81)
    assert.equal(await ask(copy, 'state.every((bytes, n) => !n || (bytes[0] === n && bytes.at(-1) === n))'), true)
    await copy.close()
  }
})

test('a fork has its own copy of what is pending, but for the work of open calls', async (t) => {
  const ends = []
  const notes = []
  const api = { wait: () => new Promise((resolve) => ends.push(resolve)), note: (text) => void notes.push(text) }
  const { sandbox } = await open(t, { api })
  await ask(sandbox, 'globalThis.ready = api.wait(); globalThis.ticks = 0; void setInterval(() => ticks++, 1)')
  const unfinished = ask(sandbox, "Promise.all([api.wait(), sleep(30)].map((p) => p.then(() => api.note('once'))))")
  const copy = await fork(t, sandbox)
  for (const end of ends) end('given')
  await unfinished
  assert.deepEqual([await ask(sandbox, 'ready'), await ask(copy, 'ready')], ['given', 'given'])
  await sandbox.close()
  assert.equal(await ask(copy, 'ticks = 0; sleep(40).then(() => ticks > 0)'), true)
  assert.deepEqual(notes, ['once', 'once'])
})

test("a fork does not wait for the host calls of its origin's open calls", async (t) => {
  const { sandbox } = await open(t, { api: { never: () => new Promise(() => {}) } })
  await ask(sandbox, 'void setInterval(() => {}, 1).unref()')
  ask(sandbox, 'api.never()').catch(() => {})
  await assert.rejects(ask(await fork(t, sandbox), 'new Promise(() => {})'), { code: 'ERR_UNSETTLED_CALL' })
})

test('later imports are apart, confined, and outlive the origin', async (t) => {
  const files = { 'a.ts': 'export const list: number[] = []', 'b.cjs': 'exports.n = require("./a.ts").list.length' }
  const { sandbox } = await open(t, { files })
  const other = project({ 'secret.js': '' })
  const [one, two] = [await fork(t, sandbox), await fork(t, sandbox)]
  const push = "import('./a.ts').then(({ list }) => list.push(1))"
  assert.deepEqual([await ask(one, push), await ask(one, push), await ask(sandbox, push)], [1, 2, 1])
  const three = await fork(t, one)
  await sandbox.close()
  await one.close()
  await assert.rejects(ask(two, `import('${other.url('secret.js')}')`), { code: 'ERR_IMPORT_DENIED' })
  const count = "import('./b.cjs').then(({ n }) => n)"
  assert.deepEqual([await ask(two, count), await ask(three, count)], [0, 2])
  await assert.rejects(three.call('fail'), { stack: /plugin\.ts:6:/ })
})

test('a fork prints and fetches through the same functions', async (t) => {
  let printed = ''
  const fetch = (request) => new Response(`from ${request.url}`)
  const { sandbox } = await open(t, { fetch, stdout: (text) => (printed += text) })
  for (let round = 0; round < 2; round++) {
    await ask(
      await fork(t, sandbox),
      "fetch('https://a.test/').then((r) => r.text()).then((text) => console.log([text]))",
    )
  }
  await until(() => printed === "[ 'from https://a.test/' ]\n".repeat(2))
})

test('the other engine, and a sandbox that has ended, refuse to fork', async (t) => {
  await assert.rejects((await open(t, { engine: 'quickjs' })).sandbox.fork(), { code: 'ERR_FORK_UNSUPPORTED' })
  const { sandbox } = await open(t)
  await sandbox.close()
  await assert.rejects(sandbox.fork(), { code: 'ERR_SANDBOX_CLOSED' })
})
