// A Babel chain run live, from the disk cache, and from a recording.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { babelEntry, babelProgram } from '../harness/babel.ts'
import { cli } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

export default async function replay({ quick }: Settings): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
  const { env } = process
  // Child processes inherit it, and so leave the user's own cache alone.
  process.env = { ...env, XDG_CACHE_HOME: folder }
  try {
    for (const engine of quick ? ['quickjs'] : ['quickjs', 'node']) {
      await compare(engine, join(folder, `${engine}.jsonl`), quick ? 1 : 3)
    }
  } finally {
    process.env = env
    rmSync(folder, { recursive: true, force: true })
  }
}

async function compare(engine: string, file: string, rounds: number): Promise<void> {
  const command = (...entries: object[]): string[] => {
    const loaders = entries.flatMap((entry) => ['--loader', JSON.stringify(entry)])
    return [cli, 'run', babelProgram, '--engine', engine, ...loaders]
  }
  const expected = outputOf([babelProgram])
  outputOf(command({ use: 'loadline:record', options: { file } }, babelEntry))
  // The uncounted first round fills the cache.
  const results = await interleave(
    {
      live: wholeProcess(command(babelEntry), expected),
      cached: wholeProcess(command({ ...babelEntry, cache: true }), expected),
      replayed: wholeProcess(command({ use: 'loadline:replay', options: { file } }), expected),
    },
    rounds,
  )
  printTimes(`Babel (preset-env) on three's source tree, as a whole process on ${engine}`, results, 'ms')
  printRatio(results, 'live', 'cached')
  printRatio(results, 'live', 'replayed', { atLeast: 5 })
}
