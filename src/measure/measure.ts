import type { ServiceOptions } from '../index.ts'
import { type Split, splitTime } from './own-times.ts'
import { distinct, type MeasuredRequest, Replay, repeatFor, type Workload } from './replay.ts'
import { type Comparison, compareRounds, leastRoundsToCompare, type Summary, sum, summarise } from './statistics.ts'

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

interface Round {
  startUp: number
  cold: number[]
  warm: number[][]
}

const usualRounds = 10
/** Parts of `time`. Starting threads and cold passes take what they need. */
const budget = { warmUp: 0.15, warm: 0.35, traced: 0.2, bridge: 0.05 }

/** Measures a chain, or two in turns, on these requests. It blocks this thread for most of the time. */
export async function measure(given: readonly MeasuredRequest[], options: MeasureOptions = {}): Promise<Report> {
  const { compare, time = 3000, rounds: wanted, allowFailures = false, onProgress, ...first } = options
  if (!Array.isArray(given) || given.length === 0) throw new TypeError('requests must be an array of one or more')
  if (!Number.isFinite(time) || time <= 0) throw new RangeError('time must be a number of milliseconds above 0')
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted > 0)) {
    throw new RangeError('rounds must be a whole number above 0')
  }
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
  for (const chain of chains)
    await Replay.with(chain, chain === first ? rehearsal : workload, (replay) => replay.pass())

  const most = wanted ?? usualRounds
  const least = wanted ?? (compare ? leastRoundsToCompare : 1)
  const end = performance.now() + time * (1 - budget.traced - budget.bridge)
  const sides = chains.map((chain) => ({ chain, rounds: [] as Round[] }))
  let rounds = 0
  while (rounds < least || (rounds < most && performance.now() < end)) {
    rounds++
    onProgress?.(`round ${rounds}`)
    // Whatever going first is worth falls on both alike.
    for (const side of rounds % 2 ? sides : sides.toReversed()) {
      side.rounds.push(await playRound(side.chain, workload, time / most / chains.length))
    }
  }

  onProgress?.('timing each loader')
  const reports: ChainReport[] = []
  for (const side of sides) {
    reports.push({
      startUp: summarise(side.rounds.map(({ startUp }) => startUp)),
      cold: summarise(side.rounds.flatMap(({ cold }) => cold)),
      warm: summarise(side.rounds.flatMap(({ warm }) => warm.flat())),
      ...(await traceChain(side.chain, workload, (time * budget.traced) / chains.length)),
    })
  }
  onProgress?.('timing the bare bridge')
  const floor = { root: first.root, loaders: [new URL('measure/floor.js', import.meta.url)], cache: false }
  const bridge = await playRound(floor, workload, (time * budget.bridge) / (budget.warmUp + budget.warm))
  const [before = [], after] = sides.map((side) => side.rounds.map(({ warm }) => summarise(warm.map(sum)).p50))
  return {
    requests: requests.length,
    failures: failing.size,
    rounds,
    chains: reports,
    bridge: summarise(bridge.warm.flat()),
    comparison: after && compareRounds(before, after),
  }
}

/** Each round has threads of its own: one set can be lucky for its whole life, which would look like a difference. */
function playRound(chain: ServiceOptions, workload: Workload, time: number): Promise<Round> {
  return Replay.with({ ...chain, trace: false }, workload, (replay) => {
    const cold = replay.pass()
    const warmPass = (): number[] => {
      replay.rewind()
      return replay.pass()
    }
    // A long cold pass has warmed the threads already.
    if (sum(cold) < time * budget.warmUp) repeatFor(time * budget.warmUp, warmPass)
    return { startUp: replay.startUp, cold, warm: repeatFor(time * budget.warm, warmPass) }
  })
}

/** Apart from the rounds, because tracing slows requests down. */
function traceChain(chain: ServiceOptions, workload: Workload, time: number): Promise<Split> {
  return Replay.with({ ...chain, trace: true }, workload, (replay) => {
    replay.pass()
    const passes = repeatFor(time, () => {
      replay.rewind()
      replay.service.takeEvents()
      replay.pass()
      return replay.service.takeEvents()
    })
    return splitTime(passes.flat())
  })
}
