import type { Command } from 'commander'
import type { LoaderEntry, ServiceOptions } from '../../index.ts'
import { measure } from '../../measure/index.ts'
import { chainWith, findApplication } from '../application.ts'
import type { BenchFlags } from '../commands/bench.ts'
import { reportFailure } from '../failure.ts'
import { locate } from '../locations.ts'
import { locatePreloads } from '../preloads.ts'
import { serviceOptions } from '../service.ts'
import { packageEntry } from './package-entry.ts'
import { observeProgram } from './program.ts'
import { formatReport } from './report.ts'
import { printable, showProgress, toJson } from './terminal.ts'

export async function bench(given: string | undefined, args: string[], flags: BenchFlags, command: Command) {
  const entry =
    given ??
    packageEntry(flags) ??
    command.error('error: name the program to measure, since no package.json here has "exports" or "main"')
  const application = findApplication(entry, flags, command)
  const preloads = locatePreloads(flags.preload ?? [], application?.root)
  const folder = application ? (!flags.loader && preloads.folder) || process.cwd() : locate(entry).folder
  const optionsFor = (loader: LoaderEntry[] | undefined): ServiceOptions =>
    serviceOptions(
      application ? { ...flags, loader: chainWith(application, loader), packageLoaders: false } : { ...flags, loader },
      folder,
    )
  try {
    showProgress('running the program')
    const { requests, wasCutShort, failure } = observeProgram(entry, args, flags)
    if (failure) {
      showProgress('')
      process.stderr.write(failure.stderr)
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
    reportFailure(error, printable)
  }
}
