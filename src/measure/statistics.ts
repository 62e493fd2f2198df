// What tinybench does not give: a p95, a summary of samples that several runs or a trace made, and a paired test.
import { checkOption } from '../loader/index.ts'

/** Times are in milliseconds. With no samples, every field is 0. */
export interface Summary {
  count: number
  mean: number
  p50: number
  p95: number
  p99: number
  /** Samples in a second, one after another. */
  perSecond: number
}

export interface Comparison {
  /** What the second is, against the first. */
  verdict: 'slower' | 'faster' | 'noise' | 'too few rounds'
  /** The median over the rounds of the second's time divided by the first's. */
  ratio: number
  /** Holds the true ratio with 99% confidence or more. Absent with too few rounds. */
  interval?: [number, number]
  rounds: number
}

const falseAlarms = 0.01

/** With fewer, chance alone puts one side ahead in every round more often than `falseAlarms`. */
export const leastRoundsToCompare = Math.ceil(Math.log2(2 / falseAlarms))

export const sum = (samples: readonly number[]): number => samples.reduce((total, sample) => total + sample, 0)

export function summarise(samples: readonly number[]): Summary {
  const sorted = Float64Array.from(samples).sort()
  const count = sorted.length
  const total = sum(samples)
  const quantile = (fraction: number): number => {
    const rank = (count - 1) * fraction
    const below = sorted[Math.floor(rank)] ?? 0
    return below + ((sorted[Math.ceil(rank)] ?? 0) - below) * (rank - Math.floor(rank))
  }
  const perSecond = total && (count * 1000) / total
  return {
    count,
    mean: count && total / count,
    p50: quantile(0.5),
    p95: quantile(0.95),
    p99: quantile(0.99),
    perSecond,
  }
}

/**
 * A two-sided sign test on one time for each side and round. It assumes only that rounds are independent: the samples
 * within one are not, and stalls make times far from normal.
 */
export function compareRounds(first: readonly number[], second: readonly number[]): Comparison {
  checkOption('second', second, ['one time for each round of the first', () => second.length === first.length])
  const ratios = first.map((time, round) => (second[round] as number) / time).sort((a, b) => a - b)
  const rounds = ratios.length
  const ratio = summarise(ratios).p50
  const dissent = toleratedDissent(rounds)
  if (dissent < 0) return { verdict: 'too few rounds', ratio, rounds }
  const interval: [number, number] = [ratios[dissent] as number, ratios[rounds - 1 - dissent] as number]
  return { verdict: interval[0] > 1 ? 'slower' : interval[1] < 1 ? 'faster' : 'noise', ratio, interval, rounds }
}

/** How many rounds may go the other way in a difference that counts, or -1 if no outcome could count. */
function toleratedDissent(rounds: number): number {
  // In logarithms, since 2 ** -rounds underflows.
  let logChance = -rounds * Math.LN2
  let tail = 0
  for (let dissent = 0; ; dissent++) {
    tail += Math.exp(logChance)
    if (2 * tail > falseAlarms) return dissent - 1
    logChance += Math.log((rounds - dissent) / (dissent + 1))
  }
}
