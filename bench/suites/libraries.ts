// Whether popular libraries print in a guest what they print on Node. It installs them, and so runs only when named.
import { execSync, spawnSync } from 'node:child_process'
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { cli, fixture } from '../harness/paths.ts'
import { outputOf } from '../harness/processes.ts'
import { printFigure, printHeading } from '../harness/report.ts'
import type { Settings } from '../harness/suite.ts'

/** How a guest's run differs from Node's, if it does. */
function difference(program: string, engine: string, expected: string, cache: string): string | undefined {
  const { status, stdout, stderr } = spawnSync(process.execPath, [cli, 'run', '--engine', engine, program], {
    encoding: 'utf8',
    env: { ...process.env, XDG_CACHE_HOME: cache },
    timeout: 120_000,
    killSignal: 'SIGKILL',
  })
  if (status !== 0) return stderr.split('\n', 1)[0] || 'it did not end'
  return stdout === expected ? undefined : 'it prints something else'
}

export default async function libraries({ quick }: Settings): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'loadline-libraries-'))
  try {
    cpSync(fixture('libraries'), folder, { recursive: true })
    const programs = readdirSync(folder).filter((name) => name.endsWith('.js'))
    execSync('npm install --ignore-scripts --no-audit --no-fund', { cwd: folder, stdio: 'pipe', timeout: 600_000 })
    const cases = programs
      .slice(0, quick ? 3 : undefined)
      .map((name) => ({ program: join(folder, name), expected: outputOf([join(folder, name)]) }))
    for (const engine of ['quickjs-wasi', 'quickjs']) {
      printHeading(`${cases.length} libraries in a guest on ${engine}, against Node`)
      let agreeing = 0
      for (const { program, expected } of cases) {
        const problem = difference(program, engine, expected, join(folder, 'cache'))
        if (problem) console.log(`  ${basename(program, '.js')}: ${problem}`)
        else agreeing++
      }
      printFigure(`${agreeing} agree`, (100 * agreeing) / cases.length, '%', { atLeast: 95 })
    }
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}
