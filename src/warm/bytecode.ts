// Bytecode for quickjs-wasi. The engine trusts it, so it comes only from our compiler or our private store. A loader
// thread makes it ahead of the engine, and the engine's own thread makes whatever that one had no time for.

import { markAsUntransferable } from 'node:worker_threads'
import type { Precompiled } from '../chain/host-session.ts'
import { Disk } from '../files/disk.ts'
import { JournalReader } from '../files/journal-reader.ts'
import { JournalWriter } from '../files/journal-writer.ts'
import { openStore } from '../files/store.ts'
import type { Content } from '../protocol/frames.ts'
import { types } from '../protocol/messages.ts'
import type { ChainSettings } from '../protocol/plan.ts'
import { textOf } from '../protocol/source-text.ts'
import { digest } from '../system/hash.ts'
import { Binding, type CodeKind, isException } from '../wasi/binding.ts'
import { commonjsScript, packCompiled, unpackCompiled } from '../wasi/compiled.ts'
import { engineBytes } from '../wasi/instance.ts'

/** No request is answered while a module is compiled, so a larger one is left to the engine. */
const largestBody = 16 * 1024 * 1024
/** Prefetch can put many modules ahead of a request, and together they must not make it time out. */
const shareOfTimeout = 1 / 16
/** The engine gives a module with a longer key another name, which bytecode cannot take. */
const longestKey = 2048

/** A record's name says all that it was made from, so it has no basis to check. */
const unused = new Disk()

export class Bytecode {
  readonly #reader: JournalReader | undefined
  readonly #writer: JournalWriter | undefined
  readonly #compiler: BytecodeCompiler

  constructor(settings: ChainSettings) {
    const store = openStore(settings)
    // Bytecode is good for one build of the engine only, and ours pins that.
    const name = JSON.stringify(['bytecode', buildId, settings.base])
    this.#reader = store && new JournalReader(store, name)
    this.#writer = store && new JournalWriter(store, name)
    this.#compiler = new BytecodeCompiler(settings.timeout * shareOfTimeout)
  }

  /** With `onlyIfKept`, nothing is compiled. */
  bytesOf(key: string, type: string, body: Content, onlyIfKept = false): Uint8Array | undefined {
    const kind = type === types.javascript ? 'module' : type === types.commonjs ? 'script' : undefined
    if (!kind || body.length > largestBody || key.length > longestKey) return undefined
    const name = (): string => `${digest(body)} ${key}`
    const kept = this.#reader?.isEmpty === false ? this.#reader.getBytes(kind, name(), unused)?.[1] : undefined
    if (kept || onlyIfKept) return kept
    const made = this.#compiler.compile(kind, key, textOf(body))
    // The module map and the journal hold it too.
    if (made) markAsUntransferable(made.buffer)
    // A guest can make up any number of these.
    if (!made || key.startsWith('data:') || /[?#]/.test(key)) return made
    this.#writer?.add(kind, name(), [], '', made)
    return made
  }

  of(key: string, type: string, body: Content, onlyIfKept: boolean): Precompiled | undefined {
    const bytes = this.bytesOf(key, type, body, onlyIfKept)
    if (!bytes) return undefined
    if (type !== types.javascript) return { bytes, imports: undefined }
    const { imports } = unpackCompiled(bytes).outline
    return { bytes, imports: imports.map(([specifier, attributes]) => ({ specifier, attributes })) }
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
  compile(kind: CodeKind, name: string, source: string): Uint8Array | undefined {
    try {
      const binding = this.#binding ?? this.#start()
      // An exception that comes out of WebAssembly ruins the instance.
      this.#binding = undefined
      this.#giveUpAt = Date.now() + this.#patience
      const { code, outline } = binding.compile(kind, name, kind === 'module' ? source : commonjsScript(source))
      const bytes = isException(code) ? undefined : binding.write(code, (bytecode) => packCompiled(outline, bytecode))
      if (binding.memorySize < retiringSize) this.#binding = binding
      return bytes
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
