import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { loadline, node, project } from './support/project.js'

const app = project({
  'dist/js/start.js': `
    const [task, ...rest] = process.argv.slice(2)
    console.log(import.meta.url, task, rest)
    if (task === 'lazy') console.log((await import('./café.js')).word)
    if (task === 'preloads') console.log(globalThis.order.join())
    if (task === 'builtins') console.log((await import('node:path')).join('a', 'b'), Buffer.from('a'))
    if (task === 'exit') process.exit(7)
    if (task === 'throw') (await import('./café.js')).fail()
    if (task === 'missing') await import('./missing.js')
    if (task === 'bare') await import('library')
    if (task === 'secret') await import('../.env', { with: { type: 'text' } })`,
  'dist/js/café.js': "export const word = 'lazy'\nexport function fail() {\n  throw new RangeError('no')\n}",
  'dist/inner.js': "globalThis.order.push('inner')",
  'first.js': "import list from 'library'\nglobalThis.order = list\nlist.push('first')",
  'last.js': `import list from 'library'
    import { word } from 'shop://till/js/café.js'
    import note from './note.txt' with { type: 'text' }
    list.push(word, note)`,
  'note.txt': 'last',
  'leaky.js': "import './dist/.env' with { type: 'text' }",
  'node_modules/library/index.js':
    "try { require('optional') } catch { module.exports = require('events').name ? [] : null }",
  'dist/.env': 'TOKEN=never-in-the-executable',
})
const options = ['--entry', 'js/start.js', '--origin', 'shop://till']
options.push(...['./first.js', './inner.js', './last.js'].flatMap((name) => ['--preload', name]))
const pack = (out, ...args) => loadline(['pack', 'dist', '--executable', '--out', out, ...args], { cwd: app.root })

test('an executable behaves as loadline run does, in an empty folder and with an empty PATH', async (t) => {
  const empty = project({ 'package.json': undefined })
  const executable = empty.path('my program')
  const packed = await pack(executable, ...options)
  assert.equal(packed.status, 0, packed.stderr)
  assert.deepEqual(readdirSync(empty.root), ['my program'])
  const bytes = readFileSync(executable)
  assert.ok(!bytes.includes(app.root) && !bytes.includes(empty.root), 'it names no folder of the packer')

  for (const [args, status, printed] of [
    [['--help', '--', 'a b', '-e'], 0, /^shop:\/\/till\/js\/start.js --help \[ '--', 'a b', '-e' \]\n$/],
    [['lazy'], 0, /\nlazy\n$/],
    [['preloads'], 0, /\nfirst,inner,lazy,last\n$/],
    [['builtins'], 0, /\na\/b <Buffer 61>\n$/],
    [['exit'], 7, /exit/],
    [['throw'], 1, /RangeError: no\n +at fail \(shop:\/\/till\/js\/caf%C3%A9.js:3/],
    [['missing'], 1, /ERR_MODULE_NOT_FOUND/],
    [['bare'], 1, /bare specifier/],
    [['secret'], 1, /ERR_IMPORT_DENIED/],
  ]) {
    await t.test(args.join(' '), async () => {
      const [actual, expected] = await Promise.all([
        node(args, { executable, cwd: empty.root, env: { PATH: '', LOADLINE_LOADERS: './not-used.js' } }),
        loadline(['run', 'dist', ...options, '--', ...args], { cwd: app.root }),
      ])
      assert.deepEqual(actual, expected)
      assert.equal(actual.status, status)
      assert.match(actual.stdout + actual.stderr, printed)
    })
  }
})

test('an application with no entry is refused when it is packed', async () => {
  const { status, stderr } = await pack('refused')
  assert.equal(status, 1)
  assert.match(stderr, /ERR_MODULE_NOT_FOUND.*index\.html/)
})

test('a preload cannot bring a secret into an executable', async () => {
  const { status, stderr } = await pack('refused', ...options, '--preload', './leaky.js')
  assert.equal(status, 1)
  assert.match(stderr, /Cannot bundle the preloads.*\.env.*denied/s)
  assert.deepEqual(
    readdirSync(app.root).filter((name) => /refused|loadline/.test(name)),
    [],
  )
})

test('Ctrl-C while Node is being copied leaves nothing behind', async () => {
  const { root, path } = project({ 'package.json': undefined })
  const running = pack(path('program'), ...options)
  const isCopying = () => readdirSync(root, { recursive: true }).some((name) => name.endsWith('program.exe'))
  while (!isCopying() && running.child.exitCode === null) await delay(2)
  running.child.kill('SIGINT')
  assert.equal((await running).signal, 'SIGINT')
  assert.deepEqual(readdirSync(root), [])
})
