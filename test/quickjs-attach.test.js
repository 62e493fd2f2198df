import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import ng from '@jitl/quickjs-ng-wasmfile-release-sync'
import bellard from '@jitl/quickjs-wasmfile-release-sync'
import { createLoaderService } from 'loadline'
import { attach } from 'loadline/quickjs'
import { newQuickJSWASMModuleFromVariant } from 'quickjs-emscripten-core'
import { project } from './support/project.js'

const { root, url } = project({
  'a.js':
    "import j from './j.json' with { type: 'json' }; import { c } from './c.cjs'; export default [j, c, import.meta.url]",
  'j.json': '1',
  'c.cjs': "exports.c = require('./e.js').e",
  'e.js': 'export const e = 2',
  'cycle-a.js': "import './cycle-b.js'; import './broken.js'",
  'cycle-b.js': "import './cycle-a.js'",
  'broken.js': 'let let',
  'back.js': "import './back.cjs'",
  'back.cjs': "require('./back.js')",
  'unlinked.js': "import { e, absent } from './e.js'",
  'waits.js':
    "import { later } from 'host:api'; export const value = await later(); export const big = new Uint8Array(4e7)",
  'forever.js': 'await new Promise(() => {})',
})
const service = createLoaderService({ root })
after(() => service.close())

for (const [build, variant] of Object.entries({ bellard, ng })) {
  describe(build, () => {
    /** Disposing the context aborts if anything has leaked. */
    const attached = (name, body) =>
      test(name, async () => {
        const context = (await newQuickJSWASMModuleFromVariant(variant)).newContext()
        const attachment = attach(context, service, { modules: { 'host:api': { later: async () => 7 } } })
        const evaluate = (source, type = 'module') =>
          context.unwrapResult(context.evalCode(source, 'main.js', { type }))
        await body({ context, attachment, evaluate })
        if (context.alive) context.dispose()
      })

    attached("serves the caller's imports", ({ context, evaluate }) => {
      assert.deepEqual(evaluate("export { default } from './a.js'").consume(context.dump), {
        default: [1, 2, url('a.js')],
      })
      evaluate("import('./e.js').then((m) => { globalThis.seen = m.e })", 'global').dispose()
      context.runtime.executePendingJobs()
      assert.equal(evaluate('seen', 'global').consume(context.dump), 2)
    })

    attached('loads without corrupting memory, wherever a collection falls', ({ context, evaluate }) => {
      for (let n = 0; n < 60; n++) {
        const source = `Array.from({ length: ${n * 20} }, () => ({})); export { default } from './a.js?${n}'`
        assert.equal(evaluate(source).consume(context.dump).default[2], `${url('a.js')}?${n}`)
      }
    })

    attached('survives failed loads', async ({ attachment, evaluate }) => {
      assert.throws(() => evaluate("import './absent.js'"), { code: 'ERR_MODULE_NOT_FOUND' })
      for (const name of ['a', 'b', 'a'])
        assert.throws(() => evaluate(`import './cycle-${name}.js'`), { name: 'SyntaxError' })
      assert.throws(() => evaluate("import './back.js'"), { code: 'ERR_REQUIRE_CYCLE_MODULE' })
      for (const _ of [1, 2])
        await assert.rejects(attachment.import('./unlinked.js'), { importers: [url('unlinked.js')] })
    })

    attached('imports an entry whose job grows the memory', async ({ context, attachment }) => {
      const namespace = await attachment.import('./waits.js')
      assert.equal(context.getProp(namespace, 'value').consume(context.dump), 7)
    })

    attached('disposing rejects what waits, and stops serving', async ({ attachment, evaluate }) => {
      const waiting = attachment.import('./forever.js')
      attachment.dispose()
      attachment.dispose()
      await assert.rejects(waiting, { code: 'ERR_ATTACHMENT_DISPOSED' })
      assert.throws(() => evaluate("import './e.js'"), /could not load/)
    })
  })
}

test('bad arguments are refused, and leave the context free to attach', async () => {
  const context = (await newQuickJSWASMModuleFromVariant(bellard)).newContext()
  const refusal = (message) => ({ name: 'LoaderError', code: 'ERR_INVALID_ARG_VALUE', message })
  assert.throws(() => attach(service, context), refusal(/^context must be/))
  assert.throws(() => attach(context, { root }), refusal(/^service must be/))
  assert.throws(() => attach(context, service, { timeLimit: 5 }), refusal(/not 'timeLimit'/))
  assert.throws(() => attach(context, service, { modules: { x: null } }), refusal(/modules\["x"\]/))
  await assert.rejects(attach(context, service).import(5), refusal(/^entry must be/))
  assert.throws(() => attach(context, service), refusal(/attached before/))
  context.dispose()
})
