// Node as the engine, timed as a whole process. Run it with each version of Node that is of interest.

import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { chart } from '../harness/chart.ts'
import { fixture, repository } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

const graphs = { 'node/libraries.js': 'lodash-es, d3 and three', 'programs/libraries.js': 'lodash-es, date-fns and d3' }

const preloadOf = (name: string): string => pathToFileURL(fixture(`node/${name}`)).href

const cold = (args: string[], expected: string) => (): number[] => {
  const cache = mkdtempSync(join(tmpdir(), 'loadline-cold-'))
  try {
    return wholeProcess(args, expected, { ...process.env, XDG_CACHE_HOME: cache })()
  } finally {
    rmSync(cache, { recursive: true })
  }
}

function contenders(program: string[]) {
  const expected = outputOf(program)
  const preloaded = (url: string) => wholeProcess(['--no-deprecation', '--import', url, ...program], expected)
  return {
    'plain Node': wholeProcess(program, expected),
    loadline: preloaded(import.meta.resolve('loadline/register')),
    'loadline, cold': cold(['--import', import.meta.resolve('loadline/register'), ...program], expected),
    'loadline, one loader': preloaded(preloadOf('register-loader.js')),
    'module.register': preloaded(preloadOf('register-hooks.js')),
  }
}

export default async function node({ quick }: Settings): Promise<void> {
  const rounds = quick ? 1 : 9
  const hasSyncHooks = 'registerHooks' in process.getBuiltinModule('node:module')

  for (const [file, imports] of Object.entries(graphs)) {
    const graph = await interleave(contenders([fixture(file)]), rounds)
    printTimes(`Node runs a program that imports ${imports}`, graph, 'ms')
    printRatio(graph, 'module.register', 'loadline', { atLeast: 1 })
    printRatio(graph, 'module.register', 'loadline, one loader')
    printRatio(graph, 'plain Node', 'loadline', hasSyncHooks ? { atLeast: 2 } : undefined)
    printRatio(graph, 'plain Node', 'loadline, cold')
    if (file !== 'node/libraries.js') continue
    chart('hooks', graph, 'module.register', 'loadline')
    chart('plainNode', graph, 'plain Node', 'loadline')
  }

  const config = fixture('node/eslint.config.js')
  const eslint = join(repository, 'node_modules/eslint/bin/eslint.js')
  const linting = await interleave(contenders([eslint, '--config', config, config]), rounds)
  printTimes('eslint checks one file', linting, 'ms')
  printRatio(linting, 'loadline', 'plain Node', { atMost: hasSyncHooks ? 1.1 : 1.15 })
}
