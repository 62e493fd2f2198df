import type { Command } from 'commander'
import { type ChainMember, describeChain, environmentLoaders } from '../../index.ts'
import { installedPackageOf } from '../../loader/index.ts'
import {
  addApplicationOptions,
  addSharedOptions,
  isRelative,
  loaderCollector,
  parseMilliseconds,
  type SharedFlags,
  serviceOptions,
  wholeNumberParser,
  withService,
} from '../options.ts'
import { folderKey, locate } from '../program.ts'
import { table } from '../terminal.ts'

const measuring = () => import('../measuring/index.ts')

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

async function printResolution(specifier: string, flags: ResolveFlags): Promise<void> {
  const from = flags.from === undefined ? undefined : locate(flags.from)
  // The service resolves an entry point against the root, but a path in a command means the working folder.
  const entry = !from && isRelative(specifier) ? locate(new URL(specifier, folderKey(process.cwd())).href) : undefined
  const platform = flags.engine === 'node' ? ('node' as const) : undefined
  const request = { referrer: from?.key ?? null, specifier: entry?.key ?? specifier, platform }
  const folder = (from ?? entry)?.folder ?? process.cwd()
  if (flags.explain) return (await measuring()).printExplanation(request, serviceOptions(flags, folder), flags.json)
  return withService(flags, folder, (service) => {
    const { key, type } = service.resolveSync(request, { body: false })
    console.log(flags.json ? JSON.stringify({ key, type }) : key)
  })
}

export function addChainCommand(program: Command): void {
  addSharedOptions(program.command('chain'))
    .description('print the loaders that a file gets, where each was named, and where it runs')
    .argument('[file]', 'a file or folder (default: the working folder)')
    .option('--json', 'print an array with an object for each loader')
    .action(printChain)
}

function printChain(file: string | undefined, flags: SharedFlags & { json?: boolean }): void {
  const { folder } = locate(file ?? '.')
  // A dependency's file is shown as the project in the working folder would load it.
  const options = serviceOptions(flags, installedPackageOf(folder) ? process.cwd() : folder)
  const members = describeChain(options, folder).map((member) => ({ ...member, from: sourceOf(member) }))
  if (flags.json) return void console.log(JSON.stringify(members))
  const headings = ['LOADER', 'FROM', 'RUNS ON', members.some(({ filter }) => filter) ? 'SKIPPED UNLESS' : '']
  const rows = members.map((member) => [member.use, member.from, placeOf(member), describeFilter(member.filter)])
  console.log(table([headings, ...rows], 'left'))
}

function describeFilter(filter: ChainMember['filter']): string {
  const list = (patterns: readonly (string | { source: string; flags: string })[]): string =>
    patterns.map((one) => (typeof one === 'string' ? one : `/${one.source}/${one.flags}`)).join(', ')
  const parts = (['specifier', 'key'] as const).flatMap((field) => {
    const { include, exclude } = filter?.[field] ?? {}
    if (!exclude) return []
    return `${field} is ${include ? list(include) : 'any'}${exclude.length > 0 ? ` but not ${list(exclude)}` : ''}`
  })
  return parts.join(', or ')
}

function sourceOf({ from = 'built in' }: ChainMember): string {
  if (typeof from === 'string') return from
  return from < environmentLoaders().length ? 'LOADLINE_LOADERS' : '--loader'
}

function placeOf({ thread, realm }: Pick<ChainMember, 'thread' | 'realm'>): string {
  if (!realm) return `thread ${thread}`
  const size = realm.kind === 'pool' ? ` (${realm.min} to ${realm.max} threads)` : ''
  return `${realm.kind} ${thread}.${realm.id}${size}`
}

export function addBenchCommand(program: Command): void {
  const bench = program.command('bench')
  addApplicationOptions(addSharedOptions(bench))
    .description('run a program once, then measure the chain on the requests that it made')
    .argument('[entry]', 'as for run (default: the exports or main of package.json)')
    .argument('[arguments...]', 'for the program; put -- before any that starts with a dash')
    .option('--compare <entry>', 'a loader of a second chain to measure; repeat for more', loaderCollector(bench))
    .option('--time <ms>', 'roughly how long to measure (default: 3000)', parseMilliseconds)
    .option('--rounds <count>', 'how often to start each chain (default: up to 10)', wholeNumberParser(1, 9999))
    .option('--run-for <ms>', 'end the program after this long', parseMilliseconds, 5000)
    .option('--json', 'print an object with every figure')
    .action(async (entry, args, flags, command) => (await measuring()).bench(entry, args, flags, command))
}
