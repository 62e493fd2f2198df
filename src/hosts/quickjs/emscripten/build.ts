// The binary of quickjs-emscripten as `run` uses it. It relies on the exact build that package.json names.
import type { JSContextPointer, QuickJSEmscriptenModule, QuickJSFFI } from 'quickjs-emscripten-core'
import { relyOnBuild } from '../../../system/reliance.ts'
import { toWasmFunction } from '../../../system/wasm-function.ts'
import { markLocalTimes, patch, zoneOffset } from '../../../wasi/mends.ts'
import { compileEngine } from '../compile.ts'

export interface Build {
  wasm: QuickJSEmscriptenModule
  ffi: QuickJSFFI
  memory: WebAssembly.Memory
  table: WebAssembly.Table
}

/** Where a JSContext has the state of `Math.random`. */
export const randomStateField = 224

const pageSize = 64 * 1024
/** The export of QTS_RecoverableLeakCheck, which nothing calls. */
const tableExport = 'B'
/** The first slot past the build's own. */
const stackSlot = 471
/** Where a `struct tm` has its zone's offset. */
const offsetField = 36

let compiled: WebAssembly.Module | undefined

function patchedBinary(): Buffer<ArrayBuffer> {
  const name = '@jitl/quickjs-wasmfile-release-sync'
  const binary = process.getBuiltinModule('node:fs').readFileSync(require.resolve(`${name}/wasm`))
  relyOnBuild(name, binary, 503_134, "the code and the imports that we change, and JSRuntime's rejection hook")
  // An export is a name, a kind (0 for a function, 1 for a table) and an index of one or two bytes.
  const kind = binary.indexOf(`\x01${tableExport}\0`) + 2
  binary.set((binary[kind + 1] as number) < 128 ? [1, 0] : [1, 128, 0], kind)
  markLocalTimes(binary)
  // The engine has no hook for stacks. Where it makes a string of one, it now calls the function in `stackSlot`.
  patch(binary, '2006 280264 45 0440 2000 2002 10a902 2108 0b', '2000 2002 41d703 110d00 2108')
  return binary
}

interface BuildHooks {
  /** Throws through the engine. Were an allocation to fail instead, a guest could catch that and try again. */
  outOfMemory(): void
  mapStack(stack: string): string
}

/** A WebAssembly instance of its own, which needs no disposing: the garbage collector takes it all. */
export async function instantiate(memoryLimit: number, hooks: BuildHooks): Promise<Build> {
  compiled ??= compileEngine(patchedBinary())
  const code = compiled
  const load = require('@jitl/quickjs-wasmfile-release-sync/emscripten-module') as (
    options: object,
  ) => Promise<QuickJSEmscriptenModule>
  const { QuickJSFFI } =
    require('@jitl/quickjs-wasmfile-release-sync/ffi') as typeof import('@jitl/quickjs-wasmfile-release-sync/ffi')

  // The engine's own memory limit misses most allocations. A maximum here misses none.
  const memory = new WebAssembly.Memory({ initial: 256, maximum: Math.floor(memoryLimit / pageSize) })
  let table!: WebAssembly.Table
  const wasm = await load({
    wasmMemory: memory,
    // An abort also throws, which is how it is reported.
    printErr() {},
    instantiateWasm(imports: WebAssembly.Imports, done: (instance: WebAssembly.Instance) => void) {
      // These are emscripten_resize_heap, and localtime, of which the engine reads one field.
      const system = imports.a as { k(size: number): unknown; m(seconds: bigint, result: number): void }
      const resizeHeap = system.k
      system.k = (size) => resizeHeap(size) || hooks.outOfMemory()
      system.m = (seconds, result) =>
        new DataView(memory.buffer).setInt32(result + offsetField, zoneOffset(Number(seconds)), true)
      const instance = new WebAssembly.Instance(code, imports)
      table = instance.exports[tableExport] as WebAssembly.Table
      done(instance)
      return {}
    },
  })
  const ffi = new QuickJSFFI(wasm)

  function newStack(context: JSContextPointer, frames: number): bigint {
    const text = copyIn(wasm, hooks.mapStack(wasm.UTF8ToString(frames as never)))
    const pointer = ffi.QTS_NewString(context, text)
    const value = new DataView(memory.buffer).getBigInt64(pointer, true)
    wasm._free(text)
    wasm._free(pointer)
    return value
  }
  table.grow(1)
  table.set(stackSlot, toWasmFunction('ii>v', newStack))
  return { wasm, ffi, memory, table }
}

/** A C string, for the caller to free. */
export function copyIn(wasm: QuickJSEmscriptenModule, text: string): never {
  const size = Buffer.byteLength(text) + 1
  const pointer = wasm._malloc(size)
  wasm.stringToUTF8(text, pointer as never, size)
  return pointer as never
}
