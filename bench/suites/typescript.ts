// TypeScript on Node, as whole processes. The Node that runs the suite is the one measured.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { appendFileSync, cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { chart } from '../harness/chart.ts'
import { writeTree } from '../harness/graphs.ts'
import { repository } from '../harness/paths.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave, median, type Results, sample } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'
import { hasProgram } from '../harness/usage.ts'

const preloaded = (name: string): string[] => [process.execPath, '--import', import.meta.resolve(name)]

/** Nub and Bun are large binaries, which take part if they are on the PATH. */
const commands: Record<string, string[]> = {
  loadline: preloaded('loadline/register'),
  tsx: preloaded('tsx'),
  jiti: preloaded('jiti/register'),
  '@oxc-node/core': preloaded('@oxc-node/core/register'),
  ...(hasProgram('nub') && { Nub: ['nub'] }),
  ...(hasProgram('bun') && { Bun: ['bun'] }),
}

type Caches = 'cold' | 'warm' | 'edited'

const files = {
  'package.json': '{ "type": "module" }',
  'tsconfig.json': '{ "compilerOptions": { "target": "esnext", "module": "nodenext", "strict": true } }',
  // effect imports itself by name.
  'effect/package.json': '{ "name": "effect", "type": "module", "exports": { ".": "./index.ts", "./*": "./*.ts" } }',
  'one.ts': 'const answer: number = 42\nconsole.log(String(answer))',
  'libraries.ts': `
    import { Effect } from './effect/index.ts'
    import { z } from './zod/index.ts'
    const answer: number = z.number().parse(Effect.runSync(Effect.succeed(42)))
    console.log(String(answer))`,
}

/** Each `require` may follow a write, so a warm start looks at the disk more often than it does for ES modules. */
const serverFiles = {
  'package.json': '{ "name": "server" }',
  'tsconfig.json': '{ "compilerOptions": { "target": "es2022", "module": "commonjs", "strict": true } }',
}
const server = 'server/part-0/module-0.ts'

/** The sources are copied out of node_modules, where the contenders treat files differently. */
function createProject(): string {
  const root = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
  for (const name of ['effect', 'zod']) {
    cpSync(join(repository, 'node_modules', name, 'src'), join(root, name), { recursive: true })
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text)
  writeTree(join(root, 'server'), { modules: 1000, fanOut: 8, isTypeScript: true })
  for (const [name, text] of Object.entries(serverFiles)) writeFileSync(join(root, 'server', name), text)
  mkdirSync(join(root, 'node_modules'))
  symlinkSync(join(repository, 'node_modules/fast-check'), join(root, 'node_modules/fast-check'), 'junction')
  return root
}

function contenders(root: string, entry: string, state: Caches): Record<string, () => number[]> {
  let edits = 0
  const contender = ([file = '', ...args]: string[]) => {
    const caches = mkdtempSync(join(root, 'caches-'))
    // Nub runs the Node that it finds first.
    const PATH = dirname(process.execPath) + delimiter + process.env.PATH
    const env = { ...process.env, PATH, TMPDIR: caches, XDG_CACHE_HOME: caches }
    const options = { cwd: root, env, encoding: 'utf8', stdio: 'pipe', timeout: 120_000 } as const
    const run = () => assert.equal(execFileSync(file, [...args, entry], options), entry === server ? '1000\n' : '42\n')
    if (state !== 'cold') run()
    return () => {
      if (state === 'edited') appendFileSync(join(root, 'zod/index.ts'), `\nexport const edit${++edits} = 0`)
      if (state === 'cold') {
        rmSync(caches, { recursive: true })
        rmSync(join(root, 'node_modules/.cache'), { recursive: true, force: true })
        mkdirSync(caches)
      }
      return sample(run, 1)
    }
  }
  return Object.fromEntries(Object.entries(commands).map(([name, command]) => [name, contender(command)]))
}

/** Bun is another runtime, and is only reported. */
function bestPeer(results: Results): string {
  const time = (name: string): number => median(results[name] ?? [])
  const peers = Object.keys(results).filter((name) => name !== 'loadline' && name !== 'Bun')
  return peers.reduce((best, name) => (time(name) < time(best) ? name : best))
}

export default async function typescript({ quick }: Settings): Promise<void> {
  const root = createProject()
  async function compare(title: string, entry: string, state: Caches, rounds: number, atLeast?: number) {
    const results = await interleave(contenders(root, entry, state), quick ? 1 : rounds)
    printTimes(title, results, 'ms')
    printRatio(results, bestPeer(results), 'loadline', atLeast ? { atLeast } : undefined)
    if (entry !== server) chart(entry === 'one.ts' ? 'oneFile' : state, results, bestPeer(results), 'loadline')
  }
  try {
    const libraries = 'The TypeScript sources of effect and zod'
    await compare(`${libraries}, with cold caches`, 'libraries.ts', 'cold', 3, 2)
    await compare(`${libraries}, with warm caches`, 'libraries.ts', 'warm', 7, 3)
    await compare(`${libraries}, after an edit to one file`, 'libraries.ts', 'edited', 5, 2)
    await compare('A one-file script, with warm caches', 'one.ts', 'warm', 21, 2)
    for (const state of ['cold', 'warm'] as const) {
      await compare(
        `1,000 small modules that compile to CommonJS, with ${state} caches`,
        server,
        state,
        state === 'cold' ? 3 : 7,
      )
    }
  } finally {
    rmSync(root, { recursive: true, force: true })
  }
}
