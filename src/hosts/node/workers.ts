// Gives the program's own worker threads the same loaders, each from a service of its own.
import threads, { type WorkerOptions } from 'node:worker_threads'
import type { ServiceOptions } from '../../service/types.ts'
import { offerHost, type Relay, reachHost } from './host-relay.ts'
import { Module, ownFolder, ownPath } from './internals.ts'

const environmentKey = 'loadline:options'
// Not --import, which a worker with `eval` ignores.
const preload = ['--require', `${ownPath}register.cjs`]

/** A service's options in a form that can cross to another thread. */
export interface PortableOptions {
  options: ServiceOptions
  relay: Relay | undefined
}

export function toPortable({ host, ...options }: ServiceOptions): PortableOptions {
  return { options: { ...options, loaders: options.loaders?.map(withoutUrls) }, relay: offerHost(host) }
}

/** A URL cannot be cloned. A loader's own options are left alone. */
function withoutUrls<Value>(value: Value): Value {
  if (value instanceof URL) return value.href as Value
  if (Array.isArray(value)) return value.map(withoutUrls) as Value
  if (typeof value !== 'object' || value === null) return value
  const fields = Object.entries(value).map(([name, field]) => [name, name === 'options' ? field : withoutUrls(field)])
  return Object.fromEntries(fields)
}

export function fromPortable({ options, relay }: PortableOptions): ServiceOptions {
  return { ...options, host: relay && reachHost(relay, options.timeout) }
}

export const inheritedOptions = () => threads.getEnvironmentData(environmentKey) as PortableOptions | undefined

/** `isPreloaded`: this thread has the preload among its options, so a worker that inherits those has it too. */
export function passToWorkers(portable: PortableOptions, isPreloaded: boolean): void {
  threads.setEnvironmentData(environmentKey, portable)

  function withPreload(filename: string | URL, options: WorkerOptions | undefined): WorkerOptions | undefined {
    const given = options?.execArgv
    if (String(filename).startsWith(ownFolder) || (given ? !Array.isArray(given) : isPreloaded && !options?.eval))
      return options
    return { ...options, execArgv: [...preload, ...(given ?? workerFlags())] }
  }

  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, [filename, options], target) =>
      Reflect.construct(Worker, [filename, withPreload(filename, options)], target),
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
    refused = (error as Error).message.split(/[:,] /)
  }
  // A value that stands apart from its option goes with it.
  const isRefused = (index: number): boolean => refused.includes(flags[index] as string)
  return flags.filter((flag, index) => !isRefused(flag.startsWith('-') ? index : index - 1))
}

const NodeWorker = threads.Worker
