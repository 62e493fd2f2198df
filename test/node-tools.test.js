// Tools that hook module loading, each on JavaScript and TypeScript at once: before and after the preload, with no
// loaders and with one that changes nothing. Each does what it does under tsx or plain Node.
import assert from 'node:assert/strict'
import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { nodeProject, registerHooks } from './support/node-host.js'
import { distUrl, repository } from './support/project.js'
import { passThrough } from './support/service.js'

const byImport = distUrl('register.js')
const byRequire = fileURLToPath(distUrl('register.cjs'))
const commonjs = { 'package.json': { type: 'commonjs' } }
const bin = (path) => join(repository, 'node_modules', path)

/** Node's arguments for a tool that has a preload of its own. */
const beside = (setup, ...rest) => ({
  before: ['--import', setup, '--import', byImport, ...rest],
  after: ['--import', byImport, '--import', setup, ...rest],
})

const stores = {
  'plain.js': "export const read = () => 'real'",
  'typed.ts':
    "export interface Row { id: number }\nenum Kind { Real = 'real' }\nexport const read = (): string => Kind.Real",
  'both.ts': `import { read as plain } from './plain.js'; import { read as typed } from './typed.js'
    export const readBoth = (): string => plain() + ' ' + typed()`,
}

const intercepting = (registration) => ({
  files: {
    ...stores,
    'old.cjs': "exports.read = () => 'real'",
    'setup.js': `import { Hook } from 'import-in-the-middle'
      ${registration}
      new Hook((exports, name) => { if (/(plain|typed|old)\\.\\w+$/.test(name)) exports.read = () => 'hooked' })`,
    'main.ts':
      "import { readBoth } from './both.js'; import { read } from './old.cjs'; console.log(readBoth(), read())",
  },
  runs: beside('./setup.js', 'main.ts'),
  expected: 'hooked hooked hooked',
})

/** In each, the lines of `unused` are the last three. */
const covered = {
  'typed.ts': `export interface Pair {\n  left: number\n  right: number\n}\n\nenum Unit { One = 1 }
export function used(pair: Pair): number {\n  return pair.left + Unit.One\n}
export function unused(pair: Pair): number {\n  return pair.right\n}\n`,
  'plain.cjs': 'exports.used = () => 1\nexports.unused = () => {\n  return 2\n}\n',
}

/** Whether the line in `used` ran, and that in `unused`. */
function linesRun(lcov) {
  const ran = (file, line) => {
    const record = lcov.split('end_of_record').find((one) => new RegExp(`^SF:${file}$`, 'm').test(one))
    return Math.sign(new RegExp(`^DA:${line},(\\d+)$`, 'm').exec(record)?.[1])
  }
  return [ran('typed.ts', 8), ran('typed.ts', 11), ran('plain.cjs', 1), ran('plain.cjs', 3)].join(' ')
}

const coveredMain =
  "import { used } from './typed.js'; import plain from './plain.cjs'; used({ left: 1, right: 2 }); plain.used()"
const lcovFile = (_output, app) => linesRun(readFileSync(app.path('coverage/lcov.info'), 'utf8'))
const nyc = [bin('nyc/bin/nyc.js'), '--reporter=lcovonly', '--cache=false']
const c8 = [bin('c8/bin/c8.js'), '--reporter=lcovonly']
const mocha = [bin('mocha/bin/mocha.js'), '--reporter=json', '--extension=ts,js,cts', 'spec']
const testRunner = ['--test', '--experimental-test-module-mocks', '--experimental-test-coverage']

const tools = {
  'import-in-the-middle': intercepting(
    "import { register } from 'node:module'; register('import-in-the-middle/hook.mjs', import.meta.url)",
  ),

  ...(registerHooks && {
    'import-in-the-middle, by registerHooks': intercepting(
      "import { register } from 'import-in-the-middle/register-hooks.mjs'; register()",
    ),
  }),

  OpenTelemetry: {
    files: {
      'setup.js': `import { createRequire, register } from 'node:module'
        const require = createRequire(import.meta.url)
        const { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } = require('@opentelemetry/sdk-trace-node')
        const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http')
        const { ExpressInstrumentation } = require('@opentelemetry/instrumentation-express')
        register('@opentelemetry/instrumentation/hook.mjs', import.meta.url)
        const exporter = new InMemorySpanExporter()
        new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register()
        const { registerInstrumentations, ...kit } = require('@opentelemetry/instrumentation')
        class Stores extends kit.InstrumentationBase {
          init() {
            return ['plain.js', 'typed.ts'].map((name) => {
              const patch = (exports) => (this._wrap(exports, 'read', () => () => this.tracer.startSpan(name).end()), exports)
              const file = new kit.InstrumentationNodeModuleFile(name.slice(0, 5), ['*'], patch)
              return new kit.InstrumentationNodeModuleDefinition(import.meta.dirname + '/' + name, ['*'], undefined, undefined, [file])
            })
          }
        }
        registerInstrumentations({ instrumentations: [new HttpInstrumentation(), new ExpressInstrumentation(), new Stores('stores', '1', {})] })
        process.on('exit', () => console.log(exporter.getFinishedSpans().map(({ name }) => name).sort().join()))`,
      ...stores,
      'main.ts': `import { get } from 'node:http'; import express from 'express'; import { readBoth } from './both.js'
        const server: any = express().get('/:drink', (_, reply) => reply.end(readBoth())).listen(0, '127.0.0.1', () => {
          get({ host: '127.0.0.1', port: server.address().port, path: '/tea', agent: false }, (reply) => reply.resume().on('end', () => server.close()))
        })`,
    },
    runs: beside('./setup.js', 'main.ts'),
    expected: 'GET,GET /:drink,plain.js,request handler,typed.ts',
  },

  testdouble: {
    files: {
      ...stores,
      'setup.js': "import * as td from 'testdouble'; await td.replaceEsm('./plain.js', {}); td.reset()",
      'old.cjs': "exports.read = () => 'real'",
      'old-user.cts': "import { read } from './old.cjs'; export const readOld = (): string => read()",
      'old-test.cts': `require('testdouble').replace('./old.cjs', { read: () => 'double' })
        export const old: string = require('./old-user.cts').readOld()`,
      'main.ts': `import { createRequire } from 'node:module'; import * as td from 'testdouble'
        for (const name of ['./plain.js', './typed.ts']) await td.replaceEsm(name, { read: () => 'double' })
        const doubled = (await import('./both.js')).readBoth()
        td.reset()
        console.log(doubled, (await import('./both.js')).readBoth(), createRequire(import.meta.url)('./old-test.cts').old)`,
    },
    runs: beside('./setup.js', 'main.ts'),
    expected: 'double double real real double',
  },

  esmock: {
    files: {
      ...stores,
      'setup.js': "import esmock from 'esmock'; await esmock('./plain.js', {})",
      'clock.ts': 'export const now = (): number => Date.now()',
      'main.ts': `import esmock from 'esmock'
        const mock = { read: () => 'mock' }
        const { readBoth } = await esmock('./both.ts', { './plain.js': mock, './typed.ts': mock })
        const { now } = await esmock('./clock.ts', { import: { Date: { now: () => 7 } } })
        console.log(readBoth(), now(), (await import('./both.js')).readBoth())`,
    },
    runs: beside('./setup.js', 'main.ts'),
    expected: 'mock mock 7 real real',
  },

  proxyquire: {
    files: {
      ...commonjs,
      'plain.js': "exports.read = () => 'real'",
      'typed.ts': stores['typed.ts'],
      'both.ts': stores['both.ts'].replaceAll('.js', ''),
      'user.js': "module.exports = require('./plain').read()",
      'main.ts': `import proxyquire from 'proxyquire'
        const stub = { read: () => 'stub' }
        const { readBoth } = proxyquire('./both', { './plain': stub, './typed': stub })
        console.log(readBoth(), proxyquire('./user', { './plain': stub }), require('./both').readBoth())`,
    },
    runs: {
      before: ['-r', 'proxyquire', '-r', byRequire, 'main.ts'],
      after: ['-r', byRequire, '-r', 'proxyquire', 'main.ts'],
    },
    expected: 'stub stub stub real real',
  },

  nyc: {
    files: { ...commonjs, ...covered, 'main.ts': coveredMain },
    runs: {
      before: [...nyc, process.execPath, '-r', byRequire, 'main.ts'],
      after: [...nyc, '--require', byRequire, process.execPath, 'main.ts'],
    },
    read: lcovFile,
    expected: '1 0 1 0',
  },

  c8: {
    files: { ...covered, 'main.ts': coveredMain },
    runs: {
      before: [...c8, process.execPath, '--import', byImport, 'main.ts'],
      after: ['--import', byImport, ...c8, process.execPath, '--import', byImport, 'main.ts'],
    },
    read: lcovFile,
    expected: '1 0 1 0',
  },

  mocha: {
    files: {
      ...stores,
      'spec/a.ts': "import { readBoth } from '../both.js'; it('typed ' + readBoth(), (): void => {})",
      'spec/b.js': "import { read } from '../plain.js'; it('plain ' + read(), () => {})",
      'spec/c.cts': "interface A {\n  a: 1\n}\n\nit('fails', (): void => {\n  throw new Error('no')\n})",
    },
    runs: { before: [...mocha, '--require', byImport], after: ['--import', byImport, ...mocha] },
    status: 1,
    read(output) {
      const { passes, failures } = JSON.parse(output)
      return [...passes.map(({ title }) => title), /c\.cts:\d+/.exec(failures[0].err.stack)].join()
    },
    expected: 'typed real real,plain real,c.cts:6',
  },

  'node:test with mocks and coverage': {
    files: {
      ...covered,
      'mocked/plain.js': stores['plain.js'],
      'mocked/typed.ts': stores['typed.ts'],
      'mocked/both.ts': stores['both.ts'],
      'setup.js': "import { mock } from 'node:test'; mock.module('node:readline').restore()",
      'a.test.ts': `import assert from 'node:assert'; import { test } from 'node:test'; ${coveredMain}
        test('mocks', async (t) => {
          for (const name of ['./mocked/plain.js', './mocked/typed.ts']) t.mock.module(name, { namedExports: { read: () => 'mock' } })
          assert.equal((await import('./mocked/both.js')).readBoth(), 'mock mock')
        })`,
    },
    runs: beside('./setup.js', ...testRunner, '--test-reporter=lcov', 'a.test.ts'),
    read: linesRun,
    expected: '1 0 1 0',
  },
}

describe('beside', { concurrency: 2 }, () => {
  for (const [name, { files, runs, status = 0, read = (output) => output.trim(), expected }] of Object.entries(tools)) {
    for (const [order, args] of Object.entries(runs)) {
      for (const loaders of ['', './pass.mjs']) {
        test(`${name}, ${order} the preload, with ${loaders || 'no loader'}`, async () => {
          const app = nodeProject({ 'pass.mjs': passThrough, ...files })
          symlinkSync(join(repository, 'node_modules'), app.path('node_modules'), 'junction')
          const run = await app.plain(args, { LOADLINE_LOADERS: loaders })
          assert.equal(run.status, status, run.stderr + run.stdout.slice(0, 2000))
          assert.equal(read(run.stdout, app), expected, run.stderr)
          assert.doesNotMatch(run.stderr, /failed to wrap/)
        })
      }
    }
  }
})
