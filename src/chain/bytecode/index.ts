import { openDiskStore } from '../../files/store.ts'
import { types } from '../../protocol/messages.ts'
import { Binding, type CodeKind, isException } from '../../wasi/binding.ts'
import { commonjsScript, packCompiled } from '../../wasi/compiled.ts'
import { engineBytes } from '../../wasi/instance.ts'
import { textOf } from '../body.ts'
import type { SessionSetup } from '../host-session.ts'
import type { Realm } from '../realm.ts'
import { type Compiled, packCache } from './packs.ts'

/** No request is answered while a module is compiled, so a larger one is left to the engine. */
const largestBody = 16 * 1024 * 1024
/** Prefetch can put many modules ahead of a request, and together they must not make it time out. */
const shareOfTimeout = 1 / 16
/** The engine gives a module with a longer key another name, which bytecode cannot take. */
const longestKey = 2048

/** Bytecode for finished bodies. The engine trusts it, so it comes only from our compiler or our private store. */
export function precompiler(realm: Realm): SessionSetup['precompile'] {
  const store = openDiskStore(realm.settings)
  const throughCache = store && packCache(store, realm)
  const toBytecode = createCompiler(realm.settings.timeout * shareOfTimeout)
  return (key, type, body) => {
    const kind = type === types.javascript ? 'module' : type === types.commonjs ? 'script' : undefined
    if (!kind || body.length > largestBody || key.length > longestKey) return undefined
    const compile = () => toBytecode(kind, key, textOf(body))
    const compiled = throughCache ? throughCache(kind, key, body, compile) : compile()
    const imports = compiled?.imports.map(([specifier, attributes]) => ({ specifier, attributes }))
    return compiled && imports && { bytes: compiled.bytes, imports }
  }
}

const MiB = 1024 * 1024
/** An instance keeps every module that it has compiled, so past this size the next one gets a new instance. */
const retiringSize = 40 * MiB

/** Turns source into bytecode, and runs none of it. `patience` is the milliseconds that one module may take. */
function createCompiler(patience: number) {
  let engine: WebAssembly.Module | undefined
  let idle: Binding | undefined
  let giveUpAt = 0

  /** Nothing, whatever goes wrong: the engine then compiles the source, and fails in its own words if it has to. */
  function compile(kind: CodeKind, name: string, source: string): Compiled | undefined {
    try {
      const binding = idle ?? start()
      // An exception that comes out of WebAssembly ruins the instance.
      idle = undefined
      giveUpAt = Date.now() + patience
      const { code, outline } = binding.compile(kind, name, kind === 'module' ? source : commonjsScript(source))
      const bytes = isException(code) ? undefined : binding.write(code, (bytecode) => packCompiled(outline, bytecode))
      if (binding.memorySize < retiringSize) idle = binding
      return bytes && { bytes, imports: outline.imports }
    } catch {
      return undefined
    }
  }

  function start(): Binding {
    engine ??= new WebAssembly.Module(engineBytes())
    giveUpAt = Infinity
    const giveUp = (): never => {
      throw new Error('Left to the engine')
    }
    return new Binding(engine, {
      memoryLimit: 256 * MiB,
      stackSize: 256 * 1024,
      outOfMemory: giveUp,
      allocating: () => Date.now() > giveUpAt && giveUp(),
    })
  }

  return compile
}
