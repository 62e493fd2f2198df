import { isMainThread, MessageChannel } from 'node:worker_threads'
import { cacheFolder, defaultCacheSize, nodeFlags } from '../../config/environment.ts'
import { programId } from '../../protocol/plan.ts'
import type { PortableOptions } from '../../sharing/portable.ts'
import { relyOnMembers } from '../../system/reliance.ts'
import { keepCode } from '../../warm/code-cache.ts'
import { type Chain, isCompiled } from './chain.ts'
import type { HooksThreadData } from './hooks-thread.ts'
import { importHooks } from './imports.ts'
import { Module, ownFolder } from './internals.ts'
import { hookRequire } from './requires.ts'
import { mapStacks } from './stacks.ts'
import { passToWorkers } from './workers.ts'

/** Hooks this thread's Node to a chain. `portable` describes the same chain to other threads. */
export function install(chain: Chain, portable: PortableOptions, isPreloaded: boolean): void {
  relyOnMembers("Node's Module", Module, ['_extensions', '_load', '_nodeModulePaths', '_resolveFilename', 'runMain'])
  relyOnMembers("Node's Module.prototype", Module.prototype, ['_compile', 'load', 'require'])
  let prefersNode = hasOwnRules(isPreloaded)
  // The loaders of child processes belong to this run.
  if (chain.isCustomFor(null)) process.env.LOADLINE_RUN = programId()
  if (chain.isCustom && isMainThread && preservesSymlinks()) {
    process.emitWarning('--preserve-symlinks has no effect with loaders or conditions: loadline follows every link.')
  }
  if (Module.registerHooks) {
    if (chain.isCustomFor(null) || (isMainThread && isCompiled(`file:${process.argv[1]}`))) chain.start()
    Module.registerHooks(importHooks(chain, () => prefersNode))
    onOtherHooks(() => {
      prefersNode = true
    })
  } else {
    const { port1, port2: loaded } = new MessageChannel()
    chain.loadedElsewhere = port1
    const tracing = chain.options.trace ? new MessageChannel() : undefined
    chain.eventsElsewhere = tracing?.port1
    const data: HooksThreadData = {
      portable,
      prefersNode,
      isFirst: isPreloaded && !prefersNode,
      loaded,
      events: tracing?.port2,
    }
    Module.register(`${ownFolder}hooks-thread.js`, { data, transferList: tracing ? [loaded, tracing.port2] : [loaded] })
  }
  hookRequire(chain, () => prefersNode)
  mapStacks(chain)
  passToWorkers(chain, portable, isPreloaded)
  const { cache, cacheSize = defaultCacheSize, root } = chain.options
  keepCode({ cacheFolder: cacheFolder(cache), cacheSize }, String(root))
}

const preservesSymlinks = (): boolean =>
  process.env.NODE_PRESERVE_SYMLINKS === '1' || /--preserve.symlinks/.test(nodeFlags())

/** Whether Node has options that change how it loads, or another preload, which may have brought hooks. */
function hasOwnRules(isPreloaded: boolean): boolean {
  const flags = nodeFlags()
  const preloads = flags.match(/(?<![^\s"])(--import|--require|-r)\b/g)?.length ?? 0
  return (
    preloads > Number(isPreloaded) || preservesSymlinks() || /--(loader|permission|experimental.(?!vm))/.test(flags)
  )
}

/** Other hooks expect to see every import, and Node's own resolver behind them. */
function onOtherHooks(listener: () => void): void {
  for (const name of ['register', 'registerHooks'] as const) {
    const apply = (register: () => unknown, self: unknown, args: unknown[]): unknown => {
      listener()
      return Reflect.apply(register, self, args)
    }
    Reflect.set(Module, name, new Proxy(Module[name] as () => unknown, { apply }))
  }
}
