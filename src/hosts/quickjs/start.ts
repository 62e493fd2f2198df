import { Lease } from './modules/lease.ts'
import { KiB, usualMemoryLimit } from './options.ts'
import { type Plan, serviceOf } from './plan.ts'
import { Program } from './program.ts'
import { WasiEngine } from './wasi/sandbox.ts'

const emscripten = () => require('./emscripten/sandbox.ts') as typeof import('./emscripten/sandbox.ts')

/** A program that has run nothing yet. One that `stays` will be called, each time with a time limit of its own. */
export async function startProgram(plan: Plan, stays: boolean): Promise<Program> {
  const { options, entry, compiling } = plan
  const { memoryLimit = usualMemoryLimit, stackSize = 256 * KiB, modules = {} } = options
  const scope = { root: options.service && options.root, name: options.name, memoryLimit: Math.floor(memoryLimit) }
  const lease = new Lease({ service: serviceOf(plan), ownsService: !options.service, scope })
  try {
    // Loaders get to work while the engine starts. The program asks again, and that reports any failure.
    if (!Object.hasOwn(modules, entry)) lease.resolve({ referrer: null, specifier: entry }, compiling).catch(() => {})
    const limits = { memoryLimit, stackSize, isMetered: stays }
    return new Program(plan, compiling ? new WasiEngine(limits) : await emscripten().createEngine(limits), lease)
  } catch (error) {
    await lease.release()
    throw error
  }
}
