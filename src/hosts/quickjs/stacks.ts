// What the host reads from a guest's stack traces.

import { describeRequest, LoaderError } from '../../protocol/errors.ts'
import { textOf } from '../../protocol/source-text.ts'
import { BoundedMap } from '../../system/maps.ts'
import { brokenReliance } from '../../system/reliance.ts'
import { hostFunctionName, runtimeName } from './contract.ts'
import type { Engine, Linker } from './engine.ts'
import { ownFrame } from './errors.ts'
import type { GuestModule, ModuleGraph } from './modules/graph.ts'

/** A function's name can be any text, so a frame is read from its end. */
const framePosition = /:(\d+):(\d+)(\)?)$/
/** No module's name is longer, and a source map's is cut to it. */
const longestName = 2100
const frameWeight = 128
/** Of the frames whose mapping is remembered, since a loop throws from the same places again and again. */
const rememberedBytes = 1024 * 1024

/** Gives the frames of a guest's stacks their original positions, and drops our own. */
export class StackMapper {
  /** The last stack, as the engine made it. */
  latest = ''
  readonly #mapped = new BoundedMap<string, string>(rememberedBytes)
  readonly #graph: ModuleGraph
  readonly #engine: Engine

  constructor(graph: ModuleGraph, engine: Engine) {
    this.#graph = graph
    this.#engine = engine
  }

  map(stack: string): string {
    this.latest = stack
    const { budget } = this.#engine
    budget.affordEach(stack, /\n/g, frameWeight, 'map a stack')
    let length = 0
    return stack.replace(/^( +at .*)(\n?)/gm, (_, frame: string, end: string) => {
      if (ownFrame.test(frame)) return ''
      const mapped = this.#mapped.get(frame) ?? this.#remember(frame)
      length += mapped.length
      budget.afford(2 * length, 'map a stack')
      return mapped + end
    })
  }

  #remember(frame: string): string {
    // A copy, since a part of a string keeps the whole alive.
    const own = structuredClone(frame)
    const mapped = this.#mapFrame(own)
    this.#mapped.set(own, mapped).weigh(own, frameWeight + own.length + mapped.length)
    return mapped
  }

  #mapFrame(frame: string): string {
    const place = framePosition.exec(frame.slice(-32))
    if (!place) return frame
    const [{ length }, line, column, closing] = [place[0], Number(place[1]), Number(place[2]), place[3]]
    const head = frame.slice(0, -length)
    const start = closing ? this.#startOfName(head) : head.indexOf('at ') + 'at '.length
    const name = head.slice(start)
    const module = this.#graph.byName.get(name)
    if (!module) return frame
    const position = { key: module.key, line, column: columnInBody(module, line, column, this.#engine) }
    const { key, ...original } = this.#graph.catalog.originalPosition(position) ?? position
    const source = key === module.key ? name : key.slice(0, longestName)
    return `${head.slice(0, start)}${source}:${original.line}:${original.column}${closing}`
  }

  /** Both a function's name and a module's may hold brackets. */
  #startOfName(head: string): number {
    let bracket = head.indexOf(' (', head.length - longestName)
    while (bracket >= 0 && !this.#graph.byName.has(head.slice(bracket + 2))) bracket = head.indexOf(' (', bracket + 1)
    return bracket + 2
  }
}

/** The engine does not count UTF-16 units as source maps do, and counts our wrapper on the first line of CommonJS. */
function columnInBody(module: GuestModule, line: number, column: number, engine: Engine): number {
  const { body, headLength = 0 } = module
  const count = Math.max(0, column - 1 - (line === 1 ? headLength : 0))
  if (process.getBuiltinModule('node:buffer').isAscii(body)) return count + 1
  const lineEnd = (start: number): number => body.indexOf(0x0a, start) + 1 || body.length
  let start = 0
  for (let passed = 1; passed < line && start < body.length; passed++) start = lineEnd(start)
  const text = textOf(body.subarray(start, lineEnd(start)))
  if (Buffer.byteLength(text) === text.length) return count + 1
  if (engine.columnUnit() === 'byte') return Buffer.from(text).toString('utf8', 0, count).length + 1
  let units = 0
  for (let points = 0; points < count && units < text.length; points++)
    units += text.codePointAt(units) === text.charCodeAt(units) ? 1 : 2
  return units + 1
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
