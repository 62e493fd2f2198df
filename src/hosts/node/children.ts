// `fork` and `cluster` start their children with this process's `execArgv`, whatever folder and variables they get.
import type { ServiceOptions } from '../../service/types.ts'
import { ownPath } from './internals.ts'

/** An option that takes any text and, for a text that names no warning, does nothing. */
const carrier = '--disable-warning=loadline:'

/** Node's options for a process with the preload. Its chain has the loaders of LOADLINE_LOADERS before these. */
export function preloadFlags(options?: ServiceOptions): string[] {
  const carried = options ? [carrier + encodeURIComponent(JSON.stringify(options))] : []
  return [`--require=${ownPath}register.cjs`, ...carried]
}

export function parentOptions(): ServiceOptions | undefined {
  const flag = process.execArgv.findLast((one) => one.startsWith(carrier))
  return flag && JSON.parse(decodeURIComponent(flag.slice(carrier.length)))
}
