import assert from 'node:assert/strict'
import { test } from 'node:test'
import { run, test as testEngines } from './support/engines.js'
import { loader, passThrough, serve } from './support/service.js'

/** A map of three lines that start `by` lines lower than their originals. */
const shifted = (by, source) => ({
  version: 3,
  names: [],
  sources: [source],
  mappings: `${';'.repeat(by)}AAAA;AACA;AACA`,
})
const shifting = (by, map) =>
  loader(`const found = await parent.resolve(request)
    if (!found.key.endsWith('.js')) return found
    return js(found.key, async () => ({ code: '\\n'.repeat(${by}) + (await found.body.text()), map: ${map} }))`)
const source = 'one\ntwo\nthree\n'

function original({ service }, line) {
  const { key } = service.resolveSync({ specifier: './x.js' })
  return service.originalPosition({ key, line, column: 1 })
}

test('maps are composed across threads, and made only when a position is wanted', (t) => {
  const app = serve(t, {
    // From line 8 on to line 6 on of its input, where the other map takes over.
    'a.mjs': shifting(2, `() => (note('map'), { version: 3, sources: [null], mappings: ';;;;;;;AAKA;AACA;AACA' })`),
    'b.mjs': passThrough,
    'c.mjs': shifting(5, JSON.stringify(JSON.stringify(shifted(5, 'x.js')))),
    'x.js': source,
  })
  app.service.resolveSync({ specifier: './x.js' })
  assert.deepEqual(app.notes(), [])
  assert.deepEqual(original(app, 9), { key: app.url('x.js'), line: 2, column: 1 })
  assert.equal(original(app, 1), undefined)
  assert.deepEqual(app.notes(), ['map'])
})

const comments = {
  external: '//# sourceMappingURL=maps/x.js.map',
  inline: `//# sourceMappingURL=data:application/json;base64,${btoa(JSON.stringify(shifted(1, 'src/x.ts')))}`,
}
for (const [kind, comment] of Object.entries(comments)) {
  const files = { 'x.js': `\n${source}${comment}\r\n`, 'maps/x.js.map': shifted(1, '../src/x.ts') }

  test(`an ${kind} map is followed`, (t) => {
    const app = serve(t, files)
    assert.deepEqual(original(app, 3), { key: app.url('src/x.ts'), line: 2, column: 1 })
  })

  test(`an ${kind} map is followed once through a transform that keeps its comment`, (t) => {
    const map = JSON.stringify({ version: 3, sources: [''], mappings: ';;AAAA;AACA;AACA;AACA' })
    const app = serve(t, { 'a.mjs': shifting(2, map), ...files })
    assert.deepEqual(original(app, 5), { key: app.url('src/x.ts'), line: 2, column: 1 })
  })

  test(`an ${kind} map that a transform has composed itself is not applied again`, (t) => {
    const app = serve(t, { 'a.mjs': shifting(2, JSON.stringify(shifted(3, 'src/x.ts'))), ...files })
    assert.deepEqual(original(app, 5), { key: app.url('src/x.ts'), line: 2, column: 1 })
  })
}

test('a map that is missing, damaged or forbidden gives no position and no error', (t) => {
  for (const url of ['missing.map', 'damaged.map', '.env']) {
    const files = { 'x.js': `${source}//# sourceMappingURL=${url}`, 'damaged.map': '{', '.env': shifted(0, 'y.js') }
    assert.equal(original(serve(t, files), 1), undefined)
  }
})

test('a prefetched module has its maps after a restart', (t) => {
  const exiting = loader("if (specifier === 'exit') process.exit(); return parent.resolve(request)")
  const files = { 'a.mjs': exiting, 'b.mjs': shifting(2, JSON.stringify(shifted(2, ''))), 'x.js': source }
  const { service, url } = serve(t, { ...files, 'main.js': "import './x.js' with { odd: '} \"' }" })
  const { key: referrer } = service.resolveSync({ specifier: './main.js' })
  service.resolveSync({ referrer, specifier: './x.js', attributes: { odd: '} "' } })
  assert.throws(() => service.resolveSync({ specifier: 'exit' }), { code: 'ERR_LOADER_CRASHED' })
  assert.equal(service.originalPosition({ key: url('x.js'), line: 4, column: 1 }).line, 2)
})

testEngines('after two transforms that each shift lines, a guest prints and throws the original line', async (t) => {
  const down = (by) =>
    shifting(by, JSON.stringify({ version: 3, sources: [''], mappings: `${';'.repeat(by)}AAAA${';AACA'.repeat(9)}` }))
  const program =
    "const fail = () => {\n  throw new Error('here') }\ntry { fail() } catch (error) { console.log(error) }\nfail()"
  const { service, url } = serve(t, { 'a.mjs': down(3), 'b.mjs': down(4), 'x.js': program })
  let printed = ''
  const stdout = (text) => {
    printed += text
  }
  const { stack } = await run('./x.js', { service, stdout }).catch((error) => error)
  for (const frames of [stack, printed]) assert.ok(frames.includes(`at fail (${url('x.js')}:2:1)`), frames)
  assert.ok(stack.includes(`${url('x.js')}:4:1`), stack)
})

testEngines("a guest's columns count characters, also on the first line of CommonJS", async (t) => {
  const failing = (padding) => `'${padding}'; null.x`
  const files = { 'plain.js': failing('eee'), 'wide.js': failing('é🙂'), 'wrapped.cjs': `\ufeff${failing('é€é')}` }
  const { service } = serve(t, files)
  const places = []
  for (const name of Object.keys(files)) {
    const { stack } = await run(`./${name}`, { service }).catch((error) => error)
    places.push(/js(:1:\d+)/.exec(stack)[1])
  }
  assert.deepEqual(places, [places[0], places[0], places[0]])
})

for (const [name, ending, line] of [
  ['on a line of its own', '//# sourceMappingURL=x.map\n', 1],
  ['after code, before other comments', 'x;/*# sourceMappingURL=x.map */\r\n// the end\r\n', 1],
  ['in a template', 'const footer = `\n//# sourceMappingURL=x.map\n`\nexport { footer }', undefined],
  ['that closes a template', 'const footer = `\n//# sourceMappingURL=x.map`', undefined],
  ['in a string', 'const footer = "//# sourceMappingURL=x.map "', undefined],
]) {
  test(`a map's comment ${name} ${line ? 'counts' : 'does not count'}`, (t) => {
    const app = serve(t, { 'x.js': `\n\n${source}${ending}`, 'x.map': shifted(2, 'x.ts') })
    assert.equal(original(app, 3)?.line, line)
  })
}

test('each section of an index map keeps its own sourceRoot', (t) => {
  const section = (line, sourceRoot) => ({ offset: { line, column: 0 }, map: { ...shifted(0, 'x.ts'), sourceRoot } })
  const map = { version: 3, sections: [section(0, 'first'), section(3, '../second/')] }
  const app = serve(t, { 'x.js': `${source}${source}//# sourceMappingURL=maps/x.map`, 'maps/x.map': map })
  assert.deepEqual(original(app, 2), { key: app.url('maps/first/x.ts'), line: 2, column: 1 })
  assert.deepEqual(original(app, 6), { key: app.url('second/x.ts'), line: 3, column: 1 })
})
