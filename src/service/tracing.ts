import { type Call, identityOf, originOf } from '../protocol/call.ts'
import { errorOf, maxEvents, type RequestEvent, type TraceEvent } from '../protocol/events.ts'
import type { ResolvedModule } from '../protocol/messages.ts'
import { sharedClock } from '../system/clock.ts'
import type { Answers } from './answers.ts'
import type { ModuleMap } from './module-map.ts'
import type { Requests } from './requests.ts'
import type { LoaderService } from './types.ts'

type Outcome = { result: ResolvedModule } | { error: unknown }
type Ending = (outcome: Outcome) => void

/** Answers that record their requests. It is a wrapper so that a service that does not trace pays nothing. */
export function recording(
  answers: Answers,
  map: ModuleMap,
  requests: Requests,
): Answers & Pick<LoaderService, 'takeEvents'> {
  const now = sharedClock()
  const events: TraceEvent[] = []
  /** Requests whose promises have not settled, by identity. */
  const awaited = new Map<string, Ending>()

  /** Returns the function that ends the event. */
  function begin(call: Call, isBlocking: boolean, wantsBody = true): Ending {
    const start = now()
    requests.pump()
    const edge = map.edge(call)
    const isPrefetched = Boolean(edge?.weight)
    const waits = requests.blockingWaits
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
      const blocked = isBlocking && requests.blockingWaits > waits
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
    ...answers,
    answerSync(call, options) {
      const end = begin(call, true, options?.body)
      try {
        const result = answers.answerSync(call, options)
        end({ result })
        return result
      } catch (error) {
        end({ error })
        throw error
      }
    },
    answer(call, options) {
      const end = begin(call, false)
      const answer = answers.answer(call, options)
      answer.then(
        (result) => end({ result }),
        (error: unknown) => end({ error }),
      )
      return answer
    },
    takeEvents: () => [...events.splice(0), ...requests.collectEvents()].sort((a, b) => a.start - b.start),
  }
}
