// Gives the program's own worker threads the same loaders.

import threads, { type WorkerOptions } from 'node:worker_threads'
import type { PortableOptions } from '../../sharing/portable.ts'
import { brokenReliance } from '../../system/reliance.ts'
import type { Chain } from './chain.ts'
import { Module, ownFolder, ownPath } from './internals.ts'

const environmentKey = 'loadline:options'
// Not --import, which a worker with `eval` ignores.
const preload = ['--require', `${ownPath}register.cjs`]

export const inheritedOptions = (): PortableOptions | undefined =>
  threads.getEnvironmentData(environmentKey) as PortableOptions | undefined

/** `isPreloaded`: this thread has the preload among its options, so a worker that inherits those has it too. */
export function passToWorkers(chain: Chain, portable: PortableOptions, isPreloaded: boolean): void {
  threads.setEnvironmentData(environmentKey, portable)

  function withPreload(options: WorkerOptions | undefined): WorkerOptions | undefined {
    const given = options?.execArgv
    if (given ? !Array.isArray(given) : isPreloaded && !options?.eval) return options
    return { ...options, execArgv: [...preload, ...(given ?? workerFlags())] }
  }

  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, [filename, options], target) {
      if (String(filename).startsWith(ownFolder)) return Reflect.construct(Worker, [filename, options], target)
      threads.setEnvironmentData(environmentKey, { ...portable, shared: chain.shareWith(String(filename)) })
      try {
        return Reflect.construct(Worker, [filename, withPreload(options)], target)
      } finally {
        threads.setEnvironmentData(environmentKey, portable)
      }
    },
  })
  Module.syncBuiltinESMExports()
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
