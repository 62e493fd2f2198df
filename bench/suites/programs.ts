// A program that imports lodash-es, date-fns and d3, timed as a whole process.
import { chart } from '../harness/chart.ts'
import { cli, fixture } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

export default async function programs({ quick }: Settings): Promise<void> {
  const program = fixture('programs/libraries.js')
  const whatNodePrints = outputOf([program])
  const loadline = (...flags: string[]) => wholeProcess([cli, 'run', program, ...flags], whatNodePrints)
  const peer = (file: string) => wholeProcess([fixture(`programs/${file}`), program], whatNodePrints)

  const plain = await interleave(
    {
      loadline: loadline(),
      'Asyncify build, async loader': peer('asyncify.cjs'),
      'sync build, same-thread loader': peer('same-thread.cjs'),
    },
    quick ? 1 : 25,
  )
  printTimes('A program that imports lodash-es, date-fns and d3, as a whole process', plain, 'ms')
  printRatio(plain, 'Asyncify build, async loader', 'loadline', { atLeast: 2 })
  printRatio(plain, 'sync build, same-thread loader', 'loadline')
  chart('asyncify', plain, 'Asyncify build, async loader', 'loadline')
  chart('sameThread', plain, 'sync build, same-thread loader', 'loadline')

  const slowLoader = ['--loader', fixture('programs/slow-loader.js')]
  const slow = await interleave(
    { prefetch: loadline(...slowLoader), 'no prefetch': loadline(...slowLoader, '--no-prefetch') },
    quick ? 1 : 3,
  )
  printTimes('The same, through a loader that waits 5 ms for each module', slow, 'ms')
  printRatio(slow, 'no prefetch', 'prefetch', { atLeast: 10 })
}
