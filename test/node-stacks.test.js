import assert from 'node:assert/strict'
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
