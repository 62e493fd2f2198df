import type { Command } from 'commander'
import { measuring } from '../bundles.ts'
import { folderKey, isRelative, locate } from '../locations.ts'
import { addSharedOptions, type SharedFlags, serviceOptions, withService } from '../service.ts'

interface ResolveFlags extends SharedFlags {
  from?: string
  json?: boolean
  explain?: boolean
}

export function addResolveCommand(program: Command): void {
  addSharedOptions(program.command('resolve'))
    .description('print the key that a specifier resolves to')
    .argument('<specifier>', 'as it would be written in an import')
    .option('--from <referrer>', 'the importing module: a path or a key (default: none, as for an entry point)')
    .option('--json', 'print an object with the key and the type')
    .option('--explain', 'print what each loader was asked and what it answered')
    .action(printResolution)
}

function printResolution(specifier: string, flags: ResolveFlags): Promise<void> {
  const from = flags.from === undefined ? undefined : locate(flags.from)
  // The service resolves an entry point against the root, but a path in a command means the working folder.
  const entry = !from && isRelative(specifier) ? locate(new URL(specifier, folderKey(process.cwd())).href) : undefined
  const platform = flags.engine === 'node' ? ('node' as const) : undefined
  const request = { referrer: from?.key ?? null, specifier: entry?.key ?? specifier, platform }
  const folder = (from ?? entry)?.folder ?? process.cwd()
  if (flags.explain) return measuring().printExplanation(request, serviceOptions(flags, folder), flags.json)
  return withService(flags, folder, (service) => {
    const { key, type } = service.resolveSync(request, { body: false })
    console.log(flags.json ? JSON.stringify({ key, type }) : key)
  })
}
