import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { text } from './support/project.js'
import { loader, passThrough, serve, until } from './support/service.js'

const noting = loader('note(specifier); return parent.resolve(request)')

/** Loads a graph as an engine does: depth first, one blocking request at a time. */
function load(service, referrer, specifier, seen = new Set()) {
  const { key, body } = service.resolveSync({ referrer, specifier })
  if (seen.has(key)) return seen
  seen.add(key)
  for (const [, next] of text(body).matchAll(/^import '(.*)'/gm)) load(service, key, next, seen)
  return seen
}

const graph = {
  'main.js': "import './a.js'\nimport './b.js'\nimport('./lazy.js')\n// import './comment.js'",
  'a.js': "import './b.js'\nimport './main.js'",
  'b.js': '',
  'lazy.js': '',
}

test('static imports are resolved ahead through the whole chain, and no edge twice', async (t) => {
  const { service, notes } = serve(t, { 'a.mjs': passThrough, 'b.mjs': noting, ...graph })
  service.resolveSync({ specifier: './main.js' })
  await until(() => notes().length === 5)
  assert.equal(load(service, null, './main.js').size, 3)
  assert.deepEqual(notes().sort(), ['./a.js', './b.js', './b.js', './main.js', './main.js'])
  assert.equal(service.statistics().prefetched, 4)
})

test('nothing is resolved ahead with prefetch off, for a key alone, or for a request with data', async (t) => {
  const off = serve(t, { 'a.mjs': noting, ...graph }, { prefetch: false })
  const on = serve(t, { 'a.mjs': noting, ...graph })
  off.service.resolveSync({ specifier: './main.js' })
  on.service.resolveSync({ specifier: './main.js' }, { body: false })
  on.service.resolveSync({ specifier: './a.js', data: 1 })
  await sleep(100)
  assert.deepEqual([off.notes(), on.notes()], [['./main.js'], ['./main.js', './a.js']])
})

test('a request with data does not get the answer that was prefetched without', async (t) => {
  const echo = loader('note(specifier); return { ...(await parent.resolve(request)), data: request.data }')
  const { service, notes, url } = serve(t, { 'a.mjs': echo, ...graph })
  service.resolveSync({ specifier: './main.js' })
  await until(() => notes().length === 5)
  assert.equal(service.resolveSync({ referrer: url('main.js'), specifier: './b.js', data: 'mine' }).data, 'mine')
})

test('a failed prefetch is silent, and is not remembered', async (t) => {
  const { service, notes, url, write } = serve(t, { 'a.mjs': noting, 'main.js': "import './late.js'" })
  service.resolveSync({ specifier: './main.js' })
  await until(() => notes().length === 2)
  await sleep(50)
  write('late.js', 'here')
  assert.equal(text(service.resolveSync({ referrer: url('main.js'), specifier: './late.js' }).body), 'here')
})

const tree = (size, hook = '') =>
  loader(
    `${hook}
    const children = [1, 2, 3, 4].map((i) => 4 * specifier + i).filter((n) => n < ${size})
    return js(specifier, children.map((n) => "import '" + n + "'\\n").join('') + (options.padding ?? ''))`,
    'let open = 0, most = 0',
  )

test('a warm graph of 5,000 modules takes far fewer blocking waits than imports', async (t) => {
  const { service } = serve(t, { 'a.mjs': tree(5000) })
  service.resolveSync({ specifier: '0' })
  await until(() => service.statistics().modules === 5000)
  assert.equal(load(service, null, '0').size, 5000)
  assert.equal(service.statistics().blockingWaits, 1)
})

test('many prefetches run at once, but not without bound', (t) => {
  const gauge = `if (specifier === 'most') return js(String(most))
    most = Math.max(most, ++open); await sleep(10); open--`
  const { service } = serve(t, { 'a.mjs': tree(1500, gauge) })
  load(service, null, '0')
  const most = Number(service.resolveSync({ specifier: 'most' }).key)
  assert.ok(most > 30 && most <= 129, `${most} at once`)
})

test('prefetch of an endless graph stops at its memory budget', async (t) => {
  const loaders = [{ use: './a.mjs', options: { padding: ' '.repeat(2 ** 20) } }]
  const { service } = serve(t, { 'a.mjs': tree('Infinity') }, { loaders })
  service.resolveSync({ specifier: '0' })
  await until(() => service.statistics().modules > 60)
  await sleep(500)
  assert.ok(service.statistics().modules < 100, `${service.statistics().modules} MB prefetched`)
})

test('the imports at the start of a very large module are resolved ahead', async (t) => {
  const main = `import './a.js'\nimport { b } from "./b.js";\nexport default [${"'text',".repeat(400_000)}]`
  const { service, notes } = serve(t, { 'a.mjs': noting, 'main.js': main, 'a.js': '', 'b.js': '' })
  service.resolveSync({ specifier: './main.js' })
  await until(() => notes().length === 3)
  assert.deepEqual(notes().sort(), ['./a.js', './b.js', './main.js'])
})

const required = (service, referrer, specifier) => service.resolveSync({ referrer, specifier, kind: 'require' })

test('top-level require calls with a literal name are resolved ahead, and no others', async (t) => {
  const main = `// require('./comment.cjs')
    const lazy = () => { require('./lazy.cjs') }, quoted = "require('./quoted.cjs')", other = lazy.require('./other.cjs')
    const { a } = require("./a.cjs"); require( './b.cjs' ).b`
  const files = { 'l.mjs': noting, 'main.cjs': main, 'a.cjs': "require('./c.cjs')", 'b.cjs': '', 'c.cjs': '' }
  const { service, notes, url } = serve(t, files)
  required(service, null, './main.cjs')
  await until(() => notes().includes('./c.cjs'))
  for (const name of ['./a.cjs', './b.cjs']) required(service, url('main.cjs'), name)
  assert.deepEqual(notes().sort(), ['./a.cjs', './b.cjs', './c.cjs', './main.cjs'])
})

for (const [change, edit, request, expected] of [
  ['an edit', { 'a.json': '2' }, './a', '2'],
  ['an edit, whoever asks', { 'a.json': '2' }, './a.json', '2'],
  ['a file that shadows it', { 'a.js': '3' }, './a', '3'],
]) {
  test(`what was prefetched for a require gives way to ${change}`, async (t) => {
    const files = { 'l.mjs': noting, 'main.cjs': "require('./a'); require('./b.cjs')", 'a.json': '1', 'b.cjs': '' }
    const { service, url, write, notes } = serve(t, files)
    const main = required(service, null, './main.cjs')
    await until(
      () => notes().length === 3 && required(service, null, './main.cjs') && service.statistics().modules === 3,
    )
    for (const [name, content] of Object.entries({ ...edit, 'main.cjs': '' })) write(name, content)
    assert.equal(text(required(service, url('main.cjs'), request).body), expected)
    assert.deepEqual(required(service, null, './main.cjs'), main)
  })
}
