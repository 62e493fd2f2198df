import type { Outcome, Span } from '../model.ts'
import { size } from '../units.ts'

const outcomes: Record<Outcome, string> = {
  blocked: 'blocked the engine',
  chain: 'answered by the chain',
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
