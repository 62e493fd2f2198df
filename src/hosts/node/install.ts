import { MessageChannel } from 'node:worker_threads'
import type { Chain } from './chain.ts'
import type { HooksThreadData } from './hooks-thread.ts'
import { importHooks } from './imports.ts'
import { Module } from './internals.ts'
import { hookRequire } from './requires.ts'

export function install(chain: Chain): void {
  hookRequire(chain)
  if (Module.registerHooks) {
    Module.registerHooks(importHooks(chain, () => false))
    return
  }
  const { port2 } = new MessageChannel()
  const data: HooksThreadData = { options: { ...chain.options, host: {} }, prefersNode: false, loaded: port2 }
  Module.register(new URL('./hooks-thread.js', import.meta.url), { data, transferList: [port2] })
}
