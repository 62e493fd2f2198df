// Gets a module and all that it imports from the chain, without blocking. The engine then loads it in one step, from
// these answers, so a failure or a fork never finds a graph half loaded.
import { limits } from '../../../protocol/limits.ts'
import type { ModuleRequest } from '../../../protocol/messages.ts'
import { uptime } from '../../../system/clock.ts'
import { type StaticImport, unpackCompiled } from '../../../wasi/compiled.ts'
import type { Budget } from '../budget.ts'
import { Answers, type Catalog, type Found, lex, textOf } from './catalog.ts'
import type { ModuleGraph } from './graph.ts'

/** Milliseconds after which the event loop gets a turn, even if every answer is at hand. */
const longestStretch = 10

function importsOf({ compiled, body }: Found, budget: Budget): StaticImport[] {
  if (compiled) return unpackCompiled(compiled).outline.imports
  const source = textOf(body)
  // This only spares a short module the start of the lexer.
  if (!source.includes('import') && !source.includes('from')) return []
  return lex(source, budget)[0].flatMap((found): StaticImport[] => {
    if (found.type !== 'static' && found.type !== 'reexport-star') return []
    return [found.attributes ? [found.specifier, Object.fromEntries(found.attributes)] : [found.specifier]]
  })
}

/** Asks what a linker would, in the same order, and stops where that would fail. It never rejects. */
export async function fetchGraph(root: ModuleRequest, catalog: Catalog, graph: ModuleGraph): Promise<Answers> {
  // The guest that asks may have little stack or time left, and the service must never be cut short.
  await undefined
  const answers = new Answers()
  const seen = new Set<string>()
  const path: { referrer: string; imports: StaticImport[]; next: number }[] = []
  let pauseAt = uptime() + longestStretch
  let request = root
  try {
    while (path.length <= limits.importDepth + 1 && seen.size <= limits.guestModules) {
      const found = await catalog.fetch(request)
      answers.set(request, found)
      if (found.format === 'module' && !seen.has(found.key) && !graph.hasCompiled(found)) {
        seen.add(found.key)
        path.push({ referrer: found.key, imports: importsOf(found, graph.budget), next: 0 })
        if (uptime() > pauseAt) {
          await new Promise(setImmediate)
          pauseAt = uptime() + longestStretch
        }
      }
      let importer = path.at(-1)
      for (; importer && importer.next === importer.imports.length; importer = path.at(-1)) path.pop()
      if (!importer) break
      const { referrer } = importer
      const [specifier, attributes] = importer.imports[importer.next++] as StaticImport
      request = attributes ? { referrer, specifier, attributes } : { referrer, specifier }
    }
  } catch (error) {
    answers.set(request, { error })
  }
  return answers
}
