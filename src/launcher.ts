// Built as dist/<name>.cjs, to run dist/<name>.bundle.cjs. Parsing the bundles is a sixth of a small run, so V8's
// result is kept in the disk cache.
import { cacheFolder, defaultCacheSize } from './config/environment.ts'
import { type CacheSettings, openStore } from './files/store.ts'

/** A hash of loadline's own source, which the build puts here. */
declare const buildId: string

const { readFileSync } = process.getBuiltinModule('node:fs')
const { Script } = process.getBuiltinModule('node:vm')
const filename = __filename.replace(/\.cjs$/, '.bundle.cjs')

/** A loader thread has been told its cache. Anything else starts before any option has been read. */
function cacheSettings(): CacheSettings {
  if (filename.endsWith('thread.bundle.cjs')) return process.getBuiltinModule('node:worker_threads').workerData.settings
  return { cacheFolder: cacheFolder(!process.argv.includes('--no-cache')), cacheSize: defaultCacheSize }
}

const store = process.env.NODE_DISABLE_COMPILE_CACHE ? undefined : openStore(cacheSettings())
const name = `launch ${buildId} ${process.versions.v8} ${process.arch} ${filename}`
const cachedData = store?.get(name)
const source = `(function (module, exports, require, __filename) {${readFileSync(filename, 'utf8')}\n})`
const script = new Script(source, { filename, cachedData })
script.runInThisContext()(module, exports, require, filename)

if (store && (!cachedData || script.cachedDataRejected)) {
  // By then it holds the functions that a first request needs too. A thread that is ended has no such event.
  const keep = (): void => store.set(name, script.createCachedData())
  if (filename.endsWith('thread.bundle.cjs')) keep()
  else process.once('exit', keep)
}
