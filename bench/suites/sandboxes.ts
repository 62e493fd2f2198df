// Calls to a plugin that imports zod and lodash-es: on a fresh state, on a live one, with many rows, and through a pool.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer, get } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { createSandbox, createSandboxPool, type Sandbox, type SandboxPool } from 'loadline/quickjs'
import { repository } from '../harness/paths.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { datedRows, rows } from '../harness/rows.ts'
import { interleave, type Results } from '../harness/sampling.ts'
import { type Call, type Peer, plugin, startPeers, timeLimit } from '../harness/sandbox-peers.ts'
import type { Settings } from '../harness/suite.ts'

const order = { id: 7, lines: [{ price: 2.5, count: 4 }] }
const total = { id: 7, total: 10 }
const options = { root: repository, timeLimit }

/** A sample is the mean of as many calls as fit into `milliseconds`. What gives no promise is not awaited. */
function compare(calls: Record<string, () => unknown>, expected: unknown, milliseconds: number, rounds: number) {
  const timed = (call: () => unknown) => async (): Promise<number[]> => {
    const start = performance.now()
    let [count, time] = [0, 0]
    let result: unknown
    for (; count === 0 || time < milliseconds; time = performance.now() - start) {
      // Reading the clock would be a large part of a short call.
      for (const end = count + Math.min(count + 1, 100); count < end; count++) {
        result = call()
        if (result instanceof Promise) result = await result
      }
    }
    if (expected !== undefined) assert.deepEqual(result, expected)
    return [time / count]
  }
  return interleave(Object.fromEntries(Object.entries(calls).map(([name, call]) => [name, timed(call)])), rounds)
}

function callsOf(
  peers: Record<string, Peer>,
  way: keyof Peer,
  ...args: Parameters<Call>
): Record<string, () => unknown> {
  return Object.fromEntries(
    Object.entries(peers).flatMap(([name, { [way]: call }]) => (call ? [[name, () => call(...args)]] : [])),
  )
}

function ours(origin: Sandbox, live: Sandbox): Peer {
  return {
    async fresh(name, args) {
      const copy = await origin.fork()
      const result = await copy.call(name, args)
      await copy.close()
      return result
    },
    live: (name, args) => live.call(name, args, { timeLimit }),
  }
}

async function oneThread(rounds: number): Promise<void> {
  const [origin, live] = [await createSandbox(plugin, options), await createSandbox(plugin, options)]
  const peers: Record<string, Peer> = { loadline: ours(origin, live), ...(await startPeers()) }

  const fresh = await compare(callsOf(peers, 'fresh', 'handle', [order]), total, 60, rounds)
  printTimes('A fresh state, one call, and its end', fresh, 'ms')
  printRatio(fresh, 'loadline', 'quickjs-wasi', { atMost: 0.5 })

  for (const [title, name, args, expected] of [
    ['checks an order', 'handle', [order], total],
    ['returns a small object', 'echo', [order], order],
    ['returns its text', 'echo', ['some text'], 'some text'],
    ['adds two numbers', 'add', [1, 2], 3],
  ] as const) {
    const results = await compare(callsOf(peers, 'live', name, [...args]), expected, 40, rounds)
    printTimes(`A call on a live sandbox that ${title}`, results, 'µs')
    printRatio(results, 'loadline', 'quickjs-emscripten', { atMost: 2 })
  }

  const { '@sebastianwessel/quickjs': _, ...copying } = peers
  const routes = {
    ...callsOf(copying, 'live', 'echo', [rows]),
    'loadline, JSON text': async () => JSON.parse(await live.call('echoText', [JSON.stringify(rows)])),
  }
  const many = await compare(routes, rows, 0, rounds)
  const dated = await compare(
    { 'loadline, with a Date each': () => live.call('echo', [datedRows]) },
    datedRows,
    0,
    rounds,
  )
  printTimes('20,000 rows in and out', { ...many, ...dated }, 'ms')
  printRatio(many, 'loadline', 'loadline, JSON text', { atMost: 1.3 })
  await Promise.all([origin.close(), live.close()])
}

/** Another tenant's guest spins during each batch, until its client goes away. */
async function behindHttp(rounds: number): Promise<Results<'one thread' | 'two threads'>> {
  const pools: Record<string, SandboxPool> = {}
  for (const [name, count] of Object.entries({ one: 1, two: 2, other: 1 })) {
    pools[name] = await createSandboxPool(plugin, { ...options, threads: { min: count, max: count } })
  }
  const server = createServer(async ({ url = '' }, response) => {
    const [, tenant = '', name = ''] = url.split('/')
    const controller = new AbortController()
    response.on('close', () => controller.abort())
    response.end(String(await pools[tenant]?.call(name, [30_000], { signal: controller.signal }).catch(String)))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address() as AddressInfo
  const request = async (path: string, signal?: AbortSignal): Promise<string> =>
    text((await once(get({ host: '127.0.0.1', port, path, signal }), 'response'))[0])

  const batch = (tenant: string) => async (): Promise<number[]> => {
    const start = performance.now()
    const spinning = assert.rejects(request('/other/spin', AbortSignal.timeout(100)), { name: 'AbortError' })
    let left = 48
    const client = async (): Promise<void> => {
      while (left-- > 0) assert.equal(await request(`/${tenant}/countPrimes`), '3245')
    }
    await Promise.all([spinning, ...Array.from({ length: 8 }, client)])
    const time = performance.now() - start
    // Its one thread is free again.
    assert.equal(await request('/other/echo', AbortSignal.timeout(2000)), '30000')
    return [time]
  }
  const results = await interleave({ 'one thread': batch('one'), 'two threads': batch('two') }, rounds)
  server.close().closeAllConnections()
  await Promise.all(Object.values(pools).map((pool) => pool.close()))
  return results
}

export default async function sandboxes({ quick }: Settings): Promise<void> {
  await oneThread(quick ? 1 : 9)
  const results = await behindHttp(quick ? 1 : 5)
  printTimes('48 CPU-bound requests from 8 clients, while another tenant spins for 100 ms', results, 'ms')
  printRatio(results, 'one thread', 'two threads', { atLeast: 1.6 })
}
