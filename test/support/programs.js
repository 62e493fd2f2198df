// Programs that every engine and every chain layout must run alike. The entry is main.js unless `entry` names another.
// `stdout` is what a program prints. `error` has the fields of its failure, with `importers` as file names.

const tryImport =
  'const attempt = (name, options) => import(name, options).then(() => "loaded", (e) => e.code ?? e.name);'
const tryRequire =
  'const attempt = (name) => { try { require(name); return "loaded" } catch (e) { return e.code ?? e.message } };'

const chain = (length) =>
  Object.fromEntries(
    Array.from({ length }, (_, n) => [
      `m${n}.js`,
      n === length - 1 ? 'export default 1' : `import n from './m${n + 1}.js'; export default n + 1`,
    ]),
  )

const failingCycle = (broken) => ({
  'main.js': `${tryImport}
    for (const name of ['./a.js', './b.js', './a.js', './b.js', './sound.js']) console.log(await attempt(name))`,
  'a.js': "import './sound.js'; import './b.js'; import './broken.js'",
  'b.js': "import './a.js'",
  'sound.js': "console.log('sound')",
  'broken.js': broken,
})

export const programs = {
  'a chain of 100 static imports, from import() in a promise job': {
    files: {
      'main.js': "Promise.resolve().then(() => import('./m0.js')).then((m) => console.log(m.default))",
      ...chain(100),
    },
    stdout: '100\n',
  },
  'cycles, self-imports and exports assigned late': {
    files: {
      'main.js': `import { late, set } from './a.js'; import * as self from './main.js'
        export const mine = 1; console.log(late, self.mine); set(); console.log(late)`,
      'a.js': "import './b.js'; export let late; export function set() { late = 2 } console.log('a')",
      'b.js': "import { set } from './a.js'; console.log('b', typeof set)",
    },
    stdout: 'b function\na\nundefined 1\n2\n',
  },
  'top-level await under import(), and timers': {
    files: {
      'main.js': `const loads = [import('./a.js'), import('./a.js')]; console.log('first')
        const [a, b] = await Promise.all(loads); console.log(a === b, a.value); setTimeout(() => console.log('last'), 2)`,
      'a.js': "console.log('a'); export const value = await new Promise((resolve) => setTimeout(resolve, 1, 7))",
    },
    stdout: 'first\na\ntrue 7\nlast\n',
  },
  'a module that waited for a top-level await is imported again once it is done': {
    files: {
      'main.js': "await import('./a.js'); await import('./b.js'); await import('./c.js'); console.log('end')",
      'a.js': "import './waits.js'; console.log('a')",
      'b.js': "import './a.js'; console.log('b')",
      'c.js': "import './a.js'; import './b.js'; console.log('c')",
      'waits.js': 'await 0',
    },
    stdout: 'a\nb\nc\nend\n',
  },
  'import.meta, after a BOM and a hashbang, and in a cycle': {
    files: {
      'main.js': `\ufeff#!/usr/bin/env loadline\r\nimport './é b.js'
        export function name() { return import.meta.url.split('/').pop() }
        import.meta.Thing = class { made = true }
        console.log(import.meta.main, new import.meta.Thing().made, 'import.meta', import
          .meta.resolve('./absent.js') === new URL('absent.js', import.meta.url).href)`,
      'é b.js':
        "import { name } from './main.js'; console.log(name(), import.meta.main, import.meta.url.split('/').pop())",
    },
    stdout: 'main.js false %C3%A9%20b.js\ntrue true import.meta true\n',
  },
  'rewriting moves no position': {
    files: {
      'main.js': "import j from './j.json' with {\ntype: 'json' }; import.meta.url; import('./j.json'); null.x",
      'j.json': '1',
    },
    error: { name: 'TypeError', stack: /main\.js:2:5[48]\)$/ },
  },
  'attributes, static and dynamic, on one file': {
    files: {
      'main.js': `import value from './a.js'; import text from './a.js' with { type: 'text' }
        import bytes from './a.js' /* why */ with { type: 'bytes' }; import json from './j.json' with { type: 'json' }
        const again = await import('./j.json', { with: { type: 'json' } }); ${tryImport}
        console.log(value, text, bytes.length, bytes[0], json, again.default === json)
        console.log(await attempt('./a.js', { with: { type: 'json' } }) !== 'loaded', await attempt('./a.js', { with: { type: 1 } }))`,
      'a.js': 'export default 5',
      'j.json': '\ufeff{"__proto__": 1}',
    },
    stdout: "5 export default 5 16 101 { ['__proto__']: 1 } true\ntrue TypeError\n",
  },
  'NUL in source, text and specifiers': {
    files: {
      'main.js': `import a from './a.js'; import t from './t.txt' with { type: 'text' }; import c from './c.cjs'; ${tryImport}
        console.log(a.length, t.length, c.length, await attempt('./a.js\\0x') !== 'loaded', await attempt('./cut.js') !== 'loaded')`,
      'a.js': "// \0\nexport default 'a\0b'",
      'c.cjs': "module.exports = 'a\0b'",
      't.txt': 'a\0b',
      'cut.js': "import './a.js\\0x'",
    },
    stdout: '3 3 3 true true\n',
  },
  'a missing module inside a cycle': {
    files: failingCycle(undefined),
    stdout: `${'ERR_MODULE_NOT_FOUND\n'.repeat(4)}sound\nloaded\n`,
  },
  'an unparsable module inside a cycle': {
    files: failingCycle('let let'),
    stdout: `${'SyntaxError\n'.repeat(4)}sound\nloaded\n`,
  },
  'import() from new Function': {
    isAtRoot: true,
    files: {
      'main.js': 'console.log((await new Function(\'return import("./a.js")\')()).default)',
      'a.js': 'export default 1',
    },
    stdout: '1\n',
  },
  'CommonJS names, re-exports, cycles, JSON and variables': {
    files: {
      'main.js': `import all, { a, deep, 'a-b' as dashed } from './index.cjs'; import json from './j.json' with { type: 'json' }
        console.log(a, deep, dashed, all.json === json, all.facts, (await all.later()).default)`,
      'index.cjs': "#!/bin/x\nmodule.exports = require('./a.cjs')",
      'a.cjs': `exports.a = 1; exports['a-b'] = 3; exports.deep = require('./b.cjs').seen; exports.json = require('./j.json')
        exports.later = () => import('./e.js')
        exports.facts = [__filename === __dirname + '/a.cjs', require.resolve('./a.cjs') === __filename,
          require.cache[__filename] === module, require.main, this === exports] // no newline`,
      'b.cjs': "exports.seen = require('./a.cjs').a + 1",
      'e.js': 'export default 4',
      'j.json': '{}',
    },
    stdout: '1 2 3 true [ true, true, true, undefined, true ] 4\n',
  },
  'a CommonJS entry, a module that throws and an emptied cache': {
    entry: 'main.cjs',
    files: {
      'main.cjs': `${tryRequire} console.log(require.main === module, attempt('./once.cjs'), attempt('./once.cjs'))
        delete require.cache[require.resolve('./once.cjs')]; console.log(require('./once.cjs'), attempt('./absent'))`,
      'once.cjs':
        "module.exports = globalThis.runs = (globalThis.runs ?? 0) + 1; if (runs === 1) throw new Error('first')",
    },
    stdout: 'true first loaded\n3 MODULE_NOT_FOUND\n',
  },
  'require of ES modules': {
    files: {
      'main.js':
        "import './done.js'; import c from './c.cjs'; import { state } from './e.js'; console.log(c.state === state, c.__esModule)",
      'c.cjs': `${tryRequire} module.exports = require('./e.js'); console.log(attempt('./waits.js'), require('./own.js'))`,
      'e.js': "import './done.js'; export const state = {}; export default 1; console.log('e')",
      'done.js': '',
      'waits.js': 'await 0',
      'own.js': "const value = 9; export { value as 'module.exports' }",
    },
    stdout: 'e\nERR_REQUIRE_ASYNC_MODULE 9\ntrue true\n',
  },
  'require of ES modules inside a cycle': {
    files: {
      'main.js':
        "import attempt from './c.cjs'; console.log(attempt('./back.js')); setTimeout(() => console.log(attempt('./back.js')))",
      'c.cjs': `${tryRequire} module.exports = attempt; console.log(attempt('./back.js'), attempt('./to-c.js'))`,
      'back.js': "import './main.js'",
      'to-c.js': "import './c.cjs'",
    },
    stdout: 'ERR_REQUIRE_CYCLE_MODULE ERR_REQUIRE_CYCLE_MODULE\nERR_REQUIRE_CYCLE_MODULE\nloaded\n',
  },
  'a missing module': {
    files: { 'main.js': "import './a.js'", 'a.js': "import './absent.js'" },
    error: { name: 'LoaderError', code: 'ERR_MODULE_NOT_FOUND', importers: ['a.js', 'main.js'] },
  },
  'a syntax error': {
    files: { 'main.js': "await import('./a.js')", 'a.js': "import './b.js'", 'b.js': '\nlet let' },
    error: { name: 'SyntaxError', stack: /b\.js:2/, importers: ['b.js', 'a.js', 'main.js'] },
  },
  'a syntax error in CommonJS': {
    files: { 'main.js': "import './a.cjs'", 'a.cjs': '\nlet let' },
    error: { name: 'SyntaxError', stack: /a\.cjs:2/, importers: ['a.cjs', 'main.js'] },
  },
  'bad JSON': {
    files: { 'main.js': "import j from './j.json' with { type: 'json' }", 'j.json': '{' },
    error: { name: 'SyntaxError', message: /j\.json/, importers: ['main.js'] },
  },
  'a missing export': {
    files: {
      'main.js': `import { here } from './${'long'.repeat(20)}.js'; import './a.js'`,
      'a.js': `import { absent } from './${'long'.repeat(20)}.js'`,
      [`${'long'.repeat(20)}.js`]: 'export const here = 1',
    },
    error: { name: 'SyntaxError', message: /'absent'.*long\.js/, importers: ['a.js', 'main.js'] },
  },
  'a Node builtin': {
    files: { 'main.js': "import 'fs'" },
    error: { name: 'LoaderError', code: 'ERR_IMPORT_DENIED', message: /node:fs/, importers: ['main.js'] },
  },
  'a throw from a timer': {
    files: {
      'main.js':
        "setTimeout(() => { throw Object.assign(new TypeError('no', { cause: new Error('why') }), { code: 'E' }) })",
    },
    error: { name: 'TypeError', message: 'no', code: 'E', stack: /main\.js:1/, cause: new Error('why') },
  },
  'a throw from a microtask': {
    files: { 'main.js': "queueMicrotask(() => { throw new Error('no') }); queueMicrotask(() => console.log('late'))" },
    error: { message: 'no' },
  },
  'a thrown value that is no error': { files: { 'main.js': 'throw { a: 1 }' }, error: { message: '{ a: 1 }' } },
  'a top-level await that cannot settle': {
    files: { 'main.js': 'await new Promise(() => {})' },
    error: { code: 'ERR_UNSETTLED_TOP_LEVEL_AWAIT' },
  },
  'a rejected import() that nobody handles': {
    files: { 'main.js': "import('./absent.js').then(() => {})" },
    error: { code: 'ERR_MODULE_NOT_FOUND', importers: ['main.js'] },
  },
  'rejections that are handled': {
    files: {
      'main.js': `const early = import('./absent.js'); await 0; try { await early } catch { console.log('caught') }
        await Promise.allSettled([import('./absent.js'), Promise.reject(1)]);
        (async () => import('./absent.js'))().catch(() => console.log('returned'))`,
    },
    stdout: 'caught\nreturned\n',
  },
}

export const engines = ['quickjs', 'quickjs-wasi']
