// V8's code for the modules of a program on Node. Node keeps it, in a folder that is one entry of our store.
import { nodeFlags } from '../config/environment.ts'
import { type CacheSettings, openStore } from '../files/store.ts'
import { orNothing } from '../system/or-nothing.ts'

/** Absent before Node 22.10. */
interface CompileCache {
  enableCompileCache(folder?: unknown): unknown
  flushCompileCache?(): void
  getCompileCacheDir(): string | undefined
}

const Module = process.getBuiltinModule('node:module') as unknown as CompileCache
const { statSync } = process.getBuiltinModule('node:fs')

/** A server has loaded by then, and may well be killed later. */
const flushMilliseconds = 2000

/** V8 counts and pauses less exactly in code that it did not compile itself. */
const isObserved = (): boolean =>
  Boolean(process.env.NODE_V8_COVERAGE) || /--(?:inspect|experimental.test.coverage)/.test(nodeFlags())

/** A project's first run only makes the folder, since filling it takes time that a single run never wins back. */
export function keepCode(settings: CacheSettings, project: string): void {
  const store = openStore(settings)
  if (!store || !Module.flushCompileCache || Module.getCompileCacheDir() || isObserved()) return
  const name = `v8 ${project}`
  const hasOwnFolder = `v8 elsewhere ${process.argv[1]}`
  const { enableCompileCache } = Module
  // Node takes one folder for good, so a program that names its own has it from its next run on.
  Module.enableCompileCache = (folder) => {
    if (folder) store.set(hasOwnFolder)
    return enableCompileCache(folder)
  }
  const folder = store.use(name)
  if (!folder) store.addFolder(name)
  if (!folder || store.use(hasOwnFolder)) return
  enableCompileCache(folder)

  const changedAt = () => orNothing(() => statSync(Module.getCompileCacheDir() as string).mtimeMs)
  let counted = changedAt()
  function flush(): void {
    Module.flushCompileCache?.()
    if (changedAt() !== counted) store?.recount(name)
    counted = changedAt()
  }
  setTimeout(flush, flushMilliseconds).unref()
  process.on('exit', flush)
}
