import { quote } from '../../../protocol/errors.ts'
import { importedNames, textOf } from '../../../protocol/source-text.ts'
import { orNothing } from '../../../system/or-nothing.ts'
import type { Budget } from '../budget.ts'
import { importName, lex } from './catalog.ts'
import type { GuestModule, ModuleGraph } from './graph.ts'

const linkError = /export '(.*)' in module '(.*)'( is ambiguous)?$/s

/** The engine names no importer for a missing export, and cuts the exporter's name short. This finds both. */
export function explainLinkError(
  message: string,
  { modules, budget }: ModuleGraph,
): { importer: GuestModule; message: string } | undefined {
  const [, name, exporterName] = linkError.exec(message) ?? []
  if (name === undefined || exporterName === undefined) return undefined
  const isNamed = (module: GuestModule) => module.name.startsWith(exporterName.replace(/\ufffd+$/, ''))

  for (const importer of modules) {
    if (importer.format !== 'module' || ![...importer.imports.values()].some(isNamed)) continue
    const source = textOf(importer.body)
    for (const found of lex(source, budget)[0]) {
      if (found.type !== 'static') continue
      const exporter = importer.imports.get(importName(found.specifier, Object.fromEntries(found.attributes ?? [])))
      if (!exporter || !isNamed(exporter)) continue
      const names = orNothing(() => importedNames(source.slice(found.importStart, found.importEnd)))
      if (!names?.get(found.specifier)?.includes(name)) continue
      if (provides(exporter, name, budget) && !message.endsWith('ambiguous')) continue
      const explained = `${message.replace(`'${exporterName}'`, () => quote(exporter.key))}, for ${quote(importer.key)}`
      return { importer, message: explained }
    }
  }
  return undefined
}

function provides(module: GuestModule, name: string, budget: Budget, seen = new Set<GuestModule>()): boolean {
  if (module.format !== 'module') return name === 'default'
  seen.add(module)
  return lex(textOf(module.body), budget)[1].some((found) => {
    if (found.type !== 'reexport-all') return found.name === name
    const target = module.imports.get(found.from)
    return name !== 'default' && target !== undefined && !seen.has(target) && provides(target, name, budget, seen)
  })
}
