import type { Command } from 'commander'
import { locate } from '../locations.ts'
import { addSharedOptions, type SharedFlags, serviceOptions, withService } from '../service.ts'
import { deferringOptimisation, precompileEngine } from '../v8-tuning.ts'
import { parseMilliseconds, sizeParser } from '../values.ts'

interface RunFlags extends SharedFlags {
  memoryLimit?: number
  stackSize?: number
  timeLimit?: number
}

export function addRunCommand(program: Command): void {
  addSharedOptions(program.command('run'))
    .description('run a program in a QuickJS sandbox, or in Node with --engine node')
    .argument('<entry>', "the program's first module: a path or a key")
    .argument('[arguments...]', 'for the program; put -- before any that starts with a dash')
    .option('--memory-limit <size>', "the program's memory (default: 512mb)", sizeParser('16mb', '2gb'))
    .option('--stack-size <size>', "the program's stack (default: 256kb)", sizeParser('32kb', '4mb'))
    .option('--time-limit <ms>', "the program's running time, waiting included (default: no limit)", parseMilliseconds)
    .action((entry: string, args: string[], flags: RunFlags, command: Command) =>
      flags.engine === 'node' ? runInNode(entry, args, flags, command) : runProgram(entry, args, flags),
    )
}

async function runInNode(entry: string, args: string[], flags: RunFlags, command: Command): Promise<void> {
  if (flags.memoryLimit ?? flags.stackSize ?? flags.timeLimit) {
    command.error('error: --memory-limit, --stack-size and --time-limit are for the sandbox, and Node has none')
  }
  const { key, folder } = locate(entry)
  const { runMain } = await import('../../hosts/node/index.ts')
  runMain(key, args, serviceOptions(flags, folder))
}

function runProgram(entry: string, args: string[], flags: RunFlags): Promise<void> {
  const { key, folder } = locate(entry)
  const { memoryLimit, stackSize, timeLimit } = flags
  return withService(flags, folder, async (service) => {
    precompileEngine()
    // Loaded only now, while the loader thread boots.
    const { run } = await import('../../hosts/quickjs/index.ts')
    const { exitCode } = await run(key, {
      service: deferringOptimisation(service),
      args,
      memoryLimit,
      stackSize,
      timeLimit,
    })
    process.exitCode = exitCode
  })
}
