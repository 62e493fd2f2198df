import assert from 'node:assert/strict'
import { test } from 'node:test'
import { loadline, project } from './support/project.js'

/** Runs a command that has to fail, and checks that every frame it prints is in the user's project. */
async function failure(files, args = ['run', 'app.js']) {
  const { root, url } = project(files)
  const { status, stderr } = await loadline(args, { cwd: root })
  assert.equal(status, 1, stderr)
  for (const frame of stderr.match(/^\s+at .*/gm) ?? []) assert.ok(frame.includes(root), stderr)
  return stderr.replaceAll(url('/'), '')
}

test('a missing module shows its code and the chain of importers', async () => {
  const printed = await failure({
    'app.js': "import './a.js'",
    'a.js': "import './b.js'",
    'b.js': "import './gone.js'",
  })
  assert.match(printed, /ERR_MODULE_NOT_FOUND.*gone\.js/)
  assert.match(printed, / b\.js\n {2}imported by a\.js\n {2}imported by app\.js\n$/)
})

test('a missing entry, specifier or loader is named', async () => {
  assert.match(await failure({}), /ERR_MODULE_NOT_FOUND.*app\.js/)
  assert.match(await failure({}, ['resolve', 'absent']), /ERR_MODULE_NOT_FOUND.*absent/)
  assert.match(await failure({ 'app.js': '' }, ['run', 'app.js', '--loader', './absent.js']), /absent\.js/)
})

test("an uncaught error shows the guest's frames and its cause", async () => {
  const printed = await failure({
    'app.js': "function explode() {\n  throw new TypeError('outer', { cause: new Error('inner') })\n}\nexplode()",
  })
  assert.match(printed, /^TypeError: outer\n\s+at explode \(app\.js:2:/)
  assert.match(printed, /Caused by: Error: inner/)
})

test('a syntax error shows where it is', async () => {
  assert.match(await failure({ 'app.js': "import './a.js'", 'a.js': '\nlet = = 1' }), /SyntaxError.*a\.js:2/s)
})

test("a loader's error shows its code, its frames and its cause", async () => {
  const loader = `export default () => ({
    resolve: function refuse() {
      throw Object.assign(new Error('no luck', { cause: new RangeError('deep down') }), { code: 'E_LUCK' })
    },
  })`
  for (const command of ['run', 'resolve']) {
    const printed = await failure({ 'app.js': '', 'loader.js': loader }, [
      command,
      './app.js',
      '--loader',
      './loader.js',
    ])
    assert.match(printed, /E_LUCK.*no luck.*at .*refuse.*loader\.js:3:.*RangeError: deep down/s)
    assert.match(printed, /loader \S*loader\.js/)
  }
})

test('a top-level await that can never settle fails', async () => {
  assert.match(await failure({ 'app.js': 'await new Promise(() => {})' }), /await/)
})

test('--root confines the program', async () => {
  const files = { 'inner/app.js': "import '../outer.js'", 'outer.js': '' }
  assert.match(await failure(files, ['run', 'inner/app.js', '--root', 'inner']), /ERR_IMPORT_DENIED/)
})

test('--timeout ends a request that is never answered', async () => {
  const files = {
    'loader.js': 'export default () => ({ resolve: () => new Promise(() => setInterval(() => {}, 99)) })',
  }
  const printed = await failure(files, ['resolve', 'x', '--loader', './loader.js', '--timeout', '300'])
  assert.match(printed, /ERR_LOADER_TIMEOUT/)
})

for (const [flag, value, source, complaint] of [
  ['--time-limit', '200', 'for (;;);', /time/i],
  ['--memory-limit', '32mb', 'Array.from({ length: 64 }, () => new Uint8Array(2 ** 20))', /memory/i],
  ['--stack-size', '32kb', 'const descend = (depth) => depth && 1 + descend(depth - 1); descend(500)', /stack/i],
]) {
  test(`${flag} holds`, async () => {
    assert.match(await failure({ 'app.js': source }, ['run', 'app.js', flag, value]), complaint)
  })
}

test('control characters in a failure are shown as escapes, and its lines and tabs stay', async () => {
  const thrown = String.raw`new Error('a\x1b[2J\rb\r\n\tc', { cause: new Error('d\u202e\x9b') })`
  const files = { 'app.js': `throw ${thrown}`, 'loader.js': `export default () => ({ resolve() { throw ${thrown} } })` }
  for (const args of [
    ['run', 'app.js'],
    ['resolve', './app.js', '--loader', './loader.js'],
  ]) {
    const printed = await failure(files, args)
    assert.ok(printed.includes('a\\u001b[2J\\u000db\n\tc\n') && printed.includes('d\\u202e\\u009b'), printed)
    assert.doesNotMatch(printed, /[^\P{Cc}\n\t]|\p{Bidi_Control}/u)
  }
})

test('control characters in bad usage are shown as escapes', async () => {
  const { status, stderr } = await loadline(['run', 'app.js', '--root', 'a\x1b[2J'], { cwd: project({}).root })
  assert.equal(status, 2)
  assert.match(stderr, /'a\\u001b\[2J'/)
})
