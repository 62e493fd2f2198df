import { edgeOf, identityOf, originOf, toCall } from '../protocol/call.ts'
import { errorOf, maxEvents, type RequestEvent, type TraceEvent } from '../protocol/events.ts'
import type { ModuleRequest, ResolvedModule } from '../protocol/messages.ts'
import { sharedClock } from '../system/clock.ts'
import { orNothing } from '../system/or-nothing.ts'
import type { ModuleMap } from './module-map.ts'
import type { Requests } from './requests.ts'
import type { LoaderService } from './types.ts'

type Outcome = { result: ResolvedModule } | { error: unknown }
type Ending = (outcome: Outcome) => void

/** The service, recording its requests. It is a wrapper so that a service that does not trace pays nothing. */
export function recording(service: LoaderService, map: ModuleMap, requests: Requests): LoaderService {
  const now = sharedClock()
  const events: TraceEvent[] = []
  /** Requests whose promises have not settled, by identity. */
  const awaited = new Map<string, Ending>()

  /** Returns the function that ends the event. */
  function begin(request: ModuleRequest, isBlocking: boolean, wantsBody = true): Ending | undefined {
    // The service says what is wrong with a bad one.
    const call = orNothing(() => toCall(request))
    if (!call) return undefined
    const start = now()
    requests.pump()
    const edge = map.edge(call.referrer, edgeOf(call))
    const isPrefetched = Boolean(edge?.weight)
    const waits = service.statistics().blockingWaits
    const { referrer, specifier, kind, attributes } = call
    const name = identityOf(call)
    let hasEnded = false
    const ending: Ending = (outcome) => {
      if (hasEnded) return
      hasEnded = true
      // A busy thread settles no promise, so an awaited request would seem to last as long as the program.
      if (isBlocking && wantsBody && 'result' in outcome) awaited.get(name)?.(outcome)
      if (awaited.get(name) === ending) awaited.delete(name)
      const end = now()
      const blocked = isBlocking && service.statistics().blockingWaits > waits
      const answeredBy = !edge || blocked ? 'chain' : isPrefetched ? 'prefetch' : 'map'
      const result: Partial<RequestEvent> =
        'error' in outcome
          ? { error: errorOf(outcome.error) }
          : { key: outcome.result.key, type: outcome.result.type, bytes: outcome.result.body?.length }
      const asked = { referrer, specifier, kind, attributes, origin: originOf(call) }
      if (events.length >= maxEvents) return
      events.push({ event: 'request', thread: 'engine', start, end, ...asked, answeredBy, blocked, ...result })
    }
    if (!isBlocking) awaited.set(name, ending)
    return ending
  }

  return {
    ...service,
    resolveSync(request, options) {
      const end = begin(request, true, options?.body)
      try {
        const result = service.resolveSync(request, options)
        end?.({ result })
        return result
      } catch (error) {
        end?.({ error })
        throw error
      }
    },
    resolve(request, options) {
      const end = begin(request, false)
      const answer = service.resolve(request, options)
      answer.then(
        (result) => end?.({ result }),
        (error: unknown) => end?.({ error }),
      )
      return answer
    },
    takeEvents: () => [...events.splice(0), ...requests.collectEvents()].sort((a, b) => a.start - b.start),
  }
}
