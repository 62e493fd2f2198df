// `loadline node` takes Node's own command line.
import { readdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { Command } from 'commander'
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
  replaceProcess([...host.nodeOptions(), ...withTests(withCodeCompiled(args, host))])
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
  return endOfOptions(args) === args.length ? [...args, ...testFilesIn('.')] : args
}

const testName = /^(?:test(?:-.+)?|.+[.\-_]test)\.[cm]?[jt]s$/

/** The files that Node's runner finds by itself, where it knows TypeScript. */
function testFilesIn(folder: string, isAllTests = false): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const { name } = entry
    if (name === 'node_modules' || name.startsWith('.') || /\.d\.[cm]?ts$/.test(name)) return []
    if (entry.isDirectory()) return testFilesIn(join(folder, name), isAllTests || name === 'test')
    return (isAllTests ? /\.[cm]?[jt]s$/ : testName).test(name) ? join(folder, name) : []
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
