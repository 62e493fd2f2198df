// After an edit, the loader thread takes about as long to start as the engine takes to link the rest of the program. So
// the project's sources are looked through as soon as their entry is known, and the two then overlap.
import { isInstalledKey } from '../files/paths.ts'
import { type Call, frameOf, noAttributes } from '../protocol/call.ts'
import { Flag, prefetchId } from '../protocol/frames.ts'
import type { Requests } from '../service/requests.ts'
import type { ResolveOptions } from '../service/types.ts'
import type { Memory } from './memory.ts'

/** Takes a module that has come from memory, with its static imports. */
export type Scout = (call: Call, options: ResolveOptions | undefined, key: string, imports: readonly string[]) => void

export function scoutFor(memory: Memory, requests: Requests): Scout {
  const seen = new Set<string>()

  return (first, options, key, imports) => {
    if (requests.starts > 0 || seen.has(key) || isInstalledKey(key)) return
    seen.add(key)
    const flags = Flag.WithBody | Flag.Prefetch | (options?.compile ? Flag.Compile : 0)
    const modules: [string, readonly string[]][] = [[key, imports]]
    // An array's iterator visits what is added meanwhile.
    for (const [referrer, specifiers] of modules) {
      for (const specifier of specifiers) {
        const call: Call = { ...first, referrer, specifier, kind: 'import', attributes: noAttributes }
        const edge = memory.edge(call)
        // Some answers are never kept, so only a compiled body that is missing shows that a thread will be needed.
        if (!edge || !(edge.flags & Flag.Derived) || seen.has(edge.key) || isInstalledKey(edge.key)) continue
        seen.add(edge.key)
        const further = memory.importsOf(call, edge)
        if (further) modules.push([edge.key, further])
        else requests.liveThreads().send(frameOf({ id: prefetchId, flags, call, known: undefined }))
      }
    }
  }
}
