// A call's values cross in the engine's own format where they can. They must arrive as they do by the other way.
import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import fc from 'fast-check'
import { createSandbox } from 'loadline/quickjs'

const plugin = `import { get, put } from 'host:api'
  export const echo = (value) => value, later = async (value) => value, all = (...values) => values
  export const evaluate = (code) => eval(code), take = get, give = (value) => put(value), evaluateAndGive = (code) => put(eval(code))
  export let changing = () => ((changing = () => 2), 1)`
let passing
function put(value) {
  passing = value
}
const api = { get: () => passing, put }
const open = (options) => createSandbox('plugin', { modules: { plugin, 'host:api': api }, ...options })
const sandbox = await open()
after(() => sandbox.close())

test('any data crosses each way as it does through a host function', async () => {
  const text = fc.oneof(fc.string(), fc.constantFrom('\0', '\ud800', '\ufeffa', 'é😀', 'ÿ'.repeat(200), '€'.repeat(99)))
  const names = [
    '__proto__',
    'constructor',
    'length',
    'name',
    'toJSON',
    'Map',
    'Float64Array',
    '',
    '0',
    '2147483647',
    '2147483648',
    '4294967294',
    '01',
    '-1',
  ]
  const anything = fc.anything({
    key: fc.oneof(text, fc.constantFrom(...names)),
    values: [text, fc.double(), fc.integer(), fc.maxSafeInteger(), fc.boolean(), fc.constantFrom(null, undefined, -0)],
    withDate: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
  })
  const hasBadDate = (value) => fc.stringify(value).includes('new Date(NaN)')
  for (const value of fc.sample(anything, { seed: 18, numRuns: 1500 }).filter((each) => !hasBadDate(each))) {
    await sandbox.call('give', [value])
    assert.deepEqual(passing, value)
    assert.deepEqual(await sandbox.call('take'), value)
    assert.deepEqual(await sandbox.call('later', [value]), value)
  }
})

test("every name that the engine knows from the start is a field's name like any other", async () => {
  const names = await sandbox.call('evaluate', [
    `const own = (object) => Object.getOwnPropertyNames(object ?? {})
    ;[Object, Array, Function, RegExp, Promise, Reflect, Symbol, globalThis].flatMap((each) => [...own(each), ...own(each.prototype)])`,
  ])
  for (const name of names) {
    await sandbox.call('give', [{ [name]: 1 }])
    assert.deepEqual([passing, await sandbox.call('take')], Array(2).fill({ [name]: 1 }))
  }
})

test("a guest's odd values arrive the same by both ways", async () => {
  for (const code of [
    'new (class { #a = 1; b = 2 })',
    '({ [Symbol()]: 1, a: { [Symbol.iterator]: 1, b: 1 }, get c() { return 3 } })',
    "[new URL('a:b'), new URLSearchParams('a=1'), /a/g, 2n ** 70n, {}, [, 1]]",
    '[Object.assign(Object.create(Error.prototype), { message: "old" })]',
    '((bytes) => [bytes.subarray(1), bytes, new Uint16Array(bytes.buffer)])(Uint8Array.of(1, 2, 3, 4))',
    'new Uint8Array([1, 2, 3]).subarray(1)',
    'var map = new Map([[1, 1], [2, 2]]); (globalThis.resting = map.keys()).next(); map.delete(1); map',
    'var set = new Set([1, 2]); (globalThis.resting = set.keys()).next(); resting.next(); set.delete(2); [set, 3]',
    'new (class extends Map { *[Symbol.iterator]() { yield [1, 2] } })',
    'new (class extends Set { *[Symbol.iterator]() { yield 1 } })',
    '[new DataView(new ArrayBuffer(2)), new Proxy({ a: 1 }, {}), Buffer.from("a")]',
    'Array.from({ length: 150 }).reduce((inner) => [inner], 1)',
  ]) {
    await sandbox.call('evaluateAndGive', [code])
    assert.deepEqual(await sandbox.call('evaluate', [code]), passing, code)
  }
  for (const code of ['[new Headers()]', '[new WeakMap()]', '[new Blob([])]', '[Symbol()]']) {
    await assert.rejects(sandbox.call('evaluate', [code]), { name: 'TypeError', message: /^result\[0\] is/ }, code)
  }
  assert.equal(await sandbox.call('evaluate', ['new (class { a = 1; then(end) { end(5) } })']), 5)
})

test('a typed array that Node lacks fails only its call', { skip: 'Float16Array' in globalThis }, async () => {
  await assert.rejects(sandbox.call('evaluate', ['new Float16Array(1)']), { message: /^Float16Array is not/ })
  assert.equal(await sandbox.call('echo', [1]), 1)
})

test('shared parts and cycles are kept, and arguments of any number arrive', async () => {
  const [bytes, date] = [new Uint16Array([1]), new Date(1)]
  const value = { bytes, date, map: new Map(), again: [date, bytes] }
  value.map.set(value, value.again)
  const copy = await sandbox.call('echo', [value])
  assert.deepEqual(copy, value)
  assert.ok(copy.again[0] === copy.date && copy.again[1] === copy.bytes && copy.map.get(copy) === copy.again)
  for (const args of [[], [-0, 0.5, Number.NaN, -1, 2 ** 31], Array(8).fill('a'), Array(9).fill(1), Array(2)]) {
    assert.deepEqual(await sandbox.call('all', args), [...args])
  }
  for (const result of [
    -1,
    2 ** 31,
    0.5,
    -1e300,
    Number.NaN,
    -0,
    true,
    false,
    null,
    '',
    'a\0é€',
    '\ud800',
    '\ufeff\ufffd',
    5n,
  ])
    assert.equal(await sandbox.call('echo', [result]), result)
  assert.deepEqual([await sandbox.call('changing'), await sandbox.call('changing')], [1, 2])
})

test('calls leave nothing behind, and a result counts against the memory limit', async () => {
  const small = await open({ memoryLimit: 16 * 2 ** 20 })
  const large = ['x'.repeat(1e5), new Uint8Array(1e5)]
  for (let round = 0; round < 200; round++) {
    await Promise.all([small.call('echo', [large]), small.call('later', [[large[0], {}]])])
    for (let more = 0; more < 25; more++) await small.call('echo', ['é'.repeat(4000)])
    await assert.rejects(small.call(`absent${large[0]}${round}`, [large]))
  }
  const message = /the host would need more to copy a value/
  await assert.rejects(small.call('evaluate', ['Array.from({ length: 70 }, () => Array(1e4).fill("a"))']), {
    code: 'ERR_LIMIT_EXCEEDED',
    message,
  })
})
