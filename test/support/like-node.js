// Runs a function's text as a program, in Node and in a guest on each engine, and compares what they print.
import assert from 'node:assert/strict'
import { run, test } from './engines.js'
import { node, project } from './project.js'

/** `show` prints without `inspect`, whose form differs between Nodes. `failure` gives the name of what is thrown. */
const prelude = `
  const show = (...values) => console.log(JSON.stringify(values, (_, value) =>
    value instanceof ArrayBuffer || value instanceof Uint8Array ? new Uint8Array(value).join(' ')
      : value === undefined || typeof value === 'bigint' ? String(value) : value))
  const failure = async (action) => {
    try { await action() } catch (error) { return error instanceof DOMException ? 'DOM ' + error.name : error.name }
    return 'no failure'
  }
  const failures = async (...actions) => { for (const action of actions) show(String(action), await failure(action)) }
`

/** What a program prints in a guest. */
export async function printedBy(source, options) {
  const { path, root } = project({ 'main.mjs': `${prelude};${source}` })
  const printed = []
  await run(path('main.mjs'), { root, timeLimit: 60_000, stdout: (text) => printed.push(text), ...options })
  return printed.join('')
}

export const printedByNode = async (source) => {
  const { stdout, stderr, status } = await node([project({ 'main.mjs': `${prelude};${source}` }).path('main.mjs')])
  assert.equal(status, 0, stderr)
  assert.notEqual(stdout, '')
  return stdout
}

/** The source that calls a method, given as a value, with arguments that JSON can carry. */
export const calling = (method, ...args) => `await Object.values({ ${method} })[0](...${JSON.stringify(args)})`

export function testLikeNode(programs) {
  for (const [name, program] of Object.entries(programs)) {
    let expected
    test(`a guest agrees with Node: ${name}`, async () => {
      expected ??= printedByNode(calling(program))
      const [actual, wanted] = await Promise.all([printedBy(calling(program)), expected])
      assert.deepEqual(actual.split('\n'), wanted.split('\n'))
    })
  }
}
