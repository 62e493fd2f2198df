// What loadline costs a program that hardly needs it.
import { cli, fixture, probe } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printFigure, printHeading, printRatio, printTimes } from '../harness/report.ts'
import { interleave, median } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

export default async function startup({ quick }: Settings): Promise<void> {
  const program = fixture('programs/one-line.js')
  const whatNodePrints = outputOf([program])
  const times = await interleave(
    {
      loadline: wholeProcess([cli, 'run', program], whatNodePrints),
      'bare quickjs-emscripten': wholeProcess([fixture('programs/bare.cjs'), program], whatNodePrints),
    },
    quick ? 3 : 41,
  )
  printTimes('A one-line program, as a whole process', times, 'ms')
  printRatio(times, 'loadline', 'bare quickjs-emscripten', { atMost: 1.5 })

  const { added } = await interleave({ added: () => [Number(outputOf([probe('memory')]))] }, quick ? 1 : 7)
  printHeading('A service with one loader, after its first answer')
  printFigure('resident memory added', median(added) / 1e6, ' MB', { atMost: 30 })
}
