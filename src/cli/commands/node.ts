// `loadline node` takes Node's own command line.
import { readdirSync } from 'node:fs'
import { basename, dirname, join, relative, resolve, sep } from 'node:path'
import type { Command } from 'commander'
import { statOf } from '../../loader/index.ts'
import { withService } from '../options.ts'
import { replaceProcess } from '../replace-process.ts'

type Host = typeof import('../../hosts/node/command.ts')

export function addNodeCommand(program: Command): void {
  program
    .command('node')
    .description('run Node with loadline in it, for TypeScript and the loaders of package.json and LOADLINE_LOADERS')
    .usage("[Node's options] [entry] [arguments]")
    .argument('[arguments...]', 'as for node')
    .action(runNode)
}

async function runNode(args: string[]): Promise<void> {
  const host = await import('../../hosts/node/command.ts')
  const [first, ...rest] = args
  if (first === 'inspect') return replaceProcess([first, ...host.nodeOptions(), ...rest])
  if (first !== undefined && !first.startsWith('-')) return host.becomeNode(resolve(first), rest)
  const checked = host.compiledFile(entryToCheck(args))
  const flags = { engine: 'node', prefetch: false, cache: true } as const
  if (checked) return withService(flags, dirname(checked), (service) => host.checkSyntax(checked, service))
  replaceProcess([...host.nodeOptions(), ...withTests(withCodeCompiled(args, host))])
}

function entryToCheck(args: string[]): string | undefined {
  const index = args.findIndex((one) => one === '-c' || one === '--check')
  const end = index === -1 ? -1 : endOfOptions(args)
  return index < end ? args[args[end] === '--' ? end + 1 : end] : undefined
}

const codeOption = /^(?:-e|-p|-pe|--eval|--print)$/

function withCodeCompiled(args: string[], { compileSnippet }: Host): string[] {
  if (!args.some((one) => codeOption.test(one) || one.startsWith('--eval='))) return args
  const end = endOfOptions(args)
  return args.map((one, index) => {
    if (index >= end) return one
    if (one.startsWith('--eval=')) return `--eval=${compileSnippet(one.slice('--eval='.length)).code}`
    const isCode = codeOption.test(args[index - 1] ?? '') && !one.startsWith('-')
    // Node refuses an empty text, and takes one with a dash for an option.
    return isCode ? ` ${compileSnippet(one).code}` : one
  })
}

/** Where Node itself knows no TypeScript, its runner has to be told of such tests. */
function withTests(args: string[]): string[] {
  if (!args.includes('--test') || Reflect.get(process.features, 'typescript')) return args
  const end = endOfOptions(args)
  if (args.indexOf('--test') > end) return args
  const named = args.slice(args[end] === '--' ? end + 1 : end)
  return [...args.slice(0, args.length - named.length), ...(named.length > 0 ? named.flatMap(testsOf) : testsIn('.'))]
}

/** Node 20 knows no globs, and passes over the TypeScript in a folder. What names no test is left for Node to judge. */
function testsOf(name: string): string[] {
  const stats = statOf(name)
  if (stats?.isFile()) return [name]
  const found = stats ? testsIn(name) : filesMatching(name)
  return found.length > 0 ? found : [name]
}

const testName = /^(?:test(?:-.+)?|.+[.\-_]test)\.[cm]?[jt]s$/

/** The files that Node's runner finds by itself, where it knows TypeScript. */
function testsIn(folder: string): string[] {
  return filesIn(folder).filter((file) => {
    const isAmongTests = basename(folder) === 'test' || relative(folder, dirname(file)).split(sep).includes('test')
    return (isAmongTests ? /\.[cm]?[jt]s$/ : testName).test(basename(file)) && !/\.d\.[cm]?ts$/.test(file)
  })
}

function filesMatching(glob: string): string[] {
  const picomatch = require('picomatch') as typeof import('picomatch')
  const { base, glob: rest } = picomatch.scan(glob)
  const folder = base || '.'
  if (!rest || !statOf(folder)?.isDirectory()) return []
  const matches = picomatch(rest, { windows: sep === '\\' })
  return filesIn(folder).filter((file) => matches(relative(folder, file)))
}

function filesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name === 'node_modules' || entry.name.startsWith('.')) return []
    const path = join(folder, entry.name)
    return entry.isDirectory() ? filesIn(path) : path
  })
}

/** The index of the entry point, or of whatever else follows Node's options. */
function endOfOptions(args: string[]): number {
  const index = args.findIndex(
    (one, at) => one === '--' || one === '-' || (!one.startsWith('-') && !takesValue(args[at - 1] ?? '')),
  )
  return index === -1 ? args.length : index
}

let help: string | undefined

/** Each version has other options, and only its help says which of them take a value. */
function takesValue(option: string): boolean {
  if (codeOption.test(option)) return true
  if (!/^--?[\w-]+$/.test(option) || option === '--test') return false
  const { execFileSync } = process.getBuiltinModule('node:child_process')
  help ??= execFileSync(process.execPath, ['--help'], { encoding: 'utf8', env: { ...process.env, NODE_OPTIONS: '' } })
  return new RegExp(`^  (?:-[\\w-]+, )*${option.replaceAll('_', '-')}(?:, -[\\w-]+)*=`, 'm').test(help)
}
