// Long chains and plugins on Node, as whole processes, with warm caches.
import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { writeTree } from '../harness/graphs.ts'
import { fixture, repository } from '../harness/paths.ts'
import { outputOf, wholeProcess } from '../harness/processes.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

const preload = ['--import', import.meta.resolve('loadline/register')]

/** Node, with these entries in LOADLINE_LOADERS. */
function through(loaders: unknown[], program: string[], expected: string): () => number[] {
  const run = wholeProcess([...preload, ...program], expected)
  return () => {
    process.env.LOADLINE_LOADERS = JSON.stringify(loaders)
    try {
      return run()
    } finally {
      delete process.env.LOADLINE_LOADERS
    }
  }
}

export default async function chains({ quick }: Settings): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'loadline-chains-'))
  const [{ XDG_CACHE_HOME }, cwd] = [process.env, process.cwd()]
  process.env.XDG_CACHE_HOME = join(folder, 'cache')
  try {
    await eightLoaders(folder, quick ? 1 : 7)
    await onePlugin(folder, quick ? 1 : 5)
  } finally {
    process.chdir(cwd)
    if (XDG_CACHE_HOME === undefined) delete process.env.XDG_CACHE_HOME
    else process.env.XDG_CACHE_HOME = XDG_CACHE_HOME
    rmSync(folder, { recursive: true })
  }
}

async function eightLoaders(folder: string, rounds: number): Promise<void> {
  const eightOf = (name: string): string[] =>
    Array.from({ length: 8 }, (_, index) => {
      const copy = join(folder, `${index}-${name.replace('.js', '.mjs')}`)
      cpSync(fixture(`node/${name}`), copy)
      return copy
    })
  const [loaders, hooks] = [eightOf('pass.js'), eightOf('hooks.js')]
  const filtered = loaders.map((use, index) => ({ use, filter: { key: `**/*.none${index}` } }))
  const register = join(folder, 'register.mjs')
  const calls = hooks.map((path) => `register(${JSON.stringify(pathToFileURL(path))})`)
  writeFileSync(register, ["import { register } from 'node:module'", ...calls].join('\n'))

  const program = [fixture('node/libraries.js')]
  const prints = outputOf(program)
  const modules = await interleave(
    {
      'no loaders': through([], program, prints),
      'eight filters': through(filtered, program, prints),
      'eight hook modules': through(hooks, program, prints),
      'eight threads': through(loaders, program, prints),
      'module.register': wholeProcess(
        ['--no-deprecation', '--import', pathToFileURL(register).href, ...program],
        prints,
      ),
    },
    rounds,
  )
  printTimes('lodash-es, d3 and three, through eight loaders that pass every request on', modules, 'ms')
  printRatio(modules, 'eight filters', 'no loaders', { atMost: 1.15 })
  printRatio(modules, 'module.register', 'eight hook modules', { atLeast: 2 })
  printRatio(modules, 'module.register', 'eight threads', { atLeast: 1 })

  const config = fixture('node/eslint.config.js')
  const eslint = [join(repository, 'node_modules/eslint/bin/eslint.js'), '--config', config, config]
  const linted = outputOf(eslint)
  const required = await interleave(
    {
      'plain Node': wholeProcess(eslint, linted),
      'no loaders': through([], eslint, linted),
      'eight filters': through(filtered, eslint, linted),
      'one loader': through(loaders.slice(0, 1), eslint, linted),
    },
    2 * rounds,
  )
  printTimes('eslint, which is CommonJS, checks one file', required, 'ms')
  printRatio(required, 'eight filters', 'no loaders', { atMost: 1.15 })
  printRatio(required, 'one loader', 'plain Node', { atMost: 1.6 })
}

async function onePlugin(folder: string, rounds: number): Promise<void> {
  const root = join(folder, 'app')
  const tree = writeTree(root, { modules: 1000, fanOut: 8 })
  const files = {
    'data.yaml': 'answer: 42',
    'app.js': `import ${JSON.stringify(tree.entry)}\nimport data from './data.yaml'\nconsole.log(String(data.answer))`,
    'vite.config.js': "import yaml from '@rollup/plugin-yaml'\nexport default { plugins: [yaml()], logLevel: 'error' }",
    'runner.js': `import { createServer } from 'vite'
      const server = await createServer({ server: { middlewareMode: true, watch: null, ws: false } })
      await server.environments.ssr.runner.import('/app.js')
      await server.close()`,
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text)
  symlinkSync(join(repository, 'node_modules'), join(root, 'node_modules'), 'junction')
  process.chdir(root)
  const [use, prints] = ['@rollup/plugin-yaml', `${tree.prints}42\n`]
  const results = await interleave(
    {
      loadline: through([use], ['app.js'], prints),
      'loadline, with a filter': through([{ use, filter: { key: '**/*.yaml' } }], ['app.js'], prints),
      "Vite's module runner": wholeProcess(['runner.js'], prints),
      'vite-node': wholeProcess([join(repository, 'node_modules/.bin/vite-node'), 'app.js'], prints),
    },
    rounds,
  )
  printTimes('1,000 modules of a project, and one YAML file through @rollup/plugin-yaml', results, 'ms')
  for (const peer of ["Vite's module runner", 'vite-node'] as const)
    printRatio(results, peer, 'loadline', { atLeast: 2 })
}
