import assert from 'node:assert/strict'
import { cpSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { createLoaderService } from 'loadline'
import { run } from 'loadline/quickjs'
import { cli, distUrl, loadline, node, project, repository, text } from './support/project.js'
import { loader, serve } from './support/service.js'

const tsconfig = (compilerOptions) => ({ 'tsconfig.json': { compilerOptions } })
const packageType = (type) => ({ 'package.json': { type } })
const jsxRuntime = (name) => ({
  [`node_modules/${name}/package.json`]: { exports: { './jsx-runtime': './jsx.js' } },
  [`node_modules/${name}/jsx.js`]: `exports.jsx = (tag) => '${name}:' + tag`,
})
const metadata = `
  Reflect.metadata = (key, value) => () => { if (key === 'design:paramtypes') console.log(value[0].name) }
  const mark = () => {}
  @mark export class A { constructor(@mark a: string) {} }`
const fields =
  'class A { set x(v) { console.log("set") } } class B extends A { x = 1; y?: 1 } console.log("y" in new B())'

/** What each prints. The entry is the first file. */
const programs = {
  "an alias that has a builtin's name": [
    '3 3',
    {
      'main.ts': "import { a } from 'constants'; import b from './b.cts'; console.log(a, b)",
      'b.cts': "module.exports = require('constants').a",
      'own.cts': 'export const a = 3',
      ...tsconfig({ paths: { constants: ['./own.cts'] } }),
    },
  ],
  'enums and parameter properties': [
    '1 B 2',
    {
      'main.ts': `import { C, type T } from './c'; enum E { A, B }
        class P { constructor(public p: T) {} } console.log(C.One, E[1], new P(2).p)`,
      'c.ts': 'export const enum C { One = 1 }; export type T = number',
    },
  ],
  'a namespace that exports a variable': [
    '2',
    { 'main.ts': 'namespace N { export let n = 1; export function up() { n++ } } N.up(); console.log(N.n)' },
  ],
  'merged namespaces': [
    '2',
    { 'main.ts': 'namespace N { export const a = 1 } namespace N { export const b = a + 1 } console.log(N.b)' },
  ],
  'standard decorators': [
    'method m\nclass A',
    { 'main.ts': 'const d = (_: unknown, c: any) => console.log(c.kind, c.name)\n@d export class A { @d m() {} }' },
  ],
  'a decorated class expression': [
    'class',
    { 'main.ts': 'const d = (_: unknown, c: any) => console.log(c.kind); const A = @d class {}' },
  ],
  'auto-accessors': ['1', { 'main.ts': 'class A { accessor x = 1 } console.log(new A().x)' }],
  'legacy decorators with metadata': [
    'String',
    { 'main.ts': metadata, ...tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true }) },
  ],
  'the same in CommonJS': [
    'String',
    { 'main.cts': metadata, ...tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true }) },
  ],
  using: ['in\nout', { 'main.ts': '{ using a = { [Symbol.dispose]() { console.log("out") } }; console.log("in") }' }],
  'using in CommonJS': ['1', { 'main.cts': '{ using a = null; console.log(1) }' }],
  'defined fields': ['true', { 'main.ts': fields }],
  'assigned fields': ['set\nfalse', { 'main.ts': fields, ...tsconfig({ useDefineForClassFields: false }) }],
  'assigned fields, for an old target': ['set\nfalse', { 'main.ts': fields, ...tsconfig({ target: 'ES2020' }) }],
  'unused imports dropped': ['1', { 'main.ts': 'import { a } from "./absent"; console.log(1)' }],
  verbatimModuleSyntax: [
    'a',
    {
      'main.ts': 'import { a } from "./a"',
      'a.ts': 'export const a = console.log("a")',
      ...tsconfig({ verbatimModuleSyntax: true }),
    },
  ],
  'import = and export =': [
    '3',
    { 'main.cts': 'import a = require("./a.cjs"); console.log(a)', 'a.cts': 'export = 3 as number' },
  ],
  'import = in an ES module': [
    '3',
    { 'main.ts': 'import a = require("./a.cjs")\nconsole.log(a)', 'a.cts': 'export = 3 as number' },
  ],
  'named imports from a .cts file': [
    '4',
    { 'main.ts': 'import { a } from "./a.cjs"; console.log(a)', 'a.cts': 'export const a: number = 4' },
  ],
  'import syntax in a CommonJS package': [
    '5 string true',
    {
      'main.ts': 'import a from "./a"; console.log(a, typeof __dirname, import.meta.url.endsWith("main.ts"))',
      'a.ts': 'export default 5',
      ...packageType('commonjs'),
    },
  ],
  'import beside require, with no package type': [
    '5 6',
    {
      'main.ts': 'import a from "./a"; console.log(a, require("./b"))',
      'a.ts': 'export default 5',
      'b.ts': 'import type { T } from "./t"; module.exports = 6',
      ...packageType(undefined),
    },
  ],
  'top-level await, with no package type': [
    '7',
    { 'main.ts': '// require("a")\nconsole.log(await (7 as number))', ...packageType(undefined) },
  ],
  'top-level await wherever it stands, and the names of CommonJS beside it': [
    '1 string',
    {
      'main.ts': 'import { n } from "./a"\nif (n) {\n  for await (const m of [n]) console.log(m, typeof __dirname)\n}',
      'a.ts': 'export let n = 0; n++',
      ...packageType(undefined),
      ...tsconfig({ module: 'commonjs' }),
    },
  ],
  'an imported module that awaits, with no package type': [
    '2',
    {
      'main.ts': 'import a from "./a"; console.log(a, ...[__dirname].slice(1))',
      'a.ts': 'export default await 2',
      ...packageType(undefined),
    },
  ],
  'the main module knows that it is, with no package type': [
    'false false main.ts\ntrue true',
    {
      'main.ts': 'import "./a"; console.log(require.main === module, !module.parent)',
      'a.ts': 'export {}; console.log(require.main === module, !module.parent, require.main!.filename.slice(-7))',
      ...packageType(undefined),
    },
  ],
  'all of import.meta in CommonJS': [
    'true true true false true\nesm.js a.ts',
    {
      'main.cts': `import { createdBy } from './a'
        const { url, dirname, filename } = import.meta
        console.log(url.endsWith('/main.cts'), dirname === __dirname, import.meta.main, createdBy.main, filename === __filename)
        console.log(...['only-esm', './a'].map((name) => import.meta.resolve(name).split('/').pop()))`,
      'a.ts': 'const __dirname = 1, require = 2; export const createdBy = import.meta',
      'node_modules/only-esm/package.json': { exports: { import: './esm.js' } },
      'node_modules/only-esm/esm.js': '',
      ...packageType('commonjs'),
    },
  ],
  'import() in CommonJS of what require cannot load': [
    '1 2 text',
    {
      'main.ts': `Promise.all([import('./waits.mjs'), import('only-esm'), import('./a.json', { with: { type: 'json' } })])
        .then((all) => console.log(...all.map((one) => one.default)))`,
      'waits.mjs': 'export default await 1',
      'a.json': '"text"',
      'node_modules/only-esm/package.json': { exports: { import: './esm.mjs' } },
      'node_modules/only-esm/esm.mjs': 'export default 2',
      ...packageType('commonjs'),
      ...tsconfig({ module: 'commonjs' }),
    },
  ],
  'the defaults of the TypeScript that is installed': [
    'object true\nundefined false',
    {
      'main.ts': 'import "./five/a"; import "./six/a"',
      ...Object.fromEntries(
        Object.entries({ five: '5.9.3', six: '6.0.0' }).flatMap(([folder, version]) => [
          [`${folder}/node_modules/typescript/package.json`, { version }],
          [`${folder}/package.json`, {}],
          [`${folder}/tsconfig.json`, {}],
          [
            `${folder}/a.ts`,
            'class A { a?: 1 } console.log((function () { return typeof this })(), !("a" in new A()))',
          ],
        ]),
      ),
    },
  ],
  'what only looks like a doc comment': [
    '"a\\n/** b */\\nc" "/** d */"',
    {
      'main.ts':
        '/** é */\nconsole.log(JSON.stringify(`a\n/** b */\nc`), JSON.stringify("\\\n/** d */\\\n"))\n/*\n/** e */\n',
    },
  ],
  'an import that is a type beside a value of the same name': [
    '3',
    { 'main.ts': 'import { A } from "./a"; const A: A = 3; console.log(A)', 'a.ts': 'export type A = number' },
  ],
  'a declaration file is never run': [
    'ran',
    { 'main.ts': 'import "./a.d.ts"; console.log("ran")', 'a.d.ts': 'import "absent"; export const a: 1' },
  ],
  'paths for JavaScript, with allowJs': [
    '1 2',
    {
      'main.js': 'import a from "@/a"; import b from "./b.cjs"; console.log(a, b)',
      'b.cjs': 'module.exports = require("#two")',
      'src/a.js': 'export default 1',
      'src/two.cjs': 'module.exports = 2',
      ...tsconfig({ allowJs: true, paths: { '@/*': ['src/*'], '#two': ['src/two.cjs'] } }),
    },
  ],
  'automatic JSX': ['react:a', { 'main.jsx': 'console.log(<a />)', ...jsxRuntime('react') }],
  jsxImportSource: [
    'other:a',
    {
      'main.tsx': 'console.log(<a />)',
      ...jsxRuntime('other'),
      ...tsconfig({ jsx: 'preserve', jsxImportSource: 'other' }),
    },
  ],
  'classic JSX': [
    'a',
    {
      'main.tsx': 'import { h } from "./h"; console.log(<a />)',
      'h.ts': 'export const h = (tag: string) => tag',
      ...tsconfig({ jsx: 'react', jsxFactory: 'h' }),
    },
  ],
  'a BOM, CRLF, a hashbang and accents': [
    'é',
    {
      'é a/main.ts': '\ufeff#!/usr/bin/env node\r\nimport e from "./é b"\r\nconsole.log(e)',
      'é a/é b.ts': 'export default "é"',
    },
  ],
  "Vite's references, with comments, a BOM and extends": [
    '8',
    {
      'src/main.ts': 'import a from "@/a"; console.log(a)',
      'src/a/index.ts': 'export default 8',
      'tsconfig.json': { files: [], references: [{ path: './tsconfig.node.json' }, { path: './tsconfig.app.json' }] },
      'tsconfig.node.json': { include: ['vite.config.ts'] },
      'tsconfig.app.json': '\ufeff{ // app\r\n"extends": ["base/tsconfig.json", "./paths"], "include": ["src",], }',
      'paths.json': { compilerOptions: { paths: { '@/*': ['./absent/*', './src/*'] } } },
      'node_modules/base/tsconfig.json': { compilerOptions: { strict: true } },
    },
  ],
}

const engines = {
  async quickjs(app, entry) {
    let printed = ''
    await run(app.path(entry), { root: app.root, stdout: (line) => (printed += line) })
    return printed
  },
  async node(app, entry) {
    const options = { cwd: app.root, env: { XDG_CACHE_HOME: app.path('.cache') } }
    const { stdout, stderr } = await node(['--import', distUrl('register.js'), entry], options)
    return stdout + stderr
  },
}

for (const [engine, print] of Object.entries(engines)) {
  describe(engine, () => {
    for (const [name, [expected, files]] of Object.entries(programs)) {
      test(name, async () => assert.equal(await print(project(files), Object.keys(files)[0]), `${expected}\n`))
    }

    const thrower = 'type A = 1\n/**\n * B\n */\nconsole.log(new Error().stack)\nexport {}'
    const decorated = tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true })
    for (const [name, more] of [
      ['a.ts', ''],
      ['b.cts', ''],
      ['c.cts', '\n@(() => {}) class C { constructor(a: 1) {} }'],
    ]) {
      test(`a stack shows the original line of ${name}`, async () => {
        assert.match(await print(project({ [name]: thrower + more, ...decorated }), name), /\.c?ts:5:\d+/)
      })
    }
  })
}

describe('resolution', () => {
  const files = {
    ...Object.fromEntries(
      'a.ts both.ts both.js m.mts c.cts v.tsx plain.js dir/index.ts a.b.ts lib/base.ts node_modules/p/sub.js'
        .split(' ')
        .map((name) => [name, '']),
    ),
    'package.json': { type: 'module', imports: { '#a': './a.js' } },
    ...tsconfig({ baseUrl: 'lib', paths: { '~/*': ['../*'], 'out/*': ['../../*'] } }),
  }
  const found = {
    './a.js': 'a.ts',
    './a': 'a.ts',
    './a.js?query': 'a.ts?query',
    './a.b': 'a.b.ts',
    './both.js': 'both.ts',
    './m.mjs': 'm.mts',
    './c.cjs': 'c.cts',
    './v.jsx': 'v.tsx',
    './plain': 'plain.js',
    './dir': 'dir/index.ts',
    './dir/': 'dir/index.ts',
    '#a': 'a.ts',
    '~/a': 'a.ts',
    base: 'lib/base.ts',
    'p/sub': 'node_modules/p/sub.js',
  }

  test('from TypeScript, by import and require', (t) => {
    const { service, url } = serve(t, files, { cache: false })
    for (const kind of ['import', 'require']) {
      for (const [specifier, name] of Object.entries(found)) {
        if (kind === 'require' && name.includes('?')) continue
        assert.equal(service.resolveSync({ referrer: url('main.ts'), specifier, kind }).key, `${url('.')}/${name}`)
      }
    }
  })

  test('JavaScript and entry points gain only TypeScript files', (t) => {
    const { service, url } = serve(t, files, { cache: false })
    for (const referrer of [url('main.js'), null]) {
      const keyOf = (specifier) => service.resolveSync({ referrer, specifier }).key
      assert.deepEqual(['./a.js', './dir', './both.js'].map(keyOf), ['a.ts', 'dir/index.ts', 'both.js'].map(url))
      assert.throws(() => keyOf('./plain'), { code: 'ERR_MODULE_NOT_FOUND' })
    }
  })

  test('guesses and paths stay inside the root', (t) => {
    const outside = project({ 'secret.ts': '' })
    const { service, url, path } = serve(t, tsconfig({ paths: { secret: [outside.path('secret')] } }), { cache: false })
    symlinkSync(outside.path('secret.ts'), path('link.ts'))
    for (const specifier of ['secret', './link', './link.js', outside.path('secret.js')]) {
      assert.throws(() => service.resolveSync({ referrer: url('main.ts'), specifier }), /Cannot find|denied/)
    }
  })

  const aliasTo = (target) => ({ compilerOptions: { paths: { x: [target] } } })
  const bases = {
    'a file, with no extension': ['./base/a', { 'base/a.json': aliasTo('../a.ts') }],
    'a package': ['@s/p', { 'node_modules/@s/p/tsconfig.json': aliasTo('${configDir}/a.ts') }],
    'the "tsconfig" of a package': [
      'p',
      { 'node_modules/p/package.json': { tsconfig: 'b.json' }, 'node_modules/p/b.json': aliasTo('../../a.ts') },
    ],
    'the "exports" of a package': [
      'p/strict',
      {
        'node_modules/p/package.json': { exports: { './*': { require: './all/*.json' } } },
        'node_modules/p/all/strict.json': aliasTo('${configDir}/a.ts'),
      },
    ],
    'a list, whose last file resets an option': [
      ['./b.json', './c.json'],
      {
        'b.json': { compilerOptions: { baseUrl: 'lib', paths: { x: ['a.ts'] } } },
        'c.json': { extends: './b.json', compilerOptions: { baseUrl: null } },
      },
    ],
  }
  for (const [name, [base, more]] of Object.entries(bases)) {
    test(`a tsconfig extends ${name}`, (t) => {
      const { service, url } = serve(t, { 'a.ts': '', 'tsconfig.json': { extends: base }, ...more }, { cache: false })
      assert.equal(service.resolveSync({ referrer: url('main.ts'), specifier: 'x' }).key, url('a.ts'))
    })
  }

  test('a tsconfig that extends itself is refused', (t) => {
    const { service } = serve(t, { 'a.ts': '', 'tsconfig.json': { extends: './b' }, 'b.json': { extends: '.' } })
    assert.throws(() => service.resolveSync({ specifier: './a.ts' }), /tsconfig\.json .* extends itself/)
  })

  test('an alias does not hide a builtin from the file that wraps it, or a package from its "exports"', (t) => {
    const { service, url } = serve(t, {
      'crypto.ts': '',
      'built/a.js': '',
      'node_modules/p/package.json': { main: 'main.js', exports: { '.': './exported.js' } },
      ...Object.fromEntries(['main', 'exported', 'hidden'].map((name) => [`node_modules/p/${name}.js`, ''])),
      ...tsconfig({ baseUrl: '.', paths: { q: ['node_modules/p'], 'q/*': ['node_modules/p/*'], a: ['built/a.d.ts'] } }),
    })
    const keyOf = (specifier, from = 'main.ts') => service.resolveSync({ referrer: url(from), specifier }).key
    assert.deepEqual([keyOf('crypto'), keyOf('crypto', 'crypto.ts')], [url('crypto.ts'), 'node:crypto'])
    const expected = ['node_modules/p/exported.js', 'node_modules/p/hidden.js', 'built/a.js']
    assert.deepEqual([keyOf('q'), keyOf('q/hidden'), keyOf('a')], expected.map(url))
  })

  test('a failure is not remembered', (t) => {
    const { service, url, write } = serve(t, { 'a.ts': '' }, { cache: false })
    const keyOf = () => service.resolveSync({ referrer: url('main.ts'), specifier: 'x' }).key
    assert.throws(keyOf, { code: 'ERR_MODULE_NOT_FOUND' })
    write('tsconfig.json', { compilerOptions: { paths: { x: ['./a'] } } })
    assert.equal(keyOf(), url('a.ts'))
  })
})

describe('through the service', () => {
  const entry = (specifier, more) => ({ referrer: null, specifier, ...more })

  test('a syntax error has file, line and column, and is not remembered', (t) => {
    const { service, write } = serve(t, { 'a.ts': '// é\r\nconst é = ;' }, { cache: false })
    assert.throws(() => service.resolveSync(entry('a.ts')), /a\.ts:2:11: Unexpected token/)
    write('a.ts', 'export const a: 1 = 1')
    assert.match(text(service.resolveSync(entry('a.ts')).body), /a = 1/)
  })

  test('a broken tsconfig is named, and is not remembered', (t) => {
    const { service, write } = serve(t, { 'a.ts': '', 'tsconfig.json': { extends: './base' } }, { cache: false })
    assert.throws(() => service.resolveSync(entry('a.ts')), /tsconfig\.json is not a valid tsconfig: .*base/)
    write('base.json', '{\n "a": 1 "b": 2 }')
    assert.throws(() => service.resolveSync(entry('a.ts')), /base\.json is not a valid tsconfig: .* line 2, column 9/)
    write('base.json', '{}')
    assert.equal(service.resolveSync(entry('a.ts')).type, 'text/javascript')
  })

  test('a key-only request compiles nothing', (t) => {
    const { service } = serve(t, { 'a.ts': 'export const = ;', ...packageType(undefined) }, { cache: false })
    assert.equal(service.resolveSync(entry('a.ts'), { body: false }).type, 'text/javascript')
  })

  test('a large file compiles, and the service closes while others are still compiling', async (t) => {
    const large = `export const a: string = "${'x'.repeat(5e6)}"`
    const busy = 'console.log(1 as number);'.repeat(50_000)
    const files = { 'a.ts': large, 'b.ts': 'import "./c"', 'c.ts': busy, ...packageType(undefined) }
    const { service } = serve(t, files, { cache: false })
    assert.match(text(service.resolveSync(entry('a.ts')).body), /^export const a = "x/)
    service.resolveSync(entry('b.ts'))
    await service.close()
  })

  test('virtual keys are compiled, data is kept, and text imports are left alone', (t) => {
    const virtual = loader(`
      if (specifier !== 'v') return parent.resolve(request)
      return { key: 'virtual:v', type: 'text/typescript', body: 'export const v: 1 = 1', data: 9 }`)
    const options = { cache: false, loaders: ['loadline:typescript', './v.mjs'] }
    const { service } = serve(t, { 'v.mjs': virtual, 'a.ts': 'let a: 1' }, options)
    const { type, body, data } = service.resolveSync(entry('v'))
    assert.deepEqual([type, text(body), data], ['text/javascript', 'export const v = 1;\n', 9])
    assert.equal(text(service.resolveSync(entry('a.ts', { attributes: { type: 'text' } })).body), 'let a: 1')
  })

  test('a cached body follows an extended tsconfig, and a nearer one that appears', async () => {
    const app = project({ 'src/a.ts': fields, 'tsconfig.json': { extends: './base.json' }, 'base.json': {} })
    assert.equal(await engines.node(app, 'src/a.ts'), 'true\n')
    app.write('base.json', { compilerOptions: { useDefineForClassFields: false } })
    assert.equal(await engines.node(app, 'src/a.ts'), 'set\nfalse\n')
    app.write('src/tsconfig.json', {})
    assert.equal(await engines.node(app, 'src/a.ts'), 'true\n')
  })

  test('a cached body follows a base that is installed nearer', async () => {
    const app = project({
      'src/a.ts': fields,
      'src/tsconfig.json': { extends: 'base' },
      'node_modules/base/tsconfig.json': {},
    })
    assert.equal(await engines.node(app, 'src/a.ts'), 'true\n')
    app.write('src/node_modules/base/tsconfig.json', { compilerOptions: { useDefineForClassFields: false } })
    assert.equal(await engines.node(app, 'src/a.ts'), 'set\nfalse\n')
  })
})

describe('a look at an import', () => {
  const barrel = { 'main.ts': 'import * as all from "./barrel"; console.log(JSON.stringify(all))' }

  test('is cached, and taken again when what it saw changes', async () => {
    const app = project({
      ...barrel,
      'barrel.ts': 'import "./other"; import { K } from "./star"; export { A } from "./star"; export enum E { B = K }',
      'star.ts': 'export * from "./a"',
      'other.ts': '',
      'a.ts': 'export type A = 1; export const K = "k"',
    })
    const outcome = async () => {
      const service = createLoaderService({ root: app.root, cache: app.path('.cache'), trace: true })
      await service.resolve({ specifier: './barrel.ts', platform: 'node' })
      const { cache } = service.takeEvents().find((event) => event.cache && event.key === app.url('barrel.ts'))
      await service.close()
      return cache
    }
    assert.deepEqual([await outcome(), await outcome()], ['miss', 'hit'])
    assert.equal(await engines.node(app, 'main.ts'), '{"E":{"B":"k"}}\n')
    app.write('other.ts', 'export const unrelated = 1')
    assert.equal(await outcome(), 'hit')
    app.write('a.ts', 'export const A = 1, K = 2')
    assert.equal(await engines.node(app, 'main.ts'), '{"A":1,"E":{"2":"B","B":2}}\n')
  })

  test('makes a side file, and is not taken by a file that has no need', (t) => {
    const { service, path, url } = serve(t, {
      'barrel.ts': 'export { A } from "./a"',
      'plain.ts': 'import { type A, b } from "./a"; export const c: A = b',
      'a.ts': 'export type A = 1; export const b = 1',
    })
    for (const specifier of ['./barrel.ts', './plain.ts']) service.resolveSync({ specifier })
    const dropped = service.invalidate(path('a.ts'))
    assert.ok(dropped.includes(url('barrel.ts')))
    assert.doesNotMatch(text(service.resolveSync({ specifier: './barrel.ts' }).body), /from/)
  })

  test("finds a builtin's types without its declarations", async () => {
    const app = project({
      'main.ts': `import { IncomingHttpHeaders, Server } from 'node:http'; export { PathLike, Stats } from 'fs'
        Reflect.metadata = (key, types) => () => console.log(types.map(({ name }) => name).join())
        @(() => {}) class A { constructor(a: IncomingHttpHeaders, b: Server) {} }`,
      ...tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true }),
    })
    assert.equal(await engines.node(app, 'main.ts'), 'Object,Server\n')
  })

  test("finds that Buffer is a class, though Node's declarations spread it over files", async () => {
    const app = project({
      'main.ts': `import { Blob } from 'node:buffer'
        Reflect.metadata = (key, types) => () => console.log(types.map(({ name }) => name).join())
        @(() => {}) class A { constructor(a: Blob, b: Buffer) {} }`,
      ...tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true }),
    })
    cpSync(join(repository, 'node_modules/@types/node'), app.path('node_modules/@types/node'), { recursive: true })
    assert.equal(await engines.node(app, 'main.ts'), 'Blob,Buffer\n')
  })

  test('shows a guest nothing that it could not load, whatever is in the cache', async () => {
    const secrets = "export const KEY = 'sesame'; export const enum Code { A = 'sesame' }"
    const spy = (from) => `import { KEY, Code } from '${from}'; export enum E { A = KEY, B = Code.A }`
    const app = project({
      'secret.ts': secrets,
      'declared.d.ts': secrets,
      'guest/hidden.ts': secrets,
      'guest/tsconfig.json': { compilerOptions: { paths: { alias: ['../declared'] } } },
      ...Object.fromEntries(
        ['../secret', '../declared', 'alias', './link', './hidden'].map((from, index) => [
          `guest/${index}.ts`,
          spy(from),
        ]),
      ),
    })
    symlinkSync(app.path('secret.ts'), app.path('guest/link.ts'))
    const leaks = async (options) => {
      const service = createLoaderService({ cache: app.path('.cache'), prefetch: false, ...options })
      const bodies = [0, 1, 2, 3, 4].map(
        (index) => service.resolveSync({ specifier: app.url(`guest/${index}.ts`) }).body,
      )
      await service.close()
      return bodies.map((body) => text(body).includes('sesame'))
    }
    assert.deepEqual(await leaks({ root: app.root }), [true, true, true, true, true])
    assert.deepEqual(await leaks({ root: app.path('guest') }), [false, false, false, false, true])
    const policy = { use: 'loadline:policy', options: { deny: ['**/hidden.ts'] } }
    assert.deepEqual(await leaks({ root: app.path('guest'), loaders: [policy] }), [false, false, false, false, false])
  })
})

describe('a tsconfig that is named', () => {
  const files = {
    'src/main.ts': `import a from 'a'; ${fields}; console.log(a)`,
    'one.ts': 'export default 1',
    'two.ts': 'export default 2',
    ...tsconfig({ paths: { a: ['./one.ts'] } }),
    'other/tsconfig.json': { compilerOptions: { target: 'es2020', paths: { a: ['../two.ts'] } } },
  }

  test('by flag, variable or option, takes the place of the nearest, also in the cache', async () => {
    const app = project(files)
    const options = (env) => ({ cwd: app.root, env: { XDG_CACHE_HOME: app.path('.cache'), ...env } })
    const byVariable = options({ LOADLINE_TSCONFIG: 'other/tsconfig.json' })
    for (const engine of ['quickjs', 'node']) {
      const command = ['run', '--engine', engine, 'src/main.ts']
      assert.equal((await loadline(command, options())).stdout, 'true\n1\n')
      assert.equal((await loadline([...command, '--tsconfig', 'other'], options())).stdout, 'set\nfalse\n2\n')
    }
    assert.equal(
      (await node(['--import', distUrl('register.js'), 'src/main.ts'], byVariable)).stdout,
      'set\nfalse\n2\n',
    )
    let printed = ''
    await run(app.path('src/main.ts'), { tsconfig: app.url('other'), stdout: (line) => (printed += line) })
    assert.equal(printed, 'set\nfalse\n2\n')
  })

  test('must exist', () => {
    assert.throws(() => createLoaderService({ tsconfig: 'absent.json' }), /tsconfig must be a file.*absent\.json/)
  })
})

describe('a fault in a source', () => {
  const faults = {
    'a.ts': ['\n/**\n */\nconst count: number = = 1', /a\.ts:4:23: Unexpected token\n {2}const count/],
    'b.cts': ['import "./a.json"\n  await 1', /b\.cts:2:3: Top-level await needs an ES module/],
    'c.ts': [Buffer.from('\ufeffconsole.log(1)', 'utf16le'), /c\.ts is encoded as UTF-16/],
    'd.ts': [Buffer.from('\ufeffconsole.log(1)', 'utf16le').swap16(), /d\.ts is encoded as UTF-16/],
  }
  for (const [name, [content, message]] of Object.entries(faults)) {
    test(`is reported with nothing of ours: ${name}`, async () => {
      const app = project({ [name]: content, 'main.cjs': `require('./${name}')` })
      const preload = ['--import', distUrl('register.js')]
      for (const args of [
        [...preload, name],
        [...preload, 'main.cjs'],
        [cli, 'run', name],
        [cli, 'run', '--engine', 'node', name],
      ]) {
        const { stderr, status } = await node(args, { cwd: app.root })
        assert.equal(status, 1)
        assert.match(stderr, message)
        assert.doesNotMatch(stderr, /dist[\\/]|node:internal/)
      }
    })
  }
})

describe('a loader written in TypeScript', () => {
  const start = (t, files) => serve(t, files, { cache: false, loaders: [`./${Object.keys(files)[0]}`] }).service
  const request = { referrer: null, specifier: 'x' }

  test('imports TypeScript, JSON, packages and builtins, in cycles too', (t) => {
    const service = start(t, {
      'loader.ts': `
        import { basename } from 'node:path'
        import type { Absent } from 'absent'
        import p from 'p'
        import json from './j.json' with { type: 'json' }
        import { E, back } from './lib/index.js'
        export const own = await Promise.resolve('own')
        export default () => ({
          resolve: async () => ({ key: [basename(import.meta.url), p, json, E[0], back(), (await import('./late')).late].join() }),
        })`,
      'lib/index.ts': 'export * from "./e"; import { own } from "../loader"; export const back = (): string => own',
      'lib/e.ts': 'export enum E { A }',
      'late.ts': 'export const late = 1',
      'j.json': '2',
      'node_modules/p/index.js': 'module.exports = "p"',
    })
    assert.equal(service.resolveSync(request).key, 'loader.ts,p,2,A,own,1')
  })

  test('is linked by Node: one instance of each module, and cycles through export *', (t) => {
    const service = start(t, {
      'loader.ts': `import { preset, state } from './index'; import { seen } from './plain.js'
        export default () => ({ resolve: () => ({ key: [preset, seen === state].join() }) })`,
      'index.ts': "import './core'; export { preset, Preset } from './preset'; export * from './core'",
      'preset.ts':
        "import { define } from './index'; export const preset = define('ready'); export interface Preset {}",
      'core.ts': 'export const define = (name: string) => name, state = {}',
      'plain.js': "export { state as seen } from './core.ts'",
    })
    assert.equal(service.resolveSync(request).key, 'ready,true')
  })

  test('may export a default from CommonJS', (t) => {
    const source = 'export default () => ({ resolve: () => ({ key: typeof require }) })'
    assert.equal(start(t, { 'loader.cts': source }).resolveSync(request).key, 'function')
  })

  test('may be CommonJS', (t) => {
    const source =
      'import path = require("node:path"); export = () => ({ resolve: () => ({ key: path.basename(__filename) }) })'
    assert.equal(start(t, { 'loader.cts': source }).resolveSync(request).key, 'loader.cts')
  })

  test('has its own lines in stacks and syntax errors', (t) => {
    const source = 'type A = 1\n\n\nexport default () => ({ resolve: () => ({ key: new Error().stack }) })'
    assert.match(start(t, { 'loader.ts': source }).resolveSync(request).key, /loader\.ts:4:48/)
    assert.throws(() => start(t, { 'loader.ts': '\nlet a = ;' }).resolveSync(request), /loader\.ts:2:9/)
  })
})
