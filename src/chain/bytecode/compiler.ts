import { Binding, type CodeKind, isException } from '../../wasi/binding.ts'
import { commonjsScript, packCompiled, type StaticImport } from '../../wasi/compiled.ts'
import { engineBytes } from '../../wasi/instance.ts'

export interface Compiled {
  /** What the engine's thread is sent. */
  readonly bytes: Uint8Array
  /** These spare prefetch the lexer. */
  readonly imports: readonly StaticImport[]
}

const MiB = 1024 * 1024
/** An instance keeps every module that it has compiled, so past this size the next one gets a new instance. */
const retiringSize = 40 * MiB

/** Turns source into bytecode. It runs none of it. */
export class BytecodeCompiler {
  readonly #patience: number
  #module: WebAssembly.Module | undefined
  #binding: Binding | undefined
  #giveUpAt = 0

  /** `patience` is the milliseconds that one module may take. */
  constructor(patience: number) {
    this.#patience = patience
  }

  /** Nothing, whatever goes wrong: the engine then compiles the source, and fails in its own words if it has to. */
  compile(kind: CodeKind, name: string, source: string): Compiled | undefined {
    try {
      const binding = this.#binding ?? this.#start()
      // An exception that comes out of WebAssembly ruins the instance.
      this.#binding = undefined
      this.#giveUpAt = Date.now() + this.#patience
      const { code, outline } = binding.compile(kind, name, kind === 'module' ? source : commonjsScript(source))
      const bytes = isException(code) ? undefined : binding.write(code, (bytecode) => packCompiled(outline, bytecode))
      if (binding.memorySize < retiringSize) this.#binding = binding
      return bytes && { bytes, imports: outline.imports }
    } catch {
      return undefined
    }
  }

  #start(): Binding {
    this.#module ??= new WebAssembly.Module(engineBytes())
    this.#giveUpAt = Infinity
    const giveUp = (): never => {
      throw new Error('Left to the engine')
    }
    return new Binding(this.#module, {
      memoryLimit: 256 * MiB,
      stackSize: 256 * 1024,
      outOfMemory: giveUp,
      allocating: () => Date.now() > this.#giveUpAt && giveUp(),
    })
  }
}
