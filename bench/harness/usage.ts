// What a whole process uses, by GNU time: a preload that reported it would change how the Node host works.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'

export interface Usage {
  milliseconds: number
  cpuMilliseconds: number
  peakMegabytes: number
}

export const hasProgram = (name: string): boolean => spawnSync(name, ['--version']).status === 0

function usageOf(command: readonly string[], expected: string, env: NodeJS.ProcessEnv): Usage {
  const start = performance.now()
  const { status, stdout, stderr } = spawnSync('time', ['-f', '%U %S %M', 'timeout', '120', ...command], {
    encoding: 'utf8',
    env,
  })
  const milliseconds = performance.now() - start
  assert.deepEqual({ status, stdout }, { status: 0, stdout: expected }, `${command.join(' ')}\n${stdout}${stderr}`)
  const [user = 0, system = 0, kilobytes = 0] = stderr.trim().split(/\s/).slice(-3).map(Number)
  return { milliseconds, cpuMilliseconds: (user + system) * 1000, peakMegabytes: kilobytes / 1024 }
}

/** The commands take turns. Each figure is the least of its rounds, since other load only ever adds. */
export function leastUsage(
  commands: Record<string, readonly string[]>,
  expected: string,
  rounds: number,
  env: NodeJS.ProcessEnv,
): Record<string, Usage> {
  const least: Record<string, Usage> = {}
  for (let round = 0; round < rounds; round++) {
    for (const [name, command] of Object.entries(commands)) {
      const usage = usageOf(command, expected, env)
      const best = least[name] ?? usage
      least[name] = {
        milliseconds: Math.min(best.milliseconds, usage.milliseconds),
        cpuMilliseconds: Math.min(best.cpuMilliseconds, usage.cpuMilliseconds),
        peakMegabytes: Math.min(best.peakMegabytes, usage.peakMegabytes),
      }
    }
  }
  return least
}
