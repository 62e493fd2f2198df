import { readFileSync } from 'node:fs'
import type { LoaderService } from '../index.ts'

/** V8's own budgets, in Node 20 and in later versions. */
const defaultBudgets = [1_800_000, 13_000_000]
const keptAlive: WebAssembly.Module[] = []

/**
 * Compiles the engine with a larger budget before optimisation. V8 hands the same code to whoever compiles these bytes
 * later. With the default budget, any guest sends the interpreter to the optimising compiler, and exit waits some 70 ms
 * for that. A busy guest uses up the larger one within moments.
 */
export function precompileEngine(): void {
  const v8 = process.getBuiltinModule('node:v8')
  const setBudget = (budget: number) => v8.setFlagsFromString(`--wasm-tiering-budget=${budget}`)
  const bytes = readFileSync(require.resolve('@jitl/quickjs-wasmfile-release-sync/wasm'))
  const originalFlags = v8.cachedDataVersionTag()

  setBudget(300_000_000)
  keptAlive.push(new WebAssembly.Module(bytes))

  // While any flag differs, V8 rejects the code cache of Node's own modules, and a thread takes 35 ms longer to boot.
  for (const budget of defaultBudgets) {
    if (v8.cachedDataVersionTag() !== originalFlags) setBudget(budget)
  }
}

/** Enough requests to show that the loader threads have booted, and that the program is not a small one. */
const requestsBeforeDeferring = 20

/**
 * Has V8 wait longer before it optimises JavaScript. Loading makes many functions warm and then stops calling them, and
 * on two cores their optimisation takes a tenth of the run from the engine and the resolver. Versions after Node 20
 * have a cheaper compiler for warm code, and not this flag.
 */
export function deferringOptimisation(service: LoaderService): LoaderService {
  if (!process.versions.node.startsWith('20.')) return service
  let requests = 0
  return {
    ...service,
    resolveSync(request, options) {
      if (++requests === requestsBeforeDeferring) {
        process.getBuiltinModule('node:v8').setFlagsFromString('--interrupt-budget=4000000')
      }
      return service.resolveSync(request, options)
    },
  }
}
