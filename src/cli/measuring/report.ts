// What `bench` and `resolve --explain` print.
import { isAbsolute, relative, sep } from 'node:path'
import type { ModuleRequest, ServiceOptions } from '../../index.ts'
import {
  type ChainReport,
  type Comparison,
  explain,
  type Report,
  type Step,
  type Summary,
} from '../../measure/index.ts'
import { count, duration, whole } from '../../trace/units.ts'
import { reportFailure } from '../failure.ts'
import { printable, table } from '../terminal.ts'

const percent = (share: number): string => `${(share * 100).toFixed(1)}%`
const time = (milliseconds: number): string => duration(milliseconds * 1000)
const quantiles = ({ p50, p95, p99 }: Summary): string[] => [p50, p95, p99].map(time)
const latencyRow = (name: string, times: Summary): string[] => [
  name,
  ...quantiles(times),
  whole(Math.round(times.perSecond)),
]

export function formatReport(report: Report & { wasCutShort: boolean }): string {
  const { requests, failures, rounds, chains, bridge, comparison, wasCutShort } = report
  const failing = failures > 0 ? ` (${whole(failures)} failing)` : ''
  const titles = comparison ? ['First chain (--loader)', 'Second chain (--compare)'] : []
  return [
    `${count(requests, 'request')}${failing}, one at a time with prefetch off, in ${count(rounds, 'round')}`,
    wasCutShort && 'The program was still running after --run-for, and was ended. Later requests are missing.',
    ...chains.flatMap((chain, index) => [
      titles[index],
      latencyTable(chain, bridge),
      ownTimeTable(chain),
      cacheNote(chain),
    ]),
    comparison && verdictOf(comparison),
  ]
    .filter(Boolean)
    .join('\n\n')
}

function latencyTable({ startUp, cold, warm }: ChainReport, bridge: Summary): string {
  return table([
    ['LATENCY', 'p50', 'p95', 'p99', 'requests/s'],
    ['start-up', ...quantiles(startUp)],
    latencyRow('cold', cold),
    latencyRow('warm', warm),
    latencyRow('bare bridge', bridge),
  ])
}

function ownTimeTable({ loaders, transport }: ChainReport): string {
  const row = (name: string, times: Summary): string[] => {
    const share = (times.mean * times.count) / total
    return [name, ...quantiles(times), (times.count / transport.count).toFixed(2), percent(share)]
  }
  const parts = loaders.flatMap(({ loader, hook, body, cacheHits }) =>
    Object.entries({ hook, body, 'disk cache': cacheHits })
      .filter(([, times]) => times.count > 0)
      .map(([part, times]): [string, Summary] => [`${loaderName(loader)} ${part}`, times]),
  )
  parts.push(['transport and queueing', transport])
  const total = parts.reduce((sum, [, { mean, count }]) => sum + mean * count, 0)
  return table([['OWN TIME, WARM', 'p50', 'p95', 'p99', 'per request', 'share'], ...parts.map((part) => row(...part))])
}

function cacheNote({ loaders }: ChainReport): string {
  const lines = loaders
    .filter(({ cacheHits, cacheMisses }) => cacheHits.count + cacheMisses > 0)
    .map(({ loader, cacheHits: { count: hits }, cacheMisses }) => {
      const advice = hits > 0 ? ' Add --no-cache to time their making.' : ''
      return `The disk cache gave ${percent(hits / (hits + cacheMisses))} of the bodies of ${loaderName(loader)}.${advice}`
    })
  return lines.join('\n') || 'The disk cache gave no bodies.'
}

function verdictOf({ verdict, ratio, interval }: Comparison): string {
  const measured = `Warm, the second chain takes ${ratio.toFixed(2)} times as long as the first`
  if (!interval) return `${measured}. There were too few rounds to tell that from noise.`
  const range = interval.map((bound) => bound.toFixed(2)).join(' to ')
  return `${measured} (99% interval: ${range}): ${verdict === 'noise' ? 'within noise' : `${verdict}, beyond noise`}.`
}

const bodies = { passed: 'body passed on', own: 'its own body', none: 'no body' }

/** Prints a request's way up the chain and down again, and then its failure, if it failed. */
export async function printExplanation(request: ModuleRequest, options: ServiceOptions, json = false): Promise<void> {
  const { key, type, error, steps, skipped } = await explain(request, options)
  const { code, message, loader } = Object(error)
  const lines = steps
    .flatMap((step) => [
      { at: step.start, text: arrival(step), depth: step.depth },
      { at: step.end, text: departure(step), depth: step.depth },
    ])
    .sort((a, b) => a.at - b.at)
    .map(({ text, depth }) => '  '.repeat(depth) + text)
  lines.unshift(...skipped.map((loader) => `· ${loaderName(loader)} is skipped: its filter does not match`))
  if (json) console.log(toJson({ key, type, error: error && { code, message, loader }, steps, skipped }))
  else for (const line of key === undefined ? lines : [...lines, key]) console.log(printable(line))
  if (error) reportFailure(error)
}

function arrival({ loader, thread, specifier, referrer, kind, attributes }: Step): string {
  const place = /\(([^()]*)\)$/.exec(thread)?.[1] ?? thread
  const given = Object.keys(attributes).length > 0 ? ` with ${JSON.stringify(attributes)}` : ''
  const from = referrer === null ? 'as an entry point' : `from ${referrer}`
  return `→ ${loaderName(loader)} (${place}) is asked to ${kind} ${JSON.stringify(specifier)}${given} ${from}`
}

function departure({ loader, key, type, body = 'none', error, own }: Step): string {
  // The time follows the message in the same sentence.
  const message = error?.message.replace(/\.$/, '')
  const outcome = error ? `throws [${error.code}] ${message}` : `returns ${key} (${type}, ${bodies[body]})`
  return `← ${loaderName(loader)} ${outcome}, own time ${time(own)}`
}

export const toJson = (value: object): string => printable(JSON.stringify(value))

/** The command makes a loader's path absolute, and the user knows it by the short one. */
function loaderName(use: string): string {
  const path = isAbsolute(use) ? relative(process.cwd(), use) : '..'
  return printable(path.startsWith('..') || isAbsolute(path) ? use : `.${sep}${path}`)
}
