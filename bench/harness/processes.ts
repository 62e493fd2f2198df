import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { sample } from './sampling.ts'

/** Runs Node to its end, and gives what it printed. Throws unless it succeeds. */
export function outputOf(args: readonly string[], env = process.env): string {
  return execFileSync(process.execPath, args, { env, encoding: 'utf8', timeout: 120_000, killSignal: 'SIGKILL' })
}

/** A contender that is timed as a whole process, and has to print `expected`. */
export function wholeProcess(args: readonly string[], expected: string, env = process.env): () => number[] {
  return () => sample(() => assert.equal(outputOf(args, env), expected), 1)
}
