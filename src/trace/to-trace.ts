import { join, sep } from 'node:path'
import { unescape as decodePercents } from 'node:querystring'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { describeRequest } from '../protocol/errors.ts'
import type { HookEvent, RequestEvent, TraceEvent } from '../protocol/events.ts'
import { getOrInsert, groupBy } from '../system/maps.ts'
import { orNothing } from '../system/or-nothing.ts'
import type { Outcome, Period, Span, Trace } from './model.ts'
import { decodeLetters } from './units.ts'

export interface Program {
  entry: string
  engine: string
  /** Keys and paths in this folder are shown relative to it. */
  root: string
  status: number
  /** What ended it, as the command prints that, or nothing. */
  failure: string
}

/** Names an import. A loader's start belongs to none. */
type Origin = number | undefined

type Shown = Exclude<TraceEvent, { event: 'skip' }>

/** The event that stands for an import: its request, or its first hook if it was only prefetched. */
type Import = RequestEvent | HookEvent

export function toTrace(given: readonly TraceEvent[], program: Program, zero: number, end: number): Trace {
  const { entry, engine, root, status, failure } = program
  const events = given.filter((event) => event.event !== 'skip').toSorted((a, b) => a.start - b.start || b.end - a.end)
  const requests = firstByOrigin(events.filter((event) => event.event === 'request'))
  const hooks = firstByOrigin(events.filter((event) => event.event === 'hook'))
  const skips = groupBy(
    given.filter((event) => event.event === 'skip'),
    ({ origin }): Origin => origin,
  )
  // A sandbox asks for its entry before it has an engine, which asks again.
  const early =
    engine === 'node'
      ? undefined
      : events.find((event) => event.event === 'request' && !event.blocked && event.referrer === null)
  const shorten = shortener(root)
  const show = (text: string | null | undefined): string => decodeLetters(shorten(text))
  const keyless = keylessNames([...new Map<Origin, Import>([...hooks, ...requests]).values()], show)
  const labelOf = labeller(events)
  const microseconds = (time: number): number => Math.round((time - zero) * 1000)
  const periodsOf = (times: number[] = []): Period[] =>
    times.flatMap((time, at): Period[] => (at % 2 ? [[microseconds(times[at - 1] as number), microseconds(time)]] : []))
  const lanes = new Map<string, Lane[]>()

  function moduleOf(event: Shown): string {
    if (event.event === 'start') return ''
    const ownKey = event.event === 'request' ? event.key : undefined
    const key = ownKey ?? requests.get(event.origin)?.key ?? hooks.get(event.origin)?.key
    return key === undefined ? (keyless.get(event.origin) ?? show(event.key)) : show(key)
  }

  function toSpan(event: Shown): Span {
    const origin = event.event === 'start' ? undefined : event.origin
    const request = requests.get(origin)
    const fields: Partial<Omit<HookEvent, 'event'> & Pick<RequestEvent, 'bytes'>> = event
    const start = microseconds(event.start)
    const duration = microseconds(event.end) - start
    const thread = show(event.thread)
    const ownLanes = getOrInsert(lanes, thread, () => [])
    const isImport = event.event === 'request' || (!request && event === hooks.get(origin))
    const isOfLoader = event.event === 'hook' || event.event === 'body'
    return {
      event: event.event,
      thread,
      ...placeInLane(ownLanes, origin, start, start + duration),
      start,
      duration,
      own: event.event === 'start' ? duration : Math.round((fields.own ?? 0) * 1000),
      running: Math.round((fields.running ?? 0) * 1000),
      ran: periodsOf(fields.ran),
      paused: periodsOf(fields.paused),
      module: moduleOf(event),
      loader: show(labelOf(event)),
      referrer: show(fields.referrer),
      specifier: shorten(fields.specifier),
      key: show(fields.key),
      type: fields.type ?? '',
      bytes: fields.bytes ?? -1,
      outcome: event === early ? 'early' : outcomeOf(event),
      prefetch: !isOfLoader ? '' : !request ? 'unasked' : event.start < request.start ? 'ahead' : '',
      isImport,
      skipped: isImport ? [...new Set(skips.get(origin)?.map(({ loader }) => show(loader)))].reverse().join(', ') : '',
      error: event.error ? show(`${event.error.code}: ${event.error.message}`) : '',
    }
  }

  const fatal = fatalRequest(events, failure)
  const ending = { status, failure: show(failure), fatalModule: fatal ? moduleOf(fatal) : '' }
  return { entry: show(entry), engine, total: microseconds(end), ...ending, spans: events.map(toSpan) }
}

const firstByOrigin = <Event extends { origin: number }>(events: Event[]): Map<Origin, Event> =>
  new Map(events.toReversed().map((event) => [event.origin, event]))

function outcomeOf(event: TraceEvent): Outcome {
  if (event.event === 'request') return event.blocked ? 'blocked' : event.answeredBy
  if (event.event === 'hook') return event.body ?? ''
  return event.event === 'body' ? (event.cache ?? '') : ''
}

/** Each loader's name, with its place if it has several. */
function labeller(events: readonly TraceEvent[]): (event: TraceEvent) => string {
  const places = new Map<string, Set<string>>()
  for (const event of events) if ('place' in event) getOrInsert(places, event.loader, () => new Set()).add(event.place)
  return (event) => {
    if (!('place' in event)) return ''
    const { loader, place } = event
    return places.get(loader)?.size === 1 || place === loader ? loader : `${loader} (${place})`
  }
}

/** Names the imports that came to no key. Two folders' `./config.js` are two modules, told apart by their importers. */
function keylessNames(imports: readonly Import[], show: (text: string | null) => string): Map<Origin, string> {
  const names = new Map<Origin, string>()
  const keyless = imports.filter(({ key }) => key === undefined)
  for (const [specifier, alike] of groupBy(keyless, (event) => event.specifier)) {
    const isAmbiguous = alike.some(({ referrer }) => referrer !== alike[0].referrer)
    for (const { origin, referrer } of alike) {
      names.set(origin, isAmbiguous && referrer ? `${show(specifier)} from ${show(referrer)}` : show(specifier))
    }
  }
  return names
}

/** The last request whose error ended the program, or else one for the module or import that the failure names first. */
function fatalRequest(events: readonly TraceEvent[], failure: string): RequestEvent | undefined {
  const requests = failure ? events.filter((event) => event.event === 'request') : []
  // A key with no scheme could be any word.
  const namesOf = (key?: string | null): string[] =>
    key?.includes(':') ? [key, orNothing(() => fileURLToPath(key)) ?? key] : []
  const failed =
    requests.findLast(({ error }) => error && failure.includes(error.message)) ??
    // Node has words of its own for some failures.
    requests.findLast(
      ({ error, referrer }) =>
        error && failure.includes(error.code) && namesOf(referrer).some((name) => failure.includes(name)),
    )
  const mentions = requests
    .flatMap((request) =>
      [...namesOf(request.key), ...(request.referrer ? [describeRequest(request)] : [])].map((name) => ({
        request,
        name,
        at: failure.indexOf(name),
      })),
    )
    .filter(({ at }) => at >= 0)
  return failed ?? mentions.sort((a, b) => a.at - b.at || b.name.length - a.name.length)[0]?.request
}

/** Takes the root off a key, and off the keys and paths that a message or a thread's name holds. */
function shortener(root: string): (text: string | null | undefined) => string {
  const path = join(root, sep)
  const url = pathToFileURL(path).href
  return (text) => {
    if (!text) return ''
    if (text.startsWith(url) && !/\s/.test(text)) return decodePercents(text.slice(url.length))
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
