// The manual's whole programs, as they stand there.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { node, project, repository } from './support/project.js'

/** A project with the examples of a page that start with their file's name. */
function projectOf(page, files) {
  const examples = readFileSync(join(repository, 'docs', page), 'utf8').matchAll(
    /```[jt]s\r?\n\/\/ (\S+\.[jt]s)\r?\n(.*?)```/gs,
  )
  const app = project({ ...Object.fromEntries(Array.from(examples, ([, name, code]) => [name, code])), ...files })
  mkdirSync(app.path('node_modules'), { recursive: true })
  symlinkSync(repository, app.path('node_modules/loadline'))
  return app
}

test('the plugin server serves its tenants, whatever one of them does', async (t) => {
  const { root, path } = projectOf('sandboxes.md', {
    'plugins/broken/index.ts': 'throw new Error("at load")',
    'plugins/rogue/index.ts': `export async function handle(deed: string) {
      while (deed === 'spin');
      return deed === 'pry' ? import('../shop/index.ts') : 1n
    }`,
  })
  cpSync(join(repository, 'node_modules/zod'), path('node_modules/zod'), { recursive: true })
  const server = node(['server.js'], { cwd: root, env: { PORT: '0' } })
  t.after(() => server.child.kill('SIGKILL'))
  const [origin] = await Promise.race([
    once(server.child.stdout, 'data'),
    server.then(({ stderr }) => assert.fail(stderr)),
  ])
  async function post(name, input) {
    const response = await fetch(`${origin.trim()}/${name}`, { method: 'POST', body: JSON.stringify(input) })
    return { status: response.status, ...(await response.json()) }
  }
  const spinning = post('rogue', 'spin')
  for (const sold of [2, 4])
    assert.deepEqual(await post('shop', { item: 'tea', count: 2 }), { status: 200, item: 'tea', sold })
  assert.match((await post('shop', { item: 'tea' })).error, /expected number/)
  assert.deepEqual(await spinning, { status: 504, error: 'The program ran out of time: its timeLimit is 1000 ms' })
  assert.match((await post('rogue', 'pry')).error, /denied/)
  assert.deepEqual([(await post('rogue', 'bigint')).status, (await post('broken', 1)).status], [400, 404])
  server.child.kill('SIGTERM')
  const { status, stderr } = await server
  assert.deepEqual({ status, stderr }, { status: 0, stderr: 'broken is left out: at load\n' })
})

test('the node:vm host runs ES modules, CommonJS, TypeScript and JSON', async () => {
  const { root } = projectOf('service.md', {
    'app.js': `import whole, { named, later } from 'common'
      import data from './data.json' with { type: 'json' }
      const [a, b] = await Promise.all([import('./a.ts'), later()])
      console.log(named, whole.cycle, data.n, a.a, b.b, import.meta.url.endsWith('app.js'))`,
    'a.ts': "import { b } from 'common/b.mjs'; export const a: number = b + 1",
    'data.json': { n: 3 },
    'node_modules/common/index.js': `exports.named = require('./values').one
      exports.cycle = require('./inner')
      exports.later = () => import('./b.mjs')`,
    'node_modules/common/inner.js': "module.exports = require('./index').named + 1",
    'node_modules/common/values.json': { one: 1 },
    'node_modules/common/b.mjs': 'export const b = 4',
  })
  const { status, stdout, stderr } = await node(['--experimental-vm-modules', 'host.js', './app.js'], { cwd: root })
  assert.deepEqual({ status, stdout }, { status: 0, stdout: '1 2 3 5 4 true\n' }, stderr)
})
