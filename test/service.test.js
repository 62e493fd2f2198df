import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { createLoaderService, LoaderError } from 'loadline'
import { project, text } from './support/project.js'
import { host, loader, passThrough, serve, ways } from './support/service.js'

const noting = loader('note(specifier); return js(specifier, `// ${specifier}`)')

for (const [way, ask] of Object.entries(ways)) {
  describe(way, () => {
    test('gives a file its key, type and bytes', async (t) => {
      const { service, url } = serve(t, { 'a.js': 'export default "é"' })
      assert.deepEqual(await ask(service, { referrer: null, specifier: './a.js' }), {
        key: url('a.js'),
        type: 'text/javascript',
        body: new TextEncoder().encode('export default "é"'),
        data: undefined,
      })
    })

    test('takes no request with a misspelt referrer for an entry point', async (t) => {
      const { service, url } = serve(t, { 'a.js': '' })
      const refusal = { code: 'ERR_INVALID_ARG_VALUE', message: /not 'referer'/ }
      await assert.rejects(async () => ask(service, { referer: url('b.js'), specifier: './a.js' }), refusal)
    })

    test('asks the loaders once for each referrer, specifier, kind and attributes', async (t) => {
      const { service, notes } = serve(t, { 'a.mjs': noting })
      const requests = [
        { specifier: 'x' },
        { specifier: 'x', referrer: 'other' },
        { specifier: 'x', kind: 'require' },
        { specifier: 'x', attributes: { a: '1', b: '2' } },
      ]
      for (const request of [...requests, ...requests, { specifier: 'x', attributes: { b: '2', a: '1' } }]) {
        assert.equal(text((await ask(service, request)).body), '// x')
      }
      assert.equal(notes().length, requests.length)
    })

    test('does not remember a failure', async (t) => {
      const { service, write } = serve(t, { 'a.mjs': passThrough })
      const request = { specifier: './late.js' }
      await assert.rejects(ask(service, request), { name: 'LoaderError', code: 'ERR_MODULE_NOT_FOUND', ...request })
      write('late.js', 'here')
      assert.equal(text((await ask(service, request)).body), 'here')
    })

    test('keeps the first body of a key', async (t) => {
      const { service } = serve(t, {
        'a.mjs': loader(`return { key: 'one', type: 'text/' + specifier, body: specifier }`),
      })
      await ask(service, { specifier: 'first' })
      const { type, body } = await ask(service, { specifier: 'second' })
      assert.deepEqual([type, text(body)], ['text/first', 'first'])
    })

    test('carries bodies and data far larger than the bus', async (t) => {
      const echo = loader('return { ...js(specifier, request.data.repeat(3)), data: request.data }')
      const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': echo }, { busSize: 256 })
      const data = 'ü🙂'.repeat(30_000)
      const result = await ask(service, { specifier: 'x', data })
      assert.equal(result.data, data)
      assert.equal(text(result.body), data.repeat(3))
    })

    test('refuses a bad request by name', async (t) => {
      const { service } = serve(t, {})
      const cases = [
        [undefined, /request must be an object/],
        [{ specifier: 5 }, /specifier must be a string, not 5/],
        [{ specifier: 'a', kind: 'load' }, /kind must be/],
        [{ specifier: 'a', attributes: { type: 1 } }, /attributes\.type must be a string/],
        [{ specifier: 'a', data: { on: [() => {}] } }, /data\.on\[0\] is a function/],
      ]
      for (const [request, message] of cases) await assert.rejects(ask(service, request), { message })
      await assert.rejects(ask(service, { specifier: 'a'.repeat(40_000) }), { code: 'ERR_LIMIT_EXCEEDED' })
    })
  })
}

test('blocking and asynchronous requests may be in flight together, and share an edge', async (t) => {
  const slow = loader('note(specifier); await sleep(Number(specifier)); return js(specifier, specifier)')
  const { service, notes } = serve(t, { 'a.mjs': slow })
  const asked = ['60', '1', '30', '30'].map((specifier) => service.resolve({ specifier }))
  assert.equal(text(service.resolveSync({ specifier: '10' }).body), '10')
  assert.equal(text(service.resolveSync({ specifier: '30' }).body), '30')
  assert.deepEqual(
    (await Promise.all(asked)).map(({ body }) => text(body)),
    ['60', '1', '30', '30'],
  )
  assert.deepEqual(notes(), ['60', '1', '30', '10'])
})

test('odd specifiers and keys arrive as they are', (t) => {
  const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': loader('return js(`<${specifier}>`)') })
  for (const specifier of ['', '\0virtual', '\0import x', '\ufeffbom', 'lone\ud800', '__proto__', 'x']) {
    assert.equal(service.resolveSync({ specifier, referrer: specifier }).key, `<${specifier}>`)
  }
})

test('a 50 MB module passes through a chain, and one past the limit is refused', (t) => {
  const sized = loader('return js(specifier, () => new Uint8Array(specifier * 2 ** 20).fill(32, -1))')
  const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': sized })
  const { body } = service.resolveSync({ specifier: '50' })
  assert.deepEqual([body.length, body.at(-1)], [50 * 2 ** 20, 32])
  assert.throws(() => service.resolveSync({ specifier: '257' }), { code: 'ERR_LIMIT_EXCEEDED', loader: './b.mjs' })
})

test('a file that no loader claims is an error, unless its content is asked for', (t) => {
  const { service } = serve(t, { 'q.sql': 'select 1', 'a.js': '' })
  assert.throws(() => service.resolveSync({ specifier: './q.sql' }), {
    code: 'ERR_UNKNOWN_FILE_EXTENSION',
    message: /No loader turned .*q\.sql/,
  })
  assert.equal(text(service.resolveSync({ specifier: './q.sql', attributes: { type: 'text' } }).body), 'select 1')
  assert.throws(() => service.resolveSync({ specifier: './a.js', attributes: { type: 'json' } }), {
    code: 'ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE',
  })
})

test('without a root, each entry point brings its own, and imports bring none', async () => {
  const [one, two] = [project({ 'src/a.js': '', 'b.js': 'b' }), project({ 'c.js': 'c' })]
  const service = createLoaderService()
  const { key: referrer } = service.resolveSync({ specifier: one.path('src/a.js') })
  assert.equal(text(service.resolveSync({ referrer, specifier: '../b.js' }).body), 'b')
  assert.throws(() => service.resolveSync({ referrer, specifier: two.url('c.js') }), { code: 'ERR_IMPORT_DENIED' })
  assert.equal(text(service.resolveSync({ specifier: two.url('c.js') }).body), 'c')
  await service.close()
})

test('bad options are refused by name', () => {
  const cases = [
    [{ root: '/no/such/folder' }, /root must be a folder/],
    [{ loaders: './a.mjs' }, /loaders must be an array/],
    [{ loaders: [{ use: './a.mjs', option: 1 }] }, /field of loaders\[0\].*'option'/],
    [{ loaders: [{ use: './a.mjs', options: { test() {} } }] }, /loaders\[0\]\.options\.test is a function/],
    [{ timeout: Number.POSITIVE_INFINITY }, /timeout must be a finite number/],
    [{ busSize: 0 }, /busSize must be/],
    [{ host: { log: 1 } }, /host\.log must be a function/],
  ]
  for (const [options, message] of cases) {
    assert.throws(
      () => createLoaderService(options),
      (error) => error instanceof LoaderError && message.test(error.message),
    )
  }
})

test('close is idempotent, rejects what is pending and what comes later, and runs close hooks', async (t) => {
  const closing = loader("if (specifier === 'never') await new Promise(() => {}); return js(specifier)").replace(
    'async resolve',
    "async close() { await sleep(10); note('closed') }, async resolve",
  )
  const { service, notes } = serve(t, { 'a.mjs': closing })
  service.resolveSync({ specifier: 'x' })
  const pending = assert.rejects(service.resolve({ specifier: 'never' }), { code: 'ERR_SERVICE_CLOSED' })
  await Promise.all([service.close(), service[Symbol.asyncDispose](), pending])
  assert.throws(() => service.resolveSync({ specifier: 'x' }), { code: 'ERR_SERVICE_CLOSED' })
  assert.deepEqual(notes(), ['closed'])
})

test('close leaves no thread, even one in a loop', { skip: process.platform !== 'linux' }, async () => {
  const { stdout } = await host(
    { 'a.mjs': passThrough, 'b.mjs': loader("while (specifier === 'loop'); return js(specifier)") },
    `import { readdirSync } from 'node:fs'
    const threads = () => readdirSync('/proc/self/task').length
    const before = threads()
    const service = createLoaderService({ loaders: ['./a.mjs', './b.mjs'] })
    service.resolveSync({ specifier: 'x' })
    const during = threads()
    service.resolve({ specifier: 'loop' }).catch(() => {})
    await new Promise((resolve) => setTimeout(resolve, 50))
    await service.close()
    console.log(during - before, threads() - before)`,
  )
  assert.equal(stdout, '2 0\n')
})

test('an awaited request keeps the process alive, and an idle service does not', async () => {
  const result = await host(
    { 'a.mjs': loader('await sleep(100); return js(specifier)', 'setInterval(() => {}, 1000)') },
    `const service = createLoaderService({ loaders: ['./a.mjs'] })
    service.resolve({ specifier: 'x' }).then(({ key }) => console.log(key))`,
  )
  assert.deepEqual(result, { status: 0, signal: null, stdout: 'x\n', stderr: '' })
})

test('preloads do not run on loader threads, and other Node options do no harm', async () => {
  const { stdout } = await host(
    { 'a.mjs': loader('return js(String(globalThis.preloaded))'), 'pre load.cjs': 'globalThis.preloaded = true' },
    `console.log(preloaded, createLoaderService({ loaders: ['./a.mjs'] }).resolveSync({ specifier: 'x' }).key)`,
    { env: { NODE_OPTIONS: '--require "./pre load.cjs" --max-old-space-size=500 --title=x --no-deprecation' } },
  )
  assert.equal(stdout, 'true undefined\n')
})

test('an inherited option is refused, since a copy of the options would lack it', () => {
  assert.throws(() => createLoaderService(Object.create({ loaders: ['loadline:policy'] })), {
    code: 'ERR_INVALID_ARG_VALUE',
    message: /^options\.loaders is inherited/,
  })
})
