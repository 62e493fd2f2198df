import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { inspect } from 'node:util'
import fc from 'fast-check'
import { encodeData, MessageReader, MessageWriter, messageType } from '../.build/internals.js'
import { loadline, project, text } from './support/project.js'
import { balancer, client, mock, replica, served, statusOf } from './support/remote.js'
import { loader } from './support/service.js'

const post = (headers) => ({ method: 'POST', headers: { 'content-type': messageType, ...headers } })
const result = (...fields) => [4, ...fields, null, 'remote', '', '', 0]
const resolveFrame = (data = null) => [0, 1, 0, null, './a.js', null, data, 0, '', 0]
function message(...frames) {
  const writer = new MessageWriter()
  return Buffer.concat(frames.map((frame) => writer.record(frame)))
}

for (const signal of ['SIGKILL', 'SIGTERM']) {
  test(`no import fails when a replica gets ${signal} in the middle of its work`, async (t) => {
    const hook = "console.error('working'); await sleep(150); return js('virtual:' + specifier, () => specifier)"
    const app = project({ 'a.js': loader(hook) })
    const [one, other] = await Promise.all([0, 1].map(() => replica(t, app, ['--loader', './a.js'])))
    one.child.stderr.once('data', () => one.child.kill(signal))
    const service = client(t, await balancer(t, [one.remote, other.remote]))
    const names = Array.from({ length: 40 }, (_, n) => `${n}`)
    const bodies = await Promise.all(names.map(async (specifier) => text((await service.resolve({ specifier })).body)))
    assert.deepEqual(bodies, names)
    assert.equal((await one.finished).status, signal === 'SIGTERM' ? 0 : null)
  })
}

test('a deep graph loads from the other replica when one is frozen', async (t) => {
  const app = project({ 'a.js': loader("return js('virtual:' + specifier, () => specifier)") })
  const [frozen, other] = await Promise.all([0, 1].map(() => replica(t, app, ['--loader', './a.js'])))
  frozen.child.kill('SIGSTOP')
  // Every first try goes to the frozen one, and waiting out its silence would pass the deadline.
  const service = client(t, await balancer(t, [frozen.remote, other.remote]), { timeout: 9000 })
  for (let depth = 0; depth < 20; depth++) {
    assert.equal(text((await service.resolve({ specifier: `${depth}` })).body), `${depth}`)
  }
})

test('SIGTERM lets the requests in flight finish', async (t) => {
  const app = project({ 'a.js': loader("console.error('working'); await sleep(300); return js('virtual:a')") })
  const { remote, child, finished } = await replica(t, app, ['--loader', './a.js'])
  child.stderr.once('data', () => child.kill('SIGTERM'))
  assert.equal((await client(t, remote).resolve({ specifier: 'a' }, { body: false })).key, 'virtual:a')
  assert.equal((await finished).status, 0)
})

test('a loader that crashes or hangs on the server fails only its own request', async (t) => {
  const hook = "if (specifier === 'exit') process.exit(3); while (specifier === 'loop'); return js('virtual:ok')"
  const service = client(t, (await served(t, { 'a.mjs': loader(hook) }, { timeout: 1500 })).remote)
  await assert.rejects(service.resolve({ specifier: 'exit' }), { code: 'ERR_LOADER_CRASHED', loader: './a.mjs' })
  await assert.rejects(service.resolve({ specifier: 'loop' }), { code: 'ERR_LOADER_TIMEOUT', loader: './a.mjs' })
  assert.equal((await service.resolve({ specifier: 'ok' })).key, 'virtual:ok')
})

test('a server that is silent or stays unavailable is named in the error', async (t) => {
  const [silent, down] = [await mock(t, () => {}), await mock(t, (_, response) => response.writeHead(503).end())]
  const ask = (remote, options) => client(t, remote, options).resolve({ specifier: 'a' })
  await Promise.all([
    assert.rejects(ask(silent, { timeout: 1500 }), { code: 'ERR_LOADER_TIMEOUT', loader: `${silent}/` }),
    assert.rejects(ask(down), { code: 'ERR_REMOTE_UNAVAILABLE', loader: `${down}/` }),
  ])
})

test('a response that breaks the protocol fails its request, and nothing crashes', async (t) => {
  const replies = [
    (id) => message(result(id + 1000, 0, 'key', '')),
    (id) => message(result(id, 256 | 8, 'key', 'text/plain')),
    (id) => message(result(id, 0, 5, '')),
    (id) => message([5, id, encodeData('no error'), '']),
    () => message([17, 'key', '{}']),
    () => message([12, 'loader', 'died', null, null]),
    () => Buffer.alloc(64, 0x7f),
  ]
  let reply
  const remote = await mock(t, async (request, response) => {
    const [[[, id]]] = new MessageReader(-1).read(Buffer.concat(await request.toArray()))
    response.writeHead(200, { 'content-type': messageType }).end(reply(id))
  })
  const service = client(t, remote)
  for (reply of replies) await assert.rejects(service.resolve({ specifier: 'a' }), { code: 'ERR_REMOTE_PROTOCOL' })
  assert.equal(service.statistics().restarts, 0)
})

test('browsers, foreign hosts and requests without the token are refused', async (t) => {
  const { remote } = await served(t, { 'a.js': '' }, { token: 'sesame', allowHosts: ['Proxy.test'] })
  const status = (headers) => statusOf(remote, post({ authorization: 'Bearer sesame', ...headers }), message())
  assert.equal(await status({}), 200)
  assert.equal(await status({ host: 'proxy.test:8080' }), 200)
  assert.equal(await status({ host: 'other.test' }), 403)
  assert.equal(await status({ host: '127.0.0.1.other.test' }), 403)
  assert.equal(await status({ origin: 'null' }), 403)
  assert.equal(await status({ 'sec-fetch-site': 'none' }), 403)
  assert.equal(await status({ 'content-type': 'text/plain' }), 415)
  assert.equal(await status({ authorization: 'Bearer sesam' }), 401)
  assert.equal(await statusOf(`${remote}/health`), 200)
  const error = await client(t, remote, { token: 'mistaken' })
    .resolve({ specifier: './a.js' })
    .catch((thrown) => thrown)
  assert.equal(error.code, 'ERR_REMOTE_REFUSED')
  assert.doesNotMatch(inspect(error), /sesame|mistaken/)
})

test('the command does not listen beyond loopback without a token', async () => {
  const { status, stderr } = await loadline(['serve', '--host', '0.0.0.0'], { env: { LOADLINE_TOKEN: '' } })
  assert.equal(status, 2)
  assert.match(stderr, /needs a token/)
})

test('malformed and oversized requests are refused, and the server carries on', async (t) => {
  const { remote } = await served(t, { 'a.js': 'a' })
  const status = (body) => statusOf(remote, post(), body)
  const deep = Array.from({ length: 600 }).reduce((tree, _, id) => [5, id, tree], 1)
  assert.equal(await status(message(resolveFrame([deep]))), 400)
  assert.equal(await status(message(...Array(257).fill(resolveFrame()))), 400)
  assert.equal(await status(message([13, '/'])), 400)
  assert.equal(await status(message(resolveFrame()).subarray(0, -4)), 400)
  const damaged = fc.asyncProperty(fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 }), async (changes) => {
    const bytes = message(resolveFrame(encodeData({ a: [new Date(0)] })))
    for (const [at, value] of changes) bytes[at % bytes.length] = value
    assert.ok([200, 400].includes(await status(bytes)))
  })
  await fc.assert(damaged, { seed: 1, numRuns: 60 })
  const service = client(t, remote)
  await assert.rejects(service.resolve({ specifier: 'a', data: new Uint8Array(17 << 20) }), {
    code: 'ERR_LIMIT_EXCEEDED',
  })
  assert.equal(text((await service.resolve({ specifier: './a.js' })).body), 'a')
})

test('nothing outside the root is served, whatever platform or referrer is claimed', async (t) => {
  const outside = project({ 'secret.js': '', 'near.js': '' })
  const app = await served(t, { '.env': 'A=1' })
  symlinkSync(outside.path('secret.js'), app.path('link.js'))
  const service = client(t, app.remote)
  for (const platform of ['sandbox', 'node']) {
    for (const [referrer, specifier] of [
      [null, outside.path('secret.js')],
      [null, outside.url('secret.js')],
      [outside.url('near.js'), './secret.js'],
      [app.url('a.js'), './link.js'],
      [app.url('a.js'), './.env'],
    ]) {
      const asked = service.resolve({ referrer, specifier, platform, attributes: { type: 'text' } })
      await assert.rejects(asked, { code: 'ERR_IMPORT_DENIED' })
    }
  }
})
