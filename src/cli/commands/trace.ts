import type { Command } from 'commander'
import type { TraceEvent } from '../../index.ts'
import { describeFailure, exitStatus } from '../failure.ts'
import { printable } from '../terminal.ts'
import { addProgramOptions, type RunFlags, startProgram } from './run.ts'

export function addTraceCommand(program: Command): void {
  addProgramOptions(program.command('trace'))
    .description('run a program, and write where its loading time went')
    .requiredOption('--out <file>', 'a page (.html), or a trace for Perfetto and DevTools (.json)')
    .action(traceProgram)
}

async function traceProgram(
  entry: string,
  args: string[],
  flags: RunFlags & { out: string },
  command: Command,
): Promise<void> {
  const { objectionTo, startTrace } = await import('../../trace/index.ts')
  const objection = objectionTo(flags.out)
  if (objection) command.error(`error: --out ${objection}`)
  const { stop, write } = startTrace(flags.out)
  let failure = ''

  function onFailure(error: unknown): void {
    failure ||= quotedSource(error) + describeFailure(error)
    process.exitCode = exitStatus.failed
  }

  function onEvents(events: TraceEvent[], root: string): void {
    try {
      console.error(
        write(events, { entry, engine: flags.engine, root, status: Number(process.exitCode ?? 0), failure }),
      )
    } catch (error) {
      console.error(printable(`error: cannot write ${flags.out}: ${(error as Error).message}`))
      process.exitCode = exitStatus.failed
    }
  }

  if (flags.engine === 'node') process.once('exit', stop)
  const ending = flags.engine === 'node' ? endingOnNode(onFailure, onEvents) : { onFailure, onEnd: stop, onEvents }
  await startProgram(entry, args, { ...flags, trace: true, ...ending }, command).catch((error: unknown) => {
    onFailure(error)
    throw error
  })
}

/** Node puts the file and the line of some errors above their stack. */
function quotedSource(error: unknown): string {
  const { stack, name } = Object(error)
  const text = String(stack)
  return text.startsWith(name) ? '' : text.slice(0, text.indexOf(`\n${name}`) + 1)
}

/** A Node program has the process to itself, so its failure is an uncaught exception. */
function endingOnNode(onFailure: (error: unknown) => void, onEvents: NonNullable<RunFlags['onEvents']>) {
  let finish: (() => void) | undefined
  process.on('uncaughtExceptionMonitor', (error) => {
    const isHandled = process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback()
    if (!isHandled) onFailure(error)
  })
  // The status is final only after the last `exit` listener, or in one that exits, and ours is the first.
  const { emit, exit } = process
  process.emit = function (this: unknown, ...args: unknown[]) {
    try {
      return Reflect.apply(emit, this, args)
    } finally {
      if (args[0] === 'exit') finish?.()
    }
  }
  process.exit = (...args) => {
    if (finish) process.exitCode = args[0] ?? process.exitCode
    finish?.()
    return exit(...args)
  }
  return {
    onEvents(events: TraceEvent[], root: string): void {
      finish = () => onEvents(events, root)
    },
  }
}
