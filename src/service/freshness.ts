// A program runs between one request and the next, and may write files. So what the host knows ahead of a request, from
// prefetch or from an earlier run, is checked against the disk when it is used.
import { Disk } from '../files/disk.ts'
import { staysPut } from '../files/paths.ts'
import type { Call } from '../protocol/call.ts'
import type { ChainSettings } from '../protocol/plan.ts'
import { uptime } from '../system/clock.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import type { ResolveOptions } from './types.ts'

/** A program can still watch the clock while somebody else writes. */
const longestStretch = 16

export class Freshness {
  readonly disk = new Disk(true)
  readonly #map: ModuleMap
  /** Whether the map can tell when a user's loader has run, which may write files too. */
  readonly #knowsOfLoaders: boolean
  #lastLook: { stretch: object; withPlaces: boolean; holdsUntil: number } | undefined

  constructor(map: ModuleMap, { filters }: ChainSettings) {
    this.#map = map
    this.#knowsOfLoaders = filters !== undefined
  }

  /** The program may have run since the last look. Its dependencies are believed to stay put. */
  lookAfresh(call: Call, options: ResolveOptions | undefined): void {
    const stretch = this.#knowsOfLoaders && !this.#map.hasMetLoader ? options?.stretch : undefined
    const withPlaces = !staysPut(call)
    const last = this.#lastLook
    if (last && last.stretch === stretch && (last.withPlaces || !withPlaces) && uptime() < last.holdsUntil) return
    this.#lastLook = stretch && { stretch, withPlaces, holdsUntil: uptime() + longestStretch }
    this.disk.doubt(withPlaces)
  }

  /** Whether an answer that was prefetched for a `require`, and is about to be used, still holds. */
  stillHolds(call: Call, edge: Edge, options: ResolveOptions | undefined): boolean {
    const module = options?.body === false ? undefined : this.#map.moduleOf(edge)
    const [ofEdge, ofBody = ''] = [edge.unchecked, module?.uncheckedBody]
    if (!ofEdge && !ofBody) return true
    edge.unchecked = ''
    if (module) module.uncheckedBody = ''
    this.lookAfresh(call, options)
    return this.disk.changed(staysPut(call) ? ofBody : ofEdge + ofBody).length === 0
  }
}
