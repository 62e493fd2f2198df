import type { Command } from 'commander'
import type { LoaderEntry, ServiceOptions } from '../../index.ts'
import { measure } from '../../measure/index.ts'
import type { BenchFlags } from '../commands/bench.ts'
import { reportFailure } from '../failure.ts'
import { printableLines } from '../printable.ts'
import { planProgram } from '../program-plan.ts'
import { serviceOptions } from '../service.ts'
import { packageEntry } from './package-entry.ts'
import { observeProgram } from './program.ts'
import { formatReport } from './report.ts'
import { showProgress, toJson } from './terminal.ts'

export async function bench(
  given: string | undefined,
  args: string[],
  flags: BenchFlags,
  command: Command,
): Promise<void> {
  const entry =
    given ??
    packageEntry(flags) ??
    command.error('error: name the program to measure, since no package.json here has "exports" or "main"')
  const { folder } = planProgram(entry, flags, command).location
  const optionsFor = (loader: LoaderEntry[] | undefined): ServiceOptions =>
    serviceOptions(planProgram(entry, { ...flags, loader }, command).flags, folder)
  try {
    showProgress('running the program')
    const { requests, wasCutShort, failure } = observeProgram(entry, args, flags)
    if (failure) {
      showProgress('')
      process.stderr.write(printableLines(failure.stderr))
      process.exitCode = failure.status
      return
    }
    const report = await measure(requests, {
      ...optionsFor(flags.loader),
      compare: flags.compare && optionsFor(flags.compare),
      time: flags.time,
      rounds: flags.rounds,
      // The program has lived with them.
      allowFailures: true,
      onProgress: showProgress,
    })
    showProgress('')
    console.log(flags.json ? toJson({ ...report, wasCutShort }) : formatReport(report, wasCutShort))
  } catch (error) {
    showProgress('')
    reportFailure(error)
  }
}
