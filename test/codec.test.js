import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runInNewContext } from 'node:vm'
import fc from 'fast-check'
import { decodeData, encodeData, encodeThrown, FrameCodec } from '../.build/internals.js'

const seed = 20270102
const anyText = fc
  .array(fc.oneof(fc.nat(0xffff), fc.nat(127), fc.constantFrom(0, 0xfeff, 0xd800, 0xdc00)), { maxLength: 90 })
  .map((units) => String.fromCharCode(...units))

function throughCodec(frame, sender = new FrameCodec(), receiver = new FrameCodec()) {
  const size = sender.pack(frame)
  return receiver.unpack(sender.packed, 0, size)
}
const carried = (value, encode = encodeData) => decodeData(throughCodec([encode(value)])[0])

test('any run of frames unpacks as it was packed', () => {
  const repeats = fc.constantFrom('', 'a', 'text/javascript', 'x'.repeat(20_000))
  const field = fc.oneof(fc.integer(), fc.constant(null), anyText, repeats, fc.tuple(fc.string()))
  const property = fc.property(fc.array(fc.array(field, { maxLength: 9 })), (frames) => {
    const [sender, receiver] = [new FrameCodec(), new FrameCodec()]
    for (const frame of frames) assert.deepEqual(throughCodec(frame, sender, receiver), frame)
  })
  fc.assert(property, { seed, numRuns: 200 })
})

test('any serialisable data arrives equal', () => {
  const anything = fc.anything({
    key: fc.oneof(anyText, fc.constantFrom('__proto__', 'constructor', 'toJSON')),
    values: [anyText, fc.double(), fc.maxSafeInteger(), fc.boolean(), fc.constantFrom(null, undefined, -0)],
    withBigInt: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    withNullPrototype: true,
  })
  const property = fc.property(anything, (value) => assert.deepEqual(carried(value), value))
  fc.assert(property, { seed, numRuns: 500 })
})

test('data keeps cycles, shared parts and the built-in classes', () => {
  const shared = { n: 1 }
  const value = { a: shared, b: shared, url: new URL('a:b'), date: new Date(5), re: /é/giu, buffer: Buffer.from('hi') }
  value.self = value
  const copy = carried(value)
  assert.equal(carried(new URLSearchParams('a=1&a=é')).toString(), 'a=1&a=%C3%A9')
  assert.deepEqual(copy, value)
  assert.equal(copy.self, copy)
  assert.equal(copy.a, copy.b)
  assert.deepEqual(carried(runInNewContext('({ a: [1] })')), { a: [1] })
  assert.equal(carried(Array.from({ length: 300_000 }, (_, i) => i))[299_999], 299_999)
})

test('what cannot be serialised is refused with its path', () => {
  const { port1 } = new MessageChannel()
  const cases = [
    [{ a: [{ b() {} }] }, /^data\.a\[0\]\.b is a function/],
    [{ 'x y': Promise.resolve() }, /^data\["x y"\] is an instance of Promise/],
    [new Map([['port', port1]]), /^data\.port is an instance of MessagePort/],
    [[new SharedArrayBuffer(1)], /^data\[0\] is an instance of SharedArrayBuffer/],
    [{ view: new Int32Array(new SharedArrayBuffer(4)) }, /^data\.view is a view of shared memory/],
    [{ [Symbol('hidden')]: 1 }, /^data is an object with symbol keys/],
    [{ list: Object.assign([1], { extra: 2 }) }, /^data\.list is an array with holes or named/],
  ]
  for (const [value, message] of cases) assert.throws(() => encodeData(value), { message })
})

test('nesting works up to its limit and is refused beyond', () => {
  const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth))
  assert.deepEqual(carried(nested(500)), nested(500))
  assert.throws(() => encodeData(nested(501)), { code: 'ERR_LIMIT_EXCEEDED' })
})

test('an error keeps what can travel and describes the rest', () => {
  const error = Object.assign(new TypeError('outer', { cause: new Error('inner') }), { code: 'E_X', fix() {} })
  Object.defineProperty(error, 'trap', { enumerable: true, get: () => assert.fail() })
  const copy = carried(error, encodeThrown)
  assert.ok(copy instanceof TypeError)
  assert.deepEqual([copy.message, copy.code, copy.stack], ['outer', 'E_X', error.stack])
  assert.deepEqual([copy.cause.message, copy.fix, copy.trap], ['inner', '[Function: fix]', '[unreadable]'])
})
