import { openDiskStore } from '../../files/store.ts'
import type { Content } from '../../protocol/frames.ts'
import { types } from '../../protocol/messages.ts'
import { Binding, type CodeKind, isException } from '../../wasi/binding.ts'
import { commonjsScript, packCompiled } from '../../wasi/compiled.ts'
import { engineBytes } from '../../wasi/instance.ts'
import { textOf } from '../body.ts'
import type { Precompiled } from '../host-session.ts'
import type { Realm } from '../realm.ts'
import { type Compiled, Packs } from './packs.ts'

/** No request is answered while a module is compiled, so a larger one is left to the engine. */
const largestBody = 16 * 1024 * 1024
/** Prefetch can put many modules ahead of a request, and together they must not make it time out. */
const shareOfTimeout = 1 / 16
/** The engine gives a module with a longer key another name, which bytecode cannot take. */
const longestKey = 2048

/** Bytecode for finished bodies. The engine trusts it, so it comes only from our compiler or our private store. */
export class Bytecode {
  readonly #packs: Packs | undefined
  readonly #compiler: BytecodeCompiler

  constructor(realm: Realm) {
    const store = openDiskStore(realm.settings)
    let isClosable = false
    const askToBeClosed = (): void => {
      if (!isClosable) realm.adopt({ close: () => this.#packs?.close() })
      isClosable = true
    }
    this.#packs = store && new Packs(store, askToBeClosed)
    this.#compiler = new BytecodeCompiler(realm.settings.timeout * shareOfTimeout)
  }

  of(key: string, type: string, body: Content): Precompiled | undefined {
    const kind = type === types.javascript ? 'module' : type === types.commonjs ? 'script' : undefined
    if (!kind || body.length > largestBody || key.length > longestKey) return undefined
    const compile = () => this.#compiler.compile(kind, key, textOf(body))
    const compiled = this.#packs ? this.#packs.through(kind, key, body, compile) : compile()
    const imports = compiled?.imports.map(([specifier, attributes]) => ({ specifier, attributes }))
    return compiled && imports && { bytes: compiled.bytes, imports }
  }
}

const MiB = 1024 * 1024
/** An instance keeps every module that it has compiled, so past this size the next one gets a new instance. */
const retiringSize = 40 * MiB

/** Turns source into bytecode. It runs none of it. */
class BytecodeCompiler {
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
