import { describeRequest } from '../../../protocol/errors.ts'
import { hostFunctionName, type Linker, runtimeName } from '../engine.ts'
import { refusal } from '../errors.ts'
import type { GuestModule, ModuleGraph } from './graph.ts'
import { reachableFrom } from './graph.ts'

/**
 * The engine aborts if asked to evaluate a module that imports one still being evaluated. Each of those imports a
 * module whose top level is running, and a top level is the frame just above the runtime's `ask`, which calls the host.
 */
export function refuseRequireCycle(
  graph: ModuleGraph,
  linker: Linker,
  target: GuestModule,
  running: { stack: string; commonjs: number[] },
): void {
  const busy = new Set(running.commonjs.map((id) => graph.modules[id]))
  const frames = running.stack
    .split('\n')
    .filter((frame) => frame && !frame.includes(`at ${hostFunctionName} (native)`))
  for (const [index, frame] of frames.entries()) {
    const caller = frames[index + 1]
    const isTopLevel = caller === undefined ? linker.isServingCaller : caller.includes(`at ask (${runtimeName}:`)
    if (isTopLevel) busy.add(graph.byName.get(/\((.*?)(?::\d+){0,2}\)$/.exec(frame)?.[1] ?? ''))
  }
  for (const module of reachableFrom(target)) {
    if (!busy.has(module) && !linker.isEvaluating?.(module)) continue
    const request = { specifier: target.key, referrer: target.importer?.key ?? null }
    const message = `Cannot require ${describeRequest(request)} in a cycle: ${module.key} is still being evaluated. Use import().`
    throw refusal('ERR_REQUIRE_CYCLE_MODULE', message, request)
  }
}
