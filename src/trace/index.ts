// The file that `loadline trace` writes, in its two formats.
import pageModule from 'guest:./page/main.ts'
import { createHash } from 'node:crypto'
import { accessSync, constants, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, extname, join, resolve, sep } from 'node:path'
import type { TraceEvent } from '../protocol/events.ts'
import { sharedClock } from '../system/clock.ts'
import { lanesOf, modulesOf, pack, type Span, type Trace, timeWaited } from './model.ts'
import body from './page/body.html'
import style from './page/style.css'
import { type Program, toTrace } from './to-trace.ts'
import { count, duration } from './units.ts'

const writerFor = (name: string) => ({ '.html': toHtml, '.json': toChromeTrace })[extname(name).toLowerCase()]

/** Why `name` could not be written, as far as can be told before the run. */
export function objectionTo(name: string): string | undefined {
  if (!writerFor(name)) return `must end in .html or .json, and ${name} does not`
  try {
    // The final separator makes a file in the folder's place fail too.
    accessSync(join(dirname(resolve(name)), sep), constants.W_OK)
    const existing = statSync(name, { throwIfNoEntry: false })
    return existing && !existing.isFile() ? `must be a file, and ${name} is not one` : undefined
  } catch (error) {
    return `cannot be written: ${(error as Error).message}`
  }
}

/**
 * Starts the trace's clock, and gives `stop` for it, and `write`, which returns a line for the user. That one is
 * synchronous, so that it can run as the process exits.
 */
export function startTrace(name: string) {
  // Now, since the program may change the working folder.
  const path = resolve(name)
  const now = sharedClock()
  const start = now()
  let end = start

  function stop(): void {
    end = now()
  }

  function write(events: readonly TraceEvent[], program: Program): string {
    const trace = toTrace(events, program, start, end)
    const draft = join(dirname(path), `.loadline-trace-${process.pid}`)
    try {
      writeFileSync(draft, writerFor(name)?.(trace) ?? '')
      renameSync(draft, path)
    } finally {
      rmSync(draft, { force: true })
    }
    const loaded = `${count(modulesOf(trace).length, 'module')} in ${duration(trace.total)}`
    return `Wrote ${name}: ${loaded}, engine waited for ${duration(timeWaited(trace.spans))}`
  }

  return { stop, write }
}

/** Browsers read a CR LF as LF before they check the hash. */
const allow = (text: string): string =>
  `'sha256-${createHash('sha256').update(text.replaceAll('\r\n', '\n')).digest('base64')}'`

/** The program's text is only ever in the JSON, which has no `<` and so cannot end its element or open a comment. */
function toHtml(trace: Trace): string {
  const script = `${pageModule}({})`
  const policy = `default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; base-uri 'none'; form-action 'none'`
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>loadline trace</title>
<style>${style}</style>
</head>
<body>
${body}
<script id="trace" type="application/json">${JSON.stringify(pack(trace)).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</body>
</html>
`
}

/** The format's viewers expect the events of one thread to nest, so each lane is a thread here. */
function toChromeTrace({ entry, engine, total, status, failure, spans }: Trace): string {
  const pid = 1
  const events: object[] = [{ ph: 'M', pid, name: 'process_name', args: { name: `loadline ${entry} (${engine})` } }]
  // A thread whose id is the process's would be shown as its main thread, which the engine's is.
  let tid = pid
  for (const [thread, lanes] of lanesOf(spans)) {
    for (const [lane, inLane] of lanes.entries()) {
      const name = lane === 0 ? thread : `${thread}, lane ${lane + 1}`
      events.push({ ph: 'M', pid, tid, name: 'thread_name', args: { name } })
      events.push({ ph: 'M', pid, tid, name: 'thread_sort_index', args: { sort_index: tid } })
      for (const span of inLane) events.push({ ph: 'X', pid, tid, ...toChromeEvent(span) })
      tid++
    }
  }
  events.push({ ph: 'i', s: 'g', pid, tid: pid, ts: total, name: `exit ${status}`, args: { status, failure } })
  return JSON.stringify({ displayTimeUnit: 'ms', traceEvents: events })
}

function toChromeEvent(span: Span): object {
  const { event, loader, module, referrer, specifier, key, type, bytes, outcome, prefetch, skipped, error } = span
  const spent = event === 'request' ? {} : { ownMicroseconds: span.own, runningMicroseconds: span.running }
  const name = [loader, event === 'hook' ? 'resolve' : event, module].filter(Boolean).join(' ')
  const details = { loader, referrer, specifier, key, type, bytes, outcome, prefetch, skipped, error, ...spent }
  const args = Object.fromEntries(Object.entries(details).filter(([, value]) => value !== '' && value !== -1))
  return { ts: span.start, dur: span.duration, cat: event, name, args }
}
