// Thousands of guests on one service under a memory cap, with wasteful and runaway ones among them.
import { execFileSync } from 'node:child_process'
import { probe } from '../harness/paths.ts'
import { printFigure, printHeading } from '../harness/report.ts'
import type { Settings } from '../harness/suite.ts'
import type { GuestFigures } from '../probes/guests.ts'

const capMegabytes = 1024

function soak(way: string, count: number): void {
  const args = ['--expose-gc', probe('guests'), String(count), String(capMegabytes), way]
  // The deadline turns a hang into a failure.
  const output = execFileSync(process.execPath, args, { encoding: 'utf8', timeout: 1_800_000, killSignal: 'SIGKILL' })
  const { succeeded, stopped, restarts, peak, stretches } = JSON.parse(output) as GuestFigures

  printHeading(`Soak: ${count} guests on one service, as ${way}, each checked against what it should give`)
  console.table(stretches)
  console.log(`  Well-behaved guests, which all succeeded: ${succeeded}`)
  console.log(`  Wasteful and runaway guests, which all were stopped: ${stopped}`)
  printFigure('Restarts of the chain', restarts, '', { atMost: 0 })
  printFigure('Peak of the process', peak, ' MB', { atMost: capMegabytes })
  const lowest = (part: typeof stretches): number => Math.min(...part.map(({ settled }) => settled))
  const growth = lowest(stretches.slice(-3)) - lowest(stretches.slice(3, 6))
  printFigure('Growth of its low mark, from the middle to the end', growth, ' MB', { atMost: 30 })
}

export default async function guests({ quick }: Settings): Promise<void> {
  for (const way of ['runs', 'sandboxes', 'forks', 'pools']) soak(way, quick ? 200 : 5000)
}
