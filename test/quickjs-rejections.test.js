import assert from 'node:assert/strict'
import { after } from 'node:test'
import { createLoaderService } from 'loadline'
import { run, test } from './support/engines.js'
import { project } from './support/project.js'

const { root, write, path } = project({
  'bad.js': 'throw new Error("boom")',
  'uses-bad.js': 'import "./bad.js"',
  'slow.js': 'await new Promise((resolve) => setTimeout(resolve))',
  'late.js': 'import "./slow.js"; throw new Error("boom")',
  'waits.js': 'await 0; throw new Error("boom")',
  'requires.cjs': 'try { require("./bad.js") } catch {}',
})
const service = createLoaderService({ root })
after(() => service.close())

let count = 0
function runSource(source, options) {
  write(`main${++count}.js`, `const boom = new Error('boom'); ${source}`)
  const modules = { api: { fail: () => Promise.reject(new Error('boom')) } }
  return run(path(`main${count}.js`), { service, modules, ...options })
}

for (const source of [
  'async function main() { throw boom } main()',
  'async function main() { await 0; throw boom } main()',
  'new Promise((_, reject) => reject(boom))',
  'setTimeout(async () => { throw boom })',
  'Promise.resolve().then(() => { throw boom }).finally(() => {})',
  'const late = Promise.reject(boom); setTimeout(() => late.catch(() => {}))',
  'Promise.reject(boom); Promise.reject(new Error("second"))',
  'Promise.reject("boom")',
  'import { fail } from "api"; fail()',
  'import("./bad.js")',
  `eval('import("./bad.js")')`,
  'import("./late.js")',
  'import("./waits.js")',
  'import("./bad.js"); import("./uses-bad.js").catch(() => {})',
]) {
  test(`unhandled: ${source}`, () => assert.rejects(runSource(source), { message: 'boom' }))
}

for (const source of [
  'const early = Promise.reject(boom); await 0; await 0; early.catch(() => {})',
  'const early = Promise.reject(boom); process.nextTick(() => early.catch(() => {}))',
  'for (let i = 0; i < 200000; i++) try { await (async () => { throw i })() } catch {}',
  'await Promise.all([Promise.reject(boom), Promise.reject(boom)]).catch(() => {})',
  'try { for await (const _ of (async function* () { throw boom })()); } catch {}',
  'try { for await (const _ of [Promise.reject(boom)]); } catch {}',
  'await import("./bad.js").catch(() => {}); await import("./uses-bad.js").catch(() => {})',
  'await import("./late.js").catch(() => {})',
  'await import("./waits.js").catch(() => {})',
  'await import("./absent.js").catch(() => {})',
  'import "./requires.cjs"',
  `await eval('import("./uses-bad.js")').catch(() => {})`,
]) {
  test(`handled: ${source}`, async () => {
    assert.equal((await runSource(source, { memoryLimit: 16 * 2 ** 20 })).exitCode, 0)
  })
}

test('promises print as in Node', async () => {
  let text = ''
  const source = `const failed = Promise.reject(3); failed.catch(() => {})
    console.log([Promise.resolve({ a: 1 }), new Promise(() => {}), failed])`
  await runSource(source, { stdout: (chunk) => (text += chunk) })
  assert.equal(text.replace(/\s/g, ''), '[Promise{{a:1}},Promise{<pending>},Promise{<rejected>3}]')
})
