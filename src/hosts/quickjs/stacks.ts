// What the host reads from a guest's stack traces.

import { describeRequest, LoaderError } from '../../protocol/errors.ts'
import { brokenReliance } from '../../system/reliance.ts'
import { hostFunctionName, runtimeName } from './contract.ts'
import type { Engine, Linker } from './engine.ts'
import { type Resolver, textOf } from './modules/catalog.ts'
import type { GuestModule, ModuleGraph } from './modules/graph.ts'

const frame = /(\bat (?:[^\n()]{1,200} \()?)([^\n]{1,2100}?):(\d+):(\d+)/g

/** Rewrites the stack frames in a text to original positions. The engine has no hook for this, so it is done on output. */
export function mapFrames(text: string, graph: ModuleGraph, service: Resolver, engine: Engine): string {
  if (!text.includes('at ')) return text
  return text.replace(frame, (whole, lead: string, name: string, lineText: string, columnText: string) => {
    const module = graph.byName.get(name)
    if (!module) return whole
    const line = Number(lineText)
    const position = { key: module.key, line, column: columnInBody(module, line, Number(columnText), engine) }
    const { key, ...original } = service.originalPosition(position) ?? position
    return `${lead}${key === module.key ? name : key}:${original.line}:${original.column}`
  })
}

/** The engine does not count UTF-16 units as source maps do, and counts our wrapper on the first line of CommonJS. */
function columnInBody(module: GuestModule, line: number, column: number, engine: Engine): number {
  const { body, headLength = 0 } = module
  const lineEnd = (start: number): number => body.indexOf(0x0a, start) + 1 || body.length
  let start = 0
  for (let passed = 1; passed < line && start < body.length; passed++) start = lineEnd(start)
  const text = textOf(body.subarray(start, lineEnd(start)))
  const count = Math.max(0, column - 1 - (line === 1 ? headLength : 0))
  if (Buffer.byteLength(text) === text.length) return count + 1
  const before =
    engine.columnUnit() === 'byte' ? Buffer.from(text).toString('utf8', 0, count) : [...text].slice(0, count).join('')
  return before.length + 1
}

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
  if (!linker.isEvaluating && !running.stack.includes(`at requireModule (${runtimeName}:`)) {
    throw brokenReliance("QuickJS's stack traces no longer have frames of the form `at name (file:line)`")
  }
  const busy = new Set(running.commonjs.map((id) => graph.modules[id]))
  const frames = running.stack
    .split('\n')
    .filter((frame) => frame && !frame.includes(`at ${hostFunctionName} (native)`))
  for (const [index, frame] of frames.entries()) {
    const caller = frames[index + 1]
    const isTopLevel = caller === undefined ? linker.isServingCaller : caller.includes(`at ask (${runtimeName}:`)
    if (isTopLevel) busy.add(graph.byName.get(/\((.*?)(?::\d+){0,2}\)$/.exec(frame)?.[1] ?? ''))
  }
  // A set's iterator visits what is added meanwhile.
  const reached = new Set([target])
  for (const module of reached) {
    for (const imported of module.imports.values()) reached.add(imported)
    if (!busy.has(module) && !linker.isEvaluating?.(module)) continue
    const request = { specifier: target.key, referrer: target.importer?.key ?? null }
    const message = `Cannot require ${describeRequest(request)} in a cycle: ${module.key} is still being evaluated. Use import().`
    throw new LoaderError(message, { code: 'ERR_REQUIRE_CYCLE_MODULE', ...request })
  }
}
