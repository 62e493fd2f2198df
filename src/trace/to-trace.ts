import { join, sep } from 'node:path'
import { unescape as decodePercents } from 'node:querystring'
import { pathToFileURL } from 'node:url'
import type { HookEvent, RequestEvent, TraceEvent } from '../protocol/events.ts'
import { getOrInsert, groupBy } from '../system/maps.ts'
import { endOf, type Outcome, type Span, type Trace, total } from './model.ts'

export interface Program {
  entry: string
  engine: string
  /** Keys and paths in this folder are shown relative to it. */
  root: string
}

/** Names an import. A loader's start belongs to none. */
type Origin = number | undefined

export function toTrace(given: readonly TraceEvent[], program: Program, zero: number, end: number): Trace {
  const { entry, engine, root } = program
  const events = given.filter((event) => event.event !== 'skip').toSorted((a, b) => a.start - b.start || b.end - a.end)
  const requests = firstByOrigin(events.filter((event) => event.event === 'request'))
  const hooks = firstByOrigin(events.filter((event) => event.event === 'hook'))
  const shorten = shortener(root)
  const microseconds = (time: number): number => Math.round((time - zero) * 1000)
  const lanes = new Map<string, Lane[]>()

  function toSpan(event: Exclude<TraceEvent, { event: 'skip' }>): Span {
    const origin = event.event === 'start' ? undefined : event.origin
    const request = requests.get(origin)
    const hook = hooks.get(origin)
    const fields: Partial<Omit<HookEvent, 'event'> & Pick<RequestEvent, 'bytes'>> = event
    const start = microseconds(event.start)
    const duration = microseconds(event.end) - start
    const thread = shorten(event.thread)
    const ownLanes = getOrInsert(lanes, thread, () => [])
    const ownKey = event.event === 'request' ? event.key : undefined
    const isOfLoader = event.event === 'hook' || event.event === 'body'
    return {
      event: event.event,
      thread,
      ...placeInLane(ownLanes, origin, start, start + duration),
      start,
      duration,
      own: Math.max(0, duration - Math.round((fields.waiting ?? 0) * 1000)),
      share: 0,
      module: shorten(ownKey ?? request?.key ?? hook?.key ?? (request ?? hook)?.specifier ?? fields.key),
      loader: shorten(fields.loader),
      referrer: shorten(fields.referrer),
      specifier: shorten(fields.specifier),
      key: shorten(fields.key),
      type: fields.type ?? '',
      bytes: fields.bytes ?? -1,
      outcome: outcomeOf(event),
      prefetch: !isOfLoader ? '' : !request ? 'unasked' : event.start < request.start ? 'ahead' : '',
      isImport: event.event === 'request' || (!request && event === hook),
      error: event.error ? shorten(`${event.error.code}: ${event.error.message}`) : '',
    }
  }

  const spans = events.map(toSpan)
  const ofLoaders = spans.filter(({ event }) => event !== 'request')
  for (const onThread of groupBy(ofLoaders, (span) => span.thread).values()) shareTime(onThread)
  return { entry: shorten(entry), engine, total: microseconds(end), spans }
}

const firstByOrigin = <Event extends { origin: number }>(events: Event[]): Map<Origin, Event> =>
  new Map(events.toReversed().map((event) => [event.origin, event]))

function outcomeOf(event: TraceEvent): Outcome {
  if (event.event === 'request') return event.blocked ? 'blocked' : event.answeredBy
  if (event.event === 'hook') return event.body ?? ''
  return event.event === 'body' ? (event.cache ?? '') : ''
}

/** Takes the root off a key, and off the keys and paths that a message or a thread's name holds. */
function shortener(root: string): (text: string | null | undefined) => string {
  const path = join(root, sep)
  const url = pathToFileURL(path).href
  return (text) => {
    if (!text) return ''
    if (text.startsWith(url)) return decodePercents(text.slice(url.length))
    if (!text.includes(url) && !text.includes(path)) return text
    const isWordStart = (at: number, whole: string): boolean => at === 0 || /[\s'"(]/.test(whole.charAt(at - 1))
    return text
      .replaceAll(url, '')
      .replaceAll(path, (found, at: number, whole: string) => (isWordStart(at, whole) ? '' : found))
  }
}

/** The stack of spans that are open. */
type Lane = { origin: Origin; end: number }[]

/**
 * Spreads the overlapping spans of a thread over its lanes, so that a span lies only inside one of the same import.
 * It takes spans by start, and a span before those inside it.
 */
function placeInLane(lanes: Lane[], origin: Origin, start: number, end: number): Pick<Span, 'lane' | 'depth'> {
  for (const stack of lanes) {
    while ((stack.at(-1)?.end ?? Number.POSITIVE_INFINITY) <= start) stack.pop()
  }
  let lane = lanes.map((stack) => stack.at(-1)).findIndex((open) => open && open.origin === origin && open.end >= end)
  if (lane < 0) lane = lanes.findIndex((stack) => stack.length === 0)
  if (lane < 0) lane = lanes.push([]) - 1
  return { lane, depth: (lanes[lane] as Lane).push({ origin, end }) - 1 }
}

/**
 * Sets the `share` of one thread's spans. A hundred hooks that take turns there each last as long as all of them, so
 * their own times add up to far more than has passed. Spans that overlap divide the time that they cover together.
 */
function shareTime(spans: readonly Span[]): void {
  const bursts: { start: number; end: number; spans: Span[] }[] = []
  for (const span of spans) {
    const burst = bursts.at(-1)
    if (burst && span.start < burst.end) {
      burst.spans.push(span)
      burst.end = Math.max(burst.end, endOf(span))
    } else bursts.push({ start: span.start, end: endOf(span), spans: [span] })
  }
  for (const { start, end, spans } of bursts) {
    // Waits for the parent take their part too, so that no loader is charged for time in which all were waiting.
    const outermost = spans.filter(({ depth }) => depth === 0)
    const factor = Math.min(1, (end - start) / (total(outermost, 'duration') || 1))
    for (const span of spans) span.share = Math.floor(span.own * factor)
  }
}
