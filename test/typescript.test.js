import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { describe, test } from 'node:test'
import { run } from 'loadline/quickjs'
import { distUrl, node, project, text } from './support/project.js'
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
    await run(app.path(entry), { root: app.root, cache: false, stdout: (line) => (printed += line) })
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

    const thrower = 'type A = 1\n\ninterface B {}\n\nconsole.log(new Error().stack)\nexport {}'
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
