import type { Command } from 'commander'
import { parseFolder } from '../values.ts'

interface PackFlags {
  out: string
}

// In a constant, so that the bundler leaves the `require` alone.
const bundle = './pack.cjs'

export function addPackCommand(program: Command): void {
  program
    .command('pack')
    .description("write a bundler's output as one zip archive, or as an executable")
    .argument('<folder>', 'the application', parseFolder)
    .requiredOption('--out <file>', 'the file to write')
    .action((folder: string, flags: PackFlags) => {
      const { pack } = require(bundle) as typeof import('../../pack/index.ts')
      return pack(folder, flags.out)
    })
}
