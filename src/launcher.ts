// Built as dist/<name>.cjs, to run dist/<name>.bundle.cjs. Parsing the bundles is a sixth of a small run, so V8's
// result is kept in the disk cache.
import { cacheFolder, defaultCacheSize } from './config/environment.ts'
import { type CacheSettings, openStore } from './files/store.ts'
import { orNothing } from './system/or-nothing.ts'

const { readFileSync } = process.getBuiltinModule('node:fs')
const { Script } = process.getBuiltinModule('node:vm')
const filename = __filename.replace(/\.cjs$/, '.bundle.cjs')
const isOnOurThread = filename.endsWith('thread.bundle.cjs') || filename.endsWith('tsc.bundle.cjs')

/** A thread of ours has been told its cache, or has none. Anything else starts before any option has been read. */
function cacheSettings(): CacheSettings {
  if (isOnOurThread) return process.getBuiltinModule('node:worker_threads').workerData?.settings ?? {}
  return { cacheFolder: cacheFolder(!process.argv.includes('--no-cache')), cacheSize: defaultCacheSize }
}

const store = process.env.NODE_DISABLE_COMPILE_CACHE ? undefined : openStore(cacheSettings())
const name = `launch ${buildId} ${process.versions.v8} ${process.arch} ${filename}`
const path = store?.use(name)
const cachedData = path ? orNothing(() => undamaged(readFileSync(path))) : undefined
const source = `(function (module, exports, require, __filename) {${readFileSync(filename, 'utf8')}\n})`
const script = new Script(source, { filename, cachedData })
script.runInThisContext()(module, exports, require, filename)

if (store && (!cachedData || script.cachedDataRejected)) {
  // A thread that is ended has no `exit` event.
  if (isOnOurThread) keep()
  // V8 keeps the functions that have run, and a first run has many that later ones would load in vain.
  else if (path) process.once('exit', keep)
  else store.replace(name, [])
}

/** Damage would abort V8. Comparing two copies finds it, and costs nothing beside a checksum in code that is yet cold. */
function keep(): void {
  const code = script.createCachedData()
  store?.replace(name, [code, code])
}

function undamaged(twice: Buffer): Buffer | undefined {
  const once = twice.subarray(0, twice.length >> 1)
  return once.length > 0 && once.equals(twice.subarray(once.length)) ? once : undefined
}
