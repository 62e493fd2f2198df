import assert from 'node:assert/strict'
import { test } from 'node:test'
import { loader, passThrough, serve, until } from './support/service.js'

const wrapping = loader(`const found = await parent.resolve(request)
  return { ...found, body: async () => (await found.body.text()) + '\\n' }`)
const files = { 'a.mjs': passThrough, 'b.mjs': wrapping, 'main.js': "import './x.js'", 'x.js': 'é' }
const summary = ({ event, loader, body, answeredBy, bytes }) => [event, loader ?? answeredBy, body ?? bytes].join(' ')

for (const layout of [{}, { pool: { max: 1 } }, { process: true }]) {
  test(`events follow a request up the chain and back, on one clock: ${JSON.stringify(layout)}`, (t) => {
    const loaders = ['./a.mjs', { use: './b.mjs', ...layout }]
    const { service } = serve(t, files, { loaders, trace: true })
    service.resolveSync({ specifier: './x.js' })
    const [request, ...inside] = service.takeEvents().filter(({ event }) => event !== 'start')
    assert.deepEqual([request, ...inside].map(summary), [
      'request chain 3',
      'hook ./a.mjs passed',
      'hook ./b.mjs own',
      'hook loadline:default own',
      'body ./b.mjs 3',
      'body loadline:default 2',
    ])
    for (const event of inside) {
      assert.ok(event.origin === request.origin && event.start > request.start && event.end < request.end)
    }
    // A loader waits for at least as long as its parent works.
    assert.ok(inside[1].waiting >= inside[2].end - inside[2].start && inside[2].waiting === 0)
    assert.deepEqual(service.takeEvents(), [])
  })
}

test('events tell prefetched, remembered, cached and failed answers apart', async (t) => {
  const options = { loaders: [{ use: './b.mjs', cache: true }], trace: true }
  const { service, url } = serve(t, files, options)
  await service.resolve({ specifier: './main.js' })
  await until(() => service.statistics().modules === 2)
  for (let i = 0; i < 2; i++) service.resolveSync({ referrer: url('main.js'), specifier: './x.js' })
  assert.throws(() => service.resolveSync({ specifier: './missing.js' }))
  service.invalidate(url('x.js'))
  service.resolveSync({ specifier: './x.js' })
  const events = service.takeEvents()
  const requests = events.filter(({ event }) => event === 'request')
  assert.deepEqual(
    requests.map(({ answeredBy, blocked, error }) => [answeredBy, blocked, error?.code]),
    [
      ['chain', false, undefined],
      ['prefetch', false, undefined],
      ['map', false, undefined],
      ['chain', true, 'ERR_MODULE_NOT_FOUND'],
      ['chain', true, undefined],
    ],
  )
  const cached = events.filter(({ cache, key }) => cache && key === url('x.js'))
  assert.deepEqual(
    cached.map(({ cache }) => cache),
    ['miss', 'hit'],
  )
})

test('a service that does not trace has no events', (t) => {
  const { service } = serve(t, files)
  service.resolveSync({ specifier: './x.js' })
  assert.deepEqual(service.takeEvents(), [])
})

test('an awaited request ends when a blocking one gets its answer, not when the thread is next idle', async (t) => {
  const { service } = serve(t, files, { loaders: [], trace: true })
  const answer = service.resolve({ specifier: './x.js' })
  service.resolveSync({ specifier: './x.js' })
  service.resolveSync({ specifier: './main.js' })
  await answer
  const [awaited, , later, ...rest] = service.takeEvents().filter(({ event }) => event === 'request')
  assert.deepEqual([awaited.blocked, awaited.bytes, later.specifier, rest], [false, 2, './main.js', []])
  assert.ok(awaited.end <= later.start)
})
