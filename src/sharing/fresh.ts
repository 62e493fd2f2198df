// A chain that outlives one host remembers bodies and answers that the next host has never had, and that one must get
// files as they are now. This wraps a server so that nothing leaves it unchecked.
import type { Loaded, Server } from '../chain/link.ts'
import type { Realm } from '../chain/realm.ts'
import { type Basis, basisOfError } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import type { Ask } from '../protocol/call.ts'
import { Flag, prefetchId } from '../protocol/frames.ts'

/** A loader may name a file that it has just written, under a new name each time. */
const maxRounds = 8

export function keepFresh(server: Server, realm: Realm): void {
  const { load } = server
  /** The disk as it has been since the host's latest request. */
  let disk = new Disk()
  /** Requests that find changes in the same turn share one invalidation. */
  const changes: string[] = []
  let dropping: Promise<void> | undefined

  function drop(paths: string[]): Promise<void> {
    for (const path of paths) changes.push(path)
    dropping ??= new Promise((resolve) => process.nextTick(resolve)).then(() => {
      dropping = undefined
      realm.invalidate([...new Set(changes.splice(0))], true)
    })
    return dropping
  }

  async function loadFresh(ask: Ask): Promise<Loaded> {
    if (ask.id !== prefetchId) disk = new Disk()
    // What is found after a path was dropped is newer than the request, even if that path never stops changing.
    const dropped = new Set<string>()
    const changedIn = (basis: Basis): string[] => disk.changed(basis).filter((path) => !dropped.has(path))
    for (let round = 1; round < maxRounds; round++) {
      let changed: string[]
      try {
        const loaded = await load(ask)
        const { answer, content } = loaded
        changed = changedIn(answer.basis + (answer.body && content !== undefined ? answer.body.maker.bodyBasis : ''))
        if (changed.length === 0) return loaded
      } catch (error) {
        changed = changedIn(basisOfError(error))
        if (changed.length === 0) throw error
      }
      for (const path of changed) dropped.add(path)
      await drop(changed)
      disk = new Disk()
    }
    // All that is made after this is newer than the request.
    realm.invalidate(undefined, true)
    return load(ask)
  }

  // Source maps are wanted for a body that the host has had all along.
  server.load = (ask) => (ask.flags & Flag.Layers ? load(ask) : loadFresh(ask))
}
