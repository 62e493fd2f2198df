// A loader names its side files after it has read them, and the disk may have changed in between.
import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { createLoaderService } from 'loadline'
import { project, text } from './support/project.js'
import { loader } from './support/service.js'

/** A shared chain whose loader has this body function. `fresh` asks as a host that has just joined. */
async function shared(t, body, files = {}) {
  const making = loader(
    `return js(specifier, async () => { builds++; ${body} })`,
    `import fs from 'node:fs'
    const at = (name) => import.meta.dirname + '/' + name
    const read = (name) => (fs.existsSync(at(name)) ? fs.readFileSync(at(name), 'utf8') : 'none')
    const relink = (name) => (fs.rmSync(at('current')), fs.symlinkSync(at(name), at('current')))
    let builds = 0`,
  )
  const app = project({ 'making.mjs': making, 'one/setting': 'one', 'two/setting': 'two', ...files })
  symlinkSync(app.path('one'), app.path('current'))
  await sleep(30)
  const service = createLoaderService({ root: app.root, loaders: ['./making.mjs'], timeout: 20_000 })
  t.after(() => service.close())
  const own = async (specifier) => text((await service.resolve({ specifier })).body)
  async function fresh(specifier) {
    const other = createLoaderService({ shared: service.share() })
    t.after(() => other.close())
    return text((await other.resolve({ specifier })).body)
  }
  return { ...app, own, fresh }
}

const reading = (name, change) =>
  `const code = read('${name}')
  if (code === 'one') { ${change} }
  return { code, files: [at('${name}')] }`

const changes = [
  ['a link on the way is moved', "relink('two')", 'two'],
  ['its folder is swapped', "fs.renameSync(at('one'), at('old')); fs.renameSync(at('two'), at('one'))", 'two'],
]

for (const [what, change, expected] of changes) {
  test(`no host gets what was made from a new side file if ${what} while its loader works`, async (t) => {
    const neighbour = "if (specifier === 'x:neighbour') return { code: '', files: [at('current/other')] }\n"
    const { own, fresh } = await shared(t, neighbour + reading('current/setting', change), { 'one/other': '' })
    await own('x:neighbour')
    assert.equal(await own('x:a'), 'one')
    assert.equal(await fresh('x:a'), expected)
  })
}

for (const [what, change, expected] of [...changes, ['it is deleted', "fs.rmSync(at('one/setting'))", 'none']]) {
  test(`no host gets what two builds made from a known side file if ${what} meanwhile`, async (t) => {
    const meanwhile = `if (specifier === 'x:b') while (builds < 3) await sleep(1)
      if (specifier === 'x:c') { ${change} }`
    const { own, fresh } = await shared(t, reading('current/setting', meanwhile))
    assert.equal(await own('x:a'), 'one')
    assert.deepEqual(await Promise.all([own('x:b'), own('x:c')]), ['one', 'one'])
    assert.deepEqual([await fresh('x:b'), await fresh('x:c')], [expected, expected])
  })
}

test('a side file that comes, and goes again during the build that it caused, leaves nothing', async (t) => {
  const { fresh, write } = await shared(t, reading('two/late', "fs.rmSync(at('two/late'))"))
  assert.equal(await fresh('x:a'), 'none')
  write('two/late', 'one')
  await sleep(30)
  await fresh('x:a')
  assert.equal(await fresh('x:a'), 'none')
})

for (const [what, write, name, expected] of [
  ['writes beside an absent side file', "fs.writeFileSync(at('one/' + builds), '')", "'one/absent'", '1231'],
  ['names a temporary file in a new folder', 'fs.mkdirSync(at(builds))', "builds + '/gone'", '1231'],
  // The first time, the link may have led elsewhere.
  ['makes the same link again', "relink('one')", "'current/setting'", '2342'],
]) {
  test(`a loader that ${what} in every build is not asked again and again`, async (t) => {
    const { fresh } = await shared(t, `${write}; return { code: String(builds), files: [at(${name})] }`)
    let builds = ''
    for (const specifier of ['x:a', 'x:b', 'x:c', 'x:a']) builds += await fresh(specifier)
    assert.equal(builds, expected)
  })
}

test('a loader that names a file that it has just written, a new one each time, gives its answer', async (t) => {
  const { fresh } = await shared(
    t,
    "fs.writeFileSync(at(builds), ''); return { code: String(builds), files: [at(builds)] }",
  )
  assert.ok(Number(await fresh('x:a')) <= 8)
})
