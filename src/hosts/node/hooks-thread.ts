// Before Node 22.15, import hooks run on a thread of Node's. It has a service of its own, because
// `import.meta.resolve` blocks the program's thread while it waits for them.
import type { MessagePort } from 'node:worker_threads'
import { fromPortable, type PortableOptions } from '../../service/sharing/portable.ts'
import { Chain } from './chain.ts'
import { serveEvents } from './event-port.ts'
import { type ImportHooks, importHooks } from './imports.ts'

export interface HooksThreadData {
  portable: PortableOptions
  prefersNode: boolean
  /** Carries what `Chain.remember` is told to the program's thread. */
  loaded: MessagePort
  events: MessagePort | undefined
}

let hooks: ImportHooks

export function initialize({ portable, prefersNode, loaded, events }: HooksThreadData): void {
  const chain = new Chain(fromPortable(portable), undefined, portable.shared)
  chain.remember = (key, request) => loaded.postMessage([key, request])
  if (chain.isCustomFor(null)) chain.start()
  if (events) serveEvents(events, () => chain.takeEvents())
  hooks = importHooks(chain, () => prefersNode)
}

export const resolve: ImportHooks['resolve'] = (specifier, context, next) => hooks.resolve(specifier, context, next)
export const load: ImportHooks['load'] = (url, context, next) => hooks.load(url, context, next)
