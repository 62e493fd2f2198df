// Coverage tools and debuggers see only the code that runs, so for them it has to carry its map.

import type { SourceMapSegment } from '@jridgewell/sourcemap-codec'
import { nodeFlags } from '../../config/environment.ts'
import { type ResolvedModule, types } from '../../protocol/messages.ts'
import { type Chain, textOf } from './chain.ts'

const isWatched = Boolean(process.env.NODE_V8_COVERAGE) || /(?<![^\s"])--inspect/.test(nodeFlags())
const token = /[\w$]+|\S/g

/** A body as Node is to run it. */
export function sourceOf(chain: Chain, module: ResolvedModule): string {
  const text = textOf(module)
  if (!isWatched || (module.type !== types.javascript && module.type !== types.commonjs)) return text
  const sources: string[] = []
  const lines = text.split(/\r\n|[\n\r\u2028\u2029]/).map((code, line) =>
    Array.from(code.matchAll(token)).flatMap(({ index }): SourceMapSegment[] => {
      const original = chain.service.originalPosition({ key: module.key, line: line + 1, column: index + 1 })
      if (!original) return []
      if (!sources.includes(original.key)) sources.push(original.key)
      return [[index, sources.indexOf(original.key), original.line - 1, original.column - 1]]
    }),
  )
  if (sources.length === 0) return text
  const { encode } = require('@jridgewell/sourcemap-codec') as typeof import('@jridgewell/sourcemap-codec')
  const map = JSON.stringify({ version: 3, sources, names: [], mappings: encode(lines) })
  return `${text}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(map).toString('base64')}`
}
