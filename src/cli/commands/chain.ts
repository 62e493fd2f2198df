import { sep } from 'node:path'
import type { Command } from 'commander'
import { type ChainMember, describeChain, environmentLoaders } from '../../index.ts'
import { locate } from '../locations.ts'
import { addSharedOptions, type SharedFlags, serviceOptions } from '../service.ts'
import { table } from '../table.ts'

interface ListingFlags extends SharedFlags {
  json?: boolean
}

export function addChainCommand(program: Command): void {
  addSharedOptions(program.command('chain'))
    .description('print the loaders that a file gets, where each was named, and where it runs')
    .argument('[file]', 'a file or folder (default: the working folder)')
    .option('--json', 'print an array with an object for each loader')
    .action(printChain)
}

function printChain(file: string | undefined, flags: ListingFlags): void {
  const { folder } = locate(file ?? '.')
  // A dependency's file is shown as the project in the working folder would load it.
  const options = serviceOptions(flags, folder.split(sep).includes('node_modules') ? process.cwd() : folder)
  const members = describeChain(options, folder).map((member) => ({ ...member, from: sourceOf(member) }))
  if (flags.json) return void console.log(JSON.stringify(members))
  const rows = [['LOADER', 'FROM', 'RUNS ON'], ...members.map((member) => [member.use, member.from, placeOf(member)])]
  console.log(table(rows, 'left'))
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
