import type { EmscriptenModuleLoader, QuickJSEmscriptenModule, QuickJSHandle } from 'quickjs-emscripten-core'
import type { Engine, EngineLimits } from '../engine.ts'
import { limitExceeded } from '../errors.ts'
import { ContextEngine } from './adapter.ts'
import { compileEngine } from './compile.ts'

const { readFileSync } = process.getBuiltinModule('node:fs')

const pageSize = 64 * 1024
let compiled: WebAssembly.Module | undefined

/** Makes an engine with a WebAssembly instance of its own. It needs no disposing: the garbage collector takes it all. */
export async function createSandbox(limits: EngineLimits): Promise<Engine> {
  compiled ??= compileEngine(readFileSync(require.resolve('@jitl/quickjs-wasmfile-release-sync/wasm')))
  const instantiate =
    require('@jitl/quickjs-wasmfile-release-sync/emscripten-module') as EmscriptenModuleLoader<QuickJSEmscriptenModule>
  const { QuickJSFFI } =
    require('@jitl/quickjs-wasmfile-release-sync/ffi') as typeof import('@jitl/quickjs-wasmfile-release-sync/ffi')
  const { QuickJSWASMModule } = require('quickjs-emscripten-core') as typeof import('quickjs-emscripten-core')

  const code = compiled
  const memory = new BoundedMemory({ initial: 256, maximum: Math.floor(limits.memoryLimit / pageSize) })
  const options = {
    wasmMemory: memory,
    // An abort also throws, which is how it is reported.
    printErr() {},
    instantiateWasm(imports: WebAssembly.Imports, done: (instance: WebAssembly.Instance) => void) {
      done(new WebAssembly.Instance(code, imports))
      return {}
    },
  }
  const wasm = await instantiate(options)
  const context = new QuickJSWASMModule(wasm, new QuickJSFFI(wasm)).newContext()
  return new SandboxEngine(context, wasm, memory, limits)
}

/** The engine's own memory limit misses most allocations. A maximum here misses none. */
class BoundedMemory extends WebAssembly.Memory {
  /** Emscripten asks for more than it needs, then for less, so only its last try counts. */
  isExhausted = false

  override grow(pages: number): number {
    this.isExhausted = true
    const previous = super.grow(pages)
    this.isExhausted = false
    return previous
  }
}

/**
 * Nobody else uses this instance, so a guest is stopped by a host exception thrown through the engine. Unlike the
 * engine's own interrupt, no guest can catch that.
 */
class SandboxEngine extends ContextEngine {
  private readonly memory: BoundedMemory
  private readonly memoryLimit: number

  constructor(
    context: ContextEngine['context'],
    wasm: QuickJSEmscriptenModule,
    memory: BoundedMemory,
    limits: EngineLimits,
  ) {
    super(context)
    this.memory = memory
    this.memoryLimit = limits.memoryLimit
    context.runtime.setMaxStackSize(limits.stackSize)
    context.runtime.setInterruptHandler(() => false)

    // The library writes to address 0 when it gets no memory.
    const malloc = wasm._malloc
    wasm._malloc = (size) => this.enter(() => malloc(size))

    // Its strings are copied a character at a time.
    let heap = Buffer.from(memory.buffer)
    wasm.lengthBytesUTF8 = (text) => Buffer.byteLength(text)
    wasm.stringToUTF8 = (text, pointer, size = 0) => {
      if (heap.length === 0) heap = Buffer.from(memory.buffer)
      heap[pointer + heap.write(text, pointer, size - 1)] = 0
    }
    const copyIn = (text: string) => {
      const size = Buffer.byteLength(text) + 1
      const pointer = wasm._malloc(size)
      wasm.stringToUTF8(text, pointer as never, size)
      return pointer as never
    }

    // Its callbacks run in generators, and catch everything.
    const { callbacks } = wasm
    const { callFunction } = callbacks
    callbacks.callFunction = (...args) => this.enter(() => callFunction(...args))
    callbacks.normalizeModule = (_asyncify, _runtime, _context, base, name) => copyIn(this.normalize(base, name))
    callbacks.loadModuleSource = (_asyncify, _runtime, _context, name) => {
      const source = this.load(name)
      if (typeof source === 'string') return copyIn(source)
      this.enter(() => context.throw(source.error))
      return 0 as never
    }
    callbacks.shouldInterrupt = () => {
      this.enter(limits.poll)
      return 0
    }
  }

  /** Known for this build, which may have been stopped by the time that its stack is printed. */
  override columnUnit(): 'code point' {
    return 'code point'
  }

  protected override throwIfStopped(): void {
    super.throwIfStopped()
    if (!this.memory.isExhausted) return
    this.stop(limitExceeded(`The program ran out of memory: its memoryLimit is ${this.memoryLimit} bytes`))
    super.throwIfStopped()
  }

  /** Keeps the library away from a stopped engine, until `callFunction` throws. */
  protected override answer(name: QuickJSHandle, json: QuickJSHandle): ReturnType<ContextEngine['answer']> {
    try {
      const result = super.answer(name, json)
      return this.stopped ? undefined : result
    } catch (error) {
      this.stop(error)
      return undefined
    }
  }

  protected override toGuestError(error: unknown): QuickJSHandle {
    this.throwIfStopped()
    return super.toGuestError(error)
  }
}
