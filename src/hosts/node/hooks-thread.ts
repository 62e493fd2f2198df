// Before Node 22.15, import hooks run on a thread of Node's. It has a service of its own, because
// `import.meta.resolve` blocks the program's thread while it waits for them.
import type { MessagePort } from 'node:worker_threads'
import type { ServiceOptions } from '../../service/types.ts'
import { Chain } from './chain.ts'
import { keyOfUrl } from './filenames.ts'
import { type ImportHooks, importHooks } from './imports.ts'

export interface HooksThreadData {
  options: ServiceOptions
  prefersNode: boolean
  /** Tells the program's thread the key and request of each module that is loaded. */
  loaded: MessagePort
}

let chain: Chain
let hooks: ImportHooks
let loaded: MessagePort

export function initialize(data: HooksThreadData): void {
  chain = new Chain(data.options)
  hooks = importHooks(chain, () => data.prefersNode)
  loaded = data.loaded
}

export const resolve: ImportHooks['resolve'] = (specifier, context, next) => hooks.resolve(specifier, context, next)

export const load: ImportHooks['load'] = (url, context, next) => {
  const result = hooks.load(url, context, next)
  const key = keyOfUrl(url)
  const request = chain.requests.get(key)
  if (request && !key.startsWith('file:')) loaded.postMessage([key, request])
  return result
}
