import { endOf, type Span } from './model.ts'

interface Burst {
  start: number
  end: number
  spans: Span[]
}

/**
 * Sets each loader span's `share`. A hundred hooks that take turns on one thread each last as long as all of them, so
 * their own times add up to far more than has passed. Spans that overlap divide the time that they cover together.
 */
export function shareTime(spans: readonly Span[]): void {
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
