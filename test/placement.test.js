import assert from 'node:assert/strict'
import { once } from 'node:events'
import { describe, test } from 'node:test'
import { text } from './support/project.js'
import { host, loader, passThrough, serve, until } from './support/service.js'

const placements = { pool: { pool: { min: 1, max: 3 } }, process: { process: true } }
const upper = loader(`note('hook')
  const found = await parent.resolve(request)
  if (!found.key.endsWith('.txt')) return found
  const body = async () => ({
    code: (note('body'), await host.upper(await found.body.text())),
    map: () => ({ version: 3, sources: [''], mappings: 'AAEA' }),
    files: ['/side'],
  })
  return { ...js(found.key, body), data: request.data }`)
const functions = { upper: (word) => word.toUpperCase() }

for (const [name, placement] of Object.entries(placements)) {
  describe(`in a ${name}`, () => {
    const loaders = ['./pass.mjs', { use: './a.mjs', ...placement }, './pass.mjs']
    const files = { 'a.mjs': upper, 'pass.mjs': passThrough, 'x.txt': 'word', 'y.js': 'plain' }

    test('a loader has its parent, host, data, maps and side files, and makes a body once', async (t) => {
      const { service, notes, url, write } = serve(t, files, { loaders, host: functions })
      const ask = (i) => service.resolve({ referrer: `importer ${i}`, specifier: './x.txt', data: i })
      for (const [i, { body, data }] of (await Promise.all(Array.from({ length: 40 }, (_, i) => ask(i)))).entries()) {
        assert.deepEqual([text(body), data], ['WORD', i])
      }
      assert.deepEqual(notes().sort(), ['body', ...Array(40).fill('hook')])
      assert.equal(text(service.resolveSync({ specifier: './y.js' }).body), 'plain')
      assert.equal(service.originalPosition({ key: url('x.txt'), line: 1, column: 1 }).line, 3)
      write('x.txt', 'other')
      assert.equal(service.invalidate('/side')[0], url('x.txt'))
      assert.equal(text(service.resolveSync({ specifier: './x.txt' }).body), 'OTHER')
    })

    test('a loader that cannot start gives the cause, and a close hook runs', async (t) => {
      const options = { loaders: [{ use: './a.mjs', ...placement }] }
      const broken = serve(t, { 'a.mjs': "throw new Error('bad start')" }, options)
      const expected = { code: 'ERR_LOADER_CRASHED', loader: './a.mjs', message: /bad start/ }
      assert.throws(() => broken.service.resolveSync({ specifier: 'x' }), expected)
      const closing = loader('return js(specifier)').replace(
        'async resolve',
        "close: () => note('closed'), async resolve",
      )
      const { service, notes } = serve(t, { 'a.mjs': closing }, options)
      service.resolveSync({ specifier: 'x' })
      await service.close()
      assert.deepEqual(notes(), ['closed'])
    })

    for (const fault of ['process.exit()', 'for (;;);']) {
      test(`other requests are not blamed for ${fault}`, async (t) => {
        const faulty = loader(`await sleep(specifier === 'bad' ? 20 : 100)
          if (specifier === 'bad') ${fault}
          return js(specifier)`)
        const { service } = serve(t, { 'a.mjs': faulty }, { loaders: [{ use: './a.mjs', ...placement }] })
        service.resolveSync({ specifier: 'warm' })
        const guilty = assert.rejects(service.resolve({ specifier: 'bad' }, { timeout: 1500 }), { loader: './a.mjs' })
        const others = await Promise.all([...'abcdef'].map((specifier) => service.resolve({ specifier })))
        assert.equal(others.map(({ key }) => key).join(''), 'abcdef')
        await guilty
      })
    }
  })
}

test('a group shares one realm', (t) => {
  const counting = loader(
    'globalThis.count = (globalThis.count ?? 0) + 1; return options.last ? js(`${count}`) : parent.resolve(request)',
  )
  const loaders = [{ group: ['./a.mjs', './a.mjs', { use: './a.mjs', options: { last: true } }] }]
  assert.equal(serve(t, { 'a.mjs': counting }, { loaders }).service.resolveSync({ specifier: 'x' }).key, '3')
})

test('a pool grows while the host is blocked, shrinks when idle, and still has its bodies', async (t) => {
  const working = loader(
    `if (specifier === 'main') return js(specifier, Array.from({ length: 200 }, (_, i) => "import '" + i + "';").join(''))
    return js(specifier, () => (Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 15), '//' + threadId))`,
    "import { threadId } from 'node:worker_threads'",
  ).replace('async resolve', "close: () => note('closed'), async resolve")
  const { service, notes } = serve(t, { 'a.mjs': working }, { loaders: [{ use: './a.mjs', pool: { min: 0, max: 2 } }] })
  service.resolveSync({ specifier: 'main' })
  const makers = Array.from({ length: 200 }, (_, i) =>
    text(service.resolveSync({ referrer: 'main', specifier: `${i}` }).body),
  )
  assert.equal(new Set(makers).size, 2)
  service.resolveSync({ specifier: 'late' }, { body: false })
  await until(() => notes().length >= 2)
  assert.ok(!makers.includes(text(service.resolveSync({ specifier: 'late' }).body)))
})

const telling = loader(`if (specifier === 'abort') process.abort()
  if (specifier === 'loop') for (console.log(process.pid); ; );
  return js(String(process.pid))`)
const inChild = "const service = createLoaderService({ loaders: [{ use: './a.mjs', process: true }] })\n"

test('an abort in a child process is survived, and close leaves no child', async () => {
  const { stdout } = await host(
    { 'a.mjs': telling },
    `${inChild} try { service.resolveSync({ specifier: 'abort' }) } catch (error) { console.log(error.message) }
    const pid = Number(service.resolveSync({ specifier: 'x' }).key)
    await service.close()
    try { process.kill(pid, 0) } catch (error) { console.log(error.code) }`,
  )
  assert.match(stdout, /^Loader "\.\/a\.mjs" was ended by SIGABRT while resolving "abort"\nESRCH\n$/)
})

test('a child in a loop does not outlive a host that is killed', { timeout: 30_000 }, async () => {
  const running = host({ 'a.mjs': telling }, `${inChild} service.resolveSync({ specifier: 'loop' })`)
  await once(running.child.stdout, 'data')
  running.child.kill('SIGKILL')
  // The child holds the host's output open for as long as it lives.
  assert.equal((await running).signal, 'SIGKILL')
})

test('a pool starts an instance while its last one is still closing', async (t) => {
  const slowToClose = loader('return js(specifier)').replace(
    'async resolve',
    "close: () => (note('closing'), sleep(500)), async resolve",
  )
  const { service, notes } = serve(
    t,
    { 'a.mjs': slowToClose },
    { loaders: [{ use: './a.mjs', pool: { min: 0, max: 1 } }] },
  )
  service.resolveSync({ specifier: 'first' })
  await until(() => notes().length === 1)
  assert.equal(service.resolveSync({ specifier: 'second' }).key, 'second')
})
