// What both formats are made from, its compact form inside the page, and its sums. Times are whole microseconds.

export type Outcome =
  // Of a request.
  | 'blocked'
  | 'chain'
  | 'prefetch'
  | 'map'
  // Of a hook: what it did about the body.
  | 'passed'
  | 'own'
  | 'none'
  // Of a body function with a disk cache.
  | 'hit'
  | 'miss'
  | ''

/** One event. Text that does not apply is empty. */
export interface Span {
  event: 'request' | 'hook' | 'body' | 'start'
  thread: string
  /** Spans in one lane of a thread either nest or follow each other. */
  lane: number
  depth: number
  start: number
  duration: number
  /** The duration without the time spent waiting for the parent. */
  own: number
  /** The own time, less where loaders' spans overlap on a thread. Sums are made of this. */
  share: number
  /** The key that the import came to in the end, or its specifier if it came to none. */
  module: string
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
  error: string
}

export interface Trace {
  entry: string
  engine: string
  total: number
  /** By start, and a span before those inside it. */
  spans: Span[]
}

type Field = keyof Span

/** A column for each field, and each text once. */
export interface PackedTrace extends Omit<Trace, 'spans'> {
  length: number
  columns: { field: Field; values: number[]; table?: unknown[] }[]
}

export function pack({ spans, ...run }: Trace): PackedTrace {
  const columns = Object.entries(spans[0] ?? {}).map(([name, sample]) => {
    const field = name as Field
    if (typeof sample === 'number') return { field, values: spans.map((span) => span[field] as number) }
    const table = [...new Set(spans.map((span) => span[field]))]
    const places = new Map(table.map((value, place) => [value, place]))
    return { field, table, values: spans.map((span) => places.get(span[field]) as number) }
  })
  return { ...run, length: spans.length, columns }
}

export function unpack({ length, columns, ...run }: PackedTrace): Trace {
  const spans = Array.from({ length }, (_, row) => {
    const span: Partial<Record<Field, unknown>> = {}
    for (const { field, values, table } of columns) span[field] = table ? table[values[row] as number] : values[row]
    return span as Span
  })
  return { ...run, spans }
}

export const endOf = (span: Span): number => span.start + span.duration

export interface ModuleSummary {
  name: string
  spans: Span[]
  /** The sum of the loaders' shares of time. */
  own: number
  blocked: number
  /** -1 without a body. */
  bytes: number
  start: number
  end: number
  hasFailed: boolean
}

interface LoaderSummary {
  name: string
  hooks: number
  /** Shares of time: in all, and for each kind of event. */
  own: number
  times: Record<Span['event'], number>
}

export interface Summary {
  /** In the order in which work on them began. */
  modules: ModuleSummary[]
  /** The slowest first. */
  loaders: LoaderSummary[]
  blocked: number
  /** How many spans had each outcome. */
  outcomes: Partial<Record<Span['outcome'], number>>
}

export function summarise(spans: readonly Span[]): Summary {
  const modules = new Map<string, ModuleSummary>()
  const loaders = new Map<string, LoaderSummary>()
  const outcomes: Summary['outcomes'] = {}
  let blocked = 0
  for (const span of spans) {
    outcomes[span.outcome] = (outcomes[span.outcome] ?? 0) + 1
    if (span.outcome === 'blocked') blocked += span.duration
    if (span.event !== 'start') modules.set(span.module, addToModule(span, modules.get(span.module)))
    if (span.event !== 'request') loaders.set(span.loader, addToLoader(span, loaders.get(span.loader)))
  }
  return {
    modules: [...modules.values()],
    loaders: [...loaders.values()].sort((a, b) => b.own - a.own),
    blocked,
    outcomes,
  }
}

function addToModule(span: Span, known: ModuleSummary | undefined): ModuleSummary {
  const module = known ?? {
    name: span.module,
    spans: [],
    own: 0,
    blocked: 0,
    bytes: -1,
    start: span.start,
    end: 0,
    hasFailed: false,
  }
  module.spans.push(span)
  module.end = Math.max(module.end, endOf(span))
  if (span.isImport && span.error) module.hasFailed = true
  if (span.outcome === 'blocked') module.blocked += span.duration
  if (span.event === 'request') module.bytes = Math.max(module.bytes, span.bytes)
  else module.own += span.share
  return module
}

function addToLoader(span: Span, known: LoaderSummary | undefined): LoaderSummary {
  const loader = known ?? { name: span.loader, hooks: 0, own: 0, times: { request: 0, hook: 0, body: 0, start: 0 } }
  if (span.event === 'hook') loader.hooks++
  loader.own += span.share
  loader.times[span.event] += span.share
  return loader
}
