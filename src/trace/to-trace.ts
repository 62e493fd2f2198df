import { join, sep } from 'node:path'
import { unescape as decodePercents } from 'node:querystring'
import { pathToFileURL } from 'node:url'
import type { HookEvent, RequestEvent, TraceEvent } from '../protocol/events.ts'
import { endOf, type Outcome, type Span, type Trace } from './model.ts'

export interface Program {
  entry: string
  engine: string
  /** Keys and paths in this folder are shown relative to it. */
  root: string
}

/** The first request and the first hook for one origin. */
interface Import {
  request?: RequestEvent
  hook?: HookEvent
}

export function toTrace(
  given: readonly TraceEvent[],
  { entry, engine, root }: Program,
  zero: number,
  end: number,
): Trace {
  const events = given.toSorted((a, b) => a.start - b.start || b.end - a.end)
  const imports = importsOf(events)
  const shorten = shortener(root)
  const microseconds = (time: number): number => Math.round((time - zero) * 1000)
  const lanes = new Map<string, Lane[]>()

  function toSpan(event: TraceEvent): Span {
    const origin = event.event === 'start' ? undefined : event.origin
    const { request, hook } = imports.get(origin) ?? {}
    const fields: Partial<Omit<HookEvent, 'event'> & Pick<RequestEvent, 'bytes'>> = event
    const start = microseconds(event.start)
    const duration = microseconds(event.end) - start
    const thread = shorten(event.thread)
    if (!lanes.has(thread)) lanes.set(thread, [])
    const ownKey = event.event === 'request' ? event.key : undefined
    const isOfLoader = event.event === 'hook' || event.event === 'body'
    return {
      event: event.event,
      thread,
      ...placeInLane(lanes.get(thread) as Lane[], origin, start, start + duration),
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
  shareTime(spans)
  return { entry: shorten(entry), engine, total: microseconds(end), spans }
}

function importsOf(events: readonly TraceEvent[]): Map<number | undefined, Import> {
  const imports = new Map<number | undefined, Import>()
  for (const event of events) {
    if (event.event === 'start') continue
    const found = imports.get(event.origin) ?? {}
    if (event.event === 'request') found.request ??= event
    if (event.event === 'hook') found.hook ??= event
    imports.set(event.origin, found)
  }
  return imports
}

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
type Lane = { origin: number | undefined; end: number }[]

/**
 * Spreads the overlapping spans of a thread over its lanes, so that a span lies only inside one of the same import.
 * It takes spans by start, and a span before those inside it.
 */
function placeInLane(
  lanes: Lane[],
  origin: number | undefined,
  start: number,
  end: number,
): Pick<Span, 'lane' | 'depth'> {
  for (const stack of lanes) {
    while ((stack.at(-1)?.end ?? Number.POSITIVE_INFINITY) <= start) stack.pop()
  }
  let lane = lanes.map((stack) => stack.at(-1)).findIndex((open) => open && open.origin === origin && open.end >= end)
  if (lane < 0) lane = lanes.findIndex((stack) => stack.length === 0)
  if (lane < 0) lane = lanes.push([]) - 1
  return { lane, depth: (lanes[lane] as Lane).push({ origin, end }) - 1 }
}

interface Burst {
  start: number
  end: number
  spans: Span[]
}

/**
 * Sets each loader span's `share`. A hundred hooks that take turns on one thread each last as long as all of them, so
 * their own times add up to far more than has passed. Spans that overlap divide the time that they cover together.
 */
function shareTime(spans: readonly Span[]): void {
  const latest = new Map<string, Burst>()
  for (const span of spans) {
    if (span.event === 'request') continue
    const burst = latest.get(span.thread)
    if (burst && span.start < burst.end) {
      burst.spans.push(span)
      burst.end = Math.max(burst.end, endOf(span))
    } else {
      if (burst) divide(burst)
      latest.set(span.thread, { start: span.start, end: endOf(span), spans: [span] })
    }
  }
  latest.forEach(divide)
}

function divide({ start, end, spans }: Burst): void {
  // Waits for the parent take their part too, so that no loader is charged for time in which all were waiting.
  const claimed = spans.reduce((sum, span) => sum + (span.depth === 0 ? span.duration : 0), 0)
  const factor = claimed > end - start ? (end - start) / claimed : 1
  for (const span of spans) span.share = Math.floor(span.own * factor)
}
