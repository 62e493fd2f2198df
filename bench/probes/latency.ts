// One contender of the latency suite, alone in this process: node latency.js <contender> <loaders>
import assert from 'node:assert/strict'
import { register } from 'node:module'
import { setTimeout as delay } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { fixture, repository } from '../harness/paths.ts'
import { sample } from '../harness/sampling.ts'

/** What the suite may ask for. The reply is a list of samples. */
export type Order = { calls: number; gap: number } | { idleFor: number }
export type Contender = keyof typeof contenders

type Resolve = (specifier: string) => { key: string; body?: string | Uint8Array | undefined }

const referrer = 'file:///app.js'
const fixtureUrl = (name: string): URL => pathToFileURL(fixture(`latency/${name}`))

const contenders = {
  async loadline(chainLength: number): Promise<Resolve> {
    const { createLoaderService } = await import('loadline')
    const loaders = [...Array<URL>(chainLength - 1).fill(fixtureUrl('forward.js')), fixtureUrl('loader.js')]
    const service = createLoaderService({ root: repository, loaders, prefetch: false })
    return (specifier) => service.resolveSync({ referrer, specifier })
  },
  async synckit(): Promise<Resolve> {
    const { createSyncFn } = await import('synckit')
    const call = createSyncFn(fixture('latency/synckit.js'))
    return (specifier) => call({ referrer, specifier }) as ReturnType<Resolve>
  },
  async 'make-synchronized'(): Promise<Resolve> {
    const { makeDefaultExportSynchronized } = await import('make-synchronized')
    const call = makeDefaultExportSynchronized(fixtureUrl('answer.js')) as (request: object) => ReturnType<Resolve>
    return (specifier) => call({ referrer, specifier })
  },
  // import.meta.resolve, its only blocking call, carries no body. That is in this peer's favour.
  async 'module.register'(): Promise<Resolve> {
    register(fixtureUrl('hooks.js'))
    return (specifier) => ({ key: import.meta.resolve(specifier) })
  },
}

const { body: expectedBody } = (await import(fixtureUrl('answer.js').href)) as { body: string }
const expectedBytes = Buffer.from(expectedBody)
const contender = process.argv[2] as Contender
const resolve = await contenders[contender](Number(process.argv[3]))
const sleeper = new Int32Array(new SharedArrayBuffer(4))
let serial = 0

function timeCalls(calls: number, gap: number): number[] {
  let specifier = ''
  let answer: ReturnType<Resolve>
  const call = () => {
    answer = resolve(specifier)
  }
  return sample(call, calls, {
    beforeEach() {
      specifier = `bench:${++serial}`
      if (gap > 0) Atomics.wait(sleeper, 0, 0, gap)
    },
    afterEach() {
      const { key, body } = answer
      assert.equal(key, `${specifier}.js`)
      if (contender === 'module.register') return
      assert.ok(body instanceof Uint8Array ? expectedBytes.equals(body) : body === expectedBody)
    },
  })
}

/** The CPU time of all threads, in percent of one core. */
async function measureIdle(duration: number): Promise<number[]> {
  // Lets the compiler and the garbage collector finish what the calls left them.
  await delay(duration / 2)
  const before = process.cpuUsage()
  await delay(duration)
  const { user, system } = process.cpuUsage(before)
  return [((user + system) / 1000 / duration) * 100]
}

process.on('message', async (order: Order) => {
  process.send?.('idleFor' in order ? await measureIdle(order.idleFor) : timeCalls(order.calls, order.gap))
})
process.on('disconnect', () => process.exit())
