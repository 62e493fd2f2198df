// The source that Node is given for a body: the body itself, or a facade, an ES module that stands for another type.
import type { SourceMapSegment } from '@jridgewell/sourcemap-codec'
import { nodeFlags } from '../../config/environment.ts'
import { type ModuleRequest, type ResolvedModule, types } from '../../protocol/messages.ts'
import { commonJsExports, defaultExport, namedExports } from '../commonjs-exports.ts'
import type { Chain } from './chain.ts'
import { filenameOf } from './filenames.ts'

const literal = JSON.stringify
const decoder = new TextDecoder()
const textOf = ({ body }: ResolvedModule): string => decoder.decode(body)

const isWatched = Boolean(process.env.NODE_V8_COVERAGE) || /(?<![^\s"])--inspect/.test(nodeFlags())
const token = /[\w$]+|\S/g

/** Coverage tools and debuggers see only the code that runs, so for them it has to carry its map. */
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

/** What a facade is called in stack frames, to tell it from the module whose URL it has. */
export const facadeUrl = 'loadline:facade'

/** The source of an ES module for a body, if Node has no format that fits it. */
export function facadeOf(
  chain: Chain,
  module: ResolvedModule,
  request: ModuleRequest,
  isMain: boolean,
): string | undefined {
  const wanted = request.attributes?.type
  if (wanted === 'text') return `export default ${literal(textOf(module))}`
  if (wanted === 'bytes') {
    const base64 = Buffer.from(module.body ?? []).toString('base64')
    return `export default new Uint8Array(Buffer.from(${literal(base64)}, 'base64'))`
  }
  if (module.type === types.json && wanted !== 'json') return jsonFacade(module)
  return module.type === types.commonjs ? commonJsFacade(chain, module, isMain) : undefined
}

/** TypeScript lets a module import the fields of a JSON object by name. */
function jsonFacade(module: ResolvedModule): string {
  const text = textOf(module)
  const value = parseJson(text, filenameOf(module.key))
  const names = typeof value !== 'object' || Array.isArray(value) ? [] : Object.keys(value ?? {})
  return [`const all = JSON.parse(${literal(text)})`, 'export default all', exportsOfAll(names)].join('\n')
}

export function parseJson(source: string, filename: string): unknown {
  try {
    return JSON.parse(source)
  } catch (error) {
    throw Object.assign(error as Error, { message: `${filename}: ${(error as Error).message}` })
  }
}

/** Given the source itself, most versions of Node run it with a lesser `require` that has no cache and no hooks. */
function commonJsFacade(chain: Chain, module: ResolvedModule, isMain: boolean): string {
  return [
    `const all = process.getBuiltinModule('node:module')._load(${literal(filenameOf(module.key))}, undefined, ${isMain})`,
    `export default ${defaultExport(module.key)}`,
    'export { all as "module.exports" }',
    exportsOfAll(isMain ? [] : exportNames(chain, module)),
    `//# sourceURL=${facadeUrl}`,
  ].join('\n')
}

function exportsOfAll(names: string[]): string {
  const own = 'const own = (object, name) => { try { if (Object.hasOwn(object, name)) return object[name] } catch {} }'
  const unreserved = names.filter((name) => name !== 'module.exports')
  return `${own}\n${namedExports(unreserved, 'own')}`
}

function exportNames(chain: Chain, module: ResolvedModule): string[] {
  return commonJsExports(module, (referrer, specifier) => {
    const target = chain.service.resolveSync({ referrer, specifier, kind: 'require', platform: 'node' })
    return target.type === types.commonjs ? target : undefined
  })
}
