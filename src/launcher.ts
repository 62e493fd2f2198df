// Built as dist/<name>.cjs, to run dist/<name>.bundle.cjs. Parsing the bundles is a sixth of a small run, so V8's
// result is kept beside them, for each V8, wherever that folder can be written. It is as trusted as they are.
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { Script } from 'node:vm'

const filename = __filename.replace(/\.cjs$/, '.bundle.cjs')
const folder = join(__dirname, '.code-cache')
// V8 checks only the source's length.
const { mtimeMs } = statSync(filename)
const cacheFile = join(folder, `${basename(filename)}-${process.versions.v8}-${process.arch}-${mtimeMs}`)

function attempt<T>(access: () => T): T | undefined {
  try {
    return process.env.NODE_DISABLE_COMPILE_CACHE ? undefined : access()
  } catch {
    // Without the cache it only starts slower.
    return undefined
  }
}

// V8 aborts on damaged data. The file holds it twice, since comparing is quicker than loading a checksum's library.
const twice = attempt(() => readFileSync(cacheFile))
const half = twice?.subarray(0, twice.length >> 1)
const cachedData = half?.equals(twice?.subarray(half.length) as Buffer) ? half : undefined
const source = `(function (module, exports, require, __filename) {${readFileSync(filename, 'utf8')}\n})`
const script = new Script(source, { filename, cachedData })
script.runInThisContext()(module, exports, require, filename)

if (!cachedData || script.cachedDataRejected) {
  attempt(() => {
    mkdirSync(folder, { recursive: true })
    const partial = `${cacheFile}-${process.pid}-${Math.random()}`
    // First empty, so that a folder that cannot be written costs no serialising.
    writeFileSync(partial, new Uint8Array(), { flag: 'wx' })
    const data = script.createCachedData()
    writeFileSync(partial, Buffer.concat([data, data]))
    renameSync(partial, cacheFile)
  })
}
