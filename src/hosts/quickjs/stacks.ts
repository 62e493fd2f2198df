import type { LoaderService } from '../../service/types.ts'
import { textOf } from './modules/catalog.ts'
import type { GuestModule } from './modules/graph.ts'
import { commonjsPrologue } from './modules/rewrite.ts'

export type Locator = Pick<LoaderService, 'originalPosition'>

const frame = /(\bat (?:[^\n()]{1,200} \()?)([^\n]{1,2100}?):(\d+):(\d+)/g

/** Rewrites the stack frames in a text to original positions. The engine has no hook for this, so it is done on output. */
export function mapFrames(text: string, modules: ReadonlyMap<string, GuestModule>, locator: Locator): string {
  if (!text.includes('at ')) return text
  return text.replace(frame, (whole, lead: string, name: string, lineText: string, columnText: string) => {
    const module = modules.get(name)
    if (!module) return whole
    const line = Number(lineText)
    const position = { key: module.key, line, column: columnInBody(module, line, Number(columnText)) }
    const { key, ...original } = locator.originalPosition(position) ?? position
    return `${lead}${key === module.key ? name : key}:${original.line}:${original.column}`
  })
}

/** The engine counts UTF-8 bytes, and counts our wrapper on the first line of CommonJS. */
function columnInBody({ body, format }: GuestModule, line: number, column: number): number {
  let start = 0
  for (let passed = 1; passed < line && start < body.length; passed++)
    start = body.indexOf(10, start) + 1 || body.length
  const isWrapped = line === 1 && format === 'commonjs'
  const bytes = Math.max(0, column - 1 - (isWrapped ? commonjsPrologue(textOf(body)).length : 0))
  if (start === 0 && body[0] === 0xef && body[1] === 0xbb && body[2] === 0xbf) start = 3
  return textOf(body.subarray(start, start + bytes)).length + 1
}
