import assert from 'node:assert/strict'
import { test } from 'node:test'
import { text } from './support/project.js'
import { loader, passThrough, serve, until } from './support/service.js'

const noting = loader('note(specifier); return parent.resolve(request)')
const bodyOf = (service, specifier, referrer) => text(service.resolveSync({ specifier, referrer }).body)

test('invalidate drops a module, its variants and its importers, and nothing else', (t) => {
  const files = { 'main.js': '', 'leaf.js': 'old', 'other.js': 'old' }
  const { service, url, path, write } = serve(t, { 'a.mjs': passThrough, 'b.mjs': passThrough, ...files })
  const load = () => {
    service.resolveSync({ specifier: './main.js' })
    return ['./leaf.js', './leaf.js?v', './other.js'].map((name) => bodyOf(service, name, url('main.js')))
  }
  load()
  write('leaf.js', 'new')
  write('other.js', 'new')
  assert.deepEqual(load(), ['old', 'old', 'old'])
  assert.deepEqual(service.invalidate(path('leaf.js')), [url('leaf.js'), `${url('leaf.js')}?v`, url('main.js')])
  assert.deepEqual(load(), ['new', 'new', 'old'])
})

test('a module is dropped with its side files, and with what it read through its parent', (t) => {
  const joining = loader(
    `const found = await parent.resolve({ specifier: './part.js' })
    const files = [new URL('./side', import.meta.url)]
    return js('joined', async () => ({ code: (await found.body.text()) + readFileSync(files[0]), files }))`,
    "import { readFileSync } from 'node:fs'",
  )
  const chain = { 'a.mjs': passThrough, 'b.mjs': joining, 'c.mjs': passThrough }
  const { service, url, write } = serve(t, { ...chain, 'part.js': '1', side: 'a' })
  assert.equal(bodyOf(service, 'x'), '1a')
  assert.deepEqual(service.sources(), ['joined', url('side'), url('part.js')])
  for (const [name, content, expected] of [
    ['side', 'b', '1b'],
    ['part.js', '2', '2b'],
  ]) {
    write(name, content)
    assert.deepEqual(service.invalidate(url(name)), ['joined'])
    assert.equal(bodyOf(service, 'x'), expected)
  }
})

test('a request in flight gets the file as it is after an invalidation', async (t) => {
  const slow = loader(`const found = await parent.resolve(request)
    return js(found.key, async () => { const body = await found.body.text(); note(body); await sleep(50); return body })`)
  const { service, url, write, notes } = serve(t, { 'a.mjs': passThrough, 'b.mjs': slow, 'x.js': '0' })
  for (let version = 1; version <= 6; version++) {
    const asked = service.resolve({ specifier: './x.js' })
    await until(() => notes().length === 2 * version - 1)
    // Every other time the old body is on the bus by now.
    if (version % 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100)
    write('x.js', `${version}`)
    service.invalidate(url('x.js'))
    assert.equal(text((await asked).body), `${version}`)
    service.invalidate(url('x.js'))
  }
})

test('after a failed load, what was only prefetched is read again', async (t) => {
  const main = "import './missing.js'; import './b.js'"
  const { service, url, write } = serve(t, { 'a.mjs': noting, 'main.js': main, 'b.js': 'old' })
  service.resolveSync({ specifier: './main.js' })
  await until(() => service.statistics().modules === 2)
  assert.throws(() => bodyOf(service, './missing.js', url('main.js')), { code: 'ERR_MODULE_NOT_FOUND' })
  write('b.js', 'new')
  assert.equal(bodyOf(service, './b.js', url('main.js')), 'new')
  assert.equal(service.statistics().restarts, 0)
})

for (const placement of [{}, { pool: true }, { process: true }]) {
  test(`a prefetch in flight leaves no old side file behind: ${Object.keys(placement)}`, async (t) => {
    const including = loader(
      `if (specifier !== 'setting') return parent.resolve(request)
      const file = new URL('./side', import.meta.url)
      return js(specifier, async () => {
        const code = readFileSync(file, 'utf8')
        note(code)
        if (code === 'old') await sleep(300)
        return { code, files: [file] }
      })`,
      "import { readFileSync } from 'node:fs'",
    )
    const files = { 'a.mjs': including, 'main.js': "import 'setting'", side: 'old' }
    const { service, url, write, notes } = serve(t, files, { loaders: [{ use: './a.mjs', ...placement }] })
    service.resolveSync({ specifier: './main.js' })
    await until(() => notes().length > 0)
    write('side', 'new')
    service.invalidate(url('side'))
    assert.equal(bodyOf(service, 'setting', url('main.js')), 'new')
  })
}

test('a module whose importer was dropped earlier still goes with its file or side file', (t) => {
  const including = loader(
    `if (specifier !== 'setting') return parent.resolve(request)
    const file = new URL('./side', import.meta.url)
    return js(specifier, () => ({ code: readFileSync(file), files: [file] }))`,
    "import { readFileSync } from 'node:fs'",
  )
  const { service, url, write } = serve(t, { 'a.mjs': including, 'main.js': '', 'leaf.js': 'old', side: 'old' })
  const load = () => {
    service.resolveSync({ specifier: './main.js' })
    return ['setting', './leaf.js?v'].map((name) => bodyOf(service, name, url('main.js')))
  }
  assert.deepEqual(load(), ['old', 'old'])
  service.invalidate(url('main.js'))
  for (const name of ['side', 'leaf.js']) write(name, 'new')
  assert.deepEqual(service.invalidate(url('side'), url('leaf.js')), ['setting', `${url('leaf.js')}?v`])
  assert.deepEqual(load(), ['new', 'new'])
})
