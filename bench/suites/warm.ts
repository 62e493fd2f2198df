// What a warm start costs for each module as programs grow, and what a small program pays for its large neighbours.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Program, writeTree } from '../harness/graphs.ts'
import { cli } from '../harness/paths.ts'
import { printFigure, printHeading, printRatio, printTimes } from '../harness/report.ts'
import { interleave, median } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'
import { hasProgram, leastUsage } from '../harness/usage.ts'

const engines = {
  Node: [process.execPath, '--import', import.meta.resolve('loadline/register')],
  'the sandbox': [process.execPath, cli, 'run'],
}

export default async function warm({ quick }: Settings): Promise<void> {
  if (!['time', 'timeout'].every(hasProgram)) return printHeading('The warm suite needs GNU time and timeout.')
  const folder = mkdtempSync(join(tmpdir(), 'loadline-warm-'))
  try {
    const sizes = quick ? ([1, 100, 1000] as const) : ([1, 1000, 10_000] as const)
    const [one, some, many] = sizes.map((modules) => writeTree(join(folder, `${modules}`), { modules, fanOut: 8 }))
    // A module just above the leaves imports eight of them, and the one that all share.
    const index = sizes[2] / 10
    const entry = join(folder, `${sizes[2]}/part-${Math.floor(index / 100)}/module-${index}.js`)
    for (const [name, command] of Object.entries(engines)) {
      const peaks = new Map<Program, number>()
      const contender = (program: Program, cache = 'shared') => {
        const env = { ...process.env, XDG_CACHE_HOME: join(folder, `cache-${cache}`) }
        const run = (): number[] => {
          const { warm: usage } = leastUsage({ warm: [...command, program.entry] }, program.prints, 1, env)
          peaks.set(program, usage?.peakMegabytes as number)
          return [usage?.milliseconds as number]
        }
        // V8's code is kept from the second run on.
        run()
        return run
      }
      const programs = { one, some, many } as Record<'one' | 'some' | 'many', Program>
      const results = await interleave(
        {
          one: contender(programs.one),
          some: contender(programs.some),
          many: contender(programs.many),
          'ten, beside the rest': contender({ entry, prints: '' }),
          'ten, alone in the cache': contender({ entry, prints: '' }, 'alone'),
        },
        quick ? 1 : 5,
      )
      printTimes(`${sizes.join(', ')} modules on ${name}, and ten of the last, with a warm cache`, results, 'ms')
      const figures = {
        time: (size: keyof typeof programs) => median(results[size]),
        memory: (size: keyof typeof programs) => peaks.get(programs[size]) as number,
      }
      for (const [label, of] of Object.entries(figures)) {
        const ratio = (of('many') - of('one')) / (of('some') - of('one')) / 10
        printFigure(`The ${label} for each module, among ten times as many`, ratio, '×', { atMost: 1 })
      }
      printRatio(results, 'ten, beside the rest', 'ten, alone in the cache')
    }
  } finally {
    rmSync(folder, { recursive: true })
  }
}
