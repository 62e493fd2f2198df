// ES modules that stand for modules of other types.
import { type ModuleRequest, type ResolvedModule, types } from '../../protocol/messages.ts'
import { type Chain, textOf } from './chain.ts'
import { filenameOf } from './filenames.ts'

const literal = JSON.stringify

/** What a facade is called in stack frames, to tell it from the module whose URL it has. */
export const facadeUrl = 'loadline:facade'

/** The source of an ES module for a body, if Node has no format that fits it. */
export function facadeOf(chain: Chain, module: ResolvedModule, request: ModuleRequest, isMain: boolean) {
  const wanted = request.attributes?.type
  if (wanted === 'text') return `export default ${literal(textOf(module))}`
  if (wanted === 'bytes') {
    const base64 = Buffer.from(module.body ?? []).toString('base64')
    return `export default new Uint8Array(Buffer.from(${literal(base64)}, 'base64'))`
  }
  if (module.type === types.json && wanted !== 'json') return `export default JSON.parse(${literal(textOf(module))})`
  return module.type === types.commonjs ? commonJsFacade(chain, module, isMain) : undefined
}

/** Given the source itself, most versions of Node run it with a lesser `require` that has no cache and no hooks. */
function commonJsFacade(chain: Chain, module: ResolvedModule, isMain: boolean): string {
  const names = isMain ? [] : [...exportNames(chain, module, new Set())].filter((name) => name !== 'default')
  return [
    `const all = process.getBuiltinModule('node:module')._load(${literal(filenameOf(module.key))}, undefined, ${isMain})`,
    'const own = (name) => { try { if (Object.hasOwn(all, name)) return all[name] } catch {} }',
    'export { all as default, all as "module.exports" }',
    ...names.map((name, index) => `const _${index} = own(${literal(name)}); export { _${index} as ${literal(name)} }`),
    `//# sourceURL=${facadeUrl}`,
  ].join('\n')
}

function exportNames(chain: Chain, module: ResolvedModule, seen: Set<string>): Set<string> {
  const names = new Set<string>()
  if (module.type !== types.commonjs || seen.has(module.key)) return names
  seen.add(module.key)
  try {
    const { parse } = require('cjs-module-lexer') as typeof import('cjs-module-lexer')
    const { exports, reexports } = parse(textOf(module))
    for (const name of exports) names.add(name)
    for (const specifier of reexports) {
      const target = chain.service.resolveSync({ referrer: module.key, specifier, kind: 'require', platform: 'node' })
      for (const name of exportNames(chain, target, seen)) names.add(name)
    }
  } catch {
    // Running the module reports bad source or a missing module, at the right place.
  }
  names.delete('module.exports')
  return names
}
