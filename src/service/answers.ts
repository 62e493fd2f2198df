import type { Call } from '../protocol/call.ts'
import { Flag } from '../protocol/frames.ts'
import type { ResolvedModule } from '../protocol/messages.ts'
import type { ChainSettings } from '../protocol/plan.ts'
import type { MapLayer } from '../protocol/source-text.ts'
import type { Bytecode } from '../warm/bytecode.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import type { Position, ResolveOptions } from './types.ts'

/** How checked requests get their answers. Features of the service wrap this. */
export interface Answers {
  answerSync(call: Call, options?: ResolveOptions): ResolvedModule
  answer(call: Call, options?: ResolveOptions): Promise<ResolvedModule>
  /** The source maps of a body that came through a transform. It may block. */
  layersOf(module: Edge, scope: string, maxWait?: number): MapLayer[]
  /** `find` follows a position in a module through its maps. */
  originalOf(module: Edge, position: Position, find: () => Position | undefined): Position | undefined
}

/** Answers whose bodies come with bytecode when that is asked for, whether or not the chain had time to make it. */
export function compiling(answers: Answers, map: ModuleMap, settings: ChainSettings): Answers {
  let bytecode: Bytecode | undefined

  function withBytecode(call: Call, result: ResolvedModule): ResolvedModule {
    const { key, type, body, data } = result
    const edge = body && !result.compiled ? map.edge(call) : undefined
    const module = edge && map.moduleOf(edge)
    if (!body || !module || module.flags & Flag.Content) return result
    bytecode ??= new (require('../warm/bytecode.ts') as typeof import('../warm/bytecode.ts')).Bytecode(settings)
    module.compiled = bytecode.bytesOf(key, type, body)
    return module.compiled ? { key, type, body, data, compiled: module.compiled } : result
  }

  return {
    ...answers,
    answerSync: (call, options) => withBytecode(call, answers.answerSync(call, options)),
    answer: async (call, options) => withBytecode(call, await answers.answer(call, options)),
  }
}
