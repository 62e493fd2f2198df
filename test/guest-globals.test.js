import assert from 'node:assert/strict'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { run, test } from './support/engines.js'
import { printedBy } from './support/like-node.js'
import { distUrl, node, project } from './support/project.js'

/** Each is the text of a function, run as a program by both Node and a guest. */
const programs = {
  primitives() {
    console.log()
    console.log('a', 1, 0, -0, 1.5, Number.NaN, -Infinity, 10n ** 30n, true, null, undefined, Symbol('s'), Symbol())
    console.log('\uFEFFmark', 'nul\0after', 'é😀', ['\ud800', "it's", 'a\nb'])
    console.info('%s', 'info')
    console.debug('100%')
    console.warn('warn', 1)
    console.error({ error: 1 })
  },
  'format specifiers'() {
    class Named {
      toString() {
        return 'own text'
      }
    }
    const cycle = {}
    cycle.self = cycle
    console.log('%s|%d|%i|%f|%%|%c|%s', 'a', '4.5', 4.5, '1.5x', 'color: red', 5n, 'rest')
    console.log('%s %s %s %s', new Named(), { a: { b: 1 } }, [1, [2]], new Date(0))
    console.log('%s %s', (a) => a, new URL('https://example.com/a'))
    console.log('%d %d %i %f', { valueOf: () => 3 }, new Date(5), [7.5], [7.5])
    console.log('%j %j %j %j', { a: { b: { c: { d: [1] } } } }, cycle, 'text', { toJSON: () => 1 })
    console.log('%o %O', { a: { b: { c: { d: [1] } } } }, { a: { b: { c: { d: 1 } } } })
    console.log('%s %s', 'only')
  },
  objects() {
    class Point {
      x = 1
      get hidden() {
        throw new Error('called')
      }
    }
    class Tagged {
      get [Symbol.toStringTag]() {
        return 'tag'
      }
    }
    const accessors = {
      get a() {
        throw new Error('called')
      },
      set b(_) {},
    }
    console.log(new Point(), new Tagged(), accessors, Point.prototype, Math, new (class {})())
    console.log(Object.create(null), Object.create(Object.create(null)), Object.create({ inherited: 1 }))
    console.log(JSON.parse('{"__proto__":{"a":1},"constructor":1,"a-b":2}'), { [Symbol('key')]: 1 })
    console.log({
      a: { b: { full: { d: 1 }, empty: {}, list: [1], none: [], point: new Point(), map: new Map([[1, 2]]) } },
    })
    console.log(Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`key${at}`, 'x'.repeat(at)])))
    console.log(new Date(0), new Date(Number.NaN), /a\/b/giu, Object(1), Object('ab'), Object(1n), Object(Symbol('s')))
    console.log(new WeakMap(), new WeakSet(), new WeakRef(accessors), Object.create(Map.prototype))
    console.log((function* () {})(), { [Symbol.toStringTag]: 'own' })
  },
  async 'namespaces and revoked proxies'() {
    const { proxy, revoke } = Proxy.revocable({}, {})
    revoke()
    console.log(await import('data:text/javascript,export const a = 1; export default [2]'), [proxy])
  },
  functions() {
    class Base {
      static count = 1
      size = 2
    }
    class Derived extends Base {}
    console.log(
      Base,
      Derived,
      class {},
      Object.assign(function named() {}, { a: 1 }),
      [() => {}],
      Math.max,
    )
    console.log(
      async function a() {},
      function* b() {},
      async function* c() {},
    )
  },
  collections() {
    class List extends Array {}
    class Registry extends Map {}
    const numbers = Array.from({ length: 150 }, (_, at) => at * 7)
    const sparse = Object.assign([1], { 5: 2, 4000000000: 3, name: 'x' })
    console.log(numbers, numbers.map(String), sparse, new Array(5), List.of(1), 'abc'.match(/(?<x>b)/).slice())
    console.log(new Set(numbers), new Map(numbers.map((number) => [number, { number }])), new Registry([[{}, []]]))
    console.log(new Float32Array([0.1, -0]), new BigInt64Array(2), Uint8Array.from(numbers), new Uint8Array(1e6))
    console.log(Uint8Array.from(numbers).buffer, new DataView(new ArrayBuffer(4), 1), new SharedArrayBuffer(2))
  },
  'cycles and shared objects'() {
    const shared = { deep: { deeper: 1 } }
    const cycle = { map: new Map(), far: { away: shared }, shared }
    cycle.map.set(cycle, cycle.map)
    console.log(cycle, [shared, shared])
  },
  errors() {
    class HttpError extends Error {
      name = 'HttpError'
      status = 404
    }
    console.log(new TypeError('plain'))
    console.log(new HttpError('missing', { cause: new RangeError('inner') }))
    console.log({ nested: new (class ParseError extends Error {})('bad') })
    console.log(new AggregateError([new Error('one')], 'many'))
    console.log(Object.assign(new Error('no stack'), { stack: '' }))
  },
  'custom inspection'() {
    const custom = (show) => ({ [Symbol.for('nodejs.util.inspect.custom')]: show })
    console.log([custom((depth) => `depth\n${depth}`), custom(() => ({ a: [1] }))])
    console.log(custom((_, options, inspect) => `Box<${inspect({ a: 'b' }, options)}>`))
  },
  'other console methods'() {
    console.group('group %s', 'one')
    console.log('two\nlines', { a: 1 })
    console.table([{ a: 1, b: 'x' }, { a: { c: 2 } }])
    console.groupEnd()
    console.groupEnd()
    console.table(
      Array.from({ length: 120 }, (_, at) => ({ at, left: 'out' })),
      ['at'],
    )
    console.table(new Map([['a', 1]]))
    console.table('text')
    console.dir({ a: { b: { c: { d: { e: 1 } } } } }, { depth: null })
    console.dir('100%', { colors: true })
    console.count()
    console.count()
    console.countReset()
    console.count()
    console.assert(true, 'silent')
    console.assert(false, 'is %s', 'false')
    console.assert(0)
  },
  async 'the order of timers'() {
    const log = console.log
    // Nodes differ in whether a module's top level is itself a microtask.
    await undefined
    process.nextTick(log, 'tick')
    queueMicrotask(() => log('microtask'))
    Promise.resolve().then(() => log('promise'))
    clearTimeout(setTimeout(log, 1, 'cleared'))
    clearTimeout(Number(setTimeout(log, 1, 'cleared by id')))
    clearImmediate(setImmediate(log, 'cleared immediate'))
    setTimeout(log, 1e6, 'keeps nothing alive').unref()
    setTimeout(() => {
      let count = 0
      setTimeout(() => {
        const interval = setInterval(() => (++count === 3 ? clearInterval(interval) : log('interval', count)), 1)
      })
      setImmediate(log, 'immediate', 'arguments')
      Promise.resolve().then(() => log('promise in timer'))
      process.nextTick(log, 'tick in timer')
    }, 1)
  },
  'many timers'() {
    const fired = []
    const timers = Array.from({ length: 60 }, (_, at) => setTimeout(() => fired.push(at), ((at * 7) % 3) * 200))
    for (let at = 0; at < 60; at += 4) clearTimeout(timers[at])
    setTimeout(() => console.log(fired.join()), 400)
  },
  'immediates do not starve timers'() {
    let hasFired = false
    const spin = () => (hasFired ? console.log('fired') : setImmediate(spin))
    setTimeout(() => {
      hasFired = true
    }, 5)
    spin()
  },
  URLs() {
    const url = new URL('../é x?b=2&a=1#h', 'https://user:pw@bücher.example:8080/one/two/')
    const params = url.searchParams
    params.append('c', 'x y&\ud800')
    params.sort()
    console.log(url, JSON.stringify(url), params, params.size, [...params.keys()], [...params.values()])
    url.port = '443'
    url.search = '?a=1&b=2&a=3'
    console.log(params.getAll('a'), params.has('a', '3'), params.get('none'))
    params.set('a', 0)
    params.delete('b')
    console.log(url.href, url.origin, URL.canParse('nope'), URL.canParse('/a', url), { url: { in: { deep: url } } })
    console.log(
      `${new URLSearchParams({ a: 1 })}`,
      `${new URLSearchParams(new Map([['b', 2]]))}`,
      `${new URLSearchParams(params)}`,
    )
    for (const fail of [() => new URL('nope'), () => new URLSearchParams([['a']]), () => setTimeout('code')]) {
      try {
        fail()
      } catch (error) {
        console.log(error instanceof TypeError, error.code)
      }
    }
  },
  'text encoding'() {
    const encoder = new TextEncoder()
    const bytes = encoder.encode('\uFEFFa\0é€😀\ud800\uFEFF')
    const target = new Uint8Array(5)
    console.log(bytes, encoder.encode(), encoder.encodeInto('aé😀', target), target)
    console.log([new TextDecoder().decode(bytes.buffer), new TextDecoder('utf8', { ignoreBOM: true }).decode(bytes)])
    const streams = {
      'utf-8': [...bytes, 0xe2, 0x41, 0xf0, 0x9f],
      'utf-16le': [0xff, 0xfe, 0x3d, 0xd8, 0, 0xde, 0x41],
      shift_jis: [0x82, 0xa0, 0x41],
    }
    for (const [label, stream] of Object.entries(streams)) {
      const decoder = new TextDecoder(label)
      console.log([...stream.map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })), decoder.decode()])
    }
    console.log(new TextDecoder().decode(encoder.encode('é'.repeat(1e5))).length, btoa('\xff\0'), [atob('/wA=')])
    const fatal = new TextDecoder('utf-8', { fatal: true })
    for (const fail of [
      () => fatal.decode(Uint8Array.of(0xff)),
      () => new TextDecoder('no'),
      () => fatal.decode('a'),
      () => atob('*'),
    ]) {
      try {
        fail()
      } catch (error) {
        console.log(error.name, error.code)
      }
    }
  },
  'process output and exit code'() {
    process.stdout.write('no newline ', () => console.log('written'))
    process.stdout.write(Uint8Array.of(0xc3))
    process.stdout.write(Uint8Array.of(0xa9))
    process.stdout.write('6869', 'hex')
    process.stderr.write('error')
    process.exitCode = 3
  },
  'process.exit'() {
    setTimeout(console.log, 1, 'too late')
    try {
      process.exit(4)
    } finally {
      console.log('too late')
    }
  },
  'replacing a global'() {
    globalThis.URL = 1
    delete globalThis.atob
    console.log(URL, typeof atob, global === globalThis, performance.now() > 0)
  },
}

async function inGuest(source, options = {}) {
  const { path, root } = project({ 'main.js': source })
  const output = { stdout: '', stderr: '' }
  const collect = (stream) => (text) => {
    output[stream] += text
  }
  const { exitCode: status } = await run(path('main.js'), {
    root,
    stdout: collect('stdout'),
    stderr: collect('stderr'),
    ...options,
  })
  return { status, ...output }
}

/** The engines' stack frames differ. */
const withoutFrames = ({ status, stdout, stderr }) => ({
  status,
  stdout: stdout.replace(/\n +(at |\.\.\. \d+ lines matching).*?(?=( \{|,)?$)/gm, ''),
  stderr,
})

for (const [name, program] of Object.entries(programs)) {
  test(`a guest prints what Node prints: ${name}`, async () => {
    const source = `Object.values({ ${program} })[0]()`
    const expected = await node([project({ 'main.js': source }).path('main.js')], { env: { FORCE_COLOR: undefined } })
    assert.deepEqual(withoutFrames(await inGuest(source)), withoutFrames(expected))
  })
}

test("a guest has its arguments and the variables given to it, but none of the host's", async () => {
  const source = 'console.log(JSON.stringify([process.argv.slice(2), process.env, process.versions, `${process}`]))'
  const { stdout } = await inGuest(source, { args: ['a b'], env: { GIVEN: '1' } })
  const env = { NODE_ENV: process.env.NODE_ENV ?? 'production', GIVEN: '1' }
  assert.deepEqual(JSON.parse(stdout), [['a b'], env, null, '[object Object]'])
})

test('the host refuses arguments of the wrong shape, and keeps its stack to itself', async () => {
  const { stdout } = await inGuest(`
    const query = new URLSearchParams('a=1')
    Array.prototype.toJSON = () => 5
    let error
    try { query.toString() } catch (thrown) { error = thrown }
    delete Array.prototype.toJSON
    console.log(error.code, error.stack.includes('dist/'))`)
  assert.equal(stdout, 'ERR_INVALID_ARG_TYPE false\n')
})

test('a guest cannot pass off an object as a primitive, which is printed for free', async () => {
  const { stdout } = await inGuest(`
    Array.prototype.toJSON = function () { return this[1] === 'mark' ? ['%O', [5, 0, 1]] : this }
    let error
    try { console.log('%O', 'mark') } catch (thrown) { error = thrown }
    delete Array.prototype.toJSON
    console.log(error?.message)`)
  assert.equal(stdout, 'The host expected a primitive\n')
})

test('a settled promise is never shown as pending', async () => {
  assert.match((await inGuest('console.log(Promise.resolve(1))')).stdout, /^Promise \{ 1 \}\n$/)
})

test('windows-1252 has its euro sign, whole or in parts, whatever the Node below', async () => {
  const source = `const decoder = new TextDecoder('windows-1252'), bytes = Uint8Array.of(0x80, 0x92)
    console.log(decoder.decode(bytes, { stream: true }), decoder.decode(bytes))`
  assert.equal(await printedBy(source), '€’ €’\n')
})

test('process.argv names the entry by its path', async () => {
  assert.equal((await inGuest('console.log(process.argv[1] === import.meta.filename)')).stdout, 'true\n')
})

test('an error thrown by a microtask fails the run', async () => {
  await assert.rejects(inGuest('queueMicrotask(() => { throw new RangeError("late") })'), /late/)
})

function inChildProcess(source) {
  const { path } = project({
    'main.js': source,
    // Touching process.stdout makes the pipe non-blocking.
    'host.js': `import { run } from '${distUrl('quickjs.js')}'; process.stdout; await run(process.argv[2])`,
  })
  return node([path('host.js'), path('main.js')], { timeout: 20_000 })
}

test('output is whole and in order on a slow pipe', async () => {
  const running = inChildProcess('for (let at = 0; at < 10; at++) console.log(String(at).repeat(2e5))')
  await once(running.child.stdout, 'data')
  running.child.stdout.pause()
  await sleep(200)
  running.child.stdout.resume()
  const expected = Array.from({ length: 10 }, (_, at) => `${String(at).repeat(2e5)}\n`).join('')
  assert.ok((await running).stdout === expected)
})

test('a guest that logs for ever ends when its reader has gone', async () => {
  const running = inChildProcess('for (;;) console.log("y")')
  await once(running.child.stdout, 'data')
  running.child.stdout.destroy()
  const { status, stderr } = await running
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' })
})
