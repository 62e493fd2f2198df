// What the command needs of this host, beside its public entry.
import type { ServiceOptions } from '../../service/types.ts'
import { preloadFlags } from './children.ts'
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
