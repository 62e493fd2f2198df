// A million requests, blocking and not, while two loaders are killed and stalled at random.
import { execFileSync } from 'node:child_process'
import { probe } from '../harness/paths.ts'
import { printFigure, printHeading } from '../harness/report.ts'
import type { Settings } from '../harness/suite.ts'
import type { SoakFigures } from '../probes/soak.ts'

export default async function soak({ quick }: Settings): Promise<void> {
  const [requests, services] = quick ? [50_000, 20] : [1_000_000, 200]
  const args = ['--expose-gc', probe('soak'), String(requests), String(services)]
  // The deadline turns a hang into a failure.
  const output = execFileSync(process.execPath, args, { encoding: 'utf8', timeout: 900_000, killSignal: 'SIGKILL' })
  const figures = JSON.parse(output) as SoakFigures
  const [first, second] = figures.bytesPerAnswer

  printHeading(`Soak: ${requests} answers and ${requests / 5} refusals, each checked against its request`)
  printFigure('Deaths and stalls', figures.faults, '')
  printFigure('Restarts', figures.restarts, '')
  printFigure('Module map, for each answer', second, ' bytes')
  printFigure('The same, second half over first', second / first, '×', { atMost: 1.1 })
  printFigure('Process growth over the second half of the refusals', figures.failureGrowth, ' MB', { atMost: 10 })
  printHeading(`${services} services, each created, used and closed`)
  printFigure('Process growth over the second half', figures.serviceGrowth, ' MB', { atMost: 10 })
  printFigure('Handles left', figures.handles, '', { atMost: 0 })
}
