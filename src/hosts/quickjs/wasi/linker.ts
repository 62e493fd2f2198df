import { textOf } from '../../../protocol/source-text.ts'
import { CopyOnWrite } from '../../../system/copy-on-write.ts'
import type { Binding, Value } from '../../../wasi/binding.ts'
import { commonjsHead, commonjsScript, type Outline, unpackCompiled } from '../../../wasi/compiled.ts'
import type { Code } from '../contract.ts'
import type { Linker } from '../engine.ts'
import { blame, type GuestModule, type ModuleGraph } from '../modules/graph.ts'

/** What the linker needs of its engine. */
export interface Linkable {
  readonly binding: Binding
  /** Throws the guest's exception, if the value is one. */
  attempt(action: () => Value): Value
  fillMeta(module: Value, id: number): void
}

/** A module that the engine has read. Nothing can reach it until it is linked. */
interface Definition {
  code: Value
  outline: Outline | undefined
}

interface Visit extends Definition {
  module: GuestModule
  targets: Value[]
}

/** What a fork takes over. Modules go by their ids. */
interface State {
  definitions: Map<number, Definition>
  unfinished: Set<Value>
  lackingMeta: [code: Value, id: number][]
}

const newState = (from?: State): State => ({
  definitions: new Map(from?.definitions),
  unfinished: new Set(from?.unfinished),
  lackingMeta: [...(from?.lackingMeta ?? [])],
})

/** Bytecode has its module's key as its name. */
const compiledOf = ({ compiled, name, key }: GuestModule) =>
  compiled && name === key ? unpackCompiled(compiled) : undefined

/** Walks a graph on the host, and links it only once all of it is there, so the engine never sees a load fail. */
export class BytecodeLinker implements Linker {
  readonly #state: CopyOnWrite<State>
  readonly #engine: Linkable
  readonly #graph: ModuleGraph

  constructor(engine: Linkable, graph: ModuleGraph, origin?: BytecodeLinker) {
    this.#state = origin ? origin.#state.share() : new CopyOnWrite(newState)
    this.#engine = engine
    this.#graph = graph
  }

  load(root: GuestModule): void {
    if (root.isCompiled) return
    const visits = new Map<GuestModule, Visit>()
    const path: Visit[] = []
    const begin = (module: GuestModule): Visit => {
      const { code, outline } = this.#define(module)
      const visit = { code, outline, module, targets: [] }
      visits.set(module, visit)
      path.push(visit)
      return visit
    }
    root.depth = 0
    begin(root)
    for (let visit = path.at(-1); visit; visit = path.at(-1)) {
      const request = visit.outline?.imports[visit.targets.length]
      if (!request) {
        path.pop()
        continue
      }
      const target = this.#graph.findImport(visit.module, request[0], request[1])
      if (!target.isCompiled && !visits.has(target)) {
        this.#graph.descend(visit.module, target, request[0])
        begin(target)
      }
      visit.targets.push(this.#define(target).code)
    }
    const { unfinished, lackingMeta } = this.#state.own()
    for (const visit of visits.values()) {
      this.#engine.binding.link(visit.code, visit.targets)
      visit.module.isCompiled = true
      unfinished.add(visit.code)
      if (visit.outline?.mayUseMeta) lackingMeta.push([visit.code, visit.module.id])
    }
  }

  /** To be called before any module is evaluated. `hasWaited` tells whether one has ever used top-level await. */
  prepare(hasWaited: boolean): void {
    const engine = this.#engine
    const { unfinished, lackingMeta } = this.#state.own()
    for (const [code, id] of lackingMeta.splice(0)) engine.fillMeta(code, id)
    if (hasWaited) for (const code of unfinished) if (engine.binding.settle(code)) unfinished.delete(code)
  }

  commonjsFunction(module: GuestModule): Code {
    const { name, body } = module
    const bytecode = compiledOf(module)?.bytecode
    module.headLength = commonjsHead().length
    return { kind: 'script', name, bytecode, source: bytecode ? '' : commonjsScript(textOf(body)) }
  }

  isEvaluating(module: GuestModule): boolean {
    return module.isCompiled && this.#engine.binding.isEvaluating(this.#define(module).code)
  }

  #define(module: GuestModule): Definition {
    let definition = this.#state.value.definitions.get(module.id)
    if (definition) return definition
    const { binding } = this.#engine
    const { name, format, body } = module
    const facade = format === 'module' ? undefined : this.#graph.facadeOf(module)
    const compiled = facade ? undefined : compiledOf(module)
    let outline = compiled?.outline
    try {
      const code = this.#engine.attempt(() => {
        if (facade) return binding.compileLinked('module', name, facade)
        if (compiled) return binding.read(compiled.bytecode)
        const made = binding.compile('module', name, textOf(body))
        outline = made.outline
        return made.code
      })
      definition = { code, outline }
    } catch (error) {
      throw blame(error, module)
    }
    this.#state.own().definitions.set(module.id, definition)
    return definition
  }
}
