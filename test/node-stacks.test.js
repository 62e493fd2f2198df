import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { SourceMap } from 'node:module'
import { test } from 'node:test'
import { transformSync } from 'esbuild'
import { nodeProject, printed } from './support/node-host.js'
import { loader } from './support/service.js'

/** Puts two lines above each module whose name starts with `shifted`. */
const shift = loader(`
  const found = await parent.resolve(request)
  if (!found.key.includes('/shifted')) return found
  return { ...found, body: async () => {
    const code = await found.body.text()
    const mappings = ';;AAAA' + ';AACA'.repeat(code.split('\\n').length)
    return { code: '\\n\\n' + code, map: { version: 3, sources: [found.key], names: [], mappings } }
  } }`)

const typed = "interface A {\n  a: 1\n}\n\nconst boom = (): never => {\n  throw new Error('boom')\n}\nboom()"

for (const name of ['shifted.js', 'shifted.cjs']) {
  test(`two transforms shift ${name}, and the stack shows the original line`, async () => {
    const files = {
      'one.mjs': shift,
      'two.mjs': shift,
      [name]: "\nthrow new Error('boom')",
      'main.js': `await import('./${name}').catch((error) => console.log(error.stack))`,
    }
    const stack = await printed(nodeProject(files, ['./one.mjs', './two.mjs']).preload(['main.js']))
    assert.match(stack.split('\n')[1], new RegExp(`/${name}:2:1`))
    assert.doesNotMatch(stack, /loadline:|register\.js/)
  })
}

for (const [way, args] of [
  ['preload', ['main.ts']],
  ['preload', ['--enable-source-maps', 'main.ts']],
  ['preload', ['main.cts']],
  ['command', ['main.ts']],
]) {
  test(`${way} ${args.join(' ')}: an uncaught error quotes the original`, async () => {
    const { status, stderr } = await nodeProject({ [args.at(-1)]: typed })[way](args)
    assert.equal(status, 1)
    assert.match(
      stderr,
      /main\.c?ts:6\n {2}throw new Error\('boom'\)\n +\^\n\nError: boom\n {4}at boom \(.*main\.c?ts:6:9\)/,
    )
  })
}

for (const [format, name] of Object.entries({ esm: 'built.js', cjs: 'built.cjs' })) {
  test(`the external map of ${name} is followed`, async () => {
    const { code, map } = transformSync(typed, { loader: 'ts', format, sourcemap: true, sourcefile: 'source.ts' })
    const app = nodeProject({ [name]: `${code}//# sourceMappingURL=built.map`, 'built.map': map })
    assert.match((await app.preload([name])).stderr, /at boom \(.*source\.ts:6:9\)/)
  })
}

test('the report of an uncaught error is whole, though it is more than a pipe holds', async () => {
  const app = nodeProject({ 'main.ts': "throw new Error('x'.repeat(4_000_000 as number) + 'end')" })
  assert.match((await app.preload(['main.ts'])).stderr.slice(-1000), /xend\n {4}at .*main\.ts:1:7.*Node\.js v/s)
})

test("a program's handler still gets its uncaught error", async () => {
  const app = nodeProject({
    'main.ts': `${typed}\n`,
    'first.js': "process.on('uncaughtException', (error) => console.log(error.message)); await import('./main.ts')",
  })
  assert.equal(await printed(app.preload(['first.js'])), 'boom')
})

test('stacks without maps, and a prepareStackTrace of the program, are as on plain Node', async () => {
  const app = nodeProject({
    'main.js': `Error.stackTraceLimit = 2
      class Thing { async make() { console.log(new RangeError('x').stack) } }
      await new Thing().make()
      try { Buffer.alloc('x') } catch (error) { console.log(error.stack.split('\\n')[0]) }
      Error.prepareStackTrace = (_, sites) => sites[0].getLineNumber()
      console.log(new Error().stack)`,
  })
  assert.equal(await printed(app.preload(['main.js'])), await printed(app.plain(['main.js'])))
})

test("Node's call sites and findSourceMap know the maps, with no flag", async () => {
  const app = nodeProject({
    'old.cts':
      "interface A {\n  a: 1\n}\nexport const line = require('node:util').getCallSites?.(1)[0].lineNumber ?? 4",
    'main.ts': `import util from 'node:util'; import { findSourceMap } from 'node:module'; import { line } from './old.cjs'
      interface A {
        a: 1
      }
      const sites = util.getCallSites?.({ sourceMap: true })
      console.log(line, sites?.[0].lineNumber ?? 5, findSourceMap(import.meta.url).findEntry(3, 0).originalLine)`,
  })
  assert.equal(await printed(app.preload(['main.ts'])), '4 5 4')
})

for (const flag of ['--enable-source-maps', '--inspect=127.0.0.1:0']) {
  test(`with ${flag}, a debugger that attaches later gets one map through all transforms, with the source`, async () => {
    const app = nodeProject(
      {
        'shift.mjs': shift,
        'shifted.ts': typed.replace('\nboom()', ''),
        'main.js': `import './shifted.ts'
          const session = new (await import('node:inspector')).Session()
          session.connect()
          session.on('Debugger.scriptParsed', ({ params }) => params.url.endsWith('shifted.ts') && console.log(params.sourceMapURL))
          session.post('Debugger.enable')`,
      },
      ['./shift.mjs'],
    )
    const map = await (await fetch(await printed(app.preload([flag, 'main.js'])))).json()
    assert.deepEqual([map.sources, map.sourcesContent], [[app.url('shifted.ts')], [typed.replace('\nboom()', '')]])
    assert.equal(new SourceMap(map).findEntry(1, 8).originalLine, 5)
  })
}

test("the test runner names a test's own line, and is not taken for a debugger", async () => {
  const app = nodeProject({
    'hooks.js': `export async function load(url, context, next) {
      const loaded = await next(url)
      if (String(loaded.source).includes('sourceMappingURL')) throw new Error('It carries a map')
      return loaded
    }`,
    'setup.js': "import { register } from 'node:module'; register('./hooks.js', import.meta.url)",
    'a.test.ts': "import test from 'node:test'\ninterface A {\n  a: 1\n}\ntest('fails', () => { throw 1 })",
  })
  const args = ['--import', './setup.js', '--test', '--test-reporter=tap', 'a.test.ts']
  // Coverage does need maps.
  const { stdout } = await app.preload(args, { NODE_V8_COVERAGE: '' })
  assert.match(stdout, /not ok 1 - fails.*location: '[^']*a\.test\.ts:5:1'/s)
})

test('an uncaught error leaves the diagnostic report that was asked for', async () => {
  const app = nodeProject({ 'main.ts': typed })
  const flags = ['--report-uncaught-exception', '--report-exclude-network', '--report-filename=crash.json']
  const { status, stderr } = await app.preload([...flags, 'main.ts'])
  assert.equal(status, 1)
  assert.match(stderr, /at boom \(.*main\.ts:6:9\)/)
  assert.match(JSON.parse(readFileSync(app.path('crash.json'))).javascriptStack.message, /boom/)
})
