// Seeded edits, between runs and during them. Two copies of a project take the same edits, and only one has a cache.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import { run } from 'loadline/quickjs'
import { edit } from './support/edits.js'
import { loadline, project } from './support/project.js'

const value = (text) => `export default '${text}'`
const tsconfig = (compilerOptions) => JSON.stringify({ compilerOptions })
const exporting = (exports) => JSON.stringify({ type: 'module', exports })
const link = (to) => ({ to })

/** What each path may be, `null` for absent. It starts as the first. Contents of one path have one size where they can. */
const choices = {
  'app/plain.js': [value('p1'), value('p2'), value('p3'), 'export default (', null],
  'app/typed.ts': ['a', 'b', 'c'].map((name) => `enum E { ${name} }\nexport default E[0]`),
  'app/view.tsx': ['const one = () => 1, two = () => 2\nexport default <p />'],
  'app/base.json': ['one', 'two'].map((jsxFactory) => tsconfig({ jsx: 'react', jsxFactory })),
  'app/tsconfig.json': ['plain.js', 'typed.ts'].map((to) =>
    JSON.stringify({ extends: './base.json', compilerOptions: { paths: { alias: [`./${to}`] } } }),
  ),
  'app/deep/tsconfig.json': [null, tsconfig({ paths: { alias: ['../shadowed.js'] } })],
  'app/deep/aliased.ts': ["export { default } from 'alias'"],
  'app/shadowed.ts': [null, value('ts')],
  'app/shadowed.js': [value('js'), null],
  'app/shadowed/index.ts': [value('index')],
  'app/package.json': ['plain.js', 'shadowed.js'].map((to) =>
    JSON.stringify({ type: 'module', imports: { '#own': `./${to}` } }),
  ),
  'app/deep/user.mjs': ["export { default } from 'dep'"],
  'app/deep/node_modules/dep/index.js': [null, "module.exports = 'nearer'"],
  'app/node_modules/dep/package.json': [{ x: './b.js', default: './a.js' }, './b.js', './a.js'].map(exporting),
  'app/node_modules/dep/a.js': [value('a1'), value('a2')],
  'app/node_modules/dep/b.js': [value('b')],
  'app/kind/package.json': [null, '{"type":"commonjs"}', '{"type":"module"  }'],
  'app/kind/which.js': ['globalThis.kind = typeof module'],
  'app/kind/asker.mjs': ["import './which.js'; export default kind"],
  'app/linked': ['left', 'right', '../outside'].map(link),
  'app/left/in.js': [value('left')],
  'app/right/in.js': [value('right')],
  'outside/in.js': [value('outside')],
  'app/link.js': ['plain.js', 'left/in.js', '.env'].map(link),
  'app/.env': [value('secret')],
  'app/data.json': ['1', '2'],
}
const specifiers = [
  ...['./plain.js', './typed', './view', 'alias', './deep/aliased', './shadowed', '#own', './deep/user.mjs', 'dep'],
  ...['./kind/asker.mjs', './linked/in.js', './link.js', './data.json'],
]

/** Imports each specifier, directly or as another module's static import or `require`, and makes its edits in between. */
const programFiles = {
  ...Object.fromEntries(specifiers.map((name, n) => [`app/via${n}.ts`, `export { default } from '${name}'`])),
  ...Object.fromEntries(
    specifiers.map((name, n) => [
      `app/via${n}.cjs`,
      `const found = require('${name}')\nmodule.exports = found.default ?? found`,
    ]),
  ),
  'app/program.ts': `export async function observe(editBefore: (step: number) => void, turn: number) {
    const seen = []
    for (const [step, name] of ${JSON.stringify(specifiers)}.entries()) {
      editBefore(step)
      const way = [name, './via' + step, './via' + step + '.cjs'][(step + turn) % 3]
      seen.push(await import(way).then((one) => one.default, (error) => error.code ?? error.name))
    }
    return seen
  }`,
  'app/guest.ts':
    "import { editBefore, turn } from 'host'\nimport { observe } from './program'\nexport default await observe(editBefore, turn)",
  'app/node.ts': `import { edit } from '${new URL('./support/edits.js', import.meta.url)}'
    import { observe } from './program'
    const { during, turn } = JSON.parse(process.argv[2])
    console.log(JSON.stringify(await observe((step) => during.forEach((one) => one.step === step && edit('..', one)), turn)))`,
}

const inGuest =
  (engine) =>
  async (app, cache, { during, conditions, isWide, turn }) => {
    const editBefore = (step) => during.forEach((one) => void (one.step === step && edit(app.root, one)))
    const options = {
      root: app.path(isWide ? '' : 'app'),
      conditions,
      cache,
      engine,
      modules: { host: { editBefore, turn } },
    }
    return (await run(app.path('app/guest.ts'), options)).exports.default
  }

async function onNode(app, cache, { during, conditions, turn }) {
  const flags = [...conditions.flatMap((name) => ['--conditions', name]), ...(cache ? [] : ['--no-cache'])]
  const { stdout, stderr } = await loadline(
    ['run', '--engine', 'node', ...flags, 'node.ts', JSON.stringify({ during, turn })],
    {
      cwd: app.path('app'),
      env: { XDG_CACHE_HOME: cache || app.path('unused') },
    },
  )
  return JSON.parse(stdout || assert.fail(stderr))
}

const edits = (paths) =>
  fc.array(
    fc.constantFrom(...paths).chain((path) =>
      fc.record({
        path: fc.constant(path),
        content: fc.constantFrom(...choices[path]),
        step: fc.nat(specifiers.length),
      }),
    ),
    { maxLength: 4, size: 'max' },
  )
const changeable = Object.keys(choices).filter((path) => choices[path].length > 1)
const seldom = (usual, rare) => fc.constantFrom(usual, usual, usual, rare)
const runs = fc.record({
  before: edits(changeable),
  during: edits(changeable),
  conditions: seldom([], ['x']),
  turn: fc.nat(2),
  isWide: seldom(false, true),
  // Without a pause, the edit and the run fall in one tick of the file system's clock.
  pause: fc.constantFrom(0, 25),
})

describe('a run with a cache gives what one without does', {
  concurrency: 2,
  skip: process.platform === 'win32',
}, () => {
  const ways = { quickjs: inGuest('quickjs'), 'quickjs-wasi': inGuest('quickjs-wasi'), node: onNode }
  for (const [index, [name, observe]] of Object.entries(ways).entries()) {
    test(name, async () => {
      const [warm, cold] = [project(programFiles), project(programFiles)]
      const cache = project().root
      const apply = (one) => [warm, cold].forEach(({ root }) => void edit(root, one))
      for (const [path, [content]] of Object.entries(choices)) apply({ path, content })
      const distinct = new Set()
      const seed = Number(process.env.SEED ?? 16) + index
      for (const [count, step] of fc.sample(runs, { seed, numRuns: Number(process.env.RUNS ?? 24) }).entries()) {
        step.before.forEach(apply)
        await sleep(step.pause)
        const seen = await observe(warm, cache, step)
        assert.deepEqual(seen, await observe(cold, false, step), `run ${count}: ${JSON.stringify(step)}`)
        distinct.add(String(seen))
      }
      assert.ok(distinct.size > 12, 'The edits hardly changed what the program saw')
    })
  }
})
