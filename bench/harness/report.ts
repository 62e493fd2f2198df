import { summarise } from 'loadline/measure'
import { median, type Results } from './sampling.ts'

type Target = { atLeast: number } | { atMost: number }

const perMillisecond = { µs: 1000, ms: 1 }
const round = (value: number): number => Number(value.toPrecision(3))

export function printHeading(title: string): void {
  console.log(`\n${title}`)
}

export function printTimes(title: string, results: Results, unit: keyof typeof perMillisecond): void {
  printHeading(title)
  const rows = Object.entries(results).map(([name, samples]) => {
    const inUnit = (milliseconds: number) => round(milliseconds * perMillisecond[unit])
    const { p50, p99, count } = summarise(samples)
    const tail = count >= 100 ? { [`p99 (${unit})`]: inUnit(p99) } : {}
    return [name, { [`median (${unit})`]: inUnit(p50), ...tail, samples: count }]
  })
  console.table(Object.fromEntries(rows))
}

export function printFigure(label: string, value: number, unit: string, target?: Target): void {
  console.log(`  ${label}: ${round(value)}${unit}${target ? verdict(value, unit, target) : ''}`)
}

/** Prints the median time of one contender divided by that of another. */
export function printRatio<Name extends string>(
  results: Results<Name>,
  over: Name,
  under: Name,
  target?: Target,
): void {
  printFigure(`${over} / ${under}`, median(results[over]) / median(results[under]), '×', target)
}

function verdict(value: number, unit: string, target: Target): string {
  const [goal, isMet] =
    'atLeast' in target
      ? [`at least ${target.atLeast}`, value >= target.atLeast]
      : [`at most ${target.atMost}`, value <= target.atMost]
  return ` (target: ${goal}${unit}, ${isMet ? 'met' : 'MISSED'})`
}
