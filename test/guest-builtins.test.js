// Node's builtins in a guest. The Node that runs the tests says what is right.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test as testOnce } from 'node:test'
import { run, test } from './support/engines.js'
import { loadline, node, project, repository } from './support/project.js'

const prelude = `const log = (...values) => console.log(...values)
const failure = async (action) => { try { await action() } catch ({ name, code }) { return [name, code] } }\n`

const programs = {
  buffer: `import { Buffer as Imported, isUtf8, isAscii, atob, constants } from 'node:buffer'
    const bytes = Buffer.from('é€😀?>~\\0')
    log(Imported === Buffer, bytes, bytes instanceof Uint8Array, Buffer.isBuffer(bytes.subarray(1)), JSON.stringify(bytes))
    for (const encoding of ['utf8', 'hex', 'base64', 'base64url', 'latin1', 'utf16le', 'ascii']) {
      const text = bytes.toString(encoding)
      log(text, Buffer.from(text, encoding), Buffer.byteLength(text, encoding), Buffer.isEncoding(encoding))
    }
    const wide = Buffer.alloc(12)
    wide.writeBigInt64LE(-5n), wide.writeFloatBE(1.5, 8)
    log(Buffer.concat([wide, bytes]), wide.readBigInt64LE(), bytes.indexOf('€'), await failure(() => wide.readBigInt64LE(9)))
    const narrow = Buffer.alloc(5)
    log(narrow.write('a€€'), narrow, narrow.write('abc', 3), narrow.write('é', 4), Buffer.alloc(60), bytes.constructor.name)
    log(Buffer.from([0xef, 0xbb, 0xbf, 0xff, 0xe2, 0x82, 0x41]).toString(), Buffer.from('\\ud800a'), bytes.toString('utf8', 2, 99))
    log(Buffer.from('aé'.repeat(9000)).subarray(3).toString() === 'aé'.repeat(8999), Buffer.alloc(5, 'é'), Buffer.from(''))
    log(isUtf8(bytes), isUtf8(wide), isAscii(bytes), atob('YQ=='), constants.MAX_LENGTH > 0)`,
  'buffer, with odd and long input': `const bytes = Buffer.from(Array.from({ length: 100_001 }, (_, at) => (at * 7919) >> 3))
    for (const encoding of ['hex', 'base64', 'base64url', 'latin1', 'utf16le', 'ascii']) {
      const text = bytes.toString(encoding, 1)
      log(text.length, escape(text.slice(-9)), Buffer.from(text, encoding).equals(bytes.subarray(1)), bytes.toString(encoding, 3, 3))
      for (const odd of ['1g', '+1-1', 'abc', 'a G\\nk*', 'aGk=', '_-8', '', '€']) {
        const target = Buffer.alloc(4)
        log(Buffer.from(odd, encoding), Buffer.byteLength(odd, encoding), target.write(odd, 1, encoding), target)
      }
    }
    const [text, plain] = [Buffer.from('abc'), Uint8Array.of(98, 99)]
    log(text.subarray(1).equals(plain), text.indexOf(plain), text.copy(plain), plain, await failure(() => text.equals('a')).then(([name]) => name))`,
  'util, with options': `import { format, formatWithOptions, inspect, types } from 'node:util'
    import * as namespace from 'node:path'
    class Own { a = { b: { c: { d: 1 } } }; [inspect.custom](depth, options) { return 'own ' + options.mark } }
    log(inspect(new Own(), { customInspect: false }), inspect([new Own()], { mark: 1 })), console.dir(new Own())
    log(formatWithOptions({ depth: 0, compact: false }, '%O', { a: {}, b: [1] }, [[1]]))
    inspect.defaultOptions.depth = null
    log(new Own().a, [[[[[1]]]]], format([[[[[1]]]]]), inspect([[[[[1]]]]]))
    inspect.defaultOptions = { maxArrayLength: 1 }
    log([[[[[1, 2]]]]])
    for (const name of ['isPromise', 'isNativeError', 'isModuleNamespaceObject', 'isCryptoKey', 'isKeyObject', 'isExternal']) {
      log(...[null, namespace, { then() {}, catch() {} }, Promise.resolve(), new TypeError(), Object.create(Error.prototype)].map(types[name]))
    }`,
  'what the packages predate': `import { EventEmitter } from 'node:events'
    import { format } from 'node:path'
    import { StringDecoder } from 'node:string_decoder'
    import { domainToASCII, domainToUnicode } from 'node:url'
    log(new EventEmitter().on('a', log).once('a', log).on('a', format).listenerCount('a', log), format({ name: 'a', ext: 'js' }))
    for (const encoding of ['utf8', 'hex', 'utf16le', 'base64url']) {
      const decoder = new StringDecoder(encoding)
      log(decoder.write(Uint8Array.of(0, 97, 0xc3).subarray(1)), decoder.end(Uint8Array.of(0xa9, 63)), decoder.write('text'))
    }
    for (const name of ['Müller.DE', 'xn--mller-kva.de', 'a b']) log(domainToASCII(name), domainToUnicode(name))`,
  "a stack, and a global's heir": `try { Buffer.from(1) } catch ({ stack }) { log(/loadline(:| \\()/.test(stack), stack.includes('main.js:3:')) }
    Object.create(globalThis).URL = 1
    log(typeof URL)`,
  events: `import Emitter, { EventEmitter, once, on, getEventListeners } from 'events'
    import { inherits } from 'util'
    function Old() { Emitter.call(this) }
    inherits(Old, EventEmitter)
    const emitter = new Old().on('a', log).prependOnceListener('a', () => log('first'))
    log(emitter.emit('a', 1, 2), getEventListeners(emitter, 'a').length, await failure(() => emitter.emit('error', new TypeError())))
    setTimeout(() => emitter.emit('b', 3), 1)
    log(await once(emitter, 'b'), emitter.eventNames())
    setTimeout(() => emitter.emit('error', new RangeError()), 1)
    log(await failure(() => once(emitter, 'b')), await failure(() => once(emitter, 'b', { signal: AbortSignal.abort() })))
    const controller = new AbortController()
    for (const [source, signal] of [[{}], [emitter, controller]]) log(await failure(() => once(source, 'c', { signal })))
    const events = on(emitter, 'c', { signal: controller.signal })
    for (const value of [1, 2]) emitter.emit('c', value)
    setTimeout(() => emitter.emit('c', 3) && controller.abort(), 1)
    log(await failure(async () => { for await (const event of events) log(event) }), emitter.eventNames())
    const idle = on(emitter, 'd')
    log(await Promise.all([idle.next(), idle.return()]), emitter.eventNames())
    const target = new EventTarget()
    setTimeout(() => target.dispatchEvent(new Event('e')), 1)
    log((await once(target, 'e'))[0].type)`,
  path: `import path, { join, posix } from 'node:path'
    import same from 'path/posix'
    log(join('a', '..', 'b\\\\c', './d/'), path.relative('/a/b', '/a/c'), path.parse('/a/b.tar.gz'), path.resolve('/a', 'b'))
    log(posix === same, path.isAbsolute(path.resolve('a')), path.format({ dir: 'a', name: 'b', ext: '.c' }))`,
  util: `import util, { format, inspect, promisify, types } from 'node:util'
    import { isMap } from 'util/types'
    log(format('%s %d %j %o %%', 'a', '2', { b: 1 }, new Set([1]), new Map([[1, 2]])), format(), format('%s'))
    log(inspect({ a: { b: { c: 1 } } }, { depth: 0 }), inspect({ a: {} }, false, 0), inspect({ [inspect.custom]: () => 'own' }))
    log(await promisify((a, done) => done(null, a))(1), await promisify(setTimeout)(1, 'late'))
    log(promisify(Object.assign(() => {}, { [Symbol.for('nodejs.util.promisify.custom')]: log })) === log)
    log(await new Promise((resolve) => util.callbackify(async () => 2)((...all) => resolve(all))))
    log(isMap(new Map()), types.isPromise({ then() {} }), types.isUint8Array(Buffer.alloc(1)), util.TextEncoder === TextEncoder)
    log(util.isDeepStrictEqual([new Set([1])], [new Set([1])]), util.isDeepStrictEqual([1], ['1']))
    log(util.stripVTControlCharacters('\\x1b[31ma\\x1b[0m'), util.formatWithOptions({ colors: true }, 1))
    log(util.parseArgs({ args: ['-v', 'x'], options: { verbose: { type: 'boolean', short: 'v' } }, allowPositionals: true }))`,
  stream: `import Stream, { Readable, Transform, Writable, PassThrough } from 'node:stream'
    import { pipeline } from 'node:stream/promises'
    import { json, buffer } from 'node:stream/consumers'
    import Emitter from 'node:events'
    const upper = new Transform({ transform: (chunk, _, done) => done(null, \`\${chunk}\`.toUpperCase()) })
    await pipeline(Readable.from(['a', 'é']), upper, new Writable({ write: (chunk, _, done) => done(log(chunk, chunk instanceof Buffer)) }))
    log(upper instanceof Emitter, upper instanceof Stream, await Readable.from([1, 2]).map((n) => n * 2).toArray())
    log(await json(Readable.from(['[1,', '2]'])), await buffer(new PassThrough().end('ab')))
    await new Promise((resolve) => Readable.from(['again\\n']).on('end', resolve).pipe(process.stdout))
    log(await new Response(Readable.toWeb(Readable.fromWeb(new Response('web').body))).text(), upper.constructor.name)
    log(await failure(() => pipeline(new PassThrough(), new PassThrough(), { signal: AbortSignal.abort() })))
    await pipeline(Readable.from(['piped\\n']), process.stdout)`,
  string_decoder: `import { StringDecoder } from 'node:string_decoder'
    const decoder = new StringDecoder()
    log([...Buffer.from('a€')].map((byte) => decoder.write(Buffer.of(byte))), decoder.end(Buffer.of(0xe2)))`,
  url: `import url, { fileURLToPath, pathToFileURL } from 'node:url'
    import querystring from 'node:querystring'
    log(url.URL === URL, fileURLToPath('file:///a%20b/%C3%A9'), pathToFileURL('/a b#c').href, url.domainToASCII('é.com'))
    log(Object.entries(url.parse('http://u:p@a.b:81/c?d=1&d=2#e', true)).sort(([a], [b]) => a < b ? -1 : 1), url.resolve('/a/b', '../c'), url.format({ host: 'a', query: { b: 1 } }))
    log(querystring.parse('a=%C3%A9&b=%zz+c'), querystring.stringify({ a: [1, 'é '] }))`,
  assert: `import assert, { AssertionError } from 'node:assert'
    import strict from 'node:assert/strict'
    assert.deepEqual({ a: 1 }, { a: '1' }), strict.deepEqual(new Map([[1, [NaN]]]), new Map([[1, [NaN]]]))
    assert.throws(() => assert(0), AssertionError), assert.match('abc', /b/), await assert.rejects(Promise.reject(new TypeError()), TypeError)
    log(await failure(() => strict.deepEqual({ a: 1 }, { a: '1' })), await failure(() => assert.throws(() => {})))
    const pairs = [[new URL('a:a'), new URL('a:b')], [new URL('a:a'), new URL('a:a')], [[NaN], [NaN]],
      [new Error('a', { cause: 1 }), new Error('a', { cause: 2 })], [/a/g, Object.assign(/a/g, { lastIndex: 1 })]]
    for (const pair of pairs) log(await failure(() => assert.deepEqual(...pair)), await failure(() => strict.deepEqual(...pair)))
    log(await failure(() => assert.equal(NaN, NaN)), await failure(() => assert.notEqual(NaN, NaN)), await failure(() => assert.equal(1, 2)))
    try { strict.equal(1, 2) } catch ({ message, actual, expected }) { log(message, actual, expected) }`,
  timers: `import timers from 'node:timers'
    import { setTimeout as sleep, setImmediate, setInterval } from 'node:timers/promises'
    log(timers.setTimeout === setTimeout, await sleep(1, 'a'), await setImmediate('b'))
    const controller = new AbortController()
    const long = failure(() => sleep(1e6, 0, { signal: controller.signal }))
    for await (const value of setInterval(1, 'c')) { log(value); break }
    controller.abort(), log(await long), sleep(1e6, 0, { ref: false })`,
  'modules of globals': `import imported, { env, nextTick } from 'node:process'
    import printer from 'node:console'
    import { performance as clock } from 'node:perf_hooks'
    log(imported === process, env === process.env, nextTick === process.nextTick, printer === console, clock === performance)`,
}

async function printedBy(entry, options) {
  const printed = []
  await run(entry, { stdout: (text) => printed.push(text), timeLimit: 30_000, ...options })
  return printed.join('')
}

for (const [name, source] of Object.entries(programs)) {
  const { path } = project({ 'main.js': prelude + source })
  test(`${name} gives what it does on Node`, async () => {
    const { stdout, status, stderr } = await node([path('main.js')])
    assert.equal(status, 0, stderr)
    assert.equal(await printedBy(path('main.js')), stdout)
  })
}

test('every documented builtin is one object for import and require, and the rest are refused', async () => {
  const [, section] = /## Builtins\n(.*?)(?:\n## |$)/s.exec(readFileSync(`${repository}docs/guests.md`, 'utf8'))
  const names = [...section.matchAll(/^\| ([^|]+)/gm)].flatMap(([, cell]) => cell.match(/(?<=`)[\w/]+(?=`)/g) ?? [])
  assert.ok(names.length > 20)
  const { path } = project({
    'main.js': "export const outcomes = await (await import('./try.cjs')).default(process.argv.slice(2))",
    'try.cjs': `module.exports = (names) => Promise.all(names.map((name) =>
      import('node:' + name).then((module) => module.default === require(name), ({ code }) => code)))`,
  })
  const refused = ['fs', 'net', 'http', 'child_process', 'os', 'module', 'vm', 'worker_threads']
  const { exports } = await run(path('main.js'), { args: [...names, ...refused, 'internal/comparisons'] })
  const expected = [...names.map(() => true), ...refused.map(() => 'ERR_IMPORT_DENIED'), 'ERR_UNKNOWN_BUILTIN_MODULE']
  assert.deepEqual(exports.outcomes, expected)
})

test('a policy denies a builtin and the global Buffer, and leaves those that are built on them', async () => {
  const { path } = project({
    'main.js': `import { PassThrough } from 'stream'
      import { parse } from 'querystring'
      console.log(typeof Buffer, await import('events').catch(({ code }) => code), \`\${new PassThrough().end('a').read()}\`, parse('a=%zz').a)`,
  })
  const loaders = [{ use: 'loadline:policy', options: { deny: ['buffer', 'events'] } }]
  assert.equal(await printedBy(path('main.js'), { loaders }), 'undefined ERR_IMPORT_DENIED a %zz\n')
})

test('modules replace a builtin and the global Buffer', async () => {
  const { path } = project({
    'main.js': "import { sep } from 'path'; console.log(sep, Buffer); Buffer = 1; console.log(Buffer)",
  })
  const modules = { path: { sep: '|' }, 'node:buffer': "export const Buffer = 'own ' + typeof globalThis.Buffer" }
  assert.equal(await printedBy(path('main.js'), { modules }), '| own undefined\n1\n')
})

test('feature tests do not take a guest for Node', async () => {
  const { path } = project({
    'main.cjs': `console.log([process.nextTick && !process.browser, process.versions?.node, process.release, process.platform,
      Object.prototype.toString.call(process) === '[object process]', require('process').version].filter(Boolean))`,
  })
  assert.equal(await printedBy(path('main.cjs')), '[]\n')
})

testOnce('an archive has the builtins that need no rights', async () => {
  const { root } = project({
    'app/index.js': `import { join } from 'node:path'; import { EventEmitter } from 'events'
      console.log(join('a', 'b'), typeof EventEmitter, Buffer.from('a'), await import('node:fs').catch(({ code }) => code))`,
  })
  assert.equal((await loadline(['pack', 'app', '--out', 'app.zip'], { cwd: root })).status, 0)
  const { stdout, stderr } = await loadline(['run', 'app.zip', '--entry', 'index.js'], { cwd: root })
  assert.equal(stdout, 'a/b function <Buffer 61> ERR_IMPORT_DENIED\n', stderr)
})
