// The Chrome trace format. Its viewers expect the events of one thread to nest, so each lane is a thread here.
import type { Span, Trace } from './model.ts'

const pid = 1

export function toChromeTrace({ entry, engine, spans }: Trace): string {
  const threads = [...new Set(['engine', ...spans.map((span) => span.thread)])]
  const laneCounts = new Map<string, number>()
  for (const { thread, lane } of spans) laneCounts.set(thread, Math.max(laneCounts.get(thread) ?? 0, lane + 1))

  const events: object[] = [{ ph: 'M', pid, name: 'process_name', args: { name: `loadline ${entry} (${engine})` } }]
  const firstIds = new Map<string, number>()
  // A thread whose id is the process's would be shown as its main thread, which the engine's is.
  let tid = pid
  for (const thread of threads) {
    firstIds.set(thread, tid)
    for (let lane = 0; lane < (laneCounts.get(thread) ?? 0); lane++, tid++) {
      const name = lane === 0 ? thread : `${thread}, lane ${lane + 1}`
      events.push({ ph: 'M', pid, tid, name: 'thread_name', args: { name } })
      events.push({ ph: 'M', pid, tid, name: 'thread_sort_index', args: { sort_index: tid } })
    }
  }
  for (const span of spans) {
    const place = { pid, tid: (firstIds.get(span.thread) as number) + span.lane, ts: span.start, dur: span.duration }
    const name = [span.loader, span.event === 'hook' ? 'resolve' : span.event, span.module].filter(Boolean).join(' ')
    events.push({ ph: 'X', ...place, cat: span.event, name, args: detailsOf(span) })
  }
  return JSON.stringify({ displayTimeUnit: 'ms', traceEvents: events })
}

function detailsOf({ loader, referrer, specifier, key, type, bytes, outcome, prefetch, error, own }: Span): object {
  const details = { loader, referrer, specifier, key, type, bytes, outcome, prefetch, error, ownMicroseconds: own }
  return Object.fromEntries(Object.entries(details).filter(([, value]) => value !== '' && value !== -1))
}
