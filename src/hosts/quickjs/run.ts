import type { RunOptions } from './options.ts'
import { makePlan } from './plan.ts'
import { openSandbox } from './sandbox.ts'

export interface RunResult {
  /** A copy of the entry's exports, without functions, made when first read. Empty after `process.exit`. */
  readonly exports: Record<string, unknown>
  readonly exitCode: number
}

/** Runs a program in a new QuickJS sandbox, on this thread, until it and its timers are done. */
export async function run(entry: string | URL, options: RunOptions = {}): Promise<RunResult> {
  const sandbox = await openSandbox(makePlan(entry, options), 'run')
  let program = await sandbox.retire()
  let exports = {}
  return {
    exitCode: sandbox.exitCode,
    get exports() {
      exports = program?.copyExports() ?? exports
      program = undefined
      return exports
    },
  }
}
