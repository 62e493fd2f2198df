// What the engine's WebAssembly needs from outside: its file and a clock.

/** Named by a variable, so that no bundler follows it. */
const packageFile = (name: string): string => require.resolve(`quickjs-wasi/${name}`)
const read = (name: string) => process.getBuiltinModule('node:fs').readFileSync(packageFile(name))

export const engineBytes = (): Buffer<ArrayBuffer> => read('quickjs.wasm')

/** Bytecode is good for one build only. */
export const engineVersion = (): string => JSON.parse(read('package.json').toString()).version

const notSupported = 52

/** The guest gets the time and the time zone. The rest is unused, or is for files and streams. */
export function systemImports(module: WebAssembly.Module, heap: () => Buffer): WebAssembly.Imports {
  const provided: Record<string, (...args: never[]) => number> = {
    clock_time_get(_clock: number, _precision: bigint, result: number) {
      heap().writeBigUInt64LE(BigInt(Date.now()) * 1_000_000n, result)
      return 0
    },
    random_get(start: number, length: number) {
      // Only ever a seed, which is not worth the time that node:crypto takes to load.
      for (let at = start; at < start + length; at++) heap()[at] = Math.random() * 256
      return 0
    },
    host_get_timezone_offset: (high: number, low: number) =>
      new Date((high * 2 ** 32 + (low >>> 0)) * 1000).getTimezoneOffset() * -60,
  }
  const imports: Record<string, WebAssembly.ModuleImports> = {}
  for (const { module: space, name } of WebAssembly.Module.imports(module)) {
    imports[space] = { ...imports[space], [name]: provided[name] ?? (() => notSupported) }
  }
  return imports
}
