// What pools gain and what groups cost.

import assert from 'node:assert/strict'
import { pathToFileURL } from 'node:url'
import { createLoaderService, type LoaderEntry } from 'loadline'
import { babelEntry, babelProgram } from '../harness/babel.ts'
import { cli, fixture, repository } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave, sample } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

export default async function layouts({ quick }: Settings): Promise<void> {
  await pools(quick)
  await groups(quick)
  await babel(quick)
}

async function pools(quick: boolean): Promise<void> {
  const loadGraph = (size: number) => async (): Promise<number[]> => {
    const loaders = [{ use: fixture('layouts/busy.js'), pool: { min: size, max: size } }]
    const service = createLoaderService({ root: repository, loaders })
    service.resolveSync({ specifier: 'started' })
    const samples = sample(() => {
      const { key: referrer } = service.resolveSync({ specifier: 'main' })
      for (let i = 0; i < 200; i++) assert.ok(service.resolveSync({ referrer, specifier: `${i}` }).body?.length)
    }, 1)
    await service.close()
    return samples
  }
  const results = await interleave({ 'one instance': loadGraph(1), 'pool of two': loadGraph(2) }, quick ? 1 : 5)
  printTimes('200 modules through a CPU-bound loader', results, 'ms')
  printRatio(results, 'one instance', 'pool of two', { atLeast: 1.6 })
}

async function groups(quick: boolean): Promise<void> {
  const [forward, answer] = [fixture('latency/forward.js'), fixture('latency/loader.js')]
  const start = (entry: LoaderEntry) => createLoaderService({ root: repository, loaders: [entry], prefetch: false })
  const services = {
    'one loader': start(answer),
    'group of eight': start({ group: [...Array(7).fill(forward), answer] }),
  }
  let serial = 0
  const calls = (name: keyof typeof services) => () =>
    sample(() => services[name].resolveSync({ specifier: `bench:${++serial}` }), 2000)
  const results = await interleave(
    { 'one loader': calls('one loader'), 'group of eight': calls('group of eight') },
    quick ? 2 : 20,
  )
  await Promise.all(Object.values(services).map((service) => service.close()))
  printTimes('Blocking resolve through a group', results, 'µs')
  printRatio(results, 'group of eight', 'one loader', { atMost: 2 })
}

async function babel(quick: boolean): Promise<void> {
  const program = babelProgram
  const expected = outputOf([program])
  const loadline = (layout: object) => {
    const entry = JSON.stringify({ ...babelEntry, ...layout })
    return wholeProcess([cli, 'run', program, '--engine', 'node', '--loader', entry], expected)
  }
  const hooks = pathToFileURL(fixture('layouts/register-babel.js')).href
  const results = await interleave(
    {
      'one instance': loadline({}),
      'pool of two': loadline({ pool: { min: 2, max: 2 } }),
      'module.register': wholeProcess(['--no-deprecation', '--import', hooks, program], expected),
    },
    quick ? 1 : 3,
  )
  printTimes("Babel (preset-env) on three's source tree, as a whole process on Node", results, 'ms')
  printRatio(results, 'one instance', 'pool of two')
  printRatio(results, 'module.register', 'pool of two')
}
