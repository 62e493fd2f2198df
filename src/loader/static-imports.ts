import type { ModuleRequest } from '../protocol/messages.ts'

let lexer: typeof import('es-module-lexer') | undefined

/** Spares a program with no imports the start of the lexer. */
const mayImport = /\b(?:import|from)\s*["'{*/]|\bimport\s/

/** The static imports of an ES module, in source order. */
export function staticImports(referrer: string, source: string): ModuleRequest[] {
  if (!mayImport.test(source)) return []
  lexer ??= require('es-module-lexer') as typeof import('es-module-lexer')
  const requests: ModuleRequest[] = []
  for (const found of lexer.parse(source)[0]) {
    if (found.type !== 'static' && found.type !== 'reexport-star') continue
    const attributes = found.attributes ? Object.fromEntries(found.attributes) : undefined
    requests.push({ referrer, specifier: found.specifier, attributes })
  }
  return requests
}
