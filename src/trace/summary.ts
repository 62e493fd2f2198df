import { endOf, type Span } from './model.ts'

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
