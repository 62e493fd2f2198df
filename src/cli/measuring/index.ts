// The work of `bench`, in a bundle that only it and `resolve --explain` load.
import { spawnSync } from 'node:child_process'
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Command } from 'commander'
import { type PathConditions, resolveExports } from 'resolve-pkg-maps'
import { environmentLoaders, findRoot, type LoaderEntry, type ServiceOptions } from '../../index.ts'
import { orNothing, Packages, resolveAsRequire } from '../../loader/index.ts'
import { type MeasuredRequest, measure } from '../../measure/index.ts'
import type { Testimony } from '../../measure/instruments/witness.ts'
import { exitStatus } from '../failure.ts'
import { type ApplicationFlags, type SharedFlags, serviceOptions } from '../options.ts'
import { planProgram } from '../program.ts'
import { printableLines, showProgress } from '../terminal.ts'
import { formatReport, toJson } from './report.ts'

export { printExplanation } from './report.ts'

interface BenchFlags extends SharedFlags, ApplicationFlags {
  compare?: LoaderEntry[]
  time?: number
  rounds?: number
  runFor: number
  json?: boolean
}

export async function bench(
  given: string | undefined,
  args: string[],
  flags: BenchFlags,
  command: Command,
): Promise<void> {
  const entry =
    given ??
    packageEntry(flags) ??
    command.error('error: name the program to measure, since no package.json here has "exports" or "main"')
  const { folder } = planProgram(entry, flags, command).location
  const optionsFor = (loader: LoaderEntry[] | undefined): ServiceOptions =>
    serviceOptions(planProgram(entry, { ...flags, loader }, command).flags, folder)
  showProgress('running the program…')
  try {
    const observed = observeProgram(entry, args, flags)
    if (!observed) return
    const { requests, wasCutShort } = observed
    const report = await measure(requests, {
      ...optionsFor(flags.loader),
      compare: flags.compare && optionsFor(flags.compare),
      time: flags.time,
      rounds: flags.rounds,
      // The program has lived with them.
      allowFailures: true,
      onProgress: (step) => showProgress(`${step}…`),
    })
    showProgress('')
    console.log((flags.json ? toJson : formatReport)({ ...report, wasCutShort }))
  } finally {
    showProgress('')
  }
}

/** The path of the module that the project's package.json gives an importer, if it names one. */
function packageEntry(flags: SharedFlags): string | undefined {
  const { root = findRoot(process.cwd()) ?? process.cwd(), conditions = [], engine } = flags
  const { exports, main } = new Packages().manifestIn(root)
  const names = ['import', ...conditions, ...(engine === 'node' ? ['node'] : [])]
  const exported = orNothing(() => resolveExports(exports as PathConditions, '', names)[0])
  if (exported) return join(root, exported)
  // `main` may leave out an extension or `/index.js`, and a loader may supply it.
  return main && (orNothing(() => resolveAsRequire(join(root, main), root)) ?? join(root, main))
}

const besideBundle = (name: string): string => fileURLToPath(new URL(name, import.meta.url))

/**
 * Finds a program's requests by running it, or reports its failure. A process of its own lets it print, exit or hang,
 * on any engine.
 */
function observeProgram(entry: string, args: string[], flags: BenchFlags) {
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
      showProgress('')
      process.stderr.write(printableLines(readFileSync(join(folder, 'stderr'), 'utf8') + ending))
      process.exitCode = status ?? exitStatus.failed
      return undefined
    }
    if (requests.length === 0) throw new Error(`No request was answered in ${flags.runFor} ms. Try a longer --run-for`)
    return { requests, wasCutShort }
  } finally {
    closeSync(stderr)
    rmSync(folder, { recursive: true, force: true })
  }
}

function runOptions(flags: BenchFlags): string[] {
  const { loader = [], root, timeout, conditions, tsconfig, engine, entry, origin, preload, cache, trust } = flags
  const entries = loader.map((one) => (typeof one === 'string' ? one : JSON.stringify(one)))
  const values = { loader: entries, root, timeout, conditions, tsconfig, engine, entry, origin, preload }
  const options = Object.entries(values).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => `--${name}=${one}`),
  )
  // Prefetch would add requests that the program never makes.
  return [...options, '--no-prefetch', ...(cache ? [] : ['--no-cache']), ...(trust ? ['--trust'] : [])]
}

function requestsIn(text: string): MeasuredRequest[] {
  // What follows the last newline is nothing, or a line that the kill cut off.
  const lines = text.split('\n').slice(0, -1)
  const testimonies = lines.map((line) => JSON.parse(line) as Testimony)
  const read = new Set<string | undefined>(testimonies.flatMap((line) => ('read' in line ? line.read : [])))
  return testimonies.flatMap((line) => ('request' in line ? { ...line.request, body: read.has(line.key) } : []))
}
