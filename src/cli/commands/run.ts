import type { Command } from 'commander'
import type { RunOptions } from '../../hosts/quickjs/index.ts'
import type { TraceEvent } from '../../index.ts'
import { deferringOptimisation } from '../optimisation.ts'
import {
  type ApplicationFlags,
  addApplicationOptions,
  addSharedOptions,
  parseMilliseconds,
  type SharedFlags,
  serviceOptions,
  sizeParser,
  withService,
} from '../options.ts'
import { type Location, planProgram } from '../program.ts'

export interface RunFlags extends SharedFlags, ApplicationFlags {
  memoryLimit?: number
  stackSize?: number
  timeLimit?: number
  watch?: boolean
  /** With `trace`, called when the program has ended, however it did. */
  onEvents?(events: TraceEvent[], root: string): void
  /** Called before that, if the sandbox's program failed. */
  onFailure?(error: unknown): void
  /** Called when the sandbox's program ends, before the time that it takes to collect the events. */
  onEnd?(): void
}

export function addRunCommand(program: Command): void {
  addProgramOptions(program.command('run'))
    .description('run a program in a QuickJS sandbox, or in Node with --engine node')
    .option('--watch', 'run again whenever a module or a side file changes')
    .action(startProgram)
}

export function addProgramOptions(command: Command): Command {
  return addApplicationOptions(addSharedOptions(command))
    .argument('<entry>', "the program's first module (a path or a key), or an application's folder, archive or server")
    .argument('[arguments...]', 'for the program; put -- before any that starts with a dash')
    .option('--memory-limit <size>', "the program's memory (default: 512mb)", sizeParser('16mb', '2gb'))
    .option('--stack-size <size>', "the program's stack (default: 256kb)", sizeParser('32kb', '4mb'))
    .option('--time-limit <ms>', "the program's running time, waiting included (default: no limit)", parseMilliseconds)
}

export function startProgram(entry: string, args: string[], given: RunFlags, command: Command): Promise<void> {
  const { application, preloads, location, flags } = planProgram(entry, given, command)
  if (flags.engine === 'node') return runInNode(location, args, flags, command)
  return runProgram(location, flags, { args, preload: preloads.keys, application: application?.root })
}

async function runInNode({ key, folder }: Location, args: string[], flags: RunFlags, command: Command): Promise<void> {
  if (flags.memoryLimit ?? flags.stackSize ?? flags.timeLimit) {
    command.error('error: --memory-limit, --stack-size and --time-limit are for the sandbox, and Node has none')
  }
  if (flags.preload) command.error('error: --preload is for the sandbox. With Node, use NODE_OPTIONS=--import')
  if (flags.watch) command.error('error: --watch is for the sandbox. With Node, use loadline node --watch')
  const { runMain } = await import('../../hosts/node/index.ts')
  const { passToChildren } = await import('../../hosts/node/command.ts')
  const options = serviceOptions(flags, folder)
  const { onEvents } = flags
  runMain(key, args, options, onEvents && ((events) => onEvents(events, String(options.root))))
  passToChildren({ ...options, loaders: flags.loader, rootPackage: options.root, trace: undefined })
}

export async function runProgram({ key, folder }: Location, flags: RunFlags, options: RunOptions): Promise<void> {
  const { memoryLimit, stackSize, timeLimit } = flags
  const engine = flags.engine === 'node' ? undefined : flags.engine
  const settings = { ...options, engine, memoryLimit, stackSize, timeLimit }
  if (flags.watch) {
    const { watchProgram } = await import('../../watch/index.ts')
    return watchProgram(serviceOptions(flags, folder), { key, options: settings })
  }
  return withService(flags, folder, async (service) => {
    // Loaded only now, while the loader thread boots.
    const { run } = await import('../../hosts/quickjs/index.ts')
    try {
      process.exitCode = (
        await run(key, { ...settings, service: deferringOptimisation(service), blocking: true })
      ).exitCode
    } catch (error) {
      flags.onFailure?.(error)
      throw error
    } finally {
      flags.onEnd?.()
      flags.onEvents?.(service.takeEvents(), String(service.options.root))
    }
  })
}
