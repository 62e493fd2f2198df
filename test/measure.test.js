import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import fc from 'fast-check'
import { compareRounds, explain, measure, summarise } from 'loadline/measure'
import { project } from './support/project.js'
import { loader, passThrough } from './support/service.js'

const brief = { time: 100, rounds: 1 }

test('a summary has interpolated quantiles and a throughput', () => {
  const samples = Array.from({ length: 101 }, (_, index) => 100 - index)
  assert.deepEqual(summarise(samples), { count: 101, mean: 50, p50: 50, p95: 95, p99: 99, perSecond: 20 })
  assert.equal(summarise([1, 2]).p50, 1.5)
  assert.deepEqual(Object.values(summarise([])), [0, 0, 0, 0, 0, 0])
})

test('of all the ways in which equal chains can fall, under 1% count as a difference', () => {
  for (let rounds = 8; rounds <= 13; rounds++) {
    const first = Array(rounds).fill(2)
    let alarms = 0
    for (let outcome = 0; outcome < 2 ** rounds; outcome++) {
      const second = first.map((_, round) => ((outcome >> round) & 1 ? 3 : 1))
      if (compareRounds(first, second).verdict !== 'noise') alarms++
    }
    assert.ok(alarms >= 2 && alarms / 2 ** rounds < 0.01, `${alarms} in ${rounds} rounds`)
  }
})

test('a steady difference is found however the load varies between rounds', () => {
  const rounds = fc.array(fc.double({ min: 0.01, max: 1000, noNaN: true }), { minLength: 1, maxLength: 40 })
  const isFound = (times) => {
    const longer = times.map((time) => time * 1.05)
    const expected = times.length < 8 ? ['too few rounds', 'too few rounds'] : ['slower', 'faster']
    assert.deepEqual([compareRounds(times, longer).verdict, compareRounds(longer, times).verdict], expected)
  }
  fc.assert(fc.property(rounds, isFound), { seed: 1 })
  const many = Array(5000).fill(1)
  assert.deepEqual(compareRounds(many, many), { verdict: 'noise', ratio: 1, interval: [1, 1], rounds: 5000 })
})

test('every sample runs the hooks, and every pass makes every body again', async () => {
  const counting = `import { appendFileSync } from 'node:fs'
    export default ({ file }) => ({ async resolve(request, parent) {
      const found = await parent.resolve(request)
      appendFileSync(file, 'h')
      return { ...found, body: () => (appendFileSync(file, 'b'), found.body.text()) }
    } })`
  const { root, path, url } = project({ 'a.mjs': passThrough, 'b.mjs': counting, 'x.js': '', 'y.js': '' })
  const y = { referrer: url('x.js'), specifier: './y.js' }
  const requests = [{ specifier: './x.js' }, { ...y, body: false }, y, { ...y, kind: 'import' }]
  const loaders = ['./a.mjs', { use: './b.mjs', options: { file: path('calls') } }]
  const report = await measure(requests, { root, loaders, time: 300, rounds: 2 })
  const [{ startUp, cold, warm, transport, loaders: times }] = report.chains
  assert.deepEqual([report.requests, startUp.count, cold.count], [2, 2, 4])
  const made = readFileSync(path('calls'), 'utf8').match(/hb/g).length
  assert.ok(made >= cold.count + warm.count + transport.count)
  assert.deepEqual(
    times.map(({ loader, hook, body }) => [loader, hook.count / transport.count, body.count / transport.count]),
    [
      ['./a.mjs', 1, 0],
      ['./b.mjs', 1, 1],
      ['loadline:default', 1, 1],
    ],
  )
  assert.ok(report.bridge.count >= 2 && report.comparison === undefined)
})

test('bodies from the disk cache are told apart from those that a loader made', async () => {
  const { root } = project({ 'tsconfig.json': {}, 'x.ts': 'export const x: number = 1' })
  for (const cache of [true, false]) {
    const { chains } = await measure([{ specifier: './x.ts' }], { root, cache, ...brief })
    const { body, cacheHits } = chains[0].loaders.find(({ loader }) => loader === 'loadline:typescript')
    assert.deepEqual([cacheHits.count > 0, body.count > 0], [cache, !cache])
  }
})

test('a failure rejects, unless it is allowed and the first chain has it', async () => {
  const { root } = project({ 'x.js': '', 'no.mjs': loader("throw new Error('refused')") })
  const requests = [{ specifier: './x.js' }, { specifier: './missing.js' }]
  await assert.rejects(measure(requests, { root, ...brief }), { code: 'ERR_MODULE_NOT_FOUND' })
  const options = { root, allowFailures: true, ...brief }
  assert.equal((await measure(requests, options)).failures, 1)
  await assert.rejects(measure(requests, { ...options, compare: { loaders: ['./no.mjs'] } }), /refused/)
  await assert.rejects(measure(requests, { ...options, loaders: ['./no.mjs'] }), /refused/)
})

test('bad arguments are refused', async () => {
  await assert.rejects(measure([]), /requests must be/)
  await assert.rejects(measure([{ specifier: 'x' }], { time: Number.NaN }), /time must be/)
  await assert.rejects(measure([{ specifier: 'x' }], { rounds: 1.5 }), /rounds must be/)
  await assert.rejects(measure([{ specifier: 'x' }], { shared: {} }), /not 'shared'/)
  assert.throws(() => compareRounds([1], [1, 2]), { code: 'ERR_INVALID_ARG_VALUE' })
})

test('an explanation has each try of a loader that asks twice', async () => {
  const retrying = loader("return parent.resolve(request).catch(() => parent.resolve({ specifier: './x.js' }))")
  const { root, url } = project({ 'a.mjs': retrying, 'x.js': '' })
  const { key, steps } = await explain({ specifier: './missing.js' }, { root, loaders: ['./a.mjs'] })
  assert.equal(key, url('x.js'))
  assert.deepEqual(
    steps.map(({ depth, specifier, asked, body, error }) => [depth, specifier, asked, body ?? error.code]),
    [
      [0, './missing.js', 2, 'passed'],
      [1, './missing.js', 0, 'ERR_MODULE_NOT_FOUND'],
      [1, './x.js', 0, 'own'],
    ],
  )
})
