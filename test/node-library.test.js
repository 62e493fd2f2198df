// `register` and `importFile`, as a tool uses them.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { nodeProject, printed, textLoader } from './support/node-host.js'
import { distUrl } from './support/project.js'
import { loader } from './support/service.js'

const prelude = `import { createLoaderService } from '${distUrl('index.js')}'
  import { importFile, register } from '${distUrl('node.js')}'
  import fs from 'node:fs'; import Module from 'node:module'; import threads from 'node:worker_threads'
  const require = Module.createRequire(import.meta.url)
  const fails = (action) => Promise.resolve().then(action).then(() => 'loaded', () => 'failed')
  const parts = () => [Module._load, Module._resolveFilename, Module.prototype.load, Error.prepareStackTrace, threads.Worker,
    fs.readFileSync, String(Object.keys(require.extensions)), process.listenerCount('uncaughtExceptionMonitor')]
  const before = parts()
  const isAsBefore = () => parts().every((part, index) => part === before[index])
`

describe('the library', { concurrency: 2 }, () => {
  test('host calls are answered and invalidate holds, also while Node waits for a hook', async () => {
    const app = nodeProject({
      'ask.mjs': loader(`const word = await host.current()
        return specifier === 'mocked' ? js('mock:' + word, 'export default "' + word + '"') : parent.resolve(request)`),
      'hooks.js': "import 'node:os'; export const resolve = (specifier, context, next) => next(specifier)",
      'main.js': `${prelude}let word = 'first'
        const service = createLoaderService({ loaders: ['./ask.mjs'], host: { current: () => word }, timeout: 10_000 })
        register(service)
        const next = async (other) => {
          console.log(import.meta.resolve('mocked'), (await import('mocked')).default)
          service.invalidate('mock:' + word)
          word = other
        }
        await next('second')
        await next('third')
        Module.register('./hooks.js', import.meta.url)
        await next()`,
    })
    assert.equal(await printed(app.plain(['main.js'])), 'mock:first first\nmock:second second\nmock:third third')
  })

  test('register can be undone and done again, also under a later wrapper or over the preload', async () => {
    const app = nodeProject({
      'text.mjs': textLoader,
      ...Object.fromEntries([...'abcdef'].map((name) => [`${name}.txt`, name])),
      'typed.ts': "export { text } from './f.txt'; enum A {}",
      'main.js': `${prelude}const service = createLoaderService({ loaders: ['./text.mjs'] })
        let undo = register(service)
        console.log((await import('./a.txt')).text, require('./b.txt').text)
        undo()
        console.log(await fails(() => import('./c.txt')), await fails(() => require('./c.txt')), isAsBefore())
        undo = register(service)
        console.log((await import('./d.txt')).text, (await import('./typed.ts')).text)
        const { _load } = Module
        Module._load = (...args) => _load(...args)
        undo()
        console.log(await fails(() => require('./e.txt')))`,
    })
    for (const way of ['plain', 'preload']) {
      assert.equal(await printed(app[way](['main.js'])), 'a b\nfailed failed true\nd f\nfailed')
    }
  })

  for (const type of ['module', 'commonjs']) {
    test(`importFile loads a configuration of type ${type} afresh, and changes nothing else`, async () => {
      const app = nodeProject({
        'package.json': { type },
        'node_modules/tool/index.js': 'exports.one = {}',
        'port.ts': 'export enum Port { Web = 80 }',
        'late.mts': "export default 'late' as string",
        'other.ts': 'enum A {}',
        'config.ts': `import { one } from 'tool'; import { Port } from './port'
          export default { one, port: Port.Web, late: () => import('./late.mjs') }`,
        'broken.ts': "interface A {\n  a: 1\n}\n\nthrow new Error('broken')",
        'main.mjs': `${prelude}const { default: config } = await importFile('config.ts')
          console.log(config.one === require('tool').one, config.port, (await config.late()).default)
          fs.writeFileSync('port.ts', 'export enum Port { Web = 81 }')
          console.log((await importFile(new URL('./config.ts', import.meta.url))).default.port)
          console.log(await fails(() => import('./other.ts')), await fails(() => require('./port.ts')), isAsBefore())
          console.log(await importFile('broken.ts').catch((error) => /\\w+.ts:\\d+/.exec(error.stack)[0]))
          console.log(await importFile('none.ts').catch((error) => error.code))`,
      })
      const expected = 'true 80 late\n81\nfailed failed true\nbroken.ts:5\nERR_MODULE_NOT_FOUND'
      assert.equal(
        await printed(
          app.plain([
            '--no-warnings',
            ...(process.features.typescript ? ['--no-experimental-strip-types'] : []),
            'main.mjs',
          ]),
        ),
        expected,
      )
    })
  }

  test("importFile takes a service's loaders", async () => {
    const app = nodeProject({
      'text.mjs': textLoader,
      'a.txt': 'A',
      'config.js': "export { text } from './a.txt'",
      'main.js': `${prelude}const { text } = await importFile('config.js', createLoaderService({ loaders: ['./text.mjs'] }))
        console.log(text, await fails(() => import('./config.js')))`,
    })
    assert.equal(await printed(app.plain(['main.js'])), 'A failed')
  })
})
