import assert from 'node:assert/strict'
import { after } from 'node:test'
import fc from 'fast-check'
import { createLoaderService } from 'loadline'
import { run, test } from './support/engines.js'
import { project } from './support/project.js'

const service = createLoaderService({ root: project().root })
after(() => service.close())

const exportsOf = async (source, api = {}) =>
  (await run('main', { service, modules: { main: `import api from 'api'; ${source}`, api } })).exports

/** What comes back to the host after a trip through the guest. */
async function roundTrip(values) {
  const returned = []
  const api = { count: values.length, get: (at) => values[at], put: (value) => void returned.push(value) }
  await exportsOf('for (let at = 0; at < api.count; at++) api.put(api.get(at))', api)
  return returned
}

test('any data comes back equal', async () => {
  const text = fc.oneof(fc.string(), fc.constantFrom('\0', '\ud800', '\ufeffa', 'é😀'))
  const anything = fc.anything({
    key: fc.oneof(text, fc.constantFrom('__proto__', 'constructor', 'toJSON', 'plain', 'bytes')),
    values: [text, fc.double(), fc.maxSafeInteger(), fc.boolean(), fc.constantFrom(null, undefined, -0, 0)],
    withBigInt: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
  })
  const values = fc.sample(anything, { seed: 20270102, numRuns: 400 })
  assert.deepEqual(await roundTrip(values), values)
})

test('one part that JSON would change, among plain rows, is kept', async () => {
  const rows = (odd) => [{ id: 0, tags: ['a'] }, { id: 1, deep: [{ odd }] }, null]
  const values = [undefined, -0, Number.NaN, -Infinity, 1n, new Date(5), /a/g, new Map([[[1], [2]]])].map(rows)
  const shared = { n: 1 }
  const quiet = Object.defineProperty({ n: 1 }, 'toJSON', { value: () => 'changed' })
  const [twice, unchanged, ...returned] = await roundTrip([[shared, shared], quiet, ...values])
  assert.deepEqual(returned, values)
  assert.equal(twice[0], twice[1])
  assert.deepEqual(unchanged, { n: 1 })
})

test('a URL and its query keep their content and class', async () => {
  const seen = []
  const source = `const { url, query } = api.get()
    api.put(new URL('/é', url), url.searchParams)
    export const inGuest = [url instanceof URL, url.pathname, query.getAll('b')], made = new URL('a:b')`
  const { inGuest, made } = await exportsOf(source, {
    get: () => ({ url: new URL('https://shop.invalid/x?a=1'), query: new URLSearchParams('b=1&b=2') }),
    put: (url, query) => void seen.push(url.href, query.get('a')),
  })
  assert.deepEqual(seen, ['https://shop.invalid/%C3%A9', '1'])
  assert.deepEqual([inGuest, made.href], [[true, '/x', ['1', '2']], 'a:b'])
})

test('an instance of a class crosses as its fields, and a Buffer as bytes', async () => {
  class Point {
    x = 1
  }
  const values = [new Point(), Object.assign(Object.create(null), { at: new Date(1) }), Buffer.from('hi')]
  assert.deepEqual(await roundTrip(values), [{ x: 1 }, { at: new Date(1) }, Uint8Array.of(104, 105)])
})

test('what would arrive empty is refused with its path', async () => {
  const source = `const attempt = (action) => { try { action() } catch (error) { return String(error) } }
    export const errors = [() => api.put(1, { a: [Promise.resolve()] }), () => api.put({ f() {} }), api.get].map(attempt)
    export const ready = { promise: Promise.resolve() }`
  const { errors, ready } = await exportsOf(source, { put() {}, get: () => new Map([['a b', new WeakSet()]]) })
  assert.deepEqual(
    errors.map((error) => error.replace(', which cannot be copied between host and guest', '')),
    [
      'TypeError: arguments[1].a[0] is an instance of Promise',
      'TypeError: arguments[0].f is a function',
      'TypeError: result["a b"] is an instance of WeakSet',
    ],
  )
  assert.deepEqual(ready, { promise: undefined })
  await assert.rejects(exportsOf('', { id: Symbol() }), { message: /^modules\["api"\]\.id is a symbol/ })
})

const failure = () =>
  Object.assign(new RangeError('outer', { cause: new TypeError('inner') }), { code: 'E_X', at: { when: new Date(5) } })

function assertFailure(error) {
  assert.ok(error instanceof RangeError && error.cause instanceof TypeError)
  assert.deepEqual([error.message, error.cause.message], ['outer', 'inner'])
  assert.deepEqual({ ...error }, { code: 'E_X', at: { when: new Date(5) } })
}

test('an error that is a value keeps its class, cause and fields', async () => {
  const [error, many] = await roundTrip([failure(), new AggregateError([failure()], 'many')])
  assertFailure(error)
  assert.ok(many instanceof AggregateError)
  assertFailure(many.errors[0])
})

test("what a host function throws keeps them too, but no stack and none of the host's objects", async () => {
  class Connection {
    password = 'secret'
  }
  const fail = (more) => {
    throw Object.assign(failure(), more)
  }
  const source = `const caught = async (action) => { try { await action() } catch (error) { return error } }
    export const now = await caught(api.fail), later = await caught(api.failLater)
    export const stacks = [now, now.cause, api.value].map((error) => error.stack).join()
    export const { connection } = await caught(api.failWithConnection), keys = Object.keys(await caught(api.throwText))`
  const { now, later, stacks, connection, keys } = await exportsOf(source, {
    value: failure(),
    fail,
    failLater: async () => fail(),
    failWithConnection: () => fail({ connection: new Connection() }),
    throwText: () => Promise.reject('text'),
  })
  assertFailure(now)
  assertFailure(later)
  assert.doesNotMatch(stacks, /quickjs-values/)
  assert.deepEqual([connection, keys], [undefined, []])
})

test('what a guest throws keeps them too, but cannot blame a loader', async () => {
  const thrown = `Object.assign((${failure})(), { loader: 'policy', importers: 5, toString: 1 })`
  assertFailure(await exportsOf(`throw ${thrown}`).catch((error) => error))
  assertFailure(await exportsOf(`queueMicrotask(() => { throw ${thrown} })`).catch((error) => error))
  assert.deepEqual(Object.keys(await exportsOf('let let').catch((error) => error)), ['importers'])
})

test("a guest's misuse of a global has the guest's stack", async () => {
  await assert.rejects(exportsOf("\nnew URL('nope')"), { code: 'ERR_INVALID_URL', stack: /\bmain:2:\d+/ })
})

test('the host refuses a malformed copy', async () => {
  for (const tree of ['[5, 0, [99, 1]]', '[5, 0, [13, 1, "Function", { bytes: "" }]]', '[6, 0, [5, 1], 1]']) {
    const source = `Object.prototype.toJSON = function () { return this.tree ? { __proto__: null, tree: ${tree} } : this }
      api.put(1n)`
    await assert.rejects(exportsOf(source, { put: assert.fail }), { message: /malformed|not a kind of binary/ })
  }
})
