// What the command needs of this host, beside its public entry.
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { isCompiledSource, types } from '../../protocol/messages.ts'
import type { LoaderService, ServiceOptions } from '../../service/types.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { preloadFlags } from './children.ts'
import { keyOfFilename } from './filenames.ts'
import { Module, ownPath } from './internals.ts'

export { compileSnippet } from './typed-input.ts'

/** Has `fork` and `cluster` give their children this chain, after the loaders of LOADLINE_LOADERS. */
export function passToChildren(options: ServiceOptions): void {
  process.execArgv.push(...preloadFlags(options))
}

/** A child may have another folder, and must still find the same loaders. */
const anchor = (): ServiceOptions | undefined => (process.env.LOADLINE_LOADERS ? { root: process.cwd() } : undefined)

/** The options with which a new Node has loadline in it. */
export const nodeOptions = (): string[] => [...preloadFlags(anchor()), `--require=${ownPath}register-input.cjs`]

/** Makes this process what `node --require loadline/register ...args` would be, which saves starting another. */
export function becomeNode(entry: string, args: string[]): void {
  process.argv.splice(1, process.argv.length, entry, ...args)
  process.mainModule = undefined
  require(`${ownPath}register.cjs`)
  process.execArgv.push(...preloadFlags(anchor()))
  // Outside the command's stack, so that the program's errors are uncaught ones.
  process.nextTick(() => Module.runMain(entry))
}

/** The TypeScript or JSX file that an entry on the command line means, if it means one. */
export function compiledFile(entry: string | undefined): string | undefined {
  if (entry === undefined) return undefined
  const path = resolve(entry)
  const file = orNothing(() => require.resolve(path)) ?? [`${path}.ts`, `${path}.tsx`].find(existsSync)
  return file && isCompiledSource(file) ? file : undefined
}

/** For `--check`, Node reads the file past every hook. So it is given what the compiler has made, and found no fault in. */
export function checkSyntax(file: string, service: LoaderService): void {
  const { type, body } = service.resolveSync({ specifier: keyOfFilename(file), platform: 'node' })
  const args = ['--check', `--input-type=${type === types.commonjs ? 'commonjs' : 'module'}`]
  const { spawnSync } = process.getBuiltinModule('node:child_process')
  const { status, stderr } = spawnSync(process.execPath, args, { input: body, encoding: 'utf8' })
  process.stderr.write(stderr.replace('[stdin]', () => `${file}, as compiled`))
  process.exitCode = status ?? 1
}
