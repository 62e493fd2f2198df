import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { run } from 'loadline/quickjs'
import { distUrl, node, project, repository, text } from './support/project.js'
import { loader, passThrough, serve } from './support/service.js'

/** The source of a hook module. `note(x)` in it appends a line to the project's notes. */
const hooks = (source) => `
  import { appendFileSync, readFileSync } from 'node:fs'
  const note = (line) => appendFileSync(new URL('./notes', import.meta.url), line + '\\n')
  const done = (fields) => ({ ...fields, shortCircuit: true })
  ${source}`

const passing = hooks(`
  export const resolve = (specifier, context, next) => next(specifier, context)
  export const load = (url, context, next) => next(url, context)`)

function setUp(t, files, options) {
  const app = serve(t, files, { cache: false, ...options })
  const ask = (specifier, request, how) =>
    app.service.resolveSync({ referrer: app.url('app.js'), specifier, ...request }, how)
  const exported = async () => (await run(app.path('app.js'), { service: app.service })).exports.default
  return { ...app, ask, exported }
}

test('initialize gets the options, in an ES module and in CommonJS', async (t) => {
  const load = `(url, context, next) => url.endsWith(data?.name ?? 'plain.x')
    ? { format: 'json', source: JSON.stringify(data ?? null), shortCircuit: true } : next(url)`
  const initialize = 'async (given) => { await null; data = given }'
  const { exported } = setUp(
    t,
    {
      'a.mjs': `let data; export const initialize = ${initialize}, load = ${load}`,
      'b.cjs': `let data; module.exports = Object.freeze({ initialize: ${initialize}, load: ${load} })`,
      'plain.x': '',
      'named.x': '',
      'app.js': "import a from './plain.x'; import b from './named.x'; export default [a, b]",
    },
    { loaders: ['./a.mjs', { use: './b.cjs', options: { name: 'named.x' } }] },
  )
  assert.deepEqual(await exported(), [null, { name: 'named.x' }])
})

test('hooks get the contexts that Node gives', (t) => {
  const spy = hooks(`
    export function resolve(specifier, context, next) { note(JSON.stringify([specifier, context])); return next(specifier) }
    export function load(url, context, next) { note(JSON.stringify([url, context])); return next(url) }`)
  const { ask, notes, url } = setUp(t, { 'a.mjs': spy, 'x.json': '1', 'y.cjs': '' }, { conditions: ['test'] })
  const json = { conditions: ['import', 'test'], importAttributes: { type: 'json' } }
  ask('./x.json', { attributes: { type: 'json' } })
  ask('y.cjs', { referrer: null, kind: 'require', platform: 'node' })
  const [resolved, loaded, [entry, { parentURL, conditions }], [, { format }]] = notes().map((line) => JSON.parse(line))
  assert.deepEqual(resolved, ['./x.json', { ...json, parentURL: url('app.js') }])
  assert.deepEqual(loaded, [url('x.json'), { ...json, format: 'json' }])
  assert.deepEqual([entry, parentURL, format], [url('y.cjs'), undefined, 'commonjs'])
  assert.deepEqual([conditions[0], ...conditions.slice(-2)], ['node', 'require', 'test'])
})

test('hooks that pass everything on change no answer', (t) => {
  const files = { 'a.js': 'export {}', 'b.cjs': '1', 'c.json': '1', 'd.wasm': 'x', 'e.node': 'x', 'f.txt': 'x' }
  const plain = setUp(t, files)
  const hooked = setUp(t, { ...files, 'a.mjs': passing, 'b.mjs': passing })
  const answer = ({ ask, url }, specifier, request) => {
    try {
      const found = ask(specifier, request)
      return { ...found, key: found.key.replace(url(''), '') }
    } catch (error) {
      return error.code
    }
  }
  const others = ['fs', 'host:x', 'data:text/javascript,1', 'data:text/css,a', './none.js', 'none', 'other:x', './']
  for (const specifier of [...Object.keys(files).map((name) => `./${name}`), ...others]) {
    for (const request of [{}, { kind: 'require' }, { attributes: { type: 'text' } }]) {
      const expected = answer(plain, specifier, request)
      assert.deepEqual(answer(hooked, specifier, request), expected, `${specifier} ${JSON.stringify(request)}`)
    }
  }
})

test('a later module loads the URL and custom format of an earlier one, without resolving it', async (t) => {
  const { exported, notes } = setUp(t, {
    'a.mjs': hooks(`export const resolve = async (specifier, context, next) =>
      specifier === 'greeting' ? done({ url: 'virtual:hi', format: 'My Format_1' })
      : specifier.endsWith('.x') ? { ...await next(specifier), format: 'upper' } : next(specifier)`),
    'b.mjs': passThrough,
    'c.mjs': hooks(`
      export function resolve(specifier, context, next) { note(specifier.split('/').pop()); return next(specifier) }
      export async function load(url, context, next) {
        if (url === 'virtual:hi') return done({ format: 'json', source: JSON.stringify(context) })
        if (context.format !== 'upper') return next(url)
        return { format: 'json', source: JSON.stringify(String((await next(url)).source).toUpperCase()) }
      }`),
    'word.x': 'word',
    'app.js': "import a from 'greeting'; import b from './word.x'; export default [a, b]",
  })
  assert.deepEqual(await exported(), [{ conditions: ['import'], format: 'My Format_1', importAttributes: {} }, 'WORD'])
  assert.deepEqual(notes(), ['app.js', 'word.x'])
})

test('a custom format from a later load hook reaches an earlier one as it was', (t) => {
  const { ask } = setUp(t, {
    'a.mjs': hooks(`export async function load(url, context, next) {
      const { format, source } = await next(url)
      return { format: 'json', source: JSON.stringify([format, String(Buffer.from(source))]) }
    }`),
    'b.mjs': hooks(
      "export const load = () => done({ format: 'Odd/é_2', source: new TextEncoder().encode('x').buffer })",
    ),
    'a.x': '',
  })
  assert.deepEqual(JSON.parse(text(ask('./a.x').body)), ['Odd/é_2', 'x'])
})

test('a load hook alone serves a scheme, with relative imports, and replaces a builtin', async (t) => {
  const { exported } = setUp(t, {
    'a.mjs': hooks(`
      const sources = {
        'store://shelf/a/one.js': "export { default } from '../two.js'",
        'store://shelf/two.js': "export { default } from 'os'",
        'node:os': 'export default 2',
      }
      export const load = (url, context, next) => url in sources ? done({ format: 'module', source: sources[url] }) : next(url)`),
    'b.mjs': passing,
    'app.js': "export { default } from 'store://shelf/a/one.js'",
  })
  assert.equal(await exported(), 2)
})

test('nextLoad takes another URL, and CommonJS needs no source', async (t) => {
  const { exported } = setUp(t, {
    'a.mjs': hooks(`export const load = (url, context, next) =>
      url.endsWith('legacy.js') ? done({ format: 'commonjs', source: null }) : next(url.replace('real', 'fake'))`),
    'real.js': 'export default "real"',
    'fake.js': 'export default "fake"',
    'legacy.js': 'module.exports = "legacy"',
    'app.js': "import a from './real.js'; import b from './legacy.js'; export default [a, b]",
  })
  assert.deepEqual(await exported(), ['fake', 'legacy'])
})

test('nextLoad gives the source of CommonJS only if a loader made it', (t) => {
  const { ask, notes } = setUp(t, {
    'a.mjs': hooks(`export async function load(url, context, next) {
      const { source, format } = await next(url)
      note(source)
      return { source, format }
    }`),
    'b.mjs': loader(`const found = await parent.resolve(request)
      return specifier === './made.cjs' ? { ...found, body: 'made' } : found`),
    'plain.cjs': 'plain',
    'made.cjs': '',
  })
  for (const name of ['plain', 'made']) assert.equal(text(ask(`./${name}.cjs`).body), name)
  assert.deepEqual(notes(), ['null', 'made'])
})

test('nextResolve takes conditions, URLs for require, and names the missing URL', (t) => {
  const { ask, url } = setUp(t, {
    'a.mjs': hooks(`export const resolve = (specifier, context, next) =>
      next(specifier, { conditions: [...context.conditions, 'extra'] }).catch((error) => next(error.url + '.js'))`),
    'node_modules/p/package.json': { exports: { extra: './extra.js', default: './usual.js' } },
    'node_modules/p/extra.js': '',
    'node_modules/p/usual.js': '',
    'x.js': '',
  })
  assert.equal(ask('p').key, url('node_modules/p/extra.js'))
  assert.equal(ask('p', { kind: 'require' }).key, url('node_modules/p/extra.js'))
  assert.equal(ask('./x').key, url('x.js'))
})

test('a require of JSON has the attribute that hooks know JSON by', (t) => {
  const spy = hooks(`export const resolve = (specifier, context, next) =>
    (note(context.importAttributes.type), next(specifier))`)
  const { ask, notes } = setUp(t, { 'a.mjs': spy, 'x.json': '1', 'y.js': '' })
  for (const specifier of ['./x', './y']) ask(specifier, { kind: 'require' })
  assert.deepEqual(notes(), ['json', 'undefined'])
})

test('a hook module cannot be given the disk cache', (t) => {
  const { ask } = setUp(t, { 'a.mjs': passing }, { loaders: [{ use: './a.mjs', cache: true }] })
  assert.throws(() => ask('fs'), /cannot have cache: true/)
})

test('a hook module serves import and require on Node', async () => {
  const app = project({
    'hooks.mjs': hooks(`
      export const resolve = (specifier, context, next) => next(specifier === 'alias' ? './b.txt' : specifier)
      export const load = async (url, context, next) => url.endsWith('.txt')
        ? { format: 'commonjs', source: 'module.exports = ' + (await next(url, { format: 'module' })).source }
        : next(url)`),
    'a.txt': '1',
    'b.txt': '2',
    'c.json': '3',
    'old.cjs': "module.exports = [require('alias'), require('./c')]",
    'app.js': "import a from './a.txt'; import old from './old.cjs'; console.log(JSON.stringify([a, ...old]))",
  })
  const env = { LOADLINE_LOADERS: './hooks.mjs', XDG_CACHE_HOME: app.path('cache') }
  const { stdout, stderr } = await node(['--import', distUrl('register.js'), 'app.js'], { cwd: app.root, env })
  assert.deepEqual({ stdout, stderr }, { stdout: '[1,2,3]\n', stderr: '' })
})

test('load runs once for a key, and waits for the body if resolve declared an ES module', (t) => {
  const { ask, notes, url } = setUp(t, {
    'a.mjs': hooks(`
      export const resolve = (specifier, context, next) =>
        specifier === 'v' ? done({ url: 'virtual:v', format: 'module' }) : next(specifier)
      export function load(url) { note(url); return done({ format: 'module', source: 'export {}' }) }`),
    'a.x': '',
  })
  for (const specifier of ['v', './a.x']) assert.equal(ask(specifier, {}, { body: false }).type, 'text/javascript')
  assert.deepEqual(notes(), [url('a.x')])
  for (const referrer of [url('app.js'), url('other.js')]) {
    for (const specifier of ['v', './a.x']) assert.equal(text(ask(specifier, { referrer }).body), 'export {}')
  }
  assert.deepEqual(notes(), [url('a.x'), 'virtual:v'])
})

test('a failure keeps its code, spares a request for the key, and is not kept', (t) => {
  const { ask, write, url } = setUp(t, {
    'a.mjs': hooks(`export async function load(url, context, next) {
      const { source } = await next(url, { format: 'module' })
      if (String(source) === 'bad') throw Object.assign(new Error('no good'), { code: 'E_BAD' })
      return { format: 'commonjs', source: source + '!' }
    }`),
    'a.x': 'bad',
    'b.x': 'bad',
  })
  assert.equal(ask('./b.x', {}, { body: false }).key, url('b.x'))
  assert.throws(() => ask('./a.x'), { code: 'E_BAD', message: 'no good', loader: './a.mjs' })
  write('a.x', 'good')
  const { type, body } = ask('./a.x')
  assert.deepEqual([type, text(body)], ['application/node', 'good!'])
})

test('a body that an earlier loader failed on is loaded again', (t) => {
  const { ask, write } = setUp(t, {
    'a.mjs': loader(`const found = await parent.resolve(request)
      return { ...found, body: async () => String(JSON.parse(await found.body.text())) }`),
    'b.mjs': hooks("export const load = (url) => done({ format: 'json', source: readFileSync(new URL(url)) })"),
    'a.x': '{',
  })
  assert.throws(() => ask('./a.x'), { code: 'ERR_LOADER_FAILED' })
  write('a.x', '1')
  assert.equal(text(ask('./a.x').body), '1')
})

test('a URL from a hook is still confined to the root', (t) => {
  const outside = setUp(t, { 'x.js': '' })
  const { ask } = setUp(t, { 'a.mjs': hooks(`export const resolve = () => done({ url: '${outside.url('x.js')}' })`) })
  assert.throws(() => ask('x'), { code: 'ERR_IMPORT_DENIED' })
})

test("wrong hooks and results are named, with Node's codes", (t) => {
  const wrongField = 'ERR_INVALID_RETURN_PROPERTY_VALUE'
  const cases = [
    ['export const resolve = () => "x"', /resolve must return \{ url \}/, 'ERR_INVALID_RETURN_VALUE'],
    ['export const resolve = () => ({ url: "./x.js" })', /with a URL string/, wrongField],
    ['export const resolve = () => ({ url: "a:b", format: 1 })', /format as a string/, wrongField],
    ['export const resolve = () => ({ url: import.meta.url + "x" })', /a\.mjsx/, 'ENOENT'],
    ['export const load = () => {}', /load must return \{ format, source \}/, 'ERR_INVALID_RETURN_VALUE'],
    ['export const load = () => ({ source: "" })', /load must return \{ format/, 'ERR_UNKNOWN_MODULE_FORMAT'],
    ['export const load = () => ({ format: "module", source: null })', /bytes as source, not null/, wrongField],
  ]
  for (const [source, message, code] of cases) {
    assert.throws(() => setUp(t, { 'a.mjs': source, 'x.js': '' }).ask('./x.js'), { message, code })
  }
  assert.throws(() => setUp(t, { 'a.mjs': 'export const load = 1' }).ask('fs'), /export load is 1/)
})

test('adjacent modules share a realm, and hand each other their contexts and sources as Node does', async (t) => {
  const { exported } = setUp(t, {
    'a.mjs': hooks(`globalThis.first = 'a'
      export const resolve = (specifier, context, next) => next(specifier, { mark: 'marked' })
      export async function load(url, context, next) {
        const loaded = await next(url)
        return url.startsWith('made:') ? { format: 'json', source: loaded.source.toUpperCase() } : loaded
      }`),
    'b.mjs': passing,
    'c.mjs': hooks(`export const resolve = (specifier, { mark }, next) =>
        specifier === 'made' ? done({ url: 'made:' + first + '-' + mark, format: 'module' }) : next(specifier)
      export const load = (url, context, next) =>
        url.startsWith('made:') ? done({ format: 'module', source: JSON.stringify(url) }) : next(url)`),
    'app.js': "export { default } from 'made'",
  })
  assert.equal(await exported(), 'MADE:A-MARKED')
})

test('among adjacent modules, the one that throws, errs, stalls or exits is named', (t) => {
  const faulty = hooks(`export async function resolve(specifier, context, next) {
      if (specifier === 'throws') throw Object.assign(new Error('no good'), { code: 'E_BAD' })
      if (specifier === 'stalls') await new Promise(() => {})
      const found = await next(specifier)
      if (specifier === './exits.js') process.exit(3)
      return specifier === './errs.js' ? { url: 'no URL' } : found
    }
    export const load = (url, context, next) => url.endsWith('empty.js') ? { format: 'module' } : next(url)`)
  const files = { 'a.mjs': passing, 'b.mjs': faulty, 'c.mjs': passing, 'errs.js': '', 'exits.js': '', 'empty.js': '' }
  const { ask } = setUp(t, files)
  const wrongField = 'ERR_INVALID_RETURN_PROPERTY_VALUE'
  const codes = {
    throws: 'E_BAD',
    './errs.js': wrongField,
    './empty.js': wrongField,
    './exits.js': 'ERR_LOADER_CRASHED',
  }
  for (const [specifier, code] of Object.entries(codes))
    assert.throws(() => ask(specifier), { code, loader: './b.mjs' })
  assert.throws(() => ask('./none.js'), { code: 'ERR_MODULE_NOT_FOUND', loader: 'loadline:default' })
  assert.throws(() => ask('stalls', {}, { timeout: 500 }), { code: 'ERR_LOADER_TIMEOUT', loader: './b.mjs' })
})

test('a module catches what the next one threw as it is, and who threw first is named', async (t) => {
  const { ask } = setUp(t, {
    'a.mjs': hooks(`export const resolve = (specifier, context, next) => next(specifier).catch(async (error) => {
      if (specifier === 'caught') return done({ url: 'data:text/javascript,' + [error instanceof RangeError, error.code] })
      await next('./none.js').catch(() => {})
      throw error
    })`),
    'b.mjs': hooks(`export function resolve(specifier, context, next) {
      if (specifier.startsWith('.')) return next(specifier)
      throw new RangeError('no good')
    }`),
  })
  assert.equal(ask('caught').key, 'data:text/javascript,true,')
  assert.throws(() => ask('again'), { message: 'no good', loader: './b.mjs' })
})

test('TypeScript that a hook calls CommonJS, and gives no source for, is still compiled', async (t) => {
  const ways = [
    "export const load = (url, context, next) => url.endsWith('.cts') ? done({ format: 'commonjs' }) : next(url)",
    "export const load = (url, context, next) => next(url, url.endsWith('.cts') ? { format: 'commonjs' } : {})",
    `export const resolve = async (name, context, next) =>
      ({ ...(await next(name)), ...(name.endsWith('.cts') && { format: 'commonjs' }) })`,
  ]
  for (const way of ways) {
    const files = { 'app.js': "export { default } from './b.cts'", 'b.cts': 'const b: number = 1\nexport = b' }
    assert.equal(await setUp(t, { 'a.mjs': hooks(way), ...files }).exported(), 1)
  }
})

test("nextResolve fails with an import's code, and a require still with its own", (t) => {
  const { ask, url } = setUp(t, {
    'a.mjs': hooks(`export const resolve = (specifier, context, next) => next(specifier).catch((error) => {
      if (error.code === 'ERR_MODULE_NOT_FOUND' && specifier === 'optional') return next('./x.js')
      throw error
    })`),
    'x.js': '',
  })
  assert.equal(ask('optional', { kind: 'require' }).key, url('x.js'))
  assert.throws(() => ask('other', { kind: 'require' }), { code: 'MODULE_NOT_FOUND' })
})

test('a source may be shared memory', (t) => {
  const { ask } = setUp(t, {
    'a.mjs': hooks(`export function load(url) {
      const bytes = new Uint8Array(new SharedArrayBuffer(2)).fill(49)
      return done({ format: 'json', source: url.endsWith('view.x') ? bytes : bytes.buffer })
    }`),
    'view.x': '',
    'whole.x': '',
  })
  for (const name of ['./view.x', './whole.x']) assert.equal(text(ask(name).body), '11')
})

test("a hook's format for an import is not a require's, whichever comes first", async () => {
  const app = project({
    'package.json': {},
    'pass.mjs': passing,
    'hooks.mjs': hooks(`
      export const resolve = async (specifier, context, next) =>
        specifier.endsWith('.js') ? { ...(await next(specifier)), format: 'module' } : next(specifier)
      export const load = async (url, context, next) => url.endsWith('.json')
        ? done({ format: 'module', source: 'export const text = ' + JSON.stringify(String(readFileSync(new URL(url)))) })
        : next(url)`),
    'a.json': '1',
    'b.json': '2',
    'c.js': 'globalThis.kinds.push(typeof module)',
    'app.mjs': `import { createRequire } from 'node:module'
      const require = createRequire(import.meta.url)
      globalThis.kinds = []
      await import('./c.js')
      require('./c.js')
      console.log((await import('./a.json')).text, require('./a.json'), require('./b.json'), (await import('./b.json')).text,
        ...kinds, import.meta.resolve('./c.js') === new URL('./c.js', import.meta.url).href)`,
  })
  for (const LOADLINE_LOADERS of ['./hooks.mjs', './pass.mjs,./hooks.mjs,./pass.mjs']) {
    const options = { cwd: app.root, env: { LOADLINE_LOADERS } }
    const { stdout, stderr } = await node(['--import', distUrl('register.js'), 'app.mjs'], options)
    assert.deepEqual({ stdout, stderr }, { stdout: '1 1 2 2 undefined object true\n', stderr: '' })
  }
})

test('a module that is passed on keeps its source map', (t) => {
  const { ask, service, url } = setUp(t, {
    'a.mjs': passing,
    'b.mjs': loader(`const { key } = await parent.resolve(request)
      return js(key, { code: 'x', map: { version: 3, sources: [key], names: [], mappings: 'AAIE' } })`),
    'x.js': '',
  })
  const { key } = ask('./x.js')
  assert.deepEqual(service.originalPosition({ key, line: 1, column: 1 }), { key: url('x.js'), line: 5, column: 3 })
})

test('@mdx-js/node-loader compiles for QuickJS, with original positions', async (t) => {
  const use = join(repository, 'node_modules/@mdx-js/node-loader/index.js')
  const { path, service } = setUp(
    t,
    {
      'node_modules/tiny/package.json': { type: 'module', exports: { './*': './runtime.js' } },
      'node_modules/tiny/runtime.js': `export const Fragment = 'main'
        export const jsx = (tag, { children }) => [tag, children], jsxs = jsx, jsxDEV = jsx`,
      'page.mdx': '# Sum {1 + 2}\n\nexport const where = () => new Error().stack\n',
      'app.js': "import Page, { where } from './page.mdx'; export default Page(); console.log(where())",
    },
    { loaders: [{ use, options: { jsxImportSource: 'tiny' } }] },
  )
  let stack = ''
  const { exports } = await run(path('app.js'), { service, stdout: (chunk) => (stack += chunk) })
  assert.deepEqual(exports.default, ['h1', ['Sum ', 3]])
  assert.match(stack, /page\.mdx:3:/)
})
