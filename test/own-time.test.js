// Known delays, with prefetch on, so that many calls are open at once. A busy machine stretches a delay, so each loader
// notes how long its own took, and what it is charged must lie between the two.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { measure } from 'loadline/measure'
import { mock } from './support/remote.js'
import { loader, passThrough, serve } from './support/service.js'

const names = Array.from({ length: 40 }, (_, index) => `./m${index}.js`)
const graph = {
  'main.js': names.map((name) => `import '${name}'`).join('\n'),
  ...Object.fromEntries(names.map((name) => [name, ''])),
}

const setup = `
  import { get } from 'node:http'
  const taken = []
  const compute = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); }
  async function timed(delay) {
    // Every call gets this far before any goes on.
    await null
    const start = performance.now()
    const waiting = delay()
    if (waiting) await waiting
    taken.push(performance.now() - start)
  }`

/** The code of each delay, and its milliseconds. */
const delays = {
  computing: ['compute(5)', 5],
  'waiting for a timer': ['sleep(100)', 100],
  'waiting for a server': ['new Promise((resolve) => get(options.url, (reply) => resolve(reply.resume())))', 300],
  'waiting for the host': ['host.pause()', 100],
}

const places = {
  'before the parent': ['hook', (delay) => `await ${delay}; return parent.resolve(request)`],
  'after the parent': ['hook', (delay) => `const found = await parent.resolve(request); await ${delay}; return found`],
  'in a body': [
    'body',
    (delay) => `const found = await parent.resolve(request)
      return { ...found, body: async () => { const text = await found.body.text(); await ${delay}; return text } }`,
  ],
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]
const assertNear = (charged, set, taken = set) =>
  assert.ok(charged > 0.85 * set && charged < 1.15 * taken, `${charged} for ${set}, which took ${taken}`)

async function load(t, hook) {
  const reporting = `if (specifier === 'taken') return { key: JSON.stringify(taken) }\n${hook}`
  const files = { ...graph, 'a.mjs': passThrough, 'b.mjs': loader(reporting, setup), 'c.mjs': passThrough }
  const host = { pause: () => new Promise((resolve) => setTimeout(resolve, 100)) }
  const server = await mock(t, (_, response) => setTimeout(() => response.end(), 300))
  const loaders = ['./a.mjs', { use: './b.mjs', options: { url: server } }, './c.mjs']
  const { service, url } = serve(t, files, { loaders, trace: true, host })
  await service.resolve({ specifier: './main.js' })
  await Promise.all(names.map((specifier) => service.resolve({ specifier, referrer: url('main.js') })))
  const events = service.takeEvents()
  const taken = JSON.parse((await service.resolve({ specifier: 'taken' })).key)
  const callsOf = (name, kind) => events.filter(({ event, loader }) => event === kind && loader === name)
  return { callsOf, taken }
}

for (const [way, [delay, length]] of Object.entries(delays)) {
  for (const [place, [kind, hookWith]] of Object.entries(places)) {
    test(`${way} ${place} is charged to its loader`, async (t) => {
      const { callsOf, taken } = await load(t, hookWith(`timed(() => ${delay})`))
      const calls = callsOf('./b.mjs', kind)
      assert.equal(calls.length, taken.length)
      assertNear(median(calls.map(({ own }) => own)), length, median(taken))
      const running = median(calls.map(({ running, own }) => running / own))
      assert.ok(way === 'computing' ? running > 0.85 : running < 0.15, `${running} of it is running`)
      const bystanders = [...callsOf('./a.mjs', 'hook'), ...callsOf('./c.mjs', 'hook')]
      assert.ok(median(bystanders.map(({ own }) => own)) < 0.15 * length)
    })
  }
}

test("a timer that is late because of others' computing is charged as it was set", async (t) => {
  const { callsOf } = await load(t, 'compute(50); await sleep(200); return parent.resolve(request)')
  assertNear(median(callsOf('./b.mjs', 'hook').map(({ own, running }) => own - running)), 200)
})

test('computing while the parent is at work is charged too', async (t) => {
  const hook = 'const found = parent.resolve(request); await timed(() => compute(5)); return found'
  const { callsOf, taken } = await load(t, hook)
  assertNear(median(callsOf('./b.mjs', 'hook').map(({ own }) => own)), 5, median(taken))
})

test('measure charges the same, and keeps two uses of a loader on one thread apart', async (t) => {
  const { root } = serve(t, {
    'x.js': '',
    'slow.js': loader('await sleep(options.ms); return parent.resolve(request)'),
  })
  const group = [100, 200].map((ms) => ({ use: './slow.js', options: { ms } }))
  const { chains } = await measure([{ specifier: './x.js' }], { root, loaders: [{ group }], time: 1, rounds: 1 })
  const [first, second] = chains[0].loaders.map(({ hook }) => hook)
  assert.deepEqual([first.count, second.count], [1, 1])
  assert.ok(first.p50 > 85 && second.p50 > 170, `${first.p50} and ${second.p50}`)
})
