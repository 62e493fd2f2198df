// What bytecode from the loader threads saves: the engine's thread with a cold cache, and the process with a warm one.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chart } from '../harness/chart.ts'
import { cli, fixture, probe } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printHeading, printRatio, printTimes } from '../harness/report.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

export default async function engines({ quick }: Settings): Promise<void> {
  await engineThread(quick ? 1 : 5)
  const { env } = process
  const cache = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
  process.env = { ...env, XDG_CACHE_HOME: cache }
  try {
    await wholeRuns(cache, quick ? 1 : 11)
  } finally {
    process.env = env
    rmSync(cache, { recursive: true })
  }
}

async function engineThread(rounds: number): Promise<void> {
  if (process.platform !== 'linux') return printHeading("A thread's own time is measured on Linux only")
  const busy = (engine: string) => () => [Number(outputOf([probe('engine-thread'), engine]))]
  const results = await interleave({ quickjs: busy('quickjs'), 'quickjs-wasi': busy('quickjs-wasi') }, rounds)
  printTimes("The engine's thread, busy with d3, three's source tree and zod, with a cold cache", results, 'ms')
  printRatio(results, 'quickjs-wasi', 'quickjs')
}

async function wholeRuns(cache: string, rounds: number): Promise<void> {
  const program = fixture('programs/five-libraries.js')
  const whatNodePrints = outputOf([program])
  const loadline = (engine: string) => wholeProcess([cli, 'run', program, '--engine', engine], whatNodePrints)
  const peer = { 'same-thread loader': wholeProcess([fixture('programs/same-thread.cjs'), program], whatNodePrints) }
  const contenders = (prepare: () => void) => {
    const prepared = (engine: string) => () => {
      prepare()
      return loadline(engine)()
    }
    return { 'quickjs-wasi': prepared('quickjs-wasi'), quickjs: prepared('quickjs'), ...peer }
  }
  const cases = [
    ['cold', () => rmSync(join(cache, 'loadline'), { recursive: true, force: true }), 'firstRun', 0.9],
    ['warm', () => {}, 'bytecode', 2.5],
  ] as const
  for (const [state, prepare, row, atLeast] of cases) {
    const results = await interleave(contenders(prepare), rounds)
    printTimes(`lodash-es, date-fns, d3, three and zod, as a whole process, with a ${state} cache`, results, 'ms')
    printRatio(results, 'same-thread loader', 'quickjs-wasi', { atLeast })
    printRatio(results, 'quickjs', 'quickjs-wasi')
    chart(row, results, 'same-thread loader', 'quickjs-wasi')
  }
}
