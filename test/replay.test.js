import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import fc from 'fast-check'
import { dataFromJson, dataToJson } from 'loadline/loader'
import { documented, engines } from './support/documented.js'
import { preload, printed } from './support/node-host.js'
import { loadline, node, project, repository, text } from './support/project.js'
import { loader, serve, until } from './support/service.js'

const entry = (name, file) => ({ use: `loadline:${name}`, options: { file } })
const flag = (name, file) => ['--loader', JSON.stringify(entry(name, file))]
const newFile = () => project().path('run.jsonl')
const replaying = (t, file) => serve(t, {}, { loaders: [entry('replay', file)] }).service
const recording = (t, file, hook, setup) =>
  serve(t, { 'a.mjs': loader(hook, setup) }, { loaders: [entry('record', file), './a.mjs'] })

const program = {
  'tsconfig.json': { compilerOptions: { jsx: 'react', jsxFactory: 'h' } },
  'src/main.ts': `import view from './view.tsx'
    import old from './old.cjs'
    import virtual from 'virtual:é'
    import bytes from './blob.bin' with { type: 'bytes' }
    interface Unused {
      shifts: 'the lines'
    }
    const failure = await import('./' + 'gone.js').catch((error: { code: string }) => error.code)
    console.log(view, old, virtual, bytes.join(), failure, import.meta.resolve('./unread.js').slice(-9))
    try { (await import('./throws.ts')).fail() } catch (error) { console.log(error) }
    process.exit(0)`,
  'src/view.tsx': 'const h = (tag: string) => tag; export default <p />',
  'src/throws.ts': 'type A = {\n  b: 1\n}\nexport function fail() {\n  throw new Error()\n}',
  'src/old.cjs': "try { require('absent') } catch (error) { module.exports = error.code + require('./n.json') }",
  'src/n.json': '\ufeff7\r\n',
  'src/unread.js': 'NEVER READ',
  'src/blob.bin': Uint8Array.of(0xff, 0, 0xc3),
  'virtual.mjs': loader(
    "return specifier.startsWith('virtual:') ? js(specifier, 'export default 1') : parent.resolve(request)",
  ),
}

for (const engine of engines) {
  for (const [recordFlags, replayFlags] of [
    [[], ['--no-prefetch']],
    [['--no-prefetch'], []],
  ]) {
    test(`the manual's examples replay with no files or loaders on ${engine} ${replayFlags}`, async () => {
      const app = project(program)
      const run = (...flags) =>
        printed(loadline(['run', 'src/main.ts', '--engine', engine, ...flags], { cwd: app.root }))
      const live = await run(...documented('record'), '--loader', './virtual.mjs', ...recordFlags)
      assert.match(live, /^p MODULE_NOT_FOUND7 1 255,0,195 ERR_MODULE_NOT_FOUND unread\.js\nError\n.*throws\.ts:5:/)
      for (const name of readdirSync(app.root)) if (name !== 'run.jsonl') rmSync(app.path(name), { recursive: true })
      assert.equal(await run(...documented('replay'), ...replayFlags), live)
      assert.doesNotMatch(readFileSync(app.path('run.jsonl'), 'utf8'), /NEVER READ/)
    })
  }

  for (const name of ['main.cjs', 'main.js']) {
    test(`${name} replays through a linked folder on ${engine}`, async () => {
      const [app, file] = [project({ [`real/${name}`]: 'console.log(1)' }), newFile()]
      symlinkSync(app.path('real'), app.path('link'))
      const run = (use) => printed(loadline(['run', app.path(`link/${name}`), '--engine', engine, ...flag(use, file)]))
      await run('record')
      rmSync(app.path(`real/${name}`))
      assert.equal(await run('replay'), '1')
    })
  }
}

test("a Node program's workers and children add to its recording", async () => {
  const app = project({
    'main.js': `import { Worker } from 'node:worker_threads'; import { fork } from 'node:child_process'
      new Worker(new URL('./worker.js', import.meta.url)).on('exit', () => fork('./child.js'))`,
    'worker.js': "import './in-worker.js'",
    'child.js': "import './in-child.js'",
    'in-worker.js': '// worker',
    'in-child.js': '// child',
  })
  const env = { LOADLINE_LOADERS: JSON.stringify(entry('record', 'run.jsonl')) }
  await printed(node([...preload, 'main.js'], { cwd: app.root, env }))
  assert.match(readFileSync(app.path('run.jsonl'), 'utf8'), /new Worker.*\/\/ worker.*\/\/ child/s)
})

test('a run that is still going shares no recording with a later one', async (t) => {
  const app = project({
    'first.js': "process.stdin.once('data', () => import('./late.js')); console.log('ready')",
    'late.js': '// late',
    'second.js': '// second',
  })
  const start = (name) => loadline(['run', name, '--engine', 'node', ...flag('record', 'run.jsonl')], { cwd: app.root })
  const first = start('first.js')
  t.after(() => first.child.kill())
  await once(first.child.stdout, 'data')
  await printed(start('second.js'))
  first.child.stdin.end('go')
  await printed(first)
  const content = readFileSync(app.path('run.jsonl'), 'utf8')
  assert.match(content, /\/\/ second/)
  assert.doesNotMatch(content, /first\.js|late\.js/)
})

for (const engine of engines) {
  for (const flags of [[], ['--entry', 'main.js', '--origin', 'shop://till']]) {
    test(`an application replays once its folder is gone on ${engine} ${flags}`, async () => {
      const app = project({
        'dist/index.html': '<script type="module" src="./main.js"></script>',
        'dist/main.js': "import './a.js'",
        'dist/a.js': 'console.log(import.meta.url, typeof self)',
      })
      const run = (use) =>
        printed(loadline(['run', 'dist', '--engine', engine, ...flags, ...documented(use)], { cwd: app.root }))
      const live = await run('record')
      assert.match(live, /\/a\.js /)
      rmSync(app.path('dist'), { recursive: true })
      assert.equal(await run('replay'), live)
    })
  }
}

test('bodies are exact and kept once, across a restart, with data and failures', (t) => {
  const file = newFile()
  const { service } = recording(
    t,
    file,
    `if (specifier === 'crash') process.exit()
    if (specifier === 'flaky' && ++tries < 3) throw Object.assign(new Error('Try ' + tries), { code: 'E_FLAKY', tries })
    return { ...js(specifier.replace(/\\d/, ''), '\\ufeffé\\r\\n'), data: request.data }`,
    'let tries = 0',
  )
  const data = { map: new Map([[1n, Uint8Array.of(1)]]), odd: [Number.NaN, -0, undefined, '\ud800'] }
  const exercise = (service) => {
    assert.deepEqual(service.resolveSync({ specifier: 'a1', data }).data, data)
    assert.throws(() => service.resolveSync({ specifier: 'crash' }))
    service.invalidate('a')
    assert.deepEqual(Buffer.from(service.resolveSync({ specifier: 'a2' }).body), Buffer.from('\ufeffé\r\n'))
    for (const tries of [1, 2]) {
      const error = { message: `Try ${tries}`, code: 'E_FLAKY', loader: './a.mjs', tries }
      assert.throws(() => service.resolveSync({ specifier: 'flaky' }), error)
    }
    assert.equal(service.resolveSync({ specifier: 'flaky' }).key, 'flaky')
  }
  exercise(service)
  assert.equal(service.statistics().restarts, 1)
  assert.equal(readFileSync(file, 'utf8').split('{"body":{"key":"a"').length, 2)
  exercise(replaying(t, file))
})

test('a failure that only prefetch met is not replayed', async (t) => {
  const file = newFile()
  const hook = `if (specifier === 'b' && !tries++) throw new Error('Once')
    return js(specifier, specifier === 'a' ? "import 'b'" : '')`
  const { service } = recording(t, file, hook, 'let tries = 0')
  service.resolveSync({ specifier: 'a' })
  await until(() => readFileSync(file, 'utf8').includes('Once'))
  await service.resolve({ specifier: 'later' })
  service.resolveSync({ referrer: 'a', specifier: 'b' })
  assert.equal(replaying(t, file).resolveSync({ referrer: 'a', specifier: 'b' }).key, 'b')
})

test('a recording is replaced only by a run that starts, and another file never', (t) => {
  const file = newFile()
  const hook = "return specifier === 'typo' ? parent.resolve(request) : js(specifier)"
  recording(t, file, hook).service.resolveSync({ specifier: 'first' })
  const before = readFileSync(file, 'utf8')
  const { service } = recording(t, file, hook)
  assert.throws(() => service.resolveSync({ specifier: 'typo' }))
  service.resolveSync({ specifier: 'second' }, { body: false })
  assert.equal(readFileSync(file, 'utf8'), before)
  service.resolveSync({ specifier: 'second' })
  const replay = replaying(t, file)
  assert.throws(() => replay.resolveSync({ specifier: 'typo' }), { code: 'ERR_MODULE_NOT_FOUND' })
  assert.throws(() => replay.resolveSync({ specifier: 'first' }), {
    code: 'ERR_NOT_RECORDED',
    message: /"first" is not/,
  })
  assert.throws(() => replay.resolveSync({ specifier: 'second', platform: 'node' }), /another engine/)

  for (const [content, message] of [
    ['my notes', /is not a loadline recording/],
    [before.replace('"version":1', '"version":2'), /has format version 2, and this loadline reads up to version 1/],
  ]) {
    writeFileSync(file, content)
    assert.throws(() => recording(t, file, hook).service.resolveSync({ specifier: 'a' }), message)
    assert.throws(() => replaying(t, file).resolveSync({ specifier: 'a' }), message)
    assert.equal(readFileSync(file, 'utf8'), content)
  }
})

test('a recording that was cut short replays its intact part', (t) => {
  const file = newFile()
  const { service } = recording(t, file, 'return js(specifier)')
  for (const specifier of ['a', 'b']) service.resolveSync({ specifier })
  writeFileSync(file, readFileSync(file).subarray(0, -5))
  const replay = replaying(t, file)
  assert.equal(text(replay.resolveSync({ specifier: 'a' }).body), 'export {}')
  assert.throws(() => replay.resolveSync({ specifier: 'b' }), {
    code: 'ERR_NOT_RECORDED',
    message: /line 5 is cut short/,
  })
})

test('data survives JSON', () => {
  const values = fc.anything({
    withBigInt: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    withNullPrototype: true,
  })
  const survives = (value) => assert.deepEqual(dataFromJson(JSON.parse(JSON.stringify(dataToJson([value])))), [value])
  fc.assert(fc.property(values, survives), { seed: 7 })
})

// Users keep recordings, so this file is never made again.
test('a recording of version 1 opens', async (t) => {
  const file = join(repository, 'fixtures/recordings/version-1.jsonl')
  const run = loadline(['run', 'file:///recorded/main.ts', ...flag('replay', file)])
  assert.match((await run).stderr, /Error: 255,0 E_GONE\n.*main\.ts:6:/)
  const { data } = replaying(t, file).resolveSync({ specifier: 'file:///recorded/main.ts' })
  const bare = Object.create(null)
  const objects = [bare, bare, new Map([[1, new Set([2])]]), new Date(3), /a/g, new URL('a:b'), Uint8Array.of(4)]
  assert.deepEqual(data, { values: [undefined, -0, 5n, '\ud800', Number.NaN, ...objects] })
})
