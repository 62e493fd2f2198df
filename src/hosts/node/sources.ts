// The source that Node is given for a body: the body itself, or a facade, an ES module that stands for another type.
import { readFileSync } from 'node:fs'
import { nodeFlags } from '../../config/environment.ts'
import { pathOfKey } from '../../files/paths.ts'
import { commonJsExports, defaultExport, namedExports } from '../../protocol/commonjs-exports.ts'
import { LoaderError, quote } from '../../protocol/errors.ts'
import { type Attributes, type RequestKind, type ResolvedModule, types } from '../../protocol/messages.ts'
import { exportedNames, textOf } from '../../protocol/source-text.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { type Chain, isAsOnDisk } from './chain.ts'
import { filenameOf, urlOf } from './filenames.ts'

const literal = JSON.stringify

const formats = new Map<string, string>([
  [types.javascript, 'module'],
  [types.commonjs, 'commonjs'],
  [types.json, 'json'],
])

/** Node's name for a type, if it is one that every version loads. */
export const formatOf = (type: string): string | undefined => formats.get(type)

/** Not `--inspect-port`, which the test runner gives every child. */
const isInspected = /(?<![^\s"])--inspect(?:.brk|.wait)?(?![\w-])/.test(nodeFlags())
const isCovered = Boolean(process.env.NODE_V8_COVERAGE || process.env.NYC_CONFIG)

/** Whether a debugger can be there. Node has loaded that module if the program has opened a session or a port. */
const mayBeInspected = (): boolean =>
  isInspected || (Reflect.get(process, 'moduleLoadList') as string[]).includes('NativeModule inspector')

/**
 * Node, debuggers and coverage tools see only the code that runs, so for them it has to carry its map. That doubles
 * the time that a module takes, so it is left out for a run that has none of them.
 */
function mapComment(chain: Chain, { key, type }: ResolvedModule, kind: RequestKind, isWanted = false): string {
  if (type !== types.javascript && type !== types.commonjs) return ''
  const map = (isWanted || isCovered || process.sourceMapsEnabled || mayBeInspected()) && chain.service.sourceMap(key)
  if (!map) return ''
  map.sourcesContent = map.sources.map(
    (source, index) => map.sourcesContent[index] ?? orNothing(() => readFileSync(new URL(source), 'utf8')) ?? null,
  )
  // Tools that wrap `require`, such as nyc, take a source for a path.
  if (kind === 'require') map.sources = map.sources.map((source) => pathOfKey(source) ?? source)
  return `\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString('base64')}`
}

/** For `require`. */
export const sourceOf = (chain: Chain, module: ResolvedModule, wantsMap = false): string =>
  textOf(module.body) + mapComment(chain, module, 'require', wantsMap)

/** What `require` gives for a module that is not code. */
export function dataOf(module: ResolvedModule): unknown {
  const { key, type, body = [] } = module
  if (type === types.json) return parseJson(textOf(module.body), filenameOf(key))
  if (type === types.text) return textOf(module.body)
  if (type === types.bytes) return new Uint8Array(body)
  const message = `${quote(key)} is ${type}, which cannot be required. Add a loader for it`
  throw new LoaderError(message, { code: 'ERR_UNKNOWN_MODULE_FORMAT' })
}

function parseJson(source: string, filename: string): unknown {
  try {
    return JSON.parse(source)
  } catch (error) {
    throw Object.assign(error as Error, { message: `${filename}: ${(error as Error).message}` })
  }
}

/** What a facade is called in stack frames, to tell it from the module whose URL it has. */
export const facadeUrl = 'loadline:facade'

/** The format and source for an import of a module. Nothing, for CommonJS that Node can read by itself. */
export function importedAs(
  chain: Chain,
  module: ResolvedModule,
  { type: wanted }: Attributes,
  isMain: boolean,
): [format: string, source: string | Uint8Array] | undefined {
  const { key, body = new Uint8Array() } = module
  const type = wanted === 'text' ? types.text : wanted === 'bytes' ? types.bytes : module.type
  switch (type) {
    case types.javascript: {
      const comment = mapComment(chain, module, 'import')
      return ['module', comment ? textOf(module.body) + comment : body]
    }
    case types.commonjs: {
      const { names, isUntouched } = exportsOf(chain, module)
      const load = `process.getBuiltinModule('node:module')._load(${literal(filenameOf(key))}, undefined, ${isMain})`
      return isUntouched ? undefined : ['module', commonJsFacade(key, load, isMain ? [] : names)]
    }
    case types.json:
      return wanted === 'json' ? ['json', body] : ['module', jsonFacade(module)]
    case types.text:
      return ['module', `export default ${literal(textOf(module.body))}`]
    case types.bytes:
      return [
        'module',
        `export default new Uint8Array(Buffer.from('${Buffer.from(body).toString('base64')}', 'base64'))`,
      ]
    default:
      // Node refuses a format that it does not know, unless a later hook takes it.
      return [type === types.wasm ? 'wasm' : type, body]
  }
}

/** TypeScript lets a module import the fields of a JSON object by name. */
function jsonFacade(module: ResolvedModule): string {
  const value = dataOf(module)
  const names = typeof value !== 'object' || Array.isArray(value) ? [] : Object.keys(value ?? {})
  return [`const all = JSON.parse(${literal(textOf(module.body))})`, 'export default all', exportsOfAll(names)].join(
    '\n',
  )
}

/** Stands at one URL for the module at another. */
export function aliasFacade(module: ResolvedModule, url = urlOf(module.key)): string {
  const hasDefault = module.type !== types.javascript || exportedNames(textOf(module.body)).includes('default')
  const from = literal(url)
  return `export * from ${from}\n${hasDefault ? `export { default } from ${from}` : ''}`
}

/**
 * Given the source itself, most versions of Node run it with a lesser `require` that has no cache and no hooks.
 * `load` is an expression for the module's exports.
 */
export function commonJsFacade(key: string, load: string, names: string[]): string {
  return [
    `const all = ${load}`,
    `export default ${defaultExport(key)}`,
    'export { all as "module.exports" }',
    exportsOfAll(names),
    `//# sourceURL=${facadeUrl}`,
  ].join('\n')
}

function exportsOfAll(names: string[]): string {
  const own = 'const own = (object, name) => { try { if (Object.hasOwn(object, name)) return object[name] } catch {} }'
  const unreserved = names.filter((name) => name !== 'module.exports')
  return `${own}\n${namedExports(unreserved, 'own')}`
}

/** The names that a CommonJS module exports, and whether it and all that it re-exports are JavaScript files as they are. */
export function exportsOf(chain: Chain, module: ResolvedModule): { names: string[]; isUntouched: boolean } {
  const isPlain = ({ key, body }: ResolvedModule): boolean => /\/[^/.]*$|\.c?js$/.test(key) && isAsOnDisk(key, body)
  let isUntouched = isPlain(module)
  const names = commonJsExports(module, (referrer, specifier) => {
    const target = chain.service.resolveSync({ referrer, specifier, kind: 'require', platform: 'node' })
    if (target.type !== types.commonjs) return undefined
    isUntouched &&= isPlain(target)
    return target
  })
  return { names, isUntouched }
}
