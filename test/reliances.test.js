// Each test takes away an undocumented part that loadline relies on, as a later version of Node or an engine might.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { distUrl, node, project, repository } from './support/project.js'

const { path, write } = project({ 'main.cjs': "require('./other.js')", 'other.js': 'export {}' })

const prelude = `const require = process.getBuiltinModule('node:module').createRequire(${JSON.stringify(`${repository}/`)})
  const fs = require('node:fs'), Module = require('node:module'), threads = require('node:worker_threads')
  const core = require('quickjs-emscripten-core')
  const register = () => import('${distUrl('register.js')}')
  const run = async (engine) => (await import('${distUrl('quickjs.js')}')).run(${JSON.stringify(path('main.cjs'))}, { engine })
  const after = (object, name, change) => {
    const original = object[name]
    object[name] = function (...args) { return change(original.apply(this, args), ...args) }
  }
  const growBinary = () => after(fs, 'readFileSync', (bytes, file) => /wasm$/.test(file) ? Buffer.concat([bytes, Buffer.of(0)]) : bytes)
  const changeContext = (change) => after(core.QuickJSWASMModule.prototype, 'newContext', (context) => (change(context), context))
`

const cases = {
  'nothing, on any host': ["await run('quickjs'); await run('quickjs-wasi'); await register()", 0, /^$/],
  "Node's CommonJS functions": ['delete Module.runMain; await register()', 1, /Module no longer has runMain/],
  "Node's CommonJS methods": [
    `const { register: hook } = await import('${distUrl('node.js')}')
    delete Module.prototype._compile
    hook({ resolveSync() {}, options: {} })`,
    1,
    /prototype no longer has _compile/,
  ],
  "Node's stack formatter": ['delete Error.prepareStackTrace; await register()', 0, /sets Error.prepareStackTrace/],
  "the wording of a worker's refusal": [
    `threads.Worker = class { terminate() {} }
    const { register: hook } = await import('${distUrl('node.js')}')
    hook({ resolveSync() {}, share() {}, options: {} })
    new threads.Worker('./x.js')`,
    1,
    /no longer lists the execArgv/,
  ],
  ...(!process.getBuiltinModule('node:module').registerHooks && {
    'the way that Node asks its hooks thread': [
      'Module.register = () => {}; await register()',
      1,
      /receiveMessageSync/,
    ],
  }),
  "V8's default budget": [
    "require('node:v8').setFlagsFromString('--wasm-tiering-budget=7777777'); await run()",
    0,
    /tiering-budget is no longer/,
  ],
  'the build of quickjs-emscripten': ["growBinary(); await run('quickjs')", 1, /binary of @jitl.*rejection hook/],
  'the build of quickjs-wasi': ["growBinary(); await run('quickjs-wasi')", 1, /binary of quickjs-wasi.*JSModuleDef/],
  "the library's runtime": [
    'changeContext((c) => delete c.runtime.contextMap); await run("quickjs")',
    1,
    /has contextMap/,
  ],
  "the library's context": [
    'changeContext((c) => { c.getFunction = undefined }); await run("quickjs")',
    1,
    /has getFunction/,
  ],
  "the library's callbacks": [
    'changeContext((c) => delete c.module.callbacks.shouldInterrupt); await run("quickjs")',
    1,
    /has shouldInterrupt/,
  ],
  "the form of the engine's stacks": [
    `changeContext((c) => after(c.module, 'UTF8ToString', (text) => text.replace(/^ +at (\\w+) \\((.*)\\)$/gm, '$1@$2')))
    await run('quickjs')`,
    1,
    /stack traces no longer have frames/,
  ],
}

for (const [name, [source, expectedStatus, message]] of Object.entries(cases)) {
  test(`a change to ${name}`, async () => {
    write('host.js', prelude + source)
    const { status, stderr } = await node(['--no-deprecation', path('host.js')])
    assert.match(stderr, message)
    assert.equal(stderr.includes('ERR_UNSUPPORTED_INTERNALS'), stderr !== '')
    assert.equal(status, expectedStatus, stderr)
  })
}
