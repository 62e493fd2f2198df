// Finds a program's requests by running it. A process of its own lets it print, exit or hang, on any engine.
import { spawnSync } from 'node:child_process'
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { environmentLoaders } from '../../index.ts'
import type { MeasuredRequest } from '../../measure/index.ts'
import type { Testimony } from '../../measure/instruments/witness.ts'
import type { BenchFlags } from '../commands/bench.ts'
import { exitStatus } from '../failure.ts'

export interface Observation {
  requests: MeasuredRequest[]
  /** Whether the program was still running after `--run-for`. */
  wasCutShort: boolean
  failure?: { status: number; stderr: string }
}

const besideBundle = (name: string): string => fileURLToPath(new URL(name, import.meta.url))

export function observeProgram(entry: string, args: string[], flags: BenchFlags): Observation {
  const folder = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
  const file = join(folder, 'requests')
  // Not a pipe, which the program's own children could hold open.
  const stderr = openSync(join(folder, 'stderr'), 'w')
  try {
    writeFileSync(file, '')
    const loaders = [{ use: besideBundle('measure/witness.js'), options: { file } }, ...environmentLoaders()]
    const command = [besideBundle('cli.cjs'), 'run', ...runOptions(flags), '--', entry, ...args]
    const { status, signal, error } = spawnSync(process.execPath, [...process.execArgv, ...command], {
      env: { ...process.env, LOADLINE_LOADERS: JSON.stringify(loaders) },
      stdio: ['ignore', 'ignore', stderr],
      timeout: Math.ceil(flags.runFor),
      killSignal: 'SIGKILL',
    })
    const wasCutShort = (error as NodeJS.ErrnoException | undefined)?.code === 'ETIMEDOUT'
    if (error && !wasCutShort) throw error
    const requests = requestsIn(readFileSync(file, 'utf8'))
    if (status !== 0 && !wasCutShort) {
      const ending = `Nothing was measured: the program ended with ${signal ?? `status ${status}`}.\n`
      const said = readFileSync(join(folder, 'stderr'), 'utf8')
      return { requests, wasCutShort, failure: { status: status ?? exitStatus.failed, stderr: said + ending } }
    }
    if (requests.length === 0) throw new Error(`No request was answered in ${flags.runFor} ms. Try a longer --run-for`)
    return { requests, wasCutShort }
  } finally {
    closeSync(stderr)
    rmSync(folder, { recursive: true, force: true })
  }
}

function runOptions(flags: BenchFlags): string[] {
  const { loader = [], root, timeout, conditions, engine, entry, origin, preload, cache } = flags
  const entries = loader.map((one) => (typeof one === 'string' ? one : JSON.stringify(one)))
  const values = { loader: entries, root, timeout, conditions, engine, entry, origin, preload }
  const options = Object.entries(values).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => `--${name}=${one}`),
  )
  // Prefetch would add requests that the program never makes.
  return [...options, '--no-prefetch', ...(cache ? [] : ['--no-cache'])]
}

function requestsIn(text: string): MeasuredRequest[] {
  // What follows the last newline is nothing, or a line that the kill cut off.
  const lines = text.split('\n').slice(0, -1)
  const testimonies = lines.map((line) => JSON.parse(line) as Testimony)
  const read = new Set<string | undefined>(testimonies.flatMap((line) => ('read' in line ? line.read : [])))
  return testimonies.flatMap((line) => ('request' in line ? { ...line.request, body: read.has(line.key) } : []))
}
