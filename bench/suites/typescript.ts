// TypeScript on Node, as whole processes. The Node that runs the suite is the one measured.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chart } from '../harness/chart.ts'
import { repository } from '../harness/paths.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave, median, type Results, sample } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

const preloads = {
  loadline: 'loadline/register',
  tsx: 'tsx',
  jiti: 'jiti/register',
  '@oxc-node/core': '@oxc-node/core/register',
}
type Name = keyof typeof preloads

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

/** The sources are copied out of node_modules, where the contenders treat files differently. */
function createProject(): string {
  const root = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
  for (const name of ['effect', 'zod']) {
    cpSync(join(repository, 'node_modules', name, 'src'), join(root, name), { recursive: true })
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text)
  mkdirSync(join(root, 'node_modules'))
  symlinkSync(join(repository, 'node_modules/fast-check'), join(root, 'node_modules/fast-check'), 'junction')
  return root
}

function contenders(root: string, entry: string, isCold: boolean): Record<Name, () => number[]> {
  const contender = (preload: string) => {
    const caches = mkdtempSync(join(root, 'caches-'))
    const env = { ...process.env, TMPDIR: caches, XDG_CACHE_HOME: caches }
    const args = ['--import', import.meta.resolve(preload), entry]
    const options = { cwd: root, env, encoding: 'utf8', stdio: 'pipe', timeout: 120_000 } as const
    return () => {
      if (isCold) {
        rmSync(caches, { recursive: true })
        rmSync(join(root, 'node_modules/.cache'), { recursive: true, force: true })
        mkdirSync(caches)
      }
      return sample(() => assert.equal(execFileSync(process.execPath, args, options), '42\n'), 1)
    }
  }
  const entries = Object.entries(preloads).map(([name, preload]) => [name, contender(preload)])
  return Object.fromEntries(entries)
}

function bestPeer(results: Results<Name>): Name {
  const peers = (Object.keys(results) as Name[]).filter((name) => name !== 'loadline')
  return peers.reduce((best, name) => (median(results[name]) < median(results[best]) ? name : best))
}

export default async function typescript({ quick }: Settings): Promise<void> {
  const root = createProject()
  try {
    for (const [caches, atLeast] of [['cold', 3] as const, ['warm', 2] as const]) {
      const results = await interleave(contenders(root, 'libraries.ts', caches === 'cold'), quick ? 1 : 3)
      printTimes(`The TypeScript sources of effect and zod, with ${caches} caches`, results, 'ms')
      printRatio(results, bestPeer(results), 'loadline', { atLeast })
      chart(caches, results, bestPeer(results), 'loadline')
    }
    const one = await interleave(contenders(root, 'one.ts', false), quick ? 1 : 11)
    printTimes('A one-file script, with warm caches', one, 'ms')
    printRatio(one, 'tsx', 'loadline', { atLeast: 1 })
    chart('oneFile', one, 'tsx', 'loadline')
  } finally {
    rmSync(root, { recursive: true, force: true })
  }
}
