// An engine loads only ES modules, so every other format gets one that stands for it.
import { describeRequest } from '../../../protocol/errors.ts'
import type { ModuleRequest } from '../../../protocol/messages.ts'
import { commonJsExports, defaultExport } from '../../commonjs-exports.ts'
import { runtimeName } from '../engine.ts'
import type { Catalog, Found } from './catalog.ts'
import { textOf } from './catalog.ts'

export const runtimeImport = `import{runtime}from"${runtimeName}";`

export function facadeSource(id: number, found: Found, catalog: Catalog): string {
  const names = exportNames(found, catalog)
  const hasOwnDefault = found.format === 'host' && names.has('default')
  names.delete('default')
  const whole = found.format === 'commonjs' ? defaultExport(found.key, 'value') : 'value'
  let source = `${runtimeImport}const value=runtime.value(${id});export default ${hasOwnDefault ? 'value.default' : whole};`
  for (const [index, name] of [...names].filter((name) => name.isWellFormed()).entries()) {
    const quoted = JSON.stringify(name)
    source += `const e${index}=runtime.pick(value,${quoted});export{e${index} as ${quoted}};`
  }
  return source
}

/** Bad JSON fails the load, before any module runs, as bad JavaScript does. */
export function checkJson({ body }: Found, request: ModuleRequest): void {
  try {
    JSON.parse(textOf(body))
  } catch (error) {
    const problem = new SyntaxError(`Cannot parse ${describeRequest(request)}: ${(error as Error).message}`)
    throw Object.assign(problem, { stack: String(problem) })
  }
}

function exportNames(found: Found, catalog: Catalog): Set<string> {
  if (found.format === 'host') return new Set(Object.keys(catalog.exportsOf(found.key)))
  if (found.format !== 'commonjs') return new Set()
  const sourceOf = ({ key, body }: Found) => ({ key, text: textOf(body) })
  return commonJsExports(sourceOf(found), (referrer, specifier) => {
    const target = catalog.find({ referrer, specifier, kind: 'require' })
    return target.format === 'commonjs' ? sourceOf(target) : undefined
  })
}
