import { isMainThread } from 'node:worker_threads'
import { cacheFolder, defaultCacheSize, nodeFlags } from '../../config/environment.ts'
import { programId } from '../../protocol/plan.ts'
import type { PortableOptions } from '../../sharing/portable.ts'
import { Patches } from '../../system/patches.ts'
import { relyOnMembers } from '../../system/reliance.ts'
import { keepCode } from '../../warm/code-cache.ts'
import { attach } from './attach.ts'
import { type Chain, isCompiled } from './chain.ts'
import { Imports, type Surroundings } from './imports.ts'
import { Module } from './internals.ts'
import { hookLoading } from './required-modules.ts'
import { hookResolution } from './requires.ts'
import { mapStacks } from './stacks.ts'
import { mapTests } from './test-runner.ts'
import { reportSideFiles } from './watching.ts'
import { passToWorkers } from './workers.ts'

/** Hooks this thread's Node to a chain, and returns the way back. `portable` describes the chain to other threads. */
export function install(chain: Chain, portable: PortableOptions): () => void {
  // The loaders of child processes belong to this run.
  if (chain.isCustomFor(null) || chain.filters) process.env.LOADLINE_RUN = programId()
  if (chain.isCustom && isMainThread && preservesSymlinks()) {
    process.emitWarning('--preserve-symlinks has no effect with loaders or conditions: loadline follows every link.')
  }
  // Its threads start while Node does the rest.
  if (chain.isCustomFor(null) || (isMainThread && isCompiled(`file:${process.argv[1]}`))) chain.start()
  const patches = hookModules(chain)
  mapTests(chain, patches)
  reportSideFiles(chain)
  passToWorkers(chain, portable, patches)
  const { cache, cacheSize = defaultCacheSize, root } = chain.options
  keepCode({ cacheFolder: cacheFolder(cache), cacheSize }, String(root))
  Module.syncBuiltinESMExports()
  return () => {
    patches.undo()
    Module.syncBuiltinESMExports()
  }
}

/** `import`, `require` and stack traces. */
export function hookModules(chain: Chain): Patches {
  const patches = hookRequire(chain)
  const surroundings: Surroundings = { hasOwnRules: hasOwnOptions(chain), patches }
  attach(new Imports(chain, surroundings), surroundings)
  mapStacks(chain, patches)
  return patches
}

export function hookRequire(chain: Chain): Patches {
  relyOnMembers("Node's Module", Module, ['_extensions', '_load', '_nodeModulePaths', '_resolveFilename', 'runMain'])
  relyOnMembers("Node's Module.prototype", Module.prototype, ['_compile', 'load', 'require'])
  const patches = new Patches()
  hookResolution(chain, hasOwnOptions(chain), patches)
  hookLoading(chain, patches)
  return patches
}

const hasOwnOptions = (chain: Chain): boolean => hasLoadingOptions() || (preservesSymlinks() && !chain.isCustom)

const preservesSymlinks = (): boolean =>
  process.env.NODE_PRESERVE_SYMLINKS === '1' || /--preserve.symlinks/.test(nodeFlags())

/** Whether Node has an option that may change how it loads. Any experiment may, but for those that are known not to. */
const hasLoadingOptions = (): boolean =>
  /--(?:permission|config.file|no.(?:require.module|experimental.(?:detect|require))|experimental.(?!vm|test.coverage|sqlite))/.test(
    nodeFlags(),
  )
