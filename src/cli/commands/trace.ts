import type { Command } from 'commander'
import { tracing } from '../bundles.ts'
import { exitStatus } from '../failure.ts'
import { printable } from '../printable.ts'
import { addProgramOptions, type RunFlags, startProgram } from './run.ts'

interface TraceFlags extends RunFlags {
  out: string
}

export function addTraceCommand(program: Command): void {
  addProgramOptions(program.command('trace'))
    .description('run a program, and write where its loading time went')
    .requiredOption('--out <file>', 'a page (.html), or a trace for Perfetto and DevTools (.json)')
    .action(traceProgram)
}

function traceProgram(entry: string, args: string[], flags: TraceFlags, command: Command): Promise<void> {
  const { TraceFile } = tracing()
  const file = new TraceFile(flags.out)
  const objection = file.objection()
  if (objection) command.error(`error: --out ${objection}`)
  const onEvents: RunFlags['onEvents'] = (events, root) => {
    try {
      console.error(file.write(events, { entry, engine: flags.engine, root }))
    } catch (error) {
      console.error(printable(`error: cannot write ${flags.out}: ${(error as Error).message}`))
      process.exitCode = exitStatus.failed
    }
  }
  return startProgram(entry, args, { ...flags, trace: true, onEvents }, command)
}
