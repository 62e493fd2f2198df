import { digest } from '../../loader/digest.ts'
import { type DiskStore, openDiskStore } from '../../loader/disk-store.ts'
import { type ModuleRequest, types } from '../../protocol/messages.ts'
import type { ChainSettings } from '../../protocol/plan.ts'
import { unpackCompiled } from '../../wasi/compiled.ts'
import { engineVersion } from '../../wasi/system.ts'
import { type Content, textOf } from '../source.ts'
import { BytecodeCompiler } from './compiler.ts'

/** Raise it when the outline or the CommonJS wrapper changes. */
const formatVersion = 1
/** No request is answered while a module is compiled, so a larger one is left to the engine. */
const largestBody = 16 * 1024 * 1024
/** Prefetch can put many modules ahead of a request, and together they must not make it time out. */
const shareOfTimeout = 1 / 16
/** The engine gives a module with a longer key another name, which bytecode cannot take. */
const longestKey = 2048

/** Bytecode for finished bodies. The engine trusts it, so it comes only from our compiler or our private store. */
export class Bytecode {
  readonly #store: DiskStore | undefined
  readonly #compiler: BytecodeCompiler
  readonly #build = `${formatVersion} ${engineVersion()}`

  constructor(settings: ChainSettings) {
    this.#store = openDiskStore(settings)
    this.#compiler = new BytecodeCompiler(settings.timeout * shareOfTimeout)
  }

  of(key: string, type: string, body: Content): Buffer | undefined {
    const kind = type === types.javascript ? 'module' : type === types.commonjs ? 'script' : undefined
    if (!kind || body.length > largestBody || key.length > longestKey) return undefined
    const name = this.#store ? JSON.stringify(['bytecode', this.#build, kind, key, digest(body)]) : ''
    const kept = this.#store?.get(name)
    if (kept) return kept
    const compiled = this.#compiler.compile(kind, key, textOf(body))
    if (compiled) this.#store?.set(name, compiled)
    return compiled
  }

  /** The static imports of a compiled module, which spares prefetch the lexer. */
  importsOf(referrer: string, compiled: Buffer): ModuleRequest[] {
    return unpackCompiled(compiled).outline.imports.map(([specifier, attributes]) => ({
      referrer,
      specifier,
      attributes,
    }))
  }
}
