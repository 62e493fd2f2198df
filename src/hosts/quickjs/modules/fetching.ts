// Gets a module and all that it imports from the chain, without blocking. The engine then loads it in one step, from
// these answers, so a failure or a fork never finds a graph half loaded.
import { limits } from '../../../protocol/limits.ts'
import type { ModuleRequest } from '../../../protocol/messages.ts'
import { mayImport, staticImports, textOf } from '../../../protocol/source-text.ts'
import { uptime } from '../../../system/clock.ts'
import { orNothing } from '../../../system/or-nothing.ts'
import { unpackCompiled } from '../../../wasi/compiled.ts'
import type { Budget } from '../budget.ts'
import { type Answers, affordLexing, type Found, requestName } from './catalog.ts'
import type { ModuleGraph } from './graph.ts'

/** Milliseconds after which the event loop gets a turn, even if every answer is at hand. */
const pauseEvery = 10

function importsOf({ key: referrer, compiled, body }: Found, budget: Budget): ModuleRequest[] {
  const known = compiled && unpackCompiled(compiled).outline.imports
  if (known) return known.map(([specifier, attributes]) => ({ referrer, specifier, attributes }))
  const source = textOf(body)
  // A module of data is spared the lexer, and the memory that its commas would be charged.
  if (!mayImport.test(source)) return []
  affordLexing(source, budget)
  return orNothing(() => staticImports(referrer, source)) ?? []
}

/** Asks what a linker would, in the same order, and stops where that would fail. It never rejects. */
export async function fetchGraph(root: ModuleRequest, graph: ModuleGraph): Promise<Answers> {
  // The guest that asks may have little stack or time left, and the service must never be cut short.
  await undefined
  const answers: Answers = new Map()
  const seen = new Set<string>()
  /** For each module on the way down, the imports that are left, last first. */
  const path: ModuleRequest[][] = []
  let pauseAt = uptime() + pauseEvery
  let request = root
  try {
    while (path.length <= limits.importDepth + 1 && seen.size <= limits.guestModules) {
      const found = await graph.catalog.fetch(request)
      answers.set(requestName(request), found)
      if (found.format === 'module' && !seen.has(found.key) && !graph.hasCompiled(found)) {
        seen.add(found.key)
        path.push(importsOf(found, graph.budget).reverse())
        if (uptime() > pauseAt) {
          await new Promise(setImmediate)
          pauseAt = uptime() + pauseEvery
        }
      }
      while (path.at(-1)?.length === 0) path.pop()
      const next = path.at(-1)?.pop()
      if (!next) break
      request = next
    }
  } catch (error) {
    answers.set(requestName(request), { error })
  }
  return answers
}
