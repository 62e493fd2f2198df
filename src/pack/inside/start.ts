// The first code on each thread of an executable. It runs that thread's bundle as if the executable were its folder,
// which is how loadline's own stack frames are told from the program's.
import { join } from 'node:path'
import { compileFunction } from 'node:vm'
import { isMainThread } from 'node:worker_threads'
import { assets, readAsset } from './assets.ts'

/** A thread's own `require` would look for packages in the working folder. */
function requireBuiltin(name: string): object {
  const builtin = process.getBuiltinModule(name)
  if (builtin) return builtin
  throw Object.assign(new Error(`An executable does not include ${name}`), { code: 'MODULE_NOT_FOUND' })
}

const name = isMainThread ? assets.main : assets.thread
const filename = join(process.execPath, name)
const bundle = compileFunction(readAsset(name).toString(), ['require', '__filename', '__dirname'], { filename })
// From a tick of its own, so that this file is in no stack.
process.nextTick(bundle, requireBuiltin, filename, process.execPath)
