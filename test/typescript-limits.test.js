// No text may end the process in a native parser. Each host runs apart, so that a crash fails only its test.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { distUrl, node, project } from './support/project.js'
import { host } from './support/service.js'

const around = (start, middle, end) => (depth) => start.repeat(depth) + middle + end.repeat(depth)
const value = (nest) => (depth) => `export const x = ${nest(depth)}`
const type = (nest) => (depth) => `export let x: ${nest(depth)}`

const forms = {
  'arrays.ts': value(around('[', '', ']')),
  'parentheses.ts': value(around('(', '1', ')')),
  'objects.ts': value(around('{\n  a: ', '1', ',\n}')),
  'blocks.ts': around('{ f();\n', '', '}\n'),
  'calls.ts': value(around('f(1, ', '', ')')),
  'sums.ts': value(around('a +\n', 'a', '')),
  'negations.ts': value(around('!', 'a', '')),
  'keywords.ts': value(around('typeof ', 'a', '')),
  'conditions.ts': value(around('a ? b : ', 'c', '')),
  'arrows.ts': value(around('a => ', 'a', '')),
  'members.ts': value(around('', 'a', '\n  .b()')),
  'casts.ts': value(around('', 'a', ' as T')),
  'else-if.ts': around('if (a) { b(); }\nelse ', '{}', ''),
  'templates.ts': value(around('`${', 'a', '}`')),
  'tuples.ts': type(around('[', '', ']')),
  'generics.ts': type(around('A<B, ', 'C', '>')),
  'array-types.ts': type(around('', 'T', '[]')),
  'elements.tsx': value(around('<a>;', '', '</a>')),
}

/** Prints what becomes of each file, and then shows that the service still works. */
const askAll = (platform, names) => `
  const service = createLoaderService({ root: '.', cache: false, timeout: 50_000 })
  for (const name of ${JSON.stringify([...names, 'plain.ts'])}) {
    const outcome = await service.resolve({ specifier: './' + name, platform: '${platform}' }).catch((error) => error)
    console.log(name, outcome.body ? 'compiled' : outcome.code + ' ' + /nested too deeply|takes far more/.exec(outcome.message))
  }
  await service.close()`

async function outcomes(platform, files) {
  const running = host({ ...files, 'plain.ts': 'export const a: 1 = 1' }, askAll(platform, Object.keys(files)))
  const { stdout, stderr, status } = await running
  assert.equal(status, 0, stdout + stderr)
  const lines = stdout.trim().split('\n')
  assert.equal(lines.pop(), 'plain.ts compiled')
  return lines
}

const nested = (depth, rename = (name) => name, more = '') =>
  Object.fromEntries(Object.entries(forms).map(([name, form]) => [rename(name), `${form(depth)}\n${more}`]))
const all = (files, outcome) => Object.keys(files).map((name) => `${name} ${outcome}`)

for (const platform of ['sandbox', 'node']) {
  test(`every form of nesting is refused when it is too deep: ${platform}`, async () => {
    const files = nested(300_000)
    assert.deepEqual(await outcomes(platform, files), all(files, 'ERR_LIMIT_EXCEEDED nested too deeply'))
  })
}

test('the stated depth compiles, to either format and by either compiler', async () => {
  const files = {
    ...nested(500),
    ...nested(500, (name) => `commonjs/${name}`),
    ...nested(500, (name) => `commonjs/decorated-${name}`, '@mark class A {}'),
  }
  const expected = all(files, 'compiled')
  const lines = await outcomes('sandbox', { ...files, 'commonjs/package.json': { type: 'commonjs' } })
  assert.deepEqual(lines.slice(0, -1), expected)
})

test('depths around the limit of each parser end in a body or a refusal', async () => {
  const files = {}
  for (const depth of [799, 1599, 3999, 7000]) {
    for (const name of ['tuples.ts', 'objects.ts']) {
      files[`${depth}-${name.replace('.ts', '.cts')}`] = `${forms[name](depth)}\n@mark class A {}`
    }
    files[`${depth}-open.ts`] = `let a: ${'['.repeat(depth)}`
  }
  for (const platform of ['sandbox', 'node']) {
    for (const line of await outcomes(platform, files))
      assert.match(line, /compiled|too deeply|open.* ERR_INVALID_TYPES/)
  }
})

test('a guest cannot hide nesting from the count, or have it reached through an import', async () => {
  const files = {
    'strings.ts': value(around('["]",', '', ']'))(100_000),
    'comments.ts': value(around('[/**]*/\n\nfunction (){},\n/** ] */\n', '', ']'))(100_000),
  }
  assert.deepEqual(await outcomes('sandbox', files), all(files, 'ERR_LIMIT_EXCEEDED nested too deeply'))
  const lines = await outcomes('sandbox', { 'barrel.ts': "export { x } from './strings.ts'", ...files })
  assert.equal(lines[0], 'barrel.ts compiled')
})

test("a guest's short text cannot take memory without end", async () => {
  const steps = (count, step) => Array.from({ length: count }, (_, index) => step(`A${index + 1}`, `A${index}`))
  const doubling = (count) => steps(count, (next, last) => `${next} = ${last} + ${last}`)
  const files = {
    'enum.ts': `enum E { A0 = 'text', ${doubling(40)} }`,
    'angles.ts': `${'a<{[b<'.repeat(40)}1`,
    'patterns.ts': `x = ${'(a:({['.repeat(40)}1`,
    'constant.ts': `const text = 'text'; enum E { A0 = text, ${doubling(25)} }`,
    'inlined.ts': `const enum E { A = '${'a'.repeat(40_000)}' } ${'f(E.A);'.repeat(2000)}`,
    'renamed.cts': `import { ${'a'.repeat(400_000)} as b } from 'c'; ${'b;'.repeat(1000)}`,
    'tree.cts': `export {}; ${'a;'.repeat(600_000)}`,
  }
  assert.deepEqual(await outcomes('sandbox', files), all(files, 'ERR_LIMIT_EXCEEDED takes far more'))
})

test('a guest catches the refusal, and what was asked for beside it is compiled', async () => {
  const app = project({
    'main.js': `const deep = 'data:text/typescript,export default ' + '['.repeat(20000)
      const large = (index) => 'data:text/typescript,enum E { A = ' + index + ' }; export default E.A'
      const settled = await Promise.allSettled([large(1), deep, large(2)].map((url) => import(url)))
      console.log(settled.map(({ value, reason }) => value?.default ?? reason.code).join())`,
    'host.js': `import { run } from ${JSON.stringify(distUrl('quickjs.js'))}; await run('./main.js')`,
  })
  assert.equal((await node(['host.js'], { cwd: app.root })).stdout, '1,ERR_LIMIT_EXCEEDED,2\n')
})

test('a file that is only looked at has the same limits, and a source has one of its own', async () => {
  const lines = await outcomes('sandbox', {
    'looks.ts': "import { K } from './wide'; enum E { A = K }",
    'wide.d.ts': ';'.repeat(1_100_000),
    'long.ts': ' '.repeat(9 * 2 ** 20),
  })
  assert.deepEqual(lines, [
    'looks.ts ERR_LIMIT_EXCEEDED takes far more',
    'wide.d.ts compiled',
    'long.ts ERR_LIMIT_EXCEEDED null',
  ])
})

test('one guest does not wait for all that another has asked for', async () => {
  const { stdout, stderr } = await host(
    {},
    `const service = createLoaderService({ root: '.', cache: false })
    const order = []
    const ask = (scope, text) => scope.resolve({ specifier: 'data:text/typescript,' + text }).then(() => order.push(text))
    const [busy, other] = [service.scope(), service.scope()]
    await Promise.all([...Array.from({ length: 20 }, (_, index) => ask(busy, 'a' + index)), ask(other, 'b')])
    console.log(order.indexOf('b') < 10)
    await service.close()`,
  )
  assert.equal(stdout + stderr, 'true\n')
})

test("the compiler's process is gone once its service is closed", { skip: process.platform !== 'linux' }, async () => {
  const { stdout, stderr } = await host(
    { 'a.ts': 'export const a: 1 = 1' },
    `const { readdirSync, readFileSync } = await import('node:fs')
    const children = () => readdirSync('/proc/self/task').flatMap((task) => readFileSync(\`/proc/self/task/\${task}/children\`, 'utf8').match(/\\d+/g) ?? [])
    const service = createLoaderService({ root: '.', cache: false })
    service.resolveSync({ specifier: './a.ts' })
    const before = children().length
    await service.close()
    console.log(before, children().length)`,
  )
  assert.equal(stdout + stderr, '1 0\n')
})
