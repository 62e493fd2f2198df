// Most of a package's imports repeat those of a module beside them. Where the whole folder has one answer, and so one
// record for later runs, prefetch need not take each of them through the chain.
import type { Loaded, Server } from '../chain/link.ts'
import { loaderRan, ofReferrer } from '../files/basis.ts'
import type { Disk } from '../files/disk.ts'
import { edgeOf } from '../protocol/call.ts'
import { prefetchId } from '../protocol/frames.ts'
import { getOrInsert } from '../system/maps.ts'
import type { Memory } from './memory.ts'

/** Wraps a host's session. Returns a function that drops the answers, for when the host has dropped bodies. */
export function shareAmongSiblings(session: Server, memory: Memory, disk: Disk): () => void {
  const { load } = session
  const byFolder = new Map<string, Map<string, Promise<Loaded>>>()
  let { phase } = disk
  session.load = (ask) => {
    if (ask.id !== prefetchId) return load(ask)
    // The program may have written a file since.
    if (phase !== disk.phase) byFolder.clear()
    phase = disk.phase
    const answers = getOrInsert(byFolder, memory.askersOf(ask.call, true), () => new Map())
    const edge = edgeOf(ask.call)
    const share = (loaded: Loaded): Loaded => {
      const { answer } = loaded
      const isOwn = answer.basis.includes(ofReferrer) || answer.basis.includes(loaderRan)
      // The body is about to go to the host, and goes only once.
      if (!isOwn) answers.set(edge, Promise.resolve({ answer, content: undefined }))
      return loaded
    }
    return answers.get(edge) ?? load(ask).then(share)
  }
  return () => byFolder.clear()
}
