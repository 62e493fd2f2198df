// A script whose first line names the command is started with the words of that line, its own path, and its arguments.
import { realpathSync } from 'node:fs'
import { statOf } from '../loader/index.ts'
import { headOf } from './options.ts'

/** More than a kernel reads of the line. */
const longestLine = 1024

/** The command's arguments, with `--` where those begin that are Node's or a script's, and so are none of its options. */
export function withOwnArgumentsEnded(args: string[]): string[] {
  if (args[0] === 'node') return ['node', '--', ...args.slice(1)]
  const script = args[0] === 'run' ? args.findIndex((_, index) => isStartedByHashbang(args, index)) : -1
  return script === -1 ? args : args.toSpliced(script, 0, '--')
}

function isStartedByHashbang(args: string[], index: number): boolean {
  const path = args[index] as string
  const before = args.slice(0, index)
  const stats = index > 0 && index < args.length - 1 && !before.includes('--') ? statOf(path) : undefined
  if (!stats?.isFile() || (stats.mode & 0o111) === 0) return false
  const [line = ''] = headOf(path, longestLine).toString().split('\n', 1)
  // `env -S` has split the line, and taken its quotes out.
  const bare = (text: string): string => text.replace(/[\s'"\\]/g, '')
  if (!line.startsWith('#!') || !bare(line).endsWith(bare(before.join('')))) return false
  if (/ --engine[ =]node /.test(`${before.join(' ')} `)) return true
  // The same words may have been typed, with limits for a guest whose first line is meant to get rid of them. A shell
  // names the file that it started in this variable.
  const started = process.env._ ?? ''
  return statOf(started) !== undefined && realpathSync(started) === realpathSync(path)
}
