import type { Command } from 'commander'
import { type ApplicationFlags, addApplicationOptions, executableFlags, parseFolder, withService } from '../options.ts'
import { findApplication, locatePreloads } from '../program.ts'

interface PackFlags extends ApplicationFlags {
  out: string
  executable?: true
}

export function addPackCommand(program: Command): void {
  const command = program
    .command('pack')
    .description("write a bundler's output as one zip archive, or as an executable")
    .argument('<folder>', 'the application', parseFolder)
    .requiredOption('--out <file>', 'the file to write')
    .option('--executable', 'write a program that runs where Node is not installed')
  addApplicationOptions(command).action(packFolder)
}

async function packFolder(folder: string, flags: PackFlags, command: Command): Promise<void> {
  const { out, entry, origin, preload = [] } = flags
  const { pack } = await import('../../pack/index.ts')
  const application = flags.executable && findApplication(folder, flags, command)
  if (!application) {
    if (entry ?? origin ?? preload[0]) {
      command.error('error: --entry, --origin and --preload need --executable. For an archive, give them to run')
    }
    return pack(folder, out)
  }
  const { key, loader } = application
  const { keys, folder: project = process.cwd() } = locatePreloads(preload, application.root)
  const chain = executableFlags([loader], false)
  return withService(chain, project, (service) => pack(folder, out, { key, origin, preload: keys, service }))
}
