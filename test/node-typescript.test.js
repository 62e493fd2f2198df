import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { nodeProject, preload, printed } from './support/node-host.js'
import { loadline, text } from './support/project.js'
import { loader, passThrough, serve } from './support/service.js'

const untyped = { 'package.json': {} }

for (const module of ['CommonJS', 'nodenext']) {
  test(`a package with no type and "module": "${module}" runs as tsc would build it`, async () => {
    const app = nodeProject({
      ...untyped,
      'tsconfig.json': { compilerOptions: { module, experimentalDecorators: true, emitDecoratorMetadata: true } },
      'count.ts': 'export interface Shape {}; export let n = 0; export const add = () => n++, here = __dirname',
      'middle.ts': `import { add, n, Shape } from './count'
        const mark = () => {}
        @mark class A { constructor(shape: Shape) {} }
        add(); export default n`,
      'main.ts': "import n from './middle'; console.log(n, require.main === module)",
      'script.ts': "const { n } = await import('./count')\nconsole.log(n)",
    })
    assert.equal(await printed(app.preload(['main.ts'])), '1 true')
    assert.equal(await printed(app.preload(['script.ts'])), '0')
  })
}

test('a .ts file keeps its default export and strict mode when it runs as CommonJS, on both engines', async () => {
  const source = 'export default function (this: unknown) { return this === undefined }; export const here = __dirname'
  const app = nodeProject({
    ...untyped,
    'a.ts': source,
    'b.cts': source,
    'main.ts': "import a from './a'; import b from './b.cjs'; console.log(a(), typeof b.default)",
  })
  assert.equal(await printed(app.preload(['main.ts'])), 'true function')
  assert.equal(await printed(loadline(['run', 'main.ts'], { cwd: app.root })), 'true function')
})

for (const [file, source] of [
  ['seven.ts', 'export default 7 as number'],
  ['seven.cts', 'export = 7 as number'],
]) {
  test(`${file} as a module, as text and as bytes are three things, whichever is imported first`, async () => {
    const forms = { module: '', text: " with { type: 'text' }", bytes: " with { type: 'bytes' }" }
    const importers = Object.entries(forms).flatMap(([form, attributes]) =>
      [1, 2].map((copy) => [`${form}${copy}.js`, `export { default } from './${file}'${attributes}`]),
    )
    const app = nodeProject({
      [file]: source,
      ...Object.fromEntries(importers),
      // Node resolves the imports of a module with a query.
      'main.js': `const [query, ...names] = process.argv.slice(2)
        const modules = await Promise.all(names.map((name) => import('./' + name + '.js' + query)))
        console.log(JSON.stringify(modules.map(({ default: value }) => (value.buffer ? [value.length] : value))))`,
    })
    const values = { module: 7, text: source, bytes: [source.length] }
    for (const query of ['', '?query']) {
      for (const names of ['module1 text1 bytes1 module2 text2', 'bytes1 module1 text1 bytes2 module2']) {
        const expected = names.split(' ').map((name) => values[name.slice(0, -1)])
        assert.deepEqual(JSON.parse(await printed(app.preload(['main.js', query, ...names.split(' ')]))), expected)
      }
    }
  })
}

test('TypeScript imports JSON with no attribute, and JavaScript still needs one', async () => {
  const app = nodeProject({
    'data.json': '\ufeff{"version":1,"default":2,"a\\"b":3,"\\ud800":4}',
    'bad.json': '{',
    'main.ts': `import data, { version } from './data.json'
      console.log(data.default, version, await import('./bad.json').catch((error) => /bad.json: /.test(error.message)))`,
    'main.js': "import './data.json'",
  })
  assert.equal(await printed(app.preload(['main.ts'])), '2 1 true')
  assert.match((await app.preload(['main.js'])).stderr, /needs an import attribute/)
})

test('a module that is required again is fresh, with its side files, from loaders that keep running', async () => {
  const joining = loader(
    `const found = await parent.resolve(request)
    if (!found.key.endsWith('.txt')) return found
    const files = [new URL('./side', import.meta.url)]
    const code = async () => 'module.exports = ' + JSON.stringify(++runs + (await found.body.text()) + readFileSync(files[0]))
    return { key: found.key, type: 'application/node', body: async () => ({ code: await code(), files }) }`,
    "import { readFileSync } from 'node:fs'; let runs = 0",
  )
  const main = `for (const [name, content] of [['a.txt', 'a'], ['a.txt', 'b'], ['side', 'y']]) {
      require('fs').writeFileSync(name, content)
      console.log(require('./a.txt'))
      delete require.cache[require.resolve('./a.txt')]
    }`
  const app = nodeProject({ 'join.mjs': joining, side: 'x', 'main.cjs': main }, ['./join.mjs'])
  assert.equal(await printed(app.preload(['main.cjs'])), '1ax\n2bx\n3by')
})

test('invalidating a tsconfig drops what was compiled and resolved by it', (t) => {
  const settings = (name) => ({ compilerOptions: { jsxFactory: name, paths: { lib: [`./${name}.ts`] } } })
  const { service, path, url, write } = serve(t, {
    'tsconfig.json': { extends: './base.json' },
    'base.json': settings('one'),
    'one.ts': '',
    'two.ts': '',
    'main.tsx': 'export default <a />',
  })
  const load = () => [
    /(\w+)\("a"/.exec(text(service.resolveSync({ specifier: './main.tsx' }).body))[1],
    service.resolveSync({ specifier: 'lib', referrer: url('main.tsx') }).key,
  ]
  assert.deepEqual(load(), ['one', url('one.ts')])
  write('base.json', settings('two'))
  assert.ok(service.invalidate(path('base.json')).includes(url('main.tsx')))
  assert.deepEqual(load(), ['two', url('two.ts')])
})

function linkedProject(loaders) {
  const app = nodeProject(
    {
      'pass.mjs': passThrough,
      'tsconfig.json': { compilerOptions: { paths: { shadowed: ['./shim.js'] } } },
      'shim.js': "export default 'shim'",
      'node_modules/shadowed/index.js': "module.exports = 'installed'",
      'lib/index.js': 'module.exports = __filename',
      'lib/package.json': {},
      'by-js.js': "export { default } from 'lib'",
      'by-require.cts': "export = require('lib')",
      'main.ts': `import a from 'lib'; import b from './by-js.js'; import c from './by-require.cjs'; import d from 'shadowed'
        console.log([a, b, c, d].join())`,
      'hook.js': `export const resolve = (specifier, context, next) =>
        specifier === 'lib' && !context.parentURL.endsWith('.cts') ? { url: 'data:text/javascript,export default 1', shortCircuit: true } : next(specifier, context)`,
      'hooking.js': "import { register } from 'node:module'; register('./hook.js', import.meta.url)",
    },
    loaders,
  )
  symlinkSync(app.path('lib'), app.path('node_modules/lib'), 'junction')
  return app
}

test('--preserve-symlinks holds for TypeScript importers, so a linked package has one instance', async () => {
  const app = linkedProject()
  const expected = `${`${app.path('node_modules/lib/index.js')},`.repeat(3)}shim`
  assert.equal(await printed(app.preload(['--preserve-symlinks', 'main.ts'])), expected)
  assert.equal(await printed(app.preload(['main.ts'], { NODE_PRESERVE_SYMLINKS: '1' })), expected)
})

test('--preserve-symlinks gets a warning when there are loaders', async () => {
  const { stderr } = await linkedProject(['./pass.mjs']).preload(['--preserve-symlinks', 'main.ts'])
  assert.match(stderr, /--preserve-symlinks has no effect/)
})

test("another preload's hooks see the imports of TypeScript files, before or after ours", async () => {
  const app = linkedProject()
  const other = ['--import', './hooking.js']
  for (const flags of [
    [...other, ...preload],
    [...preload, ...other],
  ]) {
    assert.equal(await printed(app.plain([...flags, 'main.ts'])), `1,1,${app.path('lib/index.js')},shim`)
  }
})

test('the command ends with 13 if the entry point awaits for ever, unless the program exits', async () => {
  const app = nodeProject({ 'stuck.ts': 'await new Promise(() => {})', 'exits.ts': 'await 0; process.exit()' })
  assert.equal((await app.command(['stuck.ts'])).status, 13)
  assert.equal((await app.command(['exits.ts'])).status, 0)
})

for (const extension of ['mts', 'cts']) {
  test(`a coverage report has the original lines of a .${extension} file`, async () => {
    const app = nodeProject({
      [`lib.${extension}`]: `${'interface A {}\n'.repeat(20)}export function used() {}\nexport function unused() {\n  return 2\n}\n`,
      'a.test.ts': `import test from 'node:test'; import { used } from './lib.${extension}'; test('a', () => used())`,
    })
    const flags = ['--enable-source-maps', '--test', '--experimental-test-coverage']
    // Node 20 names only the last line of the unused function in CommonJS.
    assert.match(await printed(app.preload([...flags, 'a.test.ts'])), /lib\.[cm]ts .* (2[23]-)?24\s*$/m)
  })
}
