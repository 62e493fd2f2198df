// An application's start from its folder, its archive and its executable, with and without assets that it never reads.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { buildSync } from 'esbuild'
import { cli, repository } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printFigure, printHeading, printRatio, printTimes } from '../harness/report.ts'
import { interleave, median, sample } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

const reportPeak = "process.on('exit', () => require('node:fs').writeSync(2, String(process.resourceUsage().maxRSS)))"

export default async function archive({ quick }: Settings): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
  try {
    await measure((name) => join(scratch, name), quick)
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
}

async function measure(path: (name: string) => string, quick: boolean): Promise<void> {
  const expected = writeApplication(path('lean'))
  writeApplication(path('heavy'))
  for (let index = 0; index < (quick ? 2 : 200); index++) writeFileSync(path(`heavy/${index}.bin`), randomBytes(1e6))
  for (const name of ['lean', 'heavy']) {
    outputOf([cli, 'pack', path(name), '--out', path(`${name}.zip`)])
    outputOf([cli, 'pack', path(name), '--out', path(`${name}.exe`), '--executable'])
  }

  const run = (name: string) => [cli, 'run', path(name)]
  const execute = (name: string) => () =>
    sample(() => assert.equal(spawnSync(path(name), { encoding: 'utf8', timeout: 60_000 }).stdout, expected), 1)
  const times = await interleave(
    {
      folder: wholeProcess(run('lean'), expected),
      archive: wholeProcess(run('lean.zip'), expected),
      'archive with assets': wholeProcess(run('heavy.zip'), expected),
      executable: execute('lean.exe'),
      'executable with assets': execute('heavy.exe'),
    },
    quick ? 1 : 21,
  )
  printTimes('Split output that uses lodash-es and date-fns, with and without 200 MB of unused assets', times, 'ms')
  printRatio(times, 'archive', 'folder', { atMost: 1 })
  printRatio(times, 'archive with assets', 'archive', { atMost: 1.1 })
  printRatio(times, 'executable with assets', 'executable', { atMost: 1.1 })

  writeFileSync(path('peak.cjs'), reportPeak)
  const env = { ...process.env, NODE_OPTIONS: `--require ${JSON.stringify(path('peak.cjs'))}` }
  const peak = (name: string) => () => {
    const { stdout, stderr } = spawnSync(process.execPath, run(name), { env, encoding: 'utf8', timeout: 60_000 })
    assert.equal(stdout, expected)
    return [Number(stderr) / 1024]
  }
  const memory = await interleave({ archive: peak('lean.zip'), 'with assets': peak('heavy.zip') }, quick ? 1 : 5)
  printHeading('Peak resident memory')
  printFigure('archive', median(memory.archive), ' MiB')
  printRatio(memory, 'with assets', 'archive', { atMost: 1.1 })
}

/** Gives what the application prints. */
function writeApplication(outdir: string): string {
  const contents = `
    const { default: chunk } = await import('lodash-es/chunk.js')
    const { default: sortBy } = await import('lodash-es/sortBy.js')
    const { format } = await import('date-fns/format')
    console.log(chunk(sortBy([3, 1, 2]), 2).join(' '), format(new Date(2020, 0, 2), 'd MMM y'))`
  buildSync({
    stdin: { contents, resolveDir: repository },
    outdir,
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
  })
  writeFileSync(join(outdir, 'index.html'), '<script type="module" src="/stdin.js"></script>')
  return '1,2 3 2 Jan 2020\n'
}
