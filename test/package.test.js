import assert from 'node:assert/strict'
import { isAscii } from 'node:buffer'
import { execFileSync } from 'node:child_process'
import { cpSync, readFileSync, symlinkSync } from 'node:fs'
import { join, relative } from 'node:path'
import { before, test } from 'node:test'
import { project, repository } from './support/project.js'

const execute = (command, args, cwd) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', stdio: 'pipe', timeout: 240_000 })

const consumer = project({
  'app.js':
    "import { word } from './word.js'\nimport data from './data.json' with { type: 'json' }\nconsole.log(word, data.n)",
  'word.js': "export const word = 'installed'",
  'data.json': { n: 1 },
  'embed.js': "import 'loadline/loader'\nimport { run } from 'loadline/quickjs'\nawait run('./app.js')",
  'pool.js': `import { createSandboxPool } from 'loadline/quickjs'
    const pool = await createSandboxPool('a.ts', { modules: { 'a.ts': 'export const double = (n: number) => 2 * n' } })
    console.log(await pool.call('double', [4]))
    await pool.close()`,
  'typed.ts': `
    import { createLoaderService, LoaderError } from 'loadline'
    import { defineLoader } from 'loadline/loader'
    import { createSandboxPool, run } from 'loadline/quickjs'

    const service = createLoaderService({ loaders: [{ use: './loader.js', options: {} }] })
    export const key: string = service.resolveSync({ specifier: './app.js' }).key
    export const exitCode: number = (await run('./app.js', { service })).exitCode
    export const sum: number = await (await createSandboxPool('./app.js', { threads: { max: 2 } })).call<number>('f', [1])
    export const codeOf = (error: LoaderError): string => error.code
    export default defineLoader(() => ({ resolve: (request, parent) => parent.resolve(request) }))
    // @ts-expect-error A request needs a specifier.
    service.resolveSync({})`,
  'tsconfig.json': {
    compilerOptions: {
      strict: true,
      noEmit: true,
      module: 'NodeNext',
      target: 'ESNext',
      types: ['node'],
      typeRoots: [join(repository, 'node_modules/@types')],
    },
    files: ['typed.ts'],
  },
})

before(() => {
  // Packing rebuilds dist/, which other test files are using, so it happens in a copy.
  const copy = project()
  const leftOut = ['node_modules', 'dist', '.build', '.git']
  cpSync(repository, copy.root, { recursive: true, filter: (path) => !leftOut.includes(relative(repository, path)) })
  symlinkSync(join(repository, 'node_modules'), copy.path('node_modules'))
  const [{ filename }] = JSON.parse(execute('npm', ['pack', '--json'], copy.root))
  execute('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', copy.path(filename)], consumer.root)
})

test('the installed command runs a program', () => {
  assert.equal(execute(consumer.path('node_modules/.bin/loadline'), ['run', 'app.js'], consumer.root), 'installed 1\n')
})

test('the installed library runs a program', () => {
  assert.equal(execute(process.execPath, ['embed.js'], consumer.root), 'installed 1\n')
})

test('the installed library starts a pool', () => {
  assert.equal(execute(process.execPath, ['pool.js'], consumer.root), '8\n')
})

test('the published types compile for a consumer', () => {
  assert.equal(execute(join(repository, 'node_modules/typescript/bin/tsc'), ['-p', '.'], consumer.root), '')
})

test('the example runs through its two loaders', () => {
  const printed = execute('npm', ['run', '--silent', 'example'], repository)
  assert.equal(printed, 'Mercury: 0\nVenus: 0\nEarth: 1\nMars: 2\n4 rocky planets have 3 moons\n')
})

test('the bundles that every start reads are ASCII, since one other character doubles their size in memory', () => {
  for (const name of ['cli', 'register', 'thread']) {
    assert.ok(isAscii(readFileSync(join(repository, `dist/${name}.bundle.cjs`))), name)
  }
})
