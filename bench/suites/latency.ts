// One uncached blocking request to an asynchronous hook on another thread, which answers with a 1 KB body.

import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chart } from '../harness/chart.ts'
import { probe } from '../harness/paths.ts'
import { printFigure, printHeading, printRatio, printTimes } from '../harness/report.ts'
import { interleave, median, type Results } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'
import type { Contender, Order } from '../probes/latency.ts'

interface Entrant {
  contender: Contender
  chainLength?: number
  /** A command that starts Node, such as taskset. */
  launcher?: string[]
}

const peers = ['synckit', 'make-synchronized', 'module.register'] as const

export default async function latency({ quick }: Settings): Promise<void> {
  const rounds = quick ? 2 : 20
  const backToBack = { calls: quick ? 300 : 2000, gap: 0 }
  const spaced = { calls: quick ? 50 : 100, gap: 1 }
  const everyone = (launcher?: string[]): Record<string, Entrant> =>
    Object.fromEntries((['loadline', ...peers] as const).map((contender) => [contender, { contender, launcher }]))

  await withProcesses(everyone(), async (compare) => {
    const busy = await compare(backToBack, rounds)
    printTimes('Blocking resolve, back to back (module.register carries no body)', busy, 'µs')
    printRatio(busy, bestPeer(busy), 'loadline', { atLeast: 10 })
    chart('resolve', busy, bestPeer(busy), 'loadline')

    const relaxed = await compare(spaced, rounds)
    printTimes('Blocking resolve, 1 ms apart', relaxed, 'µs')
    printRatio(relaxed, bestPeer(relaxed), 'loadline')
    chart('spaced', relaxed, bestPeer(relaxed), 'loadline')
  })

  const chains = [1, 2, 4, 8].map((chainLength) => [`chain of ${chainLength}`, { contender: 'loadline', chainLength }])
  await withProcesses(Object.fromEntries(chains), async (compare) => {
    const results = await compare(backToBack, quick ? 1 : 10)
    printTimes('Blocking resolve through loaders that each have a thread, back to back', results, 'µs')
  })

  const launcher = oneCoreLauncher()
  if (!launcher) printHeading('Blocking resolve on one core: skipped, as it needs taskset')
  else {
    await withProcesses(everyone(launcher), async (compare) => {
      const pinned = await compare(backToBack, rounds)
      printTimes('Blocking resolve on one core, back to back', pinned, 'µs')
      printRatio(pinned, 'loadline', bestPeer(pinned), { atMost: 1.25 })
    })
  }

  await withProcesses({ loadline: { contender: 'loadline', chainLength: 2 } }, async (compare) => {
    await compare(backToBack, 1)
    const { loadline = [] } = await compare({ idleFor: quick ? 300 : 1000 }, quick ? 1 : 3)
    printHeading('An idle service with two loaders')
    // Not zero, since the measurement's own timer costs a little.
    printFigure('CPU', median(loadline), '% of a core', { atMost: 0.1 })
  })
}

function bestPeer(results: Results): string {
  const medianOf = (name: string) => median(results[name] ?? [])
  return peers.reduce((best, peer) => (medianOf(peer) < medianOf(best) ? peer : best))
}

/** Pins to the first core that this process may use, which in a container need not be core 0. */
function oneCoreLauncher(): string[] | undefined {
  const { stdout } = spawnSync('taskset', ['-cp', String(process.pid)], { encoding: 'utf8' })
  const core = /: (\d+)/.exec(stdout ?? '')?.[1]
  return core === undefined ? undefined : ['taskset', '-c', core]
}

/** Gives each entrant a process, so that none shares a heap or hooks with another. Only one works at a time. */
async function withProcesses(
  entrants: Record<string, Entrant>,
  work: (compare: (order: Order, rounds: number) => Promise<Results>) => Promise<void>,
): Promise<void> {
  const started = Object.entries(entrants).map(([name, entrant]) => ({ name, ...start(name, entrant) }))
  try {
    await work((order, rounds) =>
      interleave(Object.fromEntries(started.map(({ name, ask }) => [name, () => ask(order)])), rounds),
    )
  } finally {
    for (const { stop } of started) stop()
  }
}

function start(name: string, { contender, chainLength = 1, launcher = [] }: Entrant) {
  const [command = '', ...args] = [...launcher, process.execPath, probe('latency'), contender, String(chainLength)]
  const child = spawn(command, args, { stdio: ['ignore', 'inherit', 'inherit', 'ipc'], timeout: 600_000 })
  const ended = new AbortController()
  child.on('exit', (status, signal) => ended.abort(new Error(`${name} ended with ${signal ?? `status ${status}`}`)))
  return {
    async ask(order: Order): Promise<number[]> {
      ended.signal.throwIfAborted()
      child.send(order)
      const [samples] = await once(child, 'message', { signal: ended.signal })
      return samples as number[]
    },
    stop: () => child.kill(),
  }
}
