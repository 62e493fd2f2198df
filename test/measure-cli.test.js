import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { summarise } from 'loadline/measure'
import { loadline, project } from './support/project.js'
import { loader, passThrough } from './support/service.js'

const brief = ['--time', '100', '--rounds', '1']
const chainOf = (...names) => names.flatMap((name) => ['--loader', name])

async function report(root, ...args) {
  const { status, stdout, stderr } = await loadline(['bench', '--json', ...args], { cwd: root })
  assert.deepEqual([status, stderr], [0, ''])
  return JSON.parse(stdout)
}

/** Spins for 2 ms, and notes how long that really took: on a busy machine it is longer. */
const planted = (resolve) => `import { writeFileSync } from 'node:fs'
  const spent = []
  function spin({ specifier }) {
    const start = performance.now()
    while (performance.now() < start + 2);
    spent.push([specifier, performance.now() - start])
  }
  export default () => ({
    async resolve(request, parent) { ${resolve} },
    close: () => writeFileSync(new URL('spent.json', import.meta.url), JSON.stringify(spent)),
  })`
const plants = {
  hook: planted('spin(request); return parent.resolve(request)'),
  body: planted(`const found = await parent.resolve(request)
    return { ...found, async body() { const text = await found.body.text(); spin(request); return text } }`),
}
const names = Array.from({ length: 40 }, (_, index) => `m${index}.js`)
const wide = {
  ...Object.fromEntries(names.map((name) => [name, ''])),
  'main.js': names.map((name) => `import './${name}'`).join('\n'),
}

for (const [part, source] of Object.entries(plants)) {
  test(`2 ms planted in the ${part} of the middle loader of three is charged to it, within 10%`, async () => {
    const { root, path } = project({ ...wide, 'a.mjs': passThrough, 'b.mjs': source, 'c.mjs': passThrough })
    const chain = chainOf('a.mjs', 'b.mjs', 'c.mjs')
    const { chains } = await report(root, 'main.js', ...chain, '--rounds', '1', '--time', '3000', '--run-for', '50000')
    const charged = chains[0].loaders
      .flatMap(({ loader, hook, body }) => [
        [loader, 'hook', hook.p50],
        [loader, 'body', body.p50],
      ])
      .filter(([, , median]) => median > 1)
    assert.deepEqual(
      charged.map(([loader, where]) => [loader, where]),
      [[path('b.mjs'), part]],
    )
    // The traced threads close last. Between passes the entry is asked for once more, untimed.
    const spent = JSON.parse(readFileSync(path('spent.json'), 'utf8'))
      .filter(([specifier], index, all) => specifier !== all[index + 1]?.[0])
      .map(([, time]) => time)
    const real = summarise(spent.slice(-chains[0].transport.count)).p50
    assert.ok(real >= 2 && Math.abs(charged[0][2] / real - 1) <= 0.1, `${charged[0][2]} ms for ${real} ms`)
  })
}

for (const engine of ['quickjs', 'quickjs-wasi', 'node']) {
  test(`dynamic imports, require and caught failures count, and output does not show: ${engine}`, async () => {
    const { root } = project({
      'main.js': `console.log('out'); console.error('err')
        await import('./' + process.argv[2]); await import('./missing.js').catch(() => {})
        if (false) import('./never.js')`,
      'late.cjs': "require('./data.json'); require('./data.json')",
      'data.json': '1',
    })
    const { requests, failures } = await report(root, 'main.js', 'late.cjs', '--engine', engine, ...brief)
    // Node may ask for its entry both as an import and as a require.
    assert.ok(requests === 4 || (engine === 'node' && requests === 5), `${requests} requests`)
    assert.equal(failures, 1)
  })
}

test('an application is measured through its loader', async () => {
  const page = '<script type="module" src="/a.js"></script>'
  const { root } = project({ 'dist/index.html': page, 'dist/a.js': "import('./b.js')", 'dist/b.js': '' })
  const { requests, chains } = await report(root, 'dist', ...brief)
  assert.deepEqual([requests, chains[0].loaders[0].loader], [2, 'loadline:app'])
})

test('with no entry, package.json names it, or the command says that it does not', async () => {
  for (const fields of [{ main: 'lib/x' }, { exports: { '.': { require: './no.js', import: './lib/x.js' } } }]) {
    const { root } = project({ 'package.json': { type: 'module', ...fields }, 'lib/x.js': '' })
    assert.equal((await report(root, ...brief)).requests, 1)
  }
  const nested = project({ 'package.json': { main: 'lib' }, 'lib/package.json': { main: 'x.js' }, 'lib/x.js': '' })
  assert.equal((await report(nested.root, ...brief)).requests, 1)
  const { status, stderr } = await loadline(['bench'], { cwd: project().root })
  assert.equal(status, 2)
  assert.match(stderr, /name the program to measure/)
})

test('a program that never ends is ended, and the table says so', async () => {
  const { root } = project({ 'main.js': 'setInterval(() => {}, 1000)' })
  const { stdout, stderr } = await loadline(['bench', 'main.js', '--run-for', '3000', ...brief], { cwd: root })
  assert.equal(stderr, '')
  assert.match(stdout, /^1 request, .*still running.*\ncold .*\nwarm .*\nbare bridge .*\nloadline:default hook /s)
})

test('a failure is reported as run reports it', async () => {
  const { root } = project({ 'main.js': "import './missing.js'" })
  const [run, bench] = await Promise.all(['run', 'bench'].map((name) => loadline([name, 'main.js'], { cwd: root })))
  assert.deepEqual([bench.status, bench.stdout], [1, ''])
  assert.equal(bench.stderr, `${run.stderr}Nothing was measured: the program ended with status 1.\n`)
})

test('a shipped loader that cannot start is blamed, and not what bench puts before it', async () => {
  const args = ['bench', 'main.js', '--loader', '{"use":"loadline:mock","options":{}}']
  const { stderr } = await loadline(args, { cwd: project({ 'main.js': '' }).root })
  assert.match(stderr, /Loader "loadline:mock" failed to start/)
})

test('--compare finds the slower chain', async () => {
  const slow = loader('await new Promise((resolve) => setTimeout(resolve, 100)); return parent.resolve(request)')
  const { root } = project({ 'main.js': '', 'a.mjs': passThrough, 'slow.mjs': slow })
  const { comparison } = await report(root, 'main.js', '--loader', 'a.mjs', '--compare', 'slow.mjs', '--time', '100')
  assert.deepEqual([comparison.verdict, comparison.rounds], ['slower', 8])
})

const explained = project({
  'a.mjs': loader("return parent.resolve({ ...request, specifier: request.specifier.replace('app:', './') })"),
  'echo.mjs': loader('throw new Error(request.specifier)'),
  'x.ts': '',
})
const explain = (...args) => loadline(['resolve', '--explain', ...args], { cwd: explained.root })

test('--explain prints the way up and down', async () => {
  const { stdout } = await explain('app:x.ts', '--loader', 'a.mjs')
  const lines = stdout
    .replaceAll(explained.url('x.ts'), 'KEY')
    .replace(/, own time [\d.]+ [µm]s/g, '')
    .split('\n')
  assert.deepEqual(lines, [
    '→ ./a.mjs (thread 1) is asked to import "app:x.ts" as an entry point',
    '  → loadline:default (thread 1) is asked to import "./x.ts" as an entry point',
    '  ← loadline:default returns KEY (text/typescript, its own body)',
    '← ./a.mjs returns KEY (text/typescript, body passed on)',
    '→ loadline:typescript (thread 1) is asked to import "app:x.ts" as an entry point',
    '← loadline:typescript returns KEY (text/javascript, its own body)',
    'KEY',
    '',
  ])
})

test('--explain puts the time after a message without doubled punctuation', async () => {
  const { stdout } = await explain('Failed.', '--loader', 'echo.mjs')
  assert.match(stdout, /\] Failed, own time /)
})

test('--explain shows who threw, and control characters as text', async () => {
  const specifier = 'x\x1b[2J\x9b\u202e\r'
  const [text, json] = await Promise.all(
    [[], ['--json']].map((flag) => explain(specifier, '--loader', 'echo.mjs', ...flag)),
  )
  for (const { status, stdout, stderr } of [text, json]) {
    assert.equal(status, 1)
    assert.doesNotMatch((stdout + stderr).replaceAll('\n', ''), /[\p{Cc}\u202e]/u)
  }
  assert.match(text.stdout, /← \.\/echo\.mjs throws .*x\\u001b\[2J\\u009b/)
  const { error, steps } = JSON.parse(json.stdout)
  assert.deepEqual([error.loader, steps[0].specifier], [explained.path('echo.mjs'), specifier])
})
