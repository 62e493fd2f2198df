import assert from 'node:assert/strict'
import { mkdirSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { createLoaderService } from 'loadline'
import { entriesWith, loadline, project, text } from './support/project.js'
import { loader } from './support/service.js'

const transform = (body, setup) =>
  loader(
    `const found = await parent.resolve(request)
    if (!found.key.endsWith('.txt')) return found
    return js(found.key, async () => { note('made'); const input = await found.body.text(); ${body} })`,
    `import fs from 'node:fs'
    const side = new URL('./side', import.meta.url)
    const readSide = () => (fs.existsSync(side) ? fs.readFileSync(side, 'utf8') : 'none')
    ${setup ?? ''}`,
  )

/** Each `run` is a new service on the same cache. It gives the body, and whether the loader made it. */
function cached(source, files = {}) {
  const app = project({ notes: '', 'a.txt': 'one', 'loader.mjs': source, ...files })
  const cache = project().path('cache')
  const notes = () => readFileSync(app.path('notes'), 'utf8')
  async function run({ options, entry, ask, ...settings } = {}) {
    // Files as new as the loader are not trusted.
    await sleep(20)
    const before = notes()
    const loaders = [{ use: './loader.mjs', options, cache: true, ...entry }]
    const service = createLoaderService({ root: app.root, loaders, cache, ...settings })
    try {
      const { body } = await service.resolve({ referrer: null, specifier: './a.txt' })
      await ask?.(service)
      return `${text(body)} ${notes() === before ? 'kept' : 'made'}`
    } finally {
      await service.close()
    }
  }
  /** Keeps the file's mtime. */
  function edit(name, content) {
    const { atime, mtime } = statSync(app.path(name))
    app.write(name, content)
    utimesSync(app.path(name), atime, mtime)
  }
  return { ...app, cache, run, edit, notes }
}

test('a body is kept until its input changes, even with the same size and mtime', async () => {
  const app = cached(transform('return input + "é"'))
  assert.equal(await app.run(), 'oneé made')
  assert.equal(await app.run(), 'oneé kept')
  app.edit('a.txt', 'two')
  assert.equal(await app.run(), 'twoé made')
  app.edit('a.txt', 'one')
  assert.equal(await app.run(), 'oneé kept')
})

test('nothing is written unless both the loader and the service have a cache', async () => {
  const app = cached(transform('return input'))
  mkdirSync(app.cache, { mode: 0o700 })
  await app.run({ entry: { cache: false } })
  await app.run({ cache: false })
  assert.deepEqual(entriesWith(app.cache, 'a.txt'), [])
  await app.run()
  assert.equal(entriesWith(app.cache, 'a.txt').length, 1)
  assert.throws(() => createLoaderService({ cacheSize: '1GB' }), /cacheSize/)
})

test('options and conditions are part of the name', async () => {
  const app = cached(transform('return input'))
  const variants = [/a/, /b/, new Map([[1, 2n]]), new Map([[1, 3n]])].map((value) => ({ options: { value } }))
  variants.push({}, { conditions: ['x'] })
  for (const variant of variants) assert.equal(await app.run(variant), 'one made')
  for (const variant of variants) assert.equal(await app.run(variant), 'one kept')
})

test("a change anywhere in the loader's code makes the body again", async () => {
  const app = cached(
    transform('return [a, (await import(/* late */ "./late.js")).default].join()', "import a from './a.js'"),
    {
      'a.js': "export { default } from './b.cjs'",
      'b.cjs': "module.exports = require('./c') + require('compiler')",
      'c.json': '1',
      'late.js': 'export default 1',
      'node_modules/compiler/package.json': { version: '1.0.0', exports: './index.js', dependencies: { deep: '*' } },
      'node_modules/compiler/index.js': "module.exports = require('deep')",
      'node_modules/deep/package.json': { version: '1.0.0' },
      'node_modules/deep/index.js': "module.exports = 'x'",
    },
  )
  assert.equal(await app.run(), '1x,1 made')
  assert.equal(await app.run(), '1x,1 kept')
  app.edit('c.json', '2')
  assert.equal(await app.run(), '2x,1 made')
  app.edit('late.js', 'export default 2')
  assert.equal(await app.run(), '2x,2 made')
  app.edit('node_modules/deep/index.js', "module.exports = 'y'")
  app.edit('node_modules/deep/package.json', { version: '1.0.1' })
  assert.equal(await app.run(), '2y,2 made')
  app.edit('loader.mjs', transform('return "new"'))
  assert.equal(await app.run(), 'new made')
})

test('side files are checked by content, absent ones too', async () => {
  const app = cached(transform('return { code: readSide(), files: [side] }'))
  assert.equal(await app.run(), 'none made')
  assert.equal(await app.run(), 'none kept')
  app.write('side', 'aaa')
  assert.equal(await app.run(), 'aaa made')
  app.write('side', 'aaa')
  assert.equal(await app.run(), 'aaa kept')
  app.edit('side', 'bbb')
  assert.equal(await app.run(), 'bbb made')
  rmSync(app.path('side'))
  assert.equal(await app.run(), 'none made')
})

for (const [change, after] of [
  ['fs.writeFileSync(side, "new")', 'new'],
  ['fs.rmSync(side)', 'none'],
]) {
  test(`a body is not kept after ${change} while it is made`, async () => {
    const body = `const code = readSide(); if (code === 'old') ${change}; return { code, files: [side] }`
    const app = cached(transform(body), { side: 'old' })
    assert.equal(await app.run(), 'old made')
    assert.equal(await app.run(), `${after} made`)
  })
}

test('a body is not kept if the loader read a side file at its start that has changed since', async () => {
  const setup = 'const code = readSide(); if (code === "old") fs.writeFileSync(side, "new"); await sleep(50)'
  const app = cached(transform('return { code, files: [side] }', setup), { side: 'old' })
  assert.equal(await app.run(), 'old made')
  assert.equal(await app.run(), 'new made')
})

test('a body with no inputs depends on the file of its key', async () => {
  const hook = `const url = new URL(specifier, import.meta.url)
    return js(url.href, () => { note('made'); return readFileSync(url) })`
  const app = cached(loader(hook, "import { readFileSync } from 'node:fs'"))
  assert.equal(await app.run(), 'one made')
  assert.equal(await app.run(), 'one kept')
  app.edit('a.txt', 'two')
  assert.equal(await app.run(), 'two made')
})

test('a body that asks the parent for more is not kept, even if the parent has nothing', async () => {
  const body = `const more = parent.resolve({ referrer: found.key, specifier: './more.js' })
    return more.then(({ body }) => body.text(), () => 'none')`
  const app = cached(transform(body))
  assert.equal(await app.run(), 'none made')
  app.write('more.js', 'aaa')
  assert.equal(await app.run(), 'aaa made')
  app.edit('more.js', 'bbb')
  assert.equal(await app.run(), 'bbb made')
})

const shift = "{ version: 3, sources: ['a.txt'], mappings: ';AAAA' }"
for (const [kind, map, afterPosition] of [
  ['a map', shift, ''],
  ['a map function', `() => (note('map'), ${shift})`, 'made\nmap\n'],
]) {
  test(`a kept body has its original positions from ${kind}`, async () => {
    const app = cached(transform(`return { code: '\\n' + input, map: ${map} }`))
    assert.equal(await app.run(), '\none made')
    assert.equal(await app.run(), '\none kept')
    assert.equal(app.notes(), 'made\n')
    const key = app.url('a.txt')
    await app.run({
      ask: (service) =>
        assert.deepEqual(service.originalPosition({ key, line: 2, column: 1 }), { key, line: 1, column: 1 }),
    })
    assert.equal(app.notes(), `made\n${afterPosition}`)
  })
}

test('a cache that cannot be used changes nothing', async () => {
  const app = cached(transform('return input'))
  for (const settings of [{ cache: app.path('a.txt') }, { cache: app.path('a.txt/below') }, { cacheSize: 1 }]) {
    assert.equal(await app.run(settings), 'one made')
    assert.equal(await app.run(settings), 'one made')
  }
})

test('a failure is not kept', async () => {
  const app = cached(transform('if (readSide() === "bad") throw new Error("refused"); return input'), { side: 'bad' })
  await assert.rejects(app.run(), /refused/)
  app.edit('side', 'fine')
  assert.equal(await app.run(), 'one made')
})

test('TypeScript is cached by default, and follows its tsconfig', async () => {
  const app = project({
    'a.tsx': 'console.log(<p />); function one() { return 1 } function two() { return 2 }',
    'tsconfig.json': { extends: './base.json' },
    'base.json': { compilerOptions: { jsx: 'react', jsxFactory: 'one' } },
  })
  const home = project()
  const run = async () => {
    await sleep(20)
    const { stdout, stderr } = await loadline(['run', 'a.tsx'], { cwd: app.root, env: { XDG_CACHE_HOME: home.root } })
    return stdout + stderr
  }
  assert.equal(await run(), '1\n')
  assert.equal(entriesWith(home.root, 'one("p", null)').length, 1)
  assert.equal(await run(), '1\n')
  app.write('base.json', { compilerOptions: { jsx: 'react', jsxFactory: 'two' } })
  assert.equal(await run(), '2\n')
})

test('a loader in TypeScript depends on the sources that it imports, and on its tsconfig', async () => {
  const app = cached('', {
    'loader.ts': transform('return value', "import { value } from './value.js'"),
    'value.ts': 'class A { field?: string }\nexport const value = "a" + Object.keys(new A())',
    'tsconfig.json': { compilerOptions: { useDefineForClassFields: true } },
  })
  const run = () => app.run({ entry: { use: './loader.ts' } })
  assert.equal(await run(), 'afield made')
  assert.equal(await run(), 'afield kept')
  app.edit('tsconfig.json', { compilerOptions: { useDefineForClassFields: false } })
  assert.equal(await run(), 'a made')
  app.edit('value.ts', 'export const value: string = "b"')
  assert.equal(await run(), 'b made')
})
