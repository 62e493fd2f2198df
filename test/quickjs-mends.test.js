// What the engines get wrong by themselves, and a guest must not see.
import assert from 'node:assert/strict'
import { test as testOnce } from 'node:test'
import { attach } from 'loadline/quickjs'
import { getQuickJS } from 'quickjs-emscripten'
import { engine, run, test } from './support/engines.js'
import { loadline, node, project } from './support/project.js'
import { serve } from './support/service.js'

test('a name that two export * paths lead to is kept, unless they end at two bindings', async () => {
  const { path } = project({
    'value.js': 'export let same = 1, renamed = 2, differs = 3; export const bump = () => same++',
    'again.js': `import { same, renamed as local } from './value.js'
      const differs = 4
      export { same, local as renamed, differs }`,
    'index.js': "export * from './value.js'; export * from './again.js'",
    'main.js': `import * as all from './index.js'
      import { same } from './index.js'
      all.bump()
      export default [Object.keys(all), same, all.renamed]`,
  })
  // The second run has bytecode from the cache.
  for (let round = 0; round < 2; round++) {
    assert.deepEqual((await run(path('main.js'))).exports.default, [['bump', 'renamed', 'same'], 2, 2])
  }
})

test("local times around a clock change are Node's", async () => {
  const { path } = project({
    'main.js': `for (const [month, day] of [[2, 10], [2, 31], [3, 7], [9, 6], [9, 27], [10, 3]]) {
      for (let half = -24; half < 30; half++) {
        const date = new Date(2024, month, day, 0, 30 * half)
        const text = '2024-' + String(month + 101).slice(1) + '-' + String(day + 100).slice(1) + 'T02:30'
        console.log(+date, date.getHours(), date.getTimezoneOffset(), Date.parse(text), date.setHours(2, 30))
      }
    }`,
  })
  for (const TZ of ['America/New_York', 'Europe/Berlin', 'Australia/Lord_Howe']) {
    const guest = await loadline(['run', path('main.js'), '--engine', engine], { env: { TZ } })
    assert.deepEqual(guest, await node([path('main.js')], { env: { TZ } }), TZ)
  }
})

test('a stack has its original positions inside the guest, also after its module was invalidated', async (t) => {
  const { service, path, write } = serve(t, {
    'plugin.ts': `import { edit } from 'host:api'
      interface Unused {
        field: number
      }
      edit()
      const captured: { stack?: string } = new Error()
      export default captured.stack!.match(/plugin\\.ts:(\\d+)/)![1]`,
  })
  function edit() {
    write('plugin.ts', '\n'.repeat(30))
    service.invalidate(path('plugin.ts'))
    service.resolveSync({ specifier: './plugin.ts' })
  }
  assert.equal((await run(path('plugin.ts'), { service, modules: { 'host:api': { edit } } })).exports.default, '6')
})

testOnce('the default engine runs source as it is written', async () => {
  const { path } = project({
    'main.js': `function* each(lists) { for (const item of yield* lists) yield item }
      console.log(String(() => import(import.meta.url)), String.raw\`\0\`.length, typeof each)`,
  })
  assert.equal((await loadline(['run', path('main.js')])).stdout, '() => import(import.meta.url) 1 function\n')
})

testOnce('an attachment is confined to its own root', async (t) => {
  const { service, path } = serve(t, { 'a/own.js': 'export default 1', 'a/out.js': "import '../b.js'", 'b.js': '' })
  service.resolveSync({ specifier: './b.js' })
  const context = (await getQuickJS()).newContext()
  t.after(() => context.dispose())
  const attachment = attach(context, service, { root: path('a') })
  assert.equal(context.getProp(await attachment.import('./own.js'), 'default').consume(context.dump), 1)
  await assert.rejects(attachment.import('./out.js'), { code: 'ERR_IMPORT_DENIED' })
})
