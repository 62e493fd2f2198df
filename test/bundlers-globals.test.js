// Preloads, and the globals that an application has.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { run } from 'loadline/quickjs'
import { loadline, project } from './support/project.js'

async function exportsOf(source, options) {
  const { root } = project({
    'main.js': source,
    'data/café.json': '\uFEFF{"a":"é"}',
    'raw.bin': new Uint8Array([0, 255, 7]),
    'empty.txt': '',
    '.env': 'KEY=1',
  })
  const loaders = [{ use: 'loadline:app', options: { folder: root } }]
  return (await run('loadline://app/main.js', { root, loaders, timeLimit: 30_000, ...options })).exports
}

test('preloads finish in order before the entry, which stays the main module', async () => {
  const { path } = project({
    'a.js': "await new Promise((done) => setTimeout(done, 5)); globalThis.order = [['a', import.meta.main]]",
    'b.cjs': "order.push(['b', require.main === module])",
    'main.js': "export default [...order, ['main', import.meta.main]].join(' ')",
  })
  const { exports } = await run(path('main.js'), { preload: [path('a.js'), path('b.cjs')] })
  assert.equal(exports.default, 'a,false b,false main,true')
})

test('a preload that fails or never ends stops the run', async () => {
  const { path } = project({ 'bad.js': "throw Error('no')", 'stuck.js': 'await new Promise(() => {})', 'main.js': '' })
  await assert.rejects(run(path('main.js'), { preload: [path('bad.js')] }), { message: 'no' })
  await assert.rejects(run(path('main.js'), { preload: [path('stuck.js')] }), /stuck\.js can never settle/)
  await assert.rejects(run(path('main.js'), { preload: 'bad.js' }), /preload must be an array/)
})

test('only an application has a page', async () => {
  const { path } = project({ 'main.js': 'export default [typeof location, typeof window, typeof document].join()' })
  assert.equal((await run(path('main.js'))).exports.default, 'undefined,undefined,undefined')
  await assert.rejects(run(path('main.js'), { application: true }), { code: 'ERR_INVALID_ARG_VALUE' })
})

test("fetch reads the application's files", async () => {
  const exports = await exportsOf(`
    const response = await fetch(new URL('./data/café.json#part', import.meta.url))
    export const json = [response.ok, response.url, response.headers.get('Content-Type'), await response.json()]
    export const again = await response.text().catch((error) => error.name)
    export const bytes = [...(await (await fetch('raw.bin')).bytes())]
    export const size = (await (await fetch('/raw.bin?v=1')).arrayBuffer()).byteLength
    const describe = async (response) => [response.status, await response.text()]
    export const others = await Promise.all(
      [fetch('/empty.txt'), fetch('/main.js', { method: 'head' }), fetch('/absent')].map((read) => read.then(describe)),
    )`)
  assert.deepEqual(exports, {
    json: [true, 'loadline://app/data/caf%C3%A9.json', 'application/json', { a: 'é' }],
    again: 'TypeError',
    bytes: [0, 255, 7],
    size: 3,
    others: [
      [200, ''],
      [200, ''],
      [404, ''],
    ],
  })
})

test('fetch reads a data: URL', async () => {
  const { answers } = await exportsOf(`
    const read = (url) => fetch(url).then(async (answer) => [answer.headers.get('content-type'), await answer.text()])
    export const answers = await Promise.all(['data:,%C3%A9?a,b', 'data:image/svg+xml;base64,PHN2Zz4=', 'data:,'].map(read))`)
  assert.deepEqual(answers, [
    ['text/plain', 'é?a,b'],
    ['image/svg+xml', '<svg>'],
    ['text/plain', ''],
  ])
})

test('fetch reads nothing else', async () => {
  const outside = project({ 'secret.txt': 'secret' }).url('secret.txt')
  const urls = [outside, 'loadline://other/main.js', '//other/main.js', '/.env', '/..%2Fsecret.txt']
  const { names } = await exportsOf(`
    const reads = [...${JSON.stringify(urls)}.map((url) => fetch(url)), fetch('/main.js', { method: 'POST' })]
    reads.push(fetch('/main.js', { signal: AbortSignal.abort() }))
    export const names = (await Promise.allSettled(reads)).map(({ reason }) => reason?.name)`)
  assert.deepEqual(names, [...urls.map(() => 'TypeError'), 'TypeError', 'AbortError'])
})

test('events and signals behave as in Node', async () => {
  const { path, url } = project({
    'main.js': `
      const log = []
      const target = new EventTarget()
      const controller = new AbortController()
      target.addEventListener('a', (event) => log.push(event.detail), { signal: controller.signal })
      target.addEventListener('a', (event) => event.preventDefault(), { once: true })
      const send = (detail) => log.push(target.dispatchEvent(new CustomEvent('a', { detail, cancelable: true })))
      const any = AbortSignal.any([controller.signal])
      any.onabort = () => log.push(any.reason.name)
      send(1), send(2), controller.abort(), controller.abort(), send(3)
      export default log`,
  })
  assert.deepEqual((await run(path('main.js'))).exports.default, (await import(url('main.js'))).default)
})

test('--preload takes local and application files, and opens no local file to the application', async () => {
  const local = project({
    'dom.js': "import name from 'library'; globalThis.document = { name }",
    'node_modules/library/index.js': "module.exports = 'library'",
    'secret.js': '',
  })
  const application = project({
    'setup.js': "document.name += ' and setup'",
    'main.js': `
      console.log(document.name)
      for (const load of [(name) => import(name), new Function('name', 'return import(name)')]) {
        for (const name of ['library', './secret.js', ${JSON.stringify(local.url('secret.js'))}]) {
          console.log(await load(name).then(() => 'loaded', (error) => error.code))
        }
      }`,
  })
  const args = ['run', application.root, '--entry', 'main.js', '--preload', './dom.js', '--preload', './setup.js']
  const { stdout, stderr } = await loadline(args, { cwd: local.root })
  const refusals = 'ERR_MODULE_NOT_FOUND\nERR_MODULE_NOT_FOUND\nERR_IMPORT_DENIED\n'
  assert.equal(stdout, `library and setup\n${refusals.repeat(2)}`, stderr)
})
