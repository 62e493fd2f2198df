// Gives the program's own worker threads the same loaders.

import threads, { type WorkerOptions } from 'node:worker_threads'
import { nodeFlags } from '../../config/environment.ts'
import type { PortableOptions } from '../../sharing/portable.ts'
import type { Patches } from '../../system/patches.ts'
import { brokenReliance } from '../../system/reliance.ts'
import type { Borrowed, Chain } from './chain.ts'
import { ownFolder, ownPath } from './internals.ts'

const environmentKey = 'loadline:options'
// Not --import, which a worker with `eval` ignores.
const preload = ['--require', `${ownPath}register.cjs`]

interface Inherited {
  portable: PortableOptions
  borrowed?: Borrowed | undefined
}

export const inheritedChain = (): Inherited | undefined =>
  threads.getEnvironmentData(environmentKey) as Inherited | undefined

export function passToWorkers(chain: Chain, portable: PortableOptions, patches: Patches): void {
  const flags = nodeFlags()
  // Then a worker that inherits this thread's options has the preload too.
  const isPreloaded = ['loadline/register', `${ownPath}register.`, `${ownFolder}register.`].some((name) =>
    flags.includes(name),
  )

  function withPreload(options: WorkerOptions | undefined): WorkerOptions | undefined {
    const given = options?.execArgv
    if (given ? !Array.isArray(given) : isPreloaded && !options?.eval) return options
    return { ...options, execArgv: [...preload, ...(given ?? workerFlags())] }
  }

  const outer = inheritedChain()
  const inherit = (borrowed?: Borrowed): void => threads.setEnvironmentData(environmentKey, { portable, borrowed })
  inherit()
  patches.onUndo(() => threads.setEnvironmentData(environmentKey, outer as Inherited))

  const construct: ProxyHandler<typeof NodeWorker>['construct'] = (Worker, [filename, options], target) => {
    // A later registration has lent the worker its own chain.
    const isSettled = patches.isUndone || inheritedChain()?.portable !== portable
    if (isSettled || String(filename).startsWith(ownFolder))
      return Reflect.construct(Worker, [filename, options], target)
    inherit(chain.lendTo(String(filename)))
    try {
      return Reflect.construct(Worker, [filename, withPreload(options)], target)
    } finally {
      inherit()
    }
  }
  patches.set(threads, 'Worker', new Proxy(threads.Worker, { construct }))
}

/** A worker inherits options for V8 or the whole process, but refuses them in a list. Only its error tells which. */
function workerFlags(): string[] {
  const flags = process.execArgv
  if (flags.length === 0) return flags
  const unknown = '--loadline-probe'
  let refused: string[] = []
  try {
    new NodeWorker('', { eval: true, execArgv: [unknown, ...flags] }).terminate()
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_WORKER_INVALID_EXEC_ARGV') throw error
    refused = (error as Error).message.split(/[:,] /)
  }
  if (!refused.includes(unknown)) throw brokenReliance("Node's Worker no longer lists the execArgv that it refuses")
  // A value that stands apart from its option goes with it.
  const isRefused = (index: number): boolean => refused.includes(flags[index] as string)
  return flags.filter((flag, index) => !isRefused(flag.startsWith('-') ? index : index - 1))
}

const NodeWorker = threads.Worker
