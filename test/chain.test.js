import assert from 'node:assert/strict'
import { test } from 'node:test'
import { text } from './support/project.js'
import { loader, passThrough, serve } from './support/service.js'

const appending = (name) =>
  loader(`const found = await parent.resolve({ ...request, data: [...request.data, '${name}'] })
    const body = async () => (note('${name}'), (await found.body.text()) + '${name}')
    return { ...found, body, data: [...found.data, '${name}'] }`)
const origin = loader(`return { ...js('key', () => (note('origin'), '>')), data: [...request.data, '|'] }`)
const transforms = { 'a.mjs': appending('a'), 'b.mjs': appending('b'), 'c.mjs': passThrough, 'd.mjs': origin }

test('requests go up in reading order, and results come back down, with data both ways', (t) => {
  const { body, data } = serve(t, transforms).service.resolveSync({ specifier: 'x', data: ['host'] })
  assert.equal(text(body), '>ba')
  assert.deepEqual(data, ['host', 'a', 'b', '|', 'b', 'a'])
})

test('each body function runs once per key, however many ask at once', async (t) => {
  const { service, notes } = serve(t, transforms)
  const ask = (i) => service.resolve({ specifier: `x${i}`, data: [] })
  const results = [...(await Promise.all(Array.from({ length: 50 }, (_, i) => ask(i)))), await ask(50)]
  assert.deepEqual([...new Set(results.map(({ body }) => text(body)))], ['>ba'])
  assert.deepEqual(notes(), ['a', 'b', 'origin'])
})

test('a body is made once even if a loader reads it for every edge, and changes its copy', (t) => {
  const eager = loader(`const bytes = await (await parent.resolve(request)).body.bytes()
    bytes[0]++
    return js(specifier, bytes)`)
  const { service, notes } = serve(t, { 'a.mjs': eager, 'b.mjs': origin })
  for (const specifier of ['x', 'y', 'z']) assert.equal(text(service.resolveSync({ specifier, data: [] }).body), '?')
  assert.deepEqual(notes(), ['origin'])
})

test('a request for the key alone makes no body, and the body comes later without resolving again', (t) => {
  const counting = loader("note('resolve'); return parent.resolve(request)")
  const { service, notes } = serve(t, { 'first.mjs': counting, ...transforms })
  const request = { specifier: 'x', data: [] }
  const { key, body } = service.resolveSync(request, { body: false })
  assert.deepEqual([key, body, notes()], ['key', undefined, ['resolve']])
  assert.equal(text(service.resolveSync(request).body), '>ba')
  assert.deepEqual(notes(), ['resolve', 'a', 'b', 'origin'])
})

test('each user loader has a realm of its own, and its options', (t) => {
  const counting = loader(`globalThis.seen = (globalThis.seen ?? '') + options.name
    return js(seen + (options.last ? '' : (await parent.resolve(request)).key))`)
  const loaders = [...'abcdefgh'].map((name) => ({ use: './a.mjs', options: { name, last: name === 'h' } }))
  assert.equal(serve(t, { 'a.mjs': counting }, { loaders }).service.resolveSync({ specifier: 'x' }).key, 'abcdefgh')
})

test('a loader may be a package', (t) => {
  const files = {
    'node_modules/some-loader/package.json': { type: 'module', exports: { import: './main.js' } },
    'node_modules/some-loader/main.js': loader("return js('from package')"),
  }
  assert.equal(
    serve(t, files, { loaders: ['some-loader'] }).service.resolveSync({ specifier: 'x' }).key,
    'from package',
  )
})

test('a loader may return early, or ask its parent several times and catch its errors', (t) => {
  const guessing = loader(`if (specifier === 'early') return js(specifier)
    return parent.resolve(request).catch((error) => {
      note(error.code)
      return parent.resolve({ ...request, specifier: specifier + '.js' })
    })`)
  const noting = loader('note(specifier); return parent.resolve(request)')
  const { service, notes, url } = serve(t, { 'a.mjs': guessing, 'b.mjs': noting, 'x.js': '' })
  service.resolveSync({ specifier: 'early' })
  assert.equal(service.resolveSync({ specifier: './x' }).key, url('x.js'))
  assert.deepEqual(notes(), ['./x', 'ERR_MODULE_NOT_FOUND', './x.js'])
})

test('a body may take every documented form', (t) => {
  const forms = loader(`const bytes = new TextEncoder().encode('..é')
    const found = await parent.resolve({ specifier: './x.js' })
    const forms = { string: 'é', view: bytes.subarray(2), buffer: bytes.slice(2).buffer, blob: new Blob(['é']) }
    const [form, wrap] = specifier.split(' ')
    const body = forms[form] ?? found.body
    return { key: specifier, type: 'Application/JavaScript; charset=utf-8', body: wrap ? async () => body : body }`)
  const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': forms, 'x.js': 'é' })
  for (const form of ['string', 'view', 'buffer', 'blob', 'parent']) {
    for (const specifier of [form, `${form} function`]) {
      const { type, body } = service.resolveSync({ specifier })
      assert.deepEqual([type, text(body)], ['text/javascript', 'é'], specifier)
    }
  }
})

test('a body that is passed on unread keeps bytes that are not UTF-8', (t) => {
  const bytes = new Uint8Array([0xef, 0xbb, 0xbf, 0xff, 0, 0xc3])
  const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': passThrough, 'x.js': bytes, 'empty.js': '' })
  assert.deepEqual(service.resolveSync({ specifier: './x.js' }).body, bytes)
  assert.deepEqual(service.resolveSync({ specifier: './empty.js' }).body, new Uint8Array())
})

test('a result with no body refers to the map, or to the host', (t) => {
  const aliasing = loader("return specifier === 'real' ? js('key', 'body') : { key: specifier }")
  const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': aliasing })
  service.resolveSync({ specifier: 'real' })
  assert.equal(text(service.resolveSync({ specifier: 'key' }).body), 'body')
  assert.equal(service.resolveSync({ specifier: 'node:fs' }).body, undefined)
})

for (const when of ['eager', 'lazy']) {
  test(`after a transform fails (${when}), the next try reads the mended file`, (t) => {
    const parsing = loader(`const found = await parent.resolve(request)
      const body = async () => JSON.parse(await found.body.text())
      return js(found.key, ${when === 'eager' ? 'await body()' : 'body'})`)
    const renaming = loader(
      "const found = await parent.resolve(request); return js('renamed', () => found.body.text())",
    )
    const { service, write } = serve(t, {
      'a.mjs': parsing,
      'b.mjs': renaming,
      'c.mjs': passThrough,
      'x.js': '"broken',
    })
    assert.throws(() => service.resolveSync({ specifier: './x.js' }), { loader: './a.mjs', message: /JSON/ })
    write('x.js', '"mended"')
    assert.equal(text(service.resolveSync({ specifier: './x.js' }).body), 'mended')
  })
}

const malformed = {
  undefined: /the result is undefined/,
  '{ key: 5 }': /key must be a string/,
  "{ key: 'k', body: 'x' }": /type must be a MIME type/,
  "{ key: 'k', type: 'module', body: 'x' }": /type must be a MIME type.*'module'/,
  "js('k', 5)": /body must be a string/,
  "js('k', () => {})": /the body function must return a string/,
  "{ ...js('k'), data: { deep: [Promise.resolve()] } }": /data\.deep\[0\] is an instance of Promise/,
}

for (const loaders of [
  ['./bad.mjs', './pass.mjs'],
  ['./pass.mjs', './bad.mjs'],
]) {
  test(`a malformed result is blamed on its loader in ${loaders}`, (t) => {
    const { service } = serve(
      t,
      { 'bad.mjs': loader('return eval(`(${specifier})`)'), 'pass.mjs': passThrough },
      { loaders },
    )
    for (const [specifier, message] of Object.entries(malformed)) {
      const expected = { code: 'ERR_LOADER_INVALID_RESULT', loader: './bad.mjs', specifier, message }
      assert.throws(() => service.resolveSync({ specifier }), expected)
    }
  })
}

test('a loader that reads a body and refuses one importer does not have it made again', (t) => {
  const policy = loader(`const found = await parent.resolve(request)
    await found.body.text()
    if (specifier === 'refused') throw new Error()
    return found`)
  const { service, notes } = serve(t, { 'a.mjs': policy, 'b.mjs': origin })
  for (const specifier of ['x', 'y', 'z']) {
    service.resolveSync({ specifier, data: [] })
    assert.throws(() => service.resolveSync({ specifier: 'refused', data: [] }), { message: /a\.mjs.*empty Error/ })
  }
  assert.deepEqual(notes(), ['origin'])
})
