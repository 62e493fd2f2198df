const flag = '--wasm-tiering-budget'
const patientBudget = 300_000_000
/** V8 cannot be asked for a flag's value. These are its defaults, the oldest first. */
const defaultBudgets = [1_800_000, 13_000_000]

/**
 * V8 starts to optimise QuickJS's interpreter after a few guest instructions. That takes a core for about 100 ms, and
 * the process cannot exit before it ends. A module keeps the budget that it was compiled under, so the flag is raised
 * for this one call, and short programs never pay.
 */
export function compileEngine(bytes: Uint8Array<ArrayBuffer>): WebAssembly.Module {
  if (process.execArgv.some((argument) => argument.replaceAll('_', '-').startsWith(flag))) {
    return new WebAssembly.Module(bytes)
  }
  const { cachedDataVersionTag, setFlagsFromString } = process.getBuiltinModule('node:v8')
  // The tag is a hash of the flags, so it tells when they are as they were.
  const tag = cachedDataVersionTag()
  setFlagsFromString(`${flag}=${patientBudget}`)
  try {
    return new WebAssembly.Module(bytes)
  } finally {
    for (const budget of defaultBudgets) {
      setFlagsFromString(`${flag}=${budget}`)
      if (cachedDataVersionTag() === tag) break
    }
  }
}
