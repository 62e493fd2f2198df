// What has to work, or fail clearly, while the host's event loop stands still.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { distUrl, text } from './support/project.js'
import { host, loader, passThrough, serve, until } from './support/service.js'

const calling = loader(`if (!specifier.startsWith('call ')) return js(specifier, specifier)
  const [, name, argument] = specifier.split(' ')
  return js(specifier, await host[name](argument))`)

test('a loader at any position gets answers from the blocked host, also as it starts', (t) => {
  const starting = `export default async (options, host) => {
    const key = await host.upper('early')
    return { resolve: (request, parent) => (request.specifier === 'start' ? { key } : parent.resolve(request)) }
  }`
  const functions = { upper: (word) => word.toUpperCase(), large: () => 'x'.repeat(1e6) }
  const { service } = serve(t, { 'a.mjs': starting, 'b.mjs': passThrough, 'c.mjs': calling }, { host: functions })
  assert.equal(service.resolveSync({ specifier: 'start' }).key, 'EARLY')
  assert.equal(text(service.resolveSync({ specifier: 'call upper word' }).body), 'WORD')
  assert.equal(service.resolveSync({ specifier: 'call large' }).body.length, 1e6)
})

test("a host function's error, or a result that cannot travel, reaches the loader", (t) => {
  const functions = {
    fail() {
      throw Object.assign(new Error('no'), { code: 'E_HOST' })
    },
    odd: () => ({ run() {} }),
  }
  const { service } = serve(t, { 'a.mjs': calling }, { host: functions })
  assert.throws(() => service.resolveSync({ specifier: 'call fail' }), { code: 'E_HOST', loader: './a.mjs' })
  assert.throws(() => service.resolveSync({ specifier: 'call odd' }), { message: /host\.odd\(\)\.run is a function/ })
})

test('a host function may return a promise, except to a request that blocks', async (t) => {
  const { service } = serve(t, { 'a.mjs': calling }, { host: { later: (word) => sleep(50, word) } })
  const expected = { code: 'ERR_LOADER_DEADLOCK', message: /host\.later\(\) returned a promise/, loader: './a.mjs' }
  assert.throws(() => service.resolveSync({ specifier: 'call later no' }), expected)
  const awaited = service.resolve({ specifier: 'call later yes' })
  service.resolveSync({ specifier: 'meanwhile' })
  assert.equal(text((await awaited).body), 'yes')
})

test('a host function may re-enter the service, but not for ever', (t) => {
  const functions = {
    other: () => service.resolveSync({ specifier: 'inner' }).body,
    same: () => service.resolveSync({ specifier: 'call same' }).body,
    deeper: (depth) => service.resolveSync({ specifier: `call deeper ${depth}1` }).body,
  }
  const { service } = serve(t, { 'a.mjs': calling }, { host: functions })
  assert.equal(text(service.resolveSync({ specifier: 'call other' }).body), 'inner')
  assert.throws(() => service.resolveSync({ specifier: 'call same' }), { code: 'ERR_LOADER_DEADLOCK' })
  assert.throws(() => service.resolveSync({ specifier: 'call deeper' }), { code: 'ERR_LIMIT_EXCEEDED' })
})

test('a loader that fetches from a server on the blocked thread times out by name', async (t) => {
  const server = createServer((_request, response) => response.end('served')).listen(0, '127.0.0.1')
  t.after(() => server.close().closeAllConnections())
  await once(server, 'listening')
  const fetching = loader('return js(specifier, await (await fetch(specifier)).text())')
  const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': fetching })
  const url = `http://127.0.0.1:${server.address().port}/`
  assert.equal(text((await service.resolve({ specifier: url })).body), 'served')
  const expected = { code: 'ERR_LOADER_TIMEOUT', loader: './b.mjs', message: /b\.mjs.*\/blocked/ }
  assert.throws(() => service.resolveSync({ specifier: `${url}blocked` }, { timeout: 300 }), expected)
})

test("a loader's timers run while requests stream in", (t) => {
  const ticking = loader('return js(specifier, String(ticks))', 'let ticks = 0; setInterval(() => ticks++, 1)')
  const { service } = serve(t, { 'a.mjs': ticking }, { prefetch: false })
  let ticks = 0
  for (let i = 0; i < 1e6 && ticks < 10; i++) ticks = Number(text(service.resolveSync({ specifier: `${i}` }).body))
  assert.ok(ticks >= 10)
})

test('a service works inside a worker thread, deaths included', async () => {
  const worker = `import { createLoaderService } from ${JSON.stringify(distUrl('index.js'))}
    const service = createLoaderService({ loaders: ['./a.mjs'] })
    try { service.resolveSync({ specifier: 'exit' }) } catch (error) { console.log(error.code) }
    console.log(service.resolveSync({ specifier: 'x' }).key, (await service.resolve({ specifier: 'y' })).key)`
  const { stdout, status } = await host(
    { 'a.mjs': loader("if (specifier === 'exit') process.exit(); return js(specifier)"), 'worker.js': worker },
    "import { Worker } from 'node:worker_threads'; new Worker('./worker.js')",
  )
  assert.deepEqual([stdout, status], ['ERR_LOADER_CRASHED\nx y\n', 0])
})

test('loader output is whole and in order, into a slow pipe, though the host exits at once', async () => {
  const line = (i) => `${i} ${'é'.repeat(400)}\n`
  const logging = loader(`for (let i = 0; i < 1000; i++) console.log(i, 'é'.repeat(400))
    await new Promise((resolve) => process.stderr.write('done', resolve))
    return js(specifier)`)
  const running = host(
    { 'a.mjs': passThrough, 'b.mjs': logging },
    `console.log('before')
    createLoaderService({ loaders: ['./a.mjs', './b.mjs'] }).resolveSync({ specifier: 'x' })
    process.exit(0)`,
  )
  running.child.stdout.pause()
  await sleep(700)
  running.child.stdout.resume()
  const { stdout, stderr } = await running
  assert.equal(stdout, `before\n${Array.from({ length: 1000 }, (_, i) => line(i)).join('')}`)
  assert.equal(stderr, 'done')
})

test("what a prefetch makes of a host's promise that a blocking request broke is not an answer", async (t) => {
  const lenient = loader(`if (specifier === 'main') return js(specifier, "import 'setting'")
    if (specifier !== 'setting') return js(specifier)
    return js(specifier, await host.get().catch(() => 'fallback'))`)
  let calls = 0
  const { service } = serve(t, { 'a.mjs': lenient }, { host: { get: () => sleep(++calls * 100, 'real') } })
  service.resolveSync({ specifier: 'main' })
  await until(() => calls === 1)
  service.resolveSync({ specifier: 'unrelated' })
  assert.equal(text((await service.resolve({ referrer: 'main', specifier: 'setting' })).body), 'real')
})
