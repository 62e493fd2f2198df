// A program runs between one `require` and the next, and may write files. So what was prefetched for a `require` is
// checked against the disk when it is used.
import type { Basis } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import { staysPut } from '../files/paths.ts'
import type { Call } from '../protocol/call.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import type { Requests } from './requests.ts'

/**
 * Tells whether an answer that is about to be used still holds. If not, it is dropped with all else that was prefetched.
 */
export function prefetchChecker(
  map: ModuleMap,
  requests: Requests,
): (call: Call, edge: Edge, withBody: boolean) => boolean {
  const disk = new Disk(true)
  const isChanged = (basis: Basis): boolean => disk.changed(basis).length > 0

  return (call, edge, withBody) => {
    const module = withBody ? map.moduleOf(edge) : undefined
    const [ofEdge, ofBody = ''] = [edge.unchecked, module?.uncheckedBody]
    if (!ofEdge && !ofBody) return true
    edge.unchecked = ''
    if (module) module.uncheckedBody = ''
    const isInstalled = staysPut(call)
    disk.doubt(!isInstalled)
    if (!isChanged(isInstalled ? ofBody : ofEdge + ofBody)) return true
    requests.invalidate(new Set(), true)
    return false
  }
}
