import { type Command, InvalidArgumentError } from 'commander'
import type { LoaderEntry } from '../../index.ts'
import { type ApplicationFlags, addApplicationOptions } from '../application.ts'
import { measuring } from '../bundles.ts'
import { addSharedOptions, type SharedFlags } from '../service.ts'
import { collectLoader, parseMilliseconds } from '../values.ts'

export interface BenchFlags extends SharedFlags, ApplicationFlags {
  compare?: LoaderEntry[]
  time?: number
  rounds?: number
  runFor: number
  json?: boolean
}

export function addBenchCommand(program: Command): void {
  const bench = program.command('bench')
  addApplicationOptions(addSharedOptions(bench))
    .description('run a program once, then measure the chain on the requests that it made')
    .argument('[entry]', 'as for run (default: the exports or main of package.json)')
    .argument('[arguments...]', 'for the program; put -- before any that starts with a dash')
    .option(
      '--compare <entry>',
      'a loader of a second chain to measure; repeat for more',
      collectLoader.bind(undefined, bench),
    )
    .option('--time <ms>', 'roughly how long to measure (default: 3000)', parseMilliseconds)
    .option('--rounds <count>', 'how often to start each chain (default: up to 10)', parseRounds)
    .option('--run-for <ms>', 'end the program after this long', parseMilliseconds, 5000)
    .option('--json', 'print an object with every figure')
    .action((entry: string | undefined, args: string[], flags: BenchFlags, command: Command) =>
      measuring().bench(entry, args, flags, command),
    )
}

function parseRounds(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Expected a whole number from 1 to 9999.')
}
