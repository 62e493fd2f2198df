// Before Node 22.15, import hooks run on a thread of Node's. It has a service of its own, because
// `import.meta.resolve` blocks the program's thread while it waits for them.
import { readFileSync } from 'node:fs'
import type { MessagePort } from 'node:worker_threads'
import { fromPortable, type PortableOptions } from '../../sharing/portable.ts'
import { Chain } from './chain.ts'
import { importHooks } from './imports.ts'
import type { ImportHooks } from './internals.ts'

export interface HooksThreadData {
  portable: PortableOptions
  prefersNode: boolean
  /** Whether no hooks can have been registered before ours. */
  isFirst: boolean
  /** Carries what `Chain.remember` is told to the program's thread. */
  loaded: MessagePort
  events: MessagePort | undefined
}

let hooks: ImportHooks
let readsItself = false

export function initialize({ portable, prefersNode, isFirst, loaded, events }: HooksThreadData): void {
  readsItself = isFirst
  const chain = new Chain(fromPortable(portable), undefined, portable.shared)
  chain.remember = (key, request) => loaded.postMessage([key, request])
  if (chain.isCustomFor(null)) chain.start()
  events?.on('message', (isAnswered: Int32Array) => {
    events.postMessage(chain.takeEvents())
    Atomics.store(isAnswered, 0, 1)
    Atomics.notify(isAnswered, 0)
  })
  events?.unref()
  hooks = importHooks(chain, () => prefersNode)
}

export const resolve: ImportHooks['resolve'] = (specifier, context, next) => hooks.resolve(specifier, context, next)
export const load: ImportHooks['load'] = (url, context, next) =>
  hooks.load(url, context, readsItself ? (name, given) => next(name, withSource(name, given)) : next)

/** Node reads a file in four trips to its thread pool, unless it is given the source. */
function withSource<Context extends object>(url: string, context: Context): Context {
  if (Reflect.get(context, 'format') !== 'module' || !url.startsWith('file:')) return context
  try {
    return { ...context, source: readFileSync(new URL(url)) }
  } catch {
    // Node words the failure.
    return context
  }
}
