import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { createLoaderService } from 'loadline'
import { run } from 'loadline/quickjs'
import { entriesWith, loadline, project, repository } from './support/project.js'
import { loader, serve } from './support/service.js'

const engine = 'quickjs-wasi'
const compile = { compile: true }
const exportsOf = async (entry, options) => (await run(entry, { engine, ...options })).exports

const entriesIn = (folder) => entriesWith(folder, 'mayUseMeta')

test('modules, prefetched ones and CommonJS come with bytecode, but only when it is asked for', async (t) => {
  const files = { 'a.js': "import './b.js'; import './c.cjs'", 'b.js': '', 'c.cjs': '', 'd.js': '', 'e.json': '1' }
  const { service, url } = serve(t, files)
  const has = (specifier, options, request) =>
    service.resolveSync({ referrer: url('a.js'), specifier, ...request }, options).compiled !== undefined
  assert.equal(has('./d.js'), false)
  for (const name of ['./a.js', './b.js', './c.cjs']) assert.equal(has(name, compile), true, name)
  assert.equal(has('./e.json', compile), false)
  assert.equal(has('./b.js', compile, { attributes: { type: 'text' } }), false)
})

test('the engine runs the bytecode, and not the source', async (t) => {
  const { service } = serve(t, { 'a.js': "export { default } from './c.cjs'", 'c.cjs': 'module.exports = 7' })
  const spoilt = (result) => ({ ...result, body: Buffer.from('let let') })
  function scope(options) {
    const own = service.scope(options)
    const resolve = async (...args) => spoilt(await own.resolve(...args))
    return { ...own, resolve, resolveSync: (...args) => spoilt(own.resolveSync(...args)) }
  }
  assert.deepEqual(await exportsOf('./a.js', { service: { ...service, scope } }), { default: 7 })
  await assert.rejects(exportsOf('./a.js', { service: { ...service, scope }, engine: 'quickjs' }), SyntaxError)
})

test('a loader can neither supply bytecode nor see that it is wanted', async (t) => {
  const other = serve(t, { 'x.js': "export default 'forged'" }).service.resolveSync({ specifier: './x.js' }, compile)
  const forging = loader(`note(Object.keys(request).includes('compile'))
    const compiled = Uint8Array.from([${[...other.compiled]}])
    return specifier === 'body' ? js(specifier, compiled) : { ...js(specifier, 'export default 1'), data: { compiled } }`)
  const { service, notes } = serve(t, { 'forge.mjs': forging })
  assert.deepEqual(await exportsOf('data', { service }), { default: 1 })
  await assert.rejects(exportsOf('body', { service }), { name: 'SyntaxError' })
  assert.deepEqual(notes(), ['false', 'false'])
})

/** Each `load` is a run on the same cache, and gives the exports and the files that it had to compile. */
function sixModules() {
  const names = ['a', 'b', 'c', 'lib/d', 'lib/e', 'lib/f'].map((name) => `node_modules/p/${name}.js`)
  const files = Object.fromEntries(names.map((name, n) => [name, `export const v${n} = ${n}`]))
  const main = names.map((name) => `export * from './${name}'`).join('\n')
  const made = project({ ...files, 'main.js': main, 'node_modules/p/package.json': '{"type":"module"}' })
  const { root: cache } = project()
  async function load() {
    const earlier = entriesIn(cache)
    const exports = await exportsOf('./main.js', { root: made.root, cache })
    const added = entriesIn(cache).flatMap((path) => (earlier.includes(path) ? [] : readFileSync(path)))
    return [exports, names.filter((name) => added.some((entry) => entry.includes(made.url(name))))]
  }
  return { ...made, names, cache, load, all: { v0: 0, v1: 1, v2: 2, v3: 3, v4: 4, v5: 5 } }
}

test('one run compiles everything, and later ones only what was edited', async () => {
  const { load, write, names, all } = sixModules()
  assert.deepEqual(await load(), [all, names])
  assert.deepEqual(await load(), [all, []])
  write(names[4], 'export const v4 = 9')
  assert.deepEqual(await load(), [{ ...all, v4: 9 }, [names[4]]])
})

test('bytecode that is cut short or has a changed byte is compiled again', async () => {
  const { load, cache, all } = sixModules()
  await load()
  const flip = (at) => (bytes) => bytes.map((byte, index) => (index === at(bytes) ? byte ^ 1 : byte))
  for (const damage of [(bytes) => bytes.subarray(0, -9), flip(() => 9), flip(({ length }) => length - 20)]) {
    for (const path of entriesIn(cache)) writeFileSync(path, damage(readFileSync(path)))
    assert.deepEqual((await load())[0], all)
  }
  await load()
  assert.deepEqual(await load(), [all, []])
})

test('the same source is not run as the other kind of module', async () => {
  const { root, write } = project({
    'p/a.js': 'globalThis.kind = typeof module',
    'main.mjs': "import './p/a.js'; export default kind",
  })
  const cache = project().path('cache')
  for (const [type, expected] of Object.entries({ module: 'undefined', commonjs: 'object' })) {
    write('p/package.json', JSON.stringify({ type }))
    assert.deepEqual(await exportsOf('./main.mjs', { root, cache }), { default: expected })
  }
})

test('an invalidated module loses its bytecode, and both engines can share a service', async (t) => {
  const { service, write, path } = serve(t, { 'a.js': "export * from './b.js'", 'b.js': 'export const n = 0' })
  for (const [n, engine] of ['quickjs-wasi', 'quickjs-wasi', 'quickjs'].entries()) {
    write('b.js', `export const n = ${n}`)
    service.invalidate(path('b.js'))
    assert.deepEqual(await exportsOf('./a.js', { service, engine }), { n })
  }
  assert.deepEqual(await exportsOf('./a.js', { service }), { n: 2 })
})

test('what the compiler cannot take fails as it does from source, and the service goes on', async (t) => {
  const files = { 'bad.js': '\nlet let', 'bad.cjs': '\nlet let', 'deep.js': '['.repeat(1e5), 'good.js': '' }
  const { service, root } = serve(t, files)
  const plain = createLoaderService({ root })
  t.after(() => plain.close())
  for (const specifier of ['./bad.js', './bad.cjs', './deep.js']) {
    plain.resolveSync({ specifier })
    const { message, stack } = await exportsOf(specifier, { service: plain }).then(assert.fail, (error) => error)
    await assert.rejects(exportsOf(specifier, { service }), { message, ...(specifier !== './deep.js' && { stack }) })
  }
  assert.ok(service.resolveSync({ specifier: './good.js' }, compile).compiled)
  assert.equal(service.statistics().restarts, 0)
})

test('source is not rewritten', async (t) => {
  const source = "() => [import.meta.url, import('./a.js')]"
  const { service } = serve(t, { 'a.js': `export default String(${source})` })
  assert.deepEqual(await exportsOf('./a.js', { service }), { default: source })
})

test('import() holds on to no memory', async (t) => {
  const source = "for (let i = 0; i < 100000; i++) await import('./b.js', { with: {} })"
  const { service } = serve(t, { 'a.js': source, 'b.js': '' })
  assert.equal((await run('./a.js', { engine, service, memoryLimit: 16 * 2 ** 20 })).exitCode, 0)
})

test('effect runs', async () => {
  const modules = {
    main: `import { Effect } from 'effect'
      export default await Effect.runPromise(Effect.gen(function* () { return 1 + (yield* Effect.succeed(2)) }))`,
  }
  assert.deepEqual(await exportsOf('main', { root: repository, modules }), { default: 3 })
})

test('the command takes the engine, and a wrong name is refused', async () => {
  const { path } = project({ 'a.js': 'function* f(y) { for (const x of yield* y); } console.log(typeof f)' })
  assert.equal((await loadline(['run', path('a.js'), '--engine', engine])).stdout, 'function\n')
  await assert.rejects(run(path('a.js'), { engine: 'v8' }), { code: 'ERR_INVALID_ARG_VALUE' })
})
