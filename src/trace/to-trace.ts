import { join, sep } from 'node:path'
import { unescape as decodePercents } from 'node:querystring'
import { pathToFileURL } from 'node:url'
import type { HookEvent, RequestEvent, TraceEvent } from '../protocol/events.ts'
import { Lanes } from './lanes.ts'
import type { Outcome, Span, Trace } from './model.ts'
import { shareTime } from './shares.ts'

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
  const lanes = new Lanes()

  function toSpan(event: TraceEvent): Span {
    const origin = event.event === 'start' ? undefined : event.origin
    const { request, hook } = imports.get(origin) ?? {}
    const fields: Partial<Omit<HookEvent, 'event'> & Pick<RequestEvent, 'bytes'>> = event
    const start = microseconds(event.start)
    const duration = microseconds(event.end) - start
    const thread = shorten(event.thread)
    const ownKey = event.event === 'request' ? event.key : undefined
    const isOfLoader = event.event === 'hook' || event.event === 'body'
    return {
      event: event.event,
      thread,
      ...lanes.place(thread, origin, start, start + duration),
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
