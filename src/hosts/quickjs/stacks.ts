import type { LoaderService } from '../../service/types.ts'
import type { Engine, Linker } from './engine.ts'
import { textOf } from './modules/catalog.ts'
import type { GuestModule } from './modules/graph.ts'

export type Locator = Pick<LoaderService, 'originalPosition'>

const frame = /(\bat (?:[^\n()]{1,200} \()?)([^\n]{1,2100}?):(\d+):(\d+)/g

/** Rewrites the stack frames in a text to original positions. The engine has no hook for this, so it is done on output. */
export function mapFrames(
  text: string,
  modules: ReadonlyMap<string, GuestModule>,
  locator: Locator,
  engine: Engine,
  linker: Linker,
): string {
  if (!text.includes('at ')) return text
  return text.replace(frame, (whole, lead: string, name: string, lineText: string, columnText: string) => {
    const module = modules.get(name)
    if (!module) return whole
    const line = Number(lineText)
    const position = { key: module.key, line, column: columnInBody(module, line, Number(columnText), engine, linker) }
    const { key, ...original } = locator.originalPosition(position) ?? position
    return `${lead}${key === module.key ? name : key}:${original.line}:${original.column}`
  })
}

/** The engine does not count UTF-16 units as source maps do, and counts our wrapper on the first line of CommonJS. */
function columnInBody(module: GuestModule, line: number, column: number, engine: Engine, linker: Linker): number {
  const { body, format } = module
  const lineEnd = (start: number): number => body.indexOf(0x0a, start) + 1 || body.length
  let start = 0
  for (let passed = 1; passed < line && start < body.length; passed++) start = lineEnd(start)
  const text = textOf(body.subarray(start, lineEnd(start)))
  const wrapper = line === 1 && format === 'commonjs' ? linker.commonjsHead(module).length : 0
  const count = Math.max(0, column - 1 - wrapper)
  if (Buffer.byteLength(text) === text.length) return count + 1
  const before =
    engine.columnUnit() === 'byte' ? Buffer.from(text).toString('utf8', 0, count) : [...text].slice(0, count).join('')
  return before.length + 1
}
