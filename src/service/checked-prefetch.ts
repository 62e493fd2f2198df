// A program runs between one `require` and the next, and may write files. So what was prefetched for a `require` is
// checked against the disk when it is used.
import type { Basis } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import { isInstalledKey } from '../files/paths.ts'
import type { Call } from '../protocol/call.ts'
import type { ResolvedModule } from '../protocol/messages.ts'
import type { Answers } from './answers.ts'
import { type ModuleMap, User } from './module-map.ts'
import type { Requests } from './requests.ts'

export function checkingPrefetch(answers: Answers, map: ModuleMap, requests: Requests): Answers {
  const disk = new Disk(true)

  /** If not, the answer is as if nobody had asked for it, and so is dropped with all else that was prefetched. */
  function holds(call: Call, { body }: ResolvedModule): boolean {
    const edge = map.hasUnchecked ? map.edge(call) : undefined
    const module = edge && body && map.moduleOf(edge)
    if (!edge || !(edge.unchecked || module?.uncheckedBody)) return true
    // As in the chain, where the imports of an installed package lead is believed to stay put.
    const isInstalled = isInstalledKey(call.referrer)
    disk.doubt(!isInstalled)
    const isChanged = (basis: Basis = ''): boolean => disk.changed(basis).length > 0
    const isEdgeStale = !isInstalled && isChanged(edge.unchecked)
    const isStale = isEdgeStale || isChanged(module?.uncheckedBody)
    if (isEdgeStale) edge.weight = 1
    if (isStale && module?.uncheckedBody) module.usedBy = User.Nobody
    if (isStale) requests.invalidate(new Set(), true)
    edge.unchecked = ''
    if (module) module.uncheckedBody = ''
    return !isStale
  }

  return {
    ...answers,
    answerSync(call, options) {
      const result = answers.answerSync(call, options)
      return holds(call, result) ? result : answers.answerSync(call, options)
    },
    async answer(call, options) {
      const result = await answers.answer(call, options)
      return holds(call, result) ? result : answers.answer(call, options)
    },
  }
}
