import type { ServiceOptions } from '../index.ts'
import {
  allOptional,
  booleanRule,
  checkOption,
  checkOptions,
  functionRule,
  millisecondsRule,
  type OptionRules,
  objectRule,
  wholeNumberRule,
} from '../loader/index.ts'
import { serviceRules } from '../service/options.ts'
import { type Split, splitTime } from './own-times.ts'
import { distinct, type MeasuredRequest, playRound, type Round, type Workload } from './round.ts'
import { type Comparison, compareRounds, leastRoundsToCompare, type Summary, summarise } from './statistics.ts'

export { type Explanation, explain, type LoaderTimes, type Split, type Step } from './own-times.ts'
export type { MeasuredRequest } from './round.ts'
export { type Comparison, compareRounds, type Summary, summarise } from './statistics.ts'

export interface MeasureOptions extends Omit<ServiceOptions, 'prefetch' | 'trace' | 'shared'> {
  /** A second chain, as the options in which it differs from the first. */
  compare?: Omit<ServiceOptions, 'prefetch' | 'trace' | 'shared'>
  /** Roughly how many milliseconds to measure for. Default 3,000. */
  time?: number
  /** How many times each chain is started. Default: up to 10 as time allows, and at least 8 with `compare`. */
  rounds?: number
  /** Whether requests that fail in the first chain are measured too. By default, a failure rejects. */
  allowFailures?: boolean
  onProgress?: (step: string) => void
}

export interface ChainReport extends Split {
  /** From the creation of a service to its first answer. */
  startUp: Summary
  /** The first pass on fresh threads, after their start-up. */
  cold: Summary
  /** Later passes on the same threads. */
  warm: Summary
}

export interface Report {
  /** The distinct requests in a pass, and how many of them fail. */
  requests: number
  failures: number
  rounds: number
  chains: ChainReport[]
  /** The same requests to one loader that answers at once, with no body. */
  bridge: Summary
  /** Of the time of a warm pass. */
  comparison?: Comparison
}

/** Each round starts threads of its own. */
const { shared: _, ...chainRules } = serviceRules
const rules: OptionRules<MeasureOptions> = {
  ...chainRules,
  ...allOptional({
    compare: objectRule,
    time: millisecondsRule,
    rounds: wholeNumberRule(1, Number.MAX_SAFE_INTEGER),
    allowFailures: booleanRule,
    onProgress: functionRule,
  }),
}

const usualRounds = 10
/** Parts of `time`. Starting threads and cold passes take what they need. */
const budget = { rounds: 0.5, traced: 0.2, bridge: 0.05 }

/** Measures a chain, or two in turns, on these requests. It blocks this thread for most of the time. */
export async function measure(given: readonly MeasuredRequest[], options: MeasureOptions = {}): Promise<Report> {
  checkOption('requests', given, ['an array of one or more', (value) => Array.isArray(value) && value.length > 0])
  checkOptions(options, rules)
  const { compare, time = 3000, rounds: wanted, allowFailures = false, onProgress, ...first } = options
  if (compare) checkOptions(compare, chainRules, 'options.compare')
  const chains = compare ? [first, { ...first, ...compare }] : [first]
  const requests = distinct(given)

  // An uncounted pass finds what fails, and leaves the disk cache and this thread the same for every round.
  onProgress?.('rehearsing')
  const failing = new Set<MeasuredRequest>()
  const workload: Workload = { requests, mayFail: (request) => failing.has(request) }
  // A chain in which everything fails is broken, and has no latency to speak of.
  const rehearsal: Workload = {
    requests,
    mayFail: (request) => allowFailures && failing.add(request).size < requests.length,
  }
  for (const chain of chains) await playRound(chain, chain === first ? rehearsal : workload)

  const most = wanted ?? usualRounds
  const least = wanted ?? (compare ? leastRoundsToCompare : 1)
  const end = performance.now() + time * (1 - budget.traced - budget.bridge)
  const sides = chains.map((chain) => ({ chain, rounds: [] as Round[] }))
  const roundTime = (time * budget.rounds) / most / chains.length
  let rounds = 0
  while (rounds < least || (rounds < most && performance.now() < end)) {
    rounds++
    onProgress?.(`round ${rounds}`)
    // Whatever going first is worth falls on both alike.
    for (const side of rounds % 2 ? sides : sides.toReversed()) {
      side.rounds.push(await playRound({ ...side.chain, trace: false }, workload, roundTime))
    }
  }

  onProgress?.('timing each loader')
  const reports: ChainReport[] = []
  for (const side of sides) {
    // Apart from the rounds, because tracing slows requests down.
    const traced = await playRound({ ...side.chain, trace: true }, workload, (time * budget.traced) / chains.length)
    reports.push({
      startUp: summarise(side.rounds.map(({ startUp }) => startUp)),
      cold: summarise(side.rounds.flatMap(({ cold }) => cold)),
      warm: summarise(side.rounds.flatMap(({ warm }) => warm)),
      ...splitTime(traced.events),
    })
  }
  onProgress?.('timing the bare bridge')
  const floor = { root: first.root, loaders: [new URL('measure/floor.js', import.meta.url)], cache: false }
  const bridge = await playRound(floor, workload, time * budget.bridge)
  const [before = [], after] = sides.map((side) => side.rounds.map(({ medianPass }) => medianPass))
  return {
    requests: requests.length,
    failures: failing.size,
    rounds,
    chains: reports,
    bridge: summarise(bridge.warm),
    comparison: after && compareRounds(before, after),
  }
}
