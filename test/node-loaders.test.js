import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { test } from 'node:test'
import { environmentLoaders } from 'loadline'
import { nodeProject, printed, textLoader } from './support/node-host.js'
import { loader } from './support/service.js'

const withText = (files) => nodeProject({ 'text.mjs': textLoader, 'a.txt': 'A', ...files }, ['./text.mjs'])

for (const way of ['preload', 'command', 'register']) {
  test(`${way}: one loader serves every route`, async () => {
    const app = withText({
      'one.virtual': "exports.two = require('virtual:two')",
      'two.virtual': "module.exports = 2 + require('node:path').sep",
      'esm.virtual': "export { text } from './a.txt'",
      'routes.cjs': "module.exports = [require('./a.txt').text, require.resolve('virtual:one'), typeof require.cache]",
      'data.json': '{"n":1}',
      'main.js': `
        import { createRequire } from 'node:module'
        import a, { text } from './a.txt'
        import routes from './routes.cjs'
        import { two } from 'virtual:one'
        import json from './data.json' with { type: 'json' }
        import raw from '././a.txt' with { type: 'bytes' }
        const require = createRequire(import.meta.url)
        const code = await import('denied').catch((error) => error.code)
        const viaBare = (await import('bare-esm')).text + require('bare-two')
        console.log(text, ...routes, two, require('./a.txt') === a, import.meta.resolve('virtual:two'), code, viaBare, json.n, raw[0])`,
    })
    assert.equal(await printed(app[way](['main.js'])), 'A A virtual:one object 2/ true virtual:two E_DENIED A2/ 1 65')
  })

  test(`${way}: workers get the same loaders`, async () => {
    const app = withText({
      'inner.cjs': "require('node:worker_threads').parentPort.postMessage(require('./a.txt').text)",
      'outer.js': `
        import { parentPort, Worker } from 'node:worker_threads'
        import { text } from './a.txt'
        new Worker('./inner.cjs').on('message', (inner) => parentPort.postMessage(text + inner))`,
      'main.js': `
        import { once } from 'node:events'
        import { Worker } from 'node:worker_threads'
        const ask = async (...args) => (await once(new Worker(...args), 'message'))[0]
        const script = "require('./inner.cjs')"
        console.log(await ask('./outer.js'), await ask('./inner.cjs', { execArgv: [], env: {} }), await ask(script, { eval: true }))`,
    })
    assert.equal(await printed(app[way](['main.js'])), 'AA A A')
  })
}

test('a worker starts though Node has options that workers refuse, and reaches host functions', async () => {
  const app = nodeProject(
    {
      'host.mjs': loader(
        "return specifier === 'answer' ? js('answer:', 'export default ' + (await host.double(21))) : parent.resolve(request)",
      ),
      'node_modules/dual/package.json': { exports: { special: './special.js' }, type: 'module' },
      'node_modules/dual/special.js': "export default 'special'",
      'worker.js': "import n from 'answer'; import which from 'dual'; console.log(n, which)",
      'main.js': "import 'answer'; import { Worker } from 'node:worker_threads'; new Worker('./worker.js')",
    },
    ['./host.mjs'],
  )
  const flags = ['--max-old-space-size=500', '--title', 'app', '-C', 'special']
  assert.equal(await printed(app.plain([...flags, 'by-register.mjs', 'main.js'])), '42 special')
})

test('a virtual module can be the entry of the command', async () => {
  const app = withText({ 'cjs.virtual': 'console.log(require.main === module)', 'esm.virtual': 'console.log(await 1)' })
  assert.equal(await printed(app.command(['virtual:cjs'])), 'true')
  assert.equal(await printed(app.command(['virtual:esm'])), '1')
})

test('a data: module imports through the chain', async () => {
  const app = withText({
    'two.virtual': 'module.exports = 2',
    'main.js': `console.log((await import('data:text/javascript,export { default } from "virtual:two"')).default)`,
  })
  assert.equal(await printed(app.preload(['main.js'])), '2')
})

test('a loader that cannot start fails the program with its name', async () => {
  const { status, stderr } = await nodeProject({ 'main.js': '' }, ['./missing.mjs']).preload(['main.js'])
  assert.equal(status, 1)
  assert.match(stderr, /missing\.mjs/)
})

test('TypeScript runs by import and by require, and is read again after an edit', async () => {
  const app = nodeProject({
    'colour.ts': 'export enum Colour { Red = 3 }',
    'count.cts': 'const n: number = 1; module.exports = n',
    'again.cts': `
      const first: number = require('./count.cts')
      require('node:fs').writeFileSync('count.cts', 'const n: number = 22; module.exports = n')
      delete require.cache[require.resolve('./count.cts')]
      exports.counts = [first, require('./count.cts')]`,
    'main.ts':
      "import { Colour } from './colour.js'; import { counts } from './again.cts'; console.log(Colour.Red, ...counts)",
  })
  assert.equal(await printed(app.preload(['main.ts'])), '3 1 22')
})

test('JavaScript reaches TypeScript where Node finds nothing', async () => {
  const app = nodeProject({
    'a.ts': 'export const a: number = 1',
    'b.cts': 'export = 2',
    'b-user.cjs': "module.exports = require('./b.cjs')",
    'main.js': "import { a } from './a.js'; import b from './b-user.cjs'; console.log(a, b)",
  })
  assert.equal(await printed(app.preload(['main.js'])), '1 2')
})

test('the command keeps bodies on disk if an entry says so, and not with --no-cache', async () => {
  const app = nodeProject({ 'text.mjs': textLoader, 'a.txt': 'A', 'main.js': "import './a.txt'" })
  const args = ['--loader', '{"use":"./text.mjs","cache":true}', 'main.js']
  await printed(app.command([...args, '--no-cache']))
  assert.equal(existsSync(app.path('.cache')), false)
  await printed(app.command(args))
  assert.equal(existsSync(app.path('.cache')), true)
})

test('the limits of the sandbox are bad usage with Node', async () => {
  assert.equal((await nodeProject({ 'main.js': '' }).command(['--time-limit', '5', 'main.js'])).status, 2)
})

test('LOADLINE_LOADERS is a list or JSON', () => {
  assert.deepEqual(environmentLoaders(''), [])
  assert.deepEqual(environmentLoaders('./a b.js, c,'), ['./a b.js', 'c'])
  assert.deepEqual(environmentLoaders(' ["a,b", {"use":"c"}]'), ['a,b', { use: 'c' }])
  assert.throws(() => environmentLoaders('[a]'), /LOADLINE_LOADERS/)
})
