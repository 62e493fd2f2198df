import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { loadline, project, repository } from './support/project.js'

async function output(args, cwd) {
  const { status, stdout, stderr } = await loadline(args, { cwd })
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' })
  return stdout
}

const appendingLoader = `export default (options) => ({
  async resolve(request, parent) {
    const found = await parent.resolve(request)
    const line = 'console.log(' + JSON.stringify(options?.word ?? 'plain') + ')'
    return { ...found, body: async () => (await found.body.text()) + '\\n' + line }
  },
})`

test('--help and --version succeed', async () => {
  const { version } = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'))
  assert.equal(await output(['--version']), `${version}\n`)
  assert.match(await output(['--help']), /run .*resolve /s)
  assert.match(await output(['run', '--help']), /--loader.*--memory-limit/s)
})

for (const [args, complaint] of [
  [[], /Usage/],
  [['walk'], /unknown command/],
  [['run'], /entry/],
  [['run', 'a.js', '--fast'], /unknown option '--fast'/],
  [['run', 'a.js', '--engine', 'v9'], /quickjs/],
  [['run', 'a.js', '--timeout', 'soon'], /--timeout.*milliseconds/],
  [['run', 'a.js', '--memory-limit', '64 furlongs'], /--memory-limit.*16mb to 2gb/],
  [['run', 'a.js', '--stack-size', '1kb'], /--stack-size.*32kb to 4mb/],
  [['run', 'a.js', '--loader', '{use'], /not JSON/],
  [['run', 'a.js', '--loader', '{"options":1}'], /"use"/],
  [['resolve', 'a', '--root', 'no-such-folder'], /no such folder/],
]) {
  test(`bad usage exits with 2: loadline ${args.join(' ')}`, async () => {
    const { status, stdout, stderr } = await loadline(args)
    assert.deepEqual({ status, stdout }, { status: 2, stdout: '' })
    assert.match(stderr, complaint)
  })
}

test('run gives the program its arguments, wherever the options stand', async () => {
  const { root } = project({ 'app.js': 'console.log(JSON.stringify(process.argv.slice(2)))' })
  const args = ['run', '--no-prefetch', 'app.js', 'a', '--timeout', '20000', 'b', '--', '--help', '--', '-x']
  assert.deepEqual(JSON.parse(await output(args, root)), ['a', 'b', '--help', '--', '-x'])
})

test("run finds the root from the entry's real place, whatever its name", async () => {
  const { path } = project({ 'a é/#1 100%.js': "import '../b.js'", 'b.js': "console.log('b')" })
  const elsewhere = project()
  symlinkSync(path('a é/#1 100%.js'), elsewhere.path('link.js'))
  assert.equal(await output(['run', path('a é/#1 100%.js')], elsewhere.root), 'b\n')
  assert.equal(await output(['run', 'link.js'], elsewhere.root), 'b\n')
})

test('loaders chain in order, and their paths start at the working folder', async () => {
  const { path } = project({ 'app.js': '', 'tools/append.js': appendingLoader })
  const entry = JSON.stringify({ use: './append.js', options: { word: 'inner' } })
  const args = ['run', '../app.js', '--loader', 'append.js', '--loader', entry]
  assert.equal(await output(args, path('tools')), 'inner\nplain\n')
})

test("a loader's close hook runs", async () => {
  const { root } = project({
    'app.js': "console.log('ran')",
    'loader.js': `export default () => ({
      resolve: (request, parent) => parent.resolve(request),
      close: () => console.log('closed'),
    })`,
  })
  assert.equal(await output(['run', 'app.js', '--loader', './loader.js'], root), 'ran\nclosed\n')
})

test('resolve prints the key, from a path, a folder, a key or the working folder', async () => {
  const { root, path, url } = project({ 'src/a.js': '', 'src/b.js': '' })
  const expected = `${url('src/b.js')}\n`
  for (const from of ['src/a.js', 'src', url('src/a.js')]) {
    assert.equal(await output(['resolve', './b.js', '--from', from], root), expected)
  }
  assert.equal(await output(['resolve', './b.js'], path('src')), expected)
})

test('resolve follows --conditions', async () => {
  const { root, url } = project({
    'node_modules/dep/package.json': { exports: { custom: './custom.mjs', default: './plain.mjs' } },
    'node_modules/dep/custom.mjs': '',
    'node_modules/dep/plain.mjs': '',
  })
  assert.equal(await output(['resolve', 'dep'], root), `${url('node_modules/dep/plain.mjs')}\n`)
  const custom = await output(['resolve', 'dep', '--conditions', 'other,custom'], root)
  assert.equal(custom, `${url('node_modules/dep/custom.mjs')}\n`)
})

test('resolve --json gives the key and the type, and runs no body function', async () => {
  const { root } = project({
    'loader.js': `export default () => ({
      resolve: ({ referrer }) => ({ key: referrer + '/x', type: 'text/javascript', body() { throw new Error('read') } }),
    })`,
  })
  const printed = await output(['resolve', 'x', '--from', 'app:main', '--json', '--loader', './loader.js'], root)
  assert.deepEqual(JSON.parse(printed), { key: 'app:main/x', type: 'text/javascript' })
})

test('output into a slow pipe is whole, also before a failure', async () => {
  const { root } = project({ 'app.js': "console.log('o'.repeat(1e6)); throw new Error('e'.repeat(5e5) + '!')" })
  const running = loadline(['run', 'app.js'], { cwd: root })
  const streams = [running.child.stdout, running.child.stderr]
  for (const stream of streams) stream.pause()
  await delay(500)
  for (const stream of streams) stream.resume()
  const { status, stdout, stderr } = await running
  assert.deepEqual([status, stdout.length], [1, 1e6 + 1])
  assert.ok(stderr.includes(`${'e'.repeat(5e5)}!`))
})

for (const [where, files, flags] of [
  [
    'blocked on a loader',
    { 'loader.js': "export default () => ({ resolve() { console.log('stuck'); for (;;); } })", 'app.js': '' },
    ['--loader', './loader.js'],
  ],
  ['in an endless loop', { 'app.js': "console.log('stuck'); for (;;);" }, []],
]) {
  test(`Ctrl-C ends a run that is ${where}`, async () => {
    const running = loadline(['run', 'app.js', ...flags], { cwd: project(files).root })
    await Promise.race([once(running.child.stdout, 'data'), running])
    running.child.kill('SIGINT')
    assert.equal((await running).signal, 'SIGINT')
  })
}
