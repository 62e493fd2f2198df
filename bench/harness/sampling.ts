import { summarise } from 'loadline/measure'
import { Bench, type FnOptions } from 'tinybench'

/** Samples for each contender, by name. Times are in milliseconds. */
export type Results<Name extends string = string> = Record<Name, number[]>

/** Times `count` calls. The hooks are not timed. */
export function sample(task: () => void, count: number, hooks: FnOptions = {}): number[] {
  const bench = new Bench({ iterations: count, time: 0, warmup: false, retainSamples: true, throws: true })
  const result = bench.add('task', task, { ...hooks, async: false }).runSync()[0]?.result
  if (result?.state !== 'completed' || !result.latency.samples) throw new Error('The task gave no samples')
  return result.latency.samples
}

/**
 * Lets the contenders take turns, a batch each, so that a change in the machine's load falls on all alike.
 * A first, uncounted round warms them up, and each round starts with another contender.
 */
export async function interleave<Name extends string>(
  contenders: Record<Name, () => number[] | Promise<number[]>>,
  rounds: number,
): Promise<Results<Name>> {
  const names = Object.keys(contenders) as Name[]
  const results = Object.fromEntries(names.map((name) => [name, [] as number[]])) as Results<Name>
  for (let round = 0; round <= rounds; round++) {
    const first = round % names.length
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      const batch = await contenders[name]()
      if (round > 0) results[name] = results[name].concat(batch)
    }
  }
  return results
}

export const median = (samples: readonly number[]): number => summarise(samples).p50
