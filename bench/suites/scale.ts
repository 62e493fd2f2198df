// Generated programs of many sizes and shapes, as whole processes: time, CPU time and peak memory.
import { spawn } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { type Program, type Shape, writeBigModule, writeTree } from '../harness/graphs.ts'
import { cli, fixture } from '../harness/paths.ts'
import { printFigure, printHeading } from '../harness/report.ts'
import type { Settings } from '../harness/suite.ts'
import { hasProgram, leastUsage, type Usage } from '../harness/usage.ts'

type Commands = Record<string, string[]>
type Usages = Record<string, Usage>

const node = process.execPath
const engines = ['quickjs', 'quickjs-wasi', 'node']
const forward = fixture('latency/forward.js')

function command(engine: string, { entry }: Program, loaders = 0): string[] {
  return [node, cli, 'run', entry, '--engine', engine, ...Array(loaders).fill(['--loader', forward]).flat()]
}

const commands = (program: Program): Commands =>
  Object.fromEntries(engines.map((engine) => [`command, ${engine}`, command(engine, program)]))

const libraries = ({ entry }: Program): Commands =>
  Object.fromEntries(engines.map((name) => [`library, ${name}`, [node, fixture('scale/library.cjs'), name, entry]]))

function peers({ entry }: Program): Commands {
  const plain = { 'plain Node': [node, entry] }
  if (entry.endsWith('.cjs'))
    return { 'bare QuickJS': [node, fixture('scale/same-thread-require.cjs'), entry], ...plain }
  return { 'bare QuickJS': [node, fixture('programs/same-thread.cjs'), entry], ...plain }
}

const withPeers = (program: Program): Commands => ({ ...commands(program), ...peers(program) })
const noEngine = ({ entry }: Program): Commands => ({ 'no engine': [node, fixture('scale/no-engine.cjs'), entry] })

/** What Node charges for any hooks before 22.15, where they run on a thread of its own. */
const emptyHooks = ({ entry }: Program): Commands => ({
  'module.register': [
    node,
    '--no-deprecation',
    '--import',
    pathToFileURL(fixture('node/register-hooks.js')).href,
    entry,
  ],
})

class Trials {
  readonly folder = mkdtempSync(join(tmpdir(), 'loadline-scale-'))
  readonly quick: boolean
  #trees = 0

  constructor(quick: boolean) {
    this.quick = quick
  }

  tree({ modules, ...shape }: Shape): Program {
    const root = join(this.folder, `tree-${this.#trees++}`)
    return writeTree(root, { ...shape, modules: this.quick ? Math.ceil(modules / 50) : modules })
  }

  compare(title: string, program: Program, contenders: Commands, rounds: number): Usages {
    const env = { ...process.env, XDG_CACHE_HOME: join(this.folder, 'cache') }
    const firstAndLast = Object.entries(contenders).filter((_, index, all) => index % (all.length - 1) === 0)
    const usages = this.quick
      ? leastUsage(Object.fromEntries(firstAndLast), program.prints, 1, env)
      : leastUsage(contenders, program.prints, rounds, env)
    const rows = Object.entries(usages).map(([name, { milliseconds, cpuMilliseconds, peakMegabytes }]) => [
      name,
      { ms: Math.round(milliseconds), 'CPU ms': Math.round(cpuMilliseconds), 'peak MB': Math.round(peakMegabytes) },
    ])
    printHeading(title)
    console.table(Object.fromEntries(rows))
    return usages
  }
}

export default async function scale({ quick }: Settings): Promise<void> {
  if (!['time', 'timeout', 'taskset'].every(hasProgram)) {
    return printHeading('The scale suite is skipped: it needs GNU time, timeout and taskset.')
  }
  const trials = new Trials(quick)
  try {
    growth(trials, false)
    growth(trials, true)
    shapes(trials)
    const modules = trials.tree({ modules: 1000, fanOut: 8 })
    const commonjs = trials.tree({ modules: 1000, fanOut: 8, isCommonJS: true })
    for (const program of quick ? [modules] : [modules, commonjs]) {
      const title = `${Number(program.prints)} ${program === modules ? 'ES' : 'CommonJS'} modules`
      threads(trials, title, program)
      scarceCores(trials, title, program)
    }
  } finally {
    rmSync(trials.folder, { recursive: true })
  }
}

/** Our own cost is what the service uses with no engine, above its use for one module. */
function growth(trials: Trials, isCommonJS: boolean): void {
  const measure = (modules: number, rounds: number): Usage => {
    const program = trials.tree({ modules, fanOut: 8, isCommonJS })
    const title = `${isCommonJS ? 'CommonJS' : 'ES'} modules in a tree: ${Number(program.prints)}`
    const contenders = {
      ...withPeers(program),
      ...(modules < 10_000 && libraries(program)),
      ...(!isCommonJS && modules === 1000 && emptyHooks(program)),
      ...noEngine(program),
    }
    return trials.compare(title, program, contenders, rounds)['no engine'] as Usage
  }
  const [one, some, many] = [measure(1, 3), measure(1000, 2), measure(10_000, 2)]
  const figures = { milliseconds: 'time', cpuMilliseconds: 'CPU time', peakMegabytes: 'memory' }
  for (const [figure, name] of Object.entries(figures) as [keyof Usage, string][]) {
    const ratio = (many[figure] - one[figure]) / (some[figure] - one[figure])
    printFigure(`Our own ${name} for ten times the modules`, ratio, '×', trials.quick ? undefined : { atMost: 12 })
  }
}

function shapes(trials: Trials): void {
  const deep = trials.tree({ modules: 500, fanOut: 1 })
  trials.compare(`Deep: ${Number(deep.prints)} modules in a line`, deep, withPeers(deep), 2)
  const wide = trials.tree({ modules: 2000, fanOut: 2000 })
  trials.compare(`Wide: ${Number(wide.prints)} modules, all imported by the entry`, wide, withPeers(wide), 2)
  const megabytes = trials.quick ? 1 : 20
  const big = writeBigModule(join(trials.folder, 'big'), megabytes)
  const contenders = { ...withPeers(big), 'quickjs, 4 threads': command('quickjs', big, 4) }
  trials.compare(`A module of ${megabytes} MB`, big, contenders, 2)
}

function threads(trials: Trials, title: string, program: Program): void {
  const chains = ['quickjs', 'node'].flatMap((engine) =>
    [1, 2, 4, 8].map((count) => [`${engine}, ${count}`, command(engine, program, count)]),
  )
  trials.compare(`${title}, by the number of loader threads`, program, Object.fromEntries(chains), 1)
}

function scarceCores(trials: Trials, title: string, program: Program): void {
  const contenders = { ...withPeers(program), 'quickjs, 4 threads': command('quickjs', program, 4) }
  const core = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))?.[1] ?? '0'
  const pinned = Object.entries(contenders).map(([name, words]) => [name, ['taskset', '-c', core, ...words]])
  trials.compare(`${title}, on one core`, program, Object.fromEntries(pinned), 1)

  // They also end by themselves, in case this process is killed.
  const spin = `while (process.ppid === ${process.pid});`
  const spinners = [1, 2].map(() => spawn(node, ['-e', spin], { stdio: 'ignore' }))
  try {
    trials.compare(`${title}, beside two spinning processes`, program, contenders, 1)
  } finally {
    for (const spinner of spinners) spinner.kill()
  }
}
