import { brokenReliance } from '../../system/reliance.ts'

const flag = '--wasm-tiering-budget'
const patientBudget = 300_000_000
const cheapTurnBudget = 400
/** V8 cannot be asked for a flag's value. These are its defaults, the oldest first. */
const defaultBudgets = [1_800_000, 13_000_000]
let usualBudget: number | undefined

/**
 * V8 starts to optimise QuickJS's interpreter after a few guest instructions. That takes a core for about 100 ms, and
 * the process cannot exit before it ends. A module keeps the budget that it was compiled under, so the flag is raised
 * for this one call, and short programs never pay.
 */
export function compileEngine(bytes: Uint8Array<ArrayBuffer>): WebAssembly.Module {
  return withBudget(patientBudget, () => new WebAssembly.Module(bytes))
}

/**
 * V8 compiles a function when it is first called, and then caps what one turn of a loop may cost at a share of the
 * flag. The interpreter is one huge loop, so without a low cap even a patient budget is gone after a few thousand
 * instructions. `runSomething` has to be the engine's first call of its interpreter.
 */
export const compileInterpreter = (runSomething: () => void): void => withBudget(cheapTurnBudget, runSomething)

function withBudget<T>(wanted: number, action: () => T): T {
  if (process.execArgv.some((argument) => argument.replaceAll('_', '-').startsWith(flag))) {
    return action()
  }
  const { cachedDataVersionTag, setFlagsFromString } = process.getBuiltinModule('node:v8')
  // The tag is a hash of the flags, so it tells when they are as they were.
  const tag = cachedDataVersionTag()
  setFlagsFromString(`${flag}=${wanted}`)
  try {
    return action()
  } finally {
    const isDefault = (budget: number): boolean => {
      setFlagsFromString(`${flag}=${budget}`)
      return cachedDataVersionTag() === tag
    }
    // A thread that is starting may store the hash of the flags as they just were. So this asks once, and tries twice.
    usualBudget ??= defaultBudgets.find(isDefault) ?? defaultBudgets.find(isDefault)
    if (usualBudget) setFlagsFromString(`${flag}=${usualBudget}`)
    // Workers that start together see each other's changes to the flag.
    if (!usualBudget && process.getBuiltinModule('node:worker_threads').isMainThread) {
      process.emitWarning(brokenReliance(`V8's ${flag} is no longer ${defaultBudgets.join(' or ')} by default`))
    }
  }
}
