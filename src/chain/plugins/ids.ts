// Plugins know a module by its id: a path, perhaps with a query, or a name of their own. The chain knows it by its key.
import { extname, isAbsolute } from 'node:path'
import { pathToFileURL } from 'node:url'
import { withSlashes } from '../../config/filter.ts'
import { pathOfKey } from '../../files/paths.ts'
import { typeByExtension, types } from '../../protocol/messages.ts'
import { orNothing } from '../../system/or-nothing.ts'

export const virtualScheme = 'plugin:'

export function idOf(key: string): string {
  if (key.startsWith(virtualScheme)) return orNothing(() => decodeURI(key.slice(virtualScheme.length))) ?? key
  const path = pathOfKey(key)
  return path === undefined ? key : withSlashes(path) + (/\?[^#]*/.exec(key)?.[0] ?? '')
}

export const virtualKey = (id: string): string => virtualScheme + encodeURI(id.toWellFormed())

export const withoutQuery = (id: string): string => id.split('?', 1)[0] as string

export const isRelative = (id: string): boolean => /^\.\.?\//.test(id)

/** How to ask the rest of the chain for an id. */
export function specifierOf(id: string): string {
  const path = withoutQuery(id)
  return isAbsolute(path) ? pathToFileURL(path).href + id.slice(path.length) : id
}

const moduleTypes = new Map<string, string>([
  ['js', types.javascript],
  ['ts', types.typescript],
  ['tsx', types.tsx],
  ['jsx', types.jsx],
  ['json', types.json],
  ['text', types.text],
])

export const typeOfModuleType = (moduleType: string): string | undefined => moduleTypes.get(moduleType)

export function moduleTypeOf(type: string, id: string): string {
  const known = [...moduleTypes].find(([, one]) => one === type)?.[0]
  return type === types.commonjs ? 'js' : (known ?? (extname(withoutQuery(id)).slice(1) || 'js'))
}

/** What a plugin loads is JavaScript, unless its id says that it has yet to be compiled. */
export function moduleTypeOfLoaded(id: string, code: string): string {
  if (/\.(?:css|less|s[ac]ss|styl(?:us)?|p(?:ost)?css)$/.test(id)) return moduleTypeOfTransformed('css', code)
  // Vue's blocks end their query with `lang.ts`.
  const type = typeByExtension.get(extname(id)) ?? typeByExtension.get(extname(withoutQuery(id)))
  const byName = moduleTypeOf(type ?? types.javascript, id)
  return ['ts', 'tsx', 'jsx'].includes(byName) ? byName : 'js'
}

/** A hook may edit JSON or styles, or make a module of them, and does not say which. */
export function moduleTypeOfTransformed(earlier: string, code: string): string {
  if (earlier === 'json') return orNothing(() => JSON.parse(code)) === undefined ? 'js' : earlier
  if (earlier === 'css') return isModule(code) ? 'js' : earlier
  return ['ts', 'tsx', 'jsx'].includes(earlier) ? earlier : 'js'
}

/** Some style sheets would parse as a script. */
function isModule(code: string): boolean {
  const { parse } = require('acorn') as typeof import('acorn')
  const program = orNothing(() => parse(code, { ecmaVersion: 'latest', sourceType: 'module' }))
  return program?.body.some(({ type }) => type.startsWith('Import') || type.startsWith('Export')) === true
}
