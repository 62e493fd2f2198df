import assert from 'node:assert/strict'
import { after } from 'node:test'
import { cachedDataVersionTag } from 'node:v8'
import { createLoaderService } from 'loadline'
import { run, test } from './support/engines.js'
import { project } from './support/project.js'

// One service for all, which also shows that it outlives every failure of a guest.
const { root, write, path, url } = project({
  'loader.js': `export default () => ({
    resolve(request, parent) {
      const [, kind, count] = /^(deep|wide|leaf|big):(\\d+)$/.exec(request.specifier) ?? []
      if (request.specifier === 'stuck') return new Promise(() => setTimeout(() => {}, 60_000))
      if (request.specifier === 'host:denied') throw Object.assign(new Error('no'), { code: 'ERR_IMPORT_DENIED' })
      if (request.specifier === '\\0virtual') return { key: '\\0virtual', type: 'text/plain', body: 'words' }
      if (request.specifier.startsWith('text:')) return { key: request.specifier, type: 'text/plain', body: '' }
      if (!kind) return parent.resolve(request)
      const bodies = {
        deep: () => (count > 1 ? 'import "deep:' + (count - 1) + '"' : ''),
        wide: () => Array.from({ length: count }, (_, n) => 'import "leaf:' + n + '"').join(';'),
        leaf: () => 'globalThis.leaves = (globalThis.leaves ?? 0) + 1',
        big: () => 'export default "' + 'x'.repeat(count) + '"',
      }
      return { key: request.specifier, type: 'text/javascript', body: bodies[kind] }
    },
  })`,
})
const service = createLoaderService({ root, loaders: ['./loader.js'] })
after(() => service.close())

let count = 0
function runSource(source, options) {
  write(`main${++count}.js`, source)
  return run(path(`main${count}.js`), { service, ...options })
}
const exportsOf = async (source, options) => (await runSource(source, options)).exports
const exceeds = (message) => ({ code: 'ERR_LIMIT_EXCEEDED', message })

test("the first run leaves V8's flags as they were", async () => {
  const before = cachedDataVersionTag()
  await runSource('')
  assert.equal(cachedDataVersionTag(), before)
})

test('an entry is a path, a URL or a specifier', async () => {
  write('a #1.js', 'export default process.argv.slice(2)')
  for (const entry of ['a #1.js', './a #1.js', path('a #1.js'), url('a #1.js'), new URL(url('a #1.js'))]) {
    assert.deepEqual(await run(entry, { root, args: ['x'] }), { exitCode: 0, exports: { default: ['x'] } })
  }
  assert.deepEqual((await run('big:2', { service })).exports, { default: 'xx' })
})

test('process.exit cannot be caught', async () => {
  let printed = ''
  const source = 'try { process.exit(3) } catch {} finally { console.log("after") }'
  assert.deepEqual(await runSource(source, { stdout: (text) => (printed += text) }), { exitCode: 3, exports: {} })
  assert.equal(printed, '')
  assert.equal((await runSource('process.exitCode = 4')).exitCode, 4)
})

test('host modules copy values, and call functions', async () => {
  const value = {
    n: [Number.NaN, -0, 1n, undefined],
    s: '\0\ud800',
    m: new Map([[1, new Set([new Date(5)])]]),
    b: new Uint8Array([0, 255]),
  }
  value.self = value
  const fail = () => {
    throw Object.assign(new Error('no'), { code: 'E_NO' })
  }
  const modules = {
    'host:api': { value, echo: (x) => x, later: async (x) => x + 1, fail, failLater: async () => fail() },
    config: "export { later as default } from 'host:api'",
    fs: { name: 'mine' },
  }
  const source = `import api, { value, echo, fail, failLater } from 'host:api'; import later from 'config'
    export { name } from 'node:fs'
    export const copy = echo(value), sum = await later(1), codes = [await failLater().catch((e) => e.code)]
    try { api.fail() } catch (e) { codes.push(e.code, e.stack.includes('quickjs-run')) }
    try { echo(() => {}) } catch (e) { codes.push(e.name) }`
  const codes = ['E_NO', 'E_NO', false, 'TypeError']
  assert.deepEqual(await exportsOf(source, { modules }), { name: 'mine', copy: value, sum: 2, codes })
  await assert.rejects(runSource("import { failLater } from 'host:api'; failLater()", { modules }), { code: 'E_NO' })
})

test('a loader can deny a host module', async () => {
  await assert.rejects(runSource("import 'host:denied'", { modules: { 'host:denied': {} } }), {
    code: 'ERR_IMPORT_DENIED',
  })
})

test('a loader can return text, under a key with a NUL', async () => {
  assert.deepEqual(await exportsOf("export { default } from '\\0virtual'"), { default: 'words' })
})

test('a failure inside a cycle is not remembered', async () => {
  const { root, write, path } = project()
  write('cycle-a.js', "import './cycle-b.js'; export { late } from './late.js'")
  write('cycle-b.js', "export { late } from './cycle-a.js'")
  const source = `import { create } from 'host:files'
    export const code = await import('./cycle-a.js').catch((e) => e.code)
    create(); export const { late } = await import('./cycle-b.js')`
  const modules = { 'host:files': { create: () => write('late.js', 'export const late = 1') } }
  write('main.js', source)
  assert.deepEqual((await run(path('main.js'), { root, modules })).exports, { code: 'ERR_MODULE_NOT_FOUND', late: 1 })
})

test('endless recursion is an error, in code, in the parser and in JSON', async () => {
  const overflow = /stack overflow|Maximum call stack size/
  const catching = 'export let m; const f = () => f() + 1; try { f() } catch (e) { m = e.message }'
  assert.match((await exportsOf(catching)).m, overflow)
  for (const source of [
    'const f = () => { console.log(); f() }; f()',
    'const o = { get x() { return [1].map(() => o.x) } }; o.x',
    'eval("(".repeat(1e5))',
    'JSON.parse("[".repeat(1e6))',
    'let a = []; for (let n = 0; n < 1e5; n++) a = [a]; JSON.stringify(a)',
  ]) {
    await assert.rejects(runSource(source, { stdout() {} }), overflow, source)
  }
  await assert.rejects(runSource('const f = () => f() + 1; f()', { stackSize: 4 * 2 ** 20 }), overflow)
})

test('an allocation bomb is an error that cannot be caught', async () => {
  for (const item of ['{}', 'new Uint8Array(1e6)', '"x".repeat(1e5)']) {
    const source = `const all = []; for (;;) try { all.push(${item}) } catch {}`
    await assert.rejects(runSource(source, { memoryLimit: 24 * 2 ** 20 }), exceeds(/memoryLimit/))
  }
  await assert.rejects(runSource("import 'big:20000000'", { memoryLimit: 16 * 2 ** 20 }), exceeds(/memoryLimit/))
})

test('the time limit ends loops, waits and stuck loaders', async () => {
  for (const source of [
    'for (;;) try { await (async () => { for (;;); })() } catch {}',
    'for (;;) await 0',
    '/(a+)+b/.test("a".repeat(60))',
    'Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)',
    'setTimeout(() => {}, 1e6)',
    "import { never } from 'host:api'; await never()",
    "await import('stuck').catch(() => {})",
  ]) {
    const modules = { 'host:api': { never: () => new Promise(() => {}) } }
    await assert.rejects(runSource(source, { timeLimit: 150, modules }), exceeds(/timeLimit/), source)
  }
  await assert.rejects(run('stuck', { service, timeLimit: 150 }), exceeds(/timeLimit/))
  assert.deepEqual(await exportsOf('export default 1', { timeLimit: 20_000 }), { default: 1 })
})

test('large programs fit the default limits', async () => {
  await runSource("import 'deep:1000'")
  assert.deepEqual(await exportsOf("import s from 'big:50000000'; export default s.length"), { default: 5e7 })
  assert.deepEqual(await exportsOf("import 'wide:20000'; export default leaves"), { default: 20_000 })
})

test('imports that nest past the limit are refused', async () => {
  await runSource("import 'deep:1200'")
  await assert.rejects(runSource("import 'deep:1300'"), exceeds(/nest/))
})

test('a bad, misspelt or misplaced option is refused by name', async () => {
  for (const [options, message] of [
    [{ memoryLimit: 5 }, /options.memoryLimit must be/],
    [{ timeLimit: '5' }, /options.timeLimit must be/],
    [{ modules: { x: 1 } }, /options.modules\["x"\] must be/],
    [{ engine: 'node' }, /options.engine must be/],
    [{ stdout: process.stdout }, /options.stdout must be a function/],
    [{ signal: new AbortController() }, /options.signal must be/],
    [{ preload: [5] }, /options.preload\[0\] must be/],
    [{ application: true }, /An application's entry must be a URL/],
    [{ service: {} }, /options.service must be/],
    [{ timelimit: 1000 }, /not 'timelimit'/],
    [{ service: undefined, loader: [] }, /not 'loader'/],
    [{ loaders: [] }, /options.loaders must be left out beside options.service/],
    [{ timeout: 5 }, /options.timeout must be left out/],
  ]) {
    await assert.rejects(runSource('', options), { name: 'LoaderError', code: 'ERR_INVALID_ARG_VALUE', message })
  }
  await assert.rejects(run(''), { code: 'ERR_INVALID_ARG_VALUE', message: /^entry must be/ })
  assert.equal((await runSource('', { root, loaders: undefined, timeLimit: Infinity })).exitCode, 0)
})

test('a run can join a shared chain', async () => {
  assert.deepEqual((await run('big:2', { shared: service.share() })).exports, { default: 'xx' })
})

test('a guest never gets to catch a failed allocation', async () => {
  const source = `const kept = []
    for (;;) try { kept.push(new Array(1e5).fill(1)) } catch { kept.length = 0; new ArrayBuffer(8); break }`
  await assert.rejects(runSource(source, { memoryLimit: 32 * 2 ** 20 }), exceeds(/memoryLimit/))
})

test("a guest's distinct requests have a budget, failed ones too, and repeated ones are free", async () => {
  const resolving = (specifier) =>
    runSource(`const pad = 'a'.repeat(30000); for (let i = 0; i < 600; i++) import.meta.resolve(${specifier})`, {
      memoryLimit: 16 * 2 ** 20,
    })
  for (const start of ['host:', './absent']) {
    await assert.rejects(resolving(`'${start}' + i + pad`), exceeds(/modules would take more than its memoryLimit/))
    assert.equal((await resolving(`'${start}' + pad`)).exitCode, 0)
  }
})

test('a guest may have 50,000 modules', async () => {
  write('many.cjs', 'for (let n = 2; n <= 50000; n++) require("text:" + n); console.log("full"); require("text:more")')
  const printed = []
  await assert.rejects(
    run(path('many.cjs'), { service, stdout: (text) => printed.push(text) }),
    exceeds(/50000 modules/),
  )
  assert.deepEqual(printed, ['full\n'])
})

test('under a time limit, a supplied service keeps its own timeout', async () => {
  const impatient = createLoaderService({ root, loaders: ['./loader.js'], timeout: 500 })
  after(() => impatient.close())
  await assert.rejects(runSource('import "stuck"', { service: impatient, timeLimit: 20_000 }), {
    code: 'ERR_LOADER_TIMEOUT',
  })
})

test('an import beside JSDoc types, and a NUL in a specifier on a line of its own, are still rewritten', async () => {
  const afterType = `/** @type {import('x')} */ export const url = /* @type */ {...import.meta}.url`
  assert.match((await exportsOf(afterType)).url, /^file:/)
  assert.equal((await exportsOf('export { default } from // why\n  "\\0virtual"')).default, 'words')
})
