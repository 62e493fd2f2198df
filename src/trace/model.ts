// What both formats are made from, its compact form inside the page, and its sums. Times are whole microseconds.
import type { BodyEvent, HookEvent, RequestEvent, TraceEvent } from '../protocol/events.ts'
import { getOrInsert, groupBy } from '../system/maps.ts'

/** Of a request, a hook or a cached body function. */
export type Outcome =
  'blocked' | 'early' | RequestEvent['answeredBy'] | NonNullable<HookEvent['body'] | BodyEvent['cache']> | ''

export type Period = [start: number, end: number]

/** One event. Text that does not apply is empty. */
export interface Span {
  event: TraceEvent['event']
  thread: string
  /** Spans in one lane of a thread either nest or follow each other. */
  lane: number
  depth: number
  start: number
  duration: number
  /** What a loader spent, and the part of that in which its code ran. A request spends nothing. */
  own: number
  running: number
  /** When it ran, and when the rest of `own` was. */
  ran: Period[]
  paused: Period[]
  /** The key that the import came to in the end, or its specifier if it came to none. */
  module: string
  /** With its place, if the chain has it twice. */
  loader: string
  referrer: string
  specifier: string
  key: string
  type: string
  /** -1 without a body. */
  bytes: number
  outcome: Outcome
  /** `'ahead'`: started before the engine asked. `'unasked'`: the engine never did. */
  prefetch: 'ahead' | 'unasked' | ''
  /** Whether it stands for the import itself: a request, or the first hook of an import that had none. */
  isImport: boolean
  /** On an import: the loaders whose filters did not match it. */
  skipped: string
  error: string
}

export interface Trace {
  entry: string
  engine: string
  total: number
  /** The program's exit status. */
  status: number
  /** What ended it, as the command prints that, and the module that this is about. Either may be empty. */
  failure: string
  fatalModule: string
  /** By start, and a span before those inside it. */
  spans: Span[]
}

/** Each field's name and each value once, and for each span the places of its values. */
type PackedTrace = Omit<Trace, 'spans'> & { fields: string[]; values: unknown[]; rows: number[][] }

export function pack({ spans, ...run }: Trace): PackedTrace {
  const places = new Map<unknown, number>()
  const rows = spans.map((span) => Object.values(span).map((value) => getOrInsert(places, value, () => places.size)))
  return { ...run, fields: Object.keys(spans[0] ?? {}), values: [...places.keys()], rows }
}

export function unpack({ fields, values, rows, ...run }: PackedTrace): Trace {
  const spans = rows.map((row) => Object.fromEntries(row.map((place, column) => [fields[column], values[place]])))
  return { ...run, spans }
}

export const endOf = (span: Span): number => span.start + span.duration

export const total = (spans: readonly Span[], field: 'duration' | 'own' | 'running'): number =>
  spans.reduce((sum, span) => sum + span[field], 0)

/** For how long any of these calls was spending time. Thirty that wait side by side take no longer than one. */
export function elapsed(spans: readonly Span[]): number {
  // A period takes in the shortest gaps.
  return Math.min(covered(spans.flatMap(({ ran, paused }) => [...ran, ...paused])), total(spans, 'own'))
}

function covered(periods: Period[]): number {
  let sum = 0
  let reached = 0
  for (const [start, end] of periods.sort(([a], [b]) => a - b)) {
    sum += Math.max(0, end - Math.max(start, reached))
    reached = Math.max(reached, end)
  }
  return sum
}

/** Whether the engine had to wait for this answer, be it blocked or in its event loop. */
export const isWait = ({ outcome }: Span): boolean => outcome === 'blocked' || outcome === 'chain'

export const timeWaited = (spans: readonly Span[]): number =>
  covered(spans.filter(isWait).map((span) => [span.start, endOf(span)]))

/** Each thread's spans, lane by lane. The threads are in the order in which requests reached them. */
export function lanesOf(spans: readonly Span[]): [thread: string, lanes: Span[][]][] {
  const reached = ['engine', ...spans.filter(({ event }) => event !== 'start').map(({ thread }) => thread)]
  const threads = new Map<string, Span[]>(reached.map((thread) => [thread, []]))
  for (const [thread, own] of groupBy(spans, (span) => span.thread)) threads.set(thread, own)
  return Array.from(threads, ([thread, own]) => [thread, [...groupBy(own, (span) => span.lane).values()]])
}

export type ModuleSummary = ReturnType<typeof modulesOf>[number]

/** In the order in which work on them began. */
export function modulesOf({ spans: all, fatalModule }: Trace) {
  const imports = all.filter(({ event }) => event !== 'start')
  return Array.from(
    groupBy(imports, (span) => span.module),
    ([name, spans]) => ({
      name,
      spans,
      own: total(spans, 'own'),
      waited: timeWaited(spans),
      /** -1 without a body. */
      bytes: spans.reduce((most, { event, bytes }) => (event === 'request' ? Math.max(most, bytes) : most), -1),
      start: spans[0].start,
      end: spans.reduce((end, span) => Math.max(end, endOf(span)), 0),
      isFatal: name === fatalModule,
      hasFailed: name === fatalModule || spans.some((span) => span.isImport && span.error),
    }),
  )
}
