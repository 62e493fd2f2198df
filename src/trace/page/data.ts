// The one trace that the page shows, and each span's colour and words.
import { groupBy } from '../../system/maps.ts'
import { elapsed, endOf, isWait, modulesOf, type Outcome, type Span, unpack } from '../model.ts'
import { size } from '../units.ts'
import { byId } from './elements.ts'

export const trace = unpack(JSON.parse(byId('trace').textContent))
export const modules = modulesOf(trace)
/** A program may run on long after its last import. */
export const loadingEnd = trace.spans.reduce((end, span) => Math.max(end, endOf(span)), 1000)

const ofLoaders = trace.spans.filter(({ event }) => event !== 'request')
/** The slowest first. A loader starts once, whatever the program, so that has no part in the order. */
export const loaders = [...groupBy(ofLoaders, (span) => span.loader)]
  .map(([name, spans]) => ({ name, spans, elapsed: elapsed(spans.filter(({ event }) => event !== 'start')) }))
  .sort((a, b) => b.elapsed - a.elapsed)

/** As many as style.css defines. */
const loaderColours = 6

export const loaderColour = (loader: string): string =>
  `--loader-${loaders.findIndex(({ name }) => name === loader) % loaderColours}`

export function spanColour(span: Span): string {
  if (span.error) return '--failed'
  if (span.event !== 'request') return loaderColour(span.loader)
  return isWait(span) ? '--blocked' : '--ready'
}

const outcomes: Record<Outcome, string> = {
  blocked: 'blocked the engine',
  chain: 'awaited by the engine',
  early: 'asked for while the engine started',
  prefetch: 'prefetch hit',
  map: 'already known',
  passed: 'passed the body on',
  own: 'gave its own body',
  none: 'gave no body',
  hit: 'cache hit',
  miss: 'cache miss',
  '': '',
}

const prefetches: Record<Span['prefetch'], string> = {
  ahead: 'prefetched',
  unasked: 'prefetched, not asked for',
  '': '',
}

export function actionOf({ event, specifier, key, module }: Span): string {
  if (event === 'start') return 'start'
  if (event === 'body') return key === module ? 'body' : `body of ${key}`
  return `${event === 'hook' ? 'resolve' : 'request'} ${specifier}${key && key !== module ? ` → ${key}` : ''}`
}

export const resultOf = (span: Span): string =>
  span.error ||
  [outcomes[span.outcome], span.event === 'body' && size(span.bytes), prefetches[span.prefetch]]
    .filter(Boolean)
    .join(' · ')
