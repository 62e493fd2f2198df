import { openDiskStore } from '../../files/store.ts'
import { types } from '../../protocol/messages.ts'
import type { ChainSettings } from '../../protocol/plan.ts'
import { type Content, textOf } from '../source.ts'
import { BytecodeCompiler, type Compiled } from './compiler.ts'
import { Packs } from './packs.ts'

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
  #needsClosing = false

  /** `askToBeClosed` is called once, when `close` first has something to save. */
  constructor(settings: ChainSettings, askToBeClosed: () => void) {
    const store = openDiskStore(settings)
    this.#packs =
      store &&
      new Packs(store, () => {
        if (!this.#needsClosing) askToBeClosed()
        this.#needsClosing = true
      })
    this.#compiler = new BytecodeCompiler(settings.timeout * shareOfTimeout)
  }

  of(key: string, type: string, body: Content): Compiled | undefined {
    const kind = type === types.javascript ? 'module' : type === types.commonjs ? 'script' : undefined
    if (!kind || body.length > largestBody || key.length > longestKey) return undefined
    const compile = () => this.#compiler.compile(kind, key, textOf(body))
    return this.#packs ? this.#packs.through(kind, key, body, compile) : compile()
  }

  close(): void {
    this.#packs?.close()
  }
}
