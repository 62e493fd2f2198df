import assert from 'node:assert/strict'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { test } from 'node:test'
import { loadline, project } from './support/project.js'

const graph = {
  'main.js': "import './a.js'; import './é b.js'; console.log('ran', process.argv.slice(2).join())",
  'a.js': "import './shared.js'",
  'é b.js': "import './shared.js'",
  'shared.js': 'export {}',
}

async function trace(files, args, out = 'out.json') {
  const { root, path } = project(files)
  const result = await loadline(['trace', '--out', out, ...args], { cwd: root })
  const written = out.endsWith('.json') && existsSync(path(out)) ? readFileSync(path(out), 'utf8') : undefined
  const events = written ? JSON.parse(written).traceEvents : []
  return { ...result, root, written, events, spans: events.filter(({ ph }) => ph === 'X') }
}

const keysOf = (spans, category) =>
  [...new Set(spans.filter(({ cat }) => cat === category).map(({ args }) => args.key))].sort()

for (const engine of ['quickjs', 'node']) {
  const run = (files) => trace(files, ['main.js', '--engine', engine, 'x'])

  test(`${engine}: traces every module through the chain, with keys relative to the root`, async () => {
    const { status, stdout, stderr, spans, written, root } = await run(graph)
    assert.deepEqual([status, stdout], [0, 'ran x\n'], stderr)
    assert.match(stderr, /^Wrote out.json: 4 modules in /)
    for (const category of ['request', 'hook']) assert.deepEqual(keysOf(spans, category), Object.keys(graph).sort())
    assert.ok(!written.includes(root))
    assert.deepEqual(
      readdirSync(root).filter((name) => name.startsWith('.')),
      [],
    )
  })

  test(`${engine}: reports that the engine waited for a slow loader, for no longer than the run`, async () => {
    const slow = `export default () => ({ async resolve(request, parent) {
      if (request.referrer) await new Promise((resolve) => setTimeout(resolve, 1200))
      return parent.resolve(request)
    } })`
    const files = { 'main.js': "import './a.js'; import './b.js'", 'a.js': '', 'b.js': '', 'slow.js': slow }
    const { stderr } = await trace(files, ['main.js', '--engine', engine, '--loader', './slow.js'])
    const [, total, waited] = /in ([\d.]+) s, engine waited for ([\d.]+) m?s/.exec(stderr) ?? assert.fail(stderr)
    assert.ok(Number(waited) > 0 && (/ms$/m.test(stderr) || Number(waited) <= Number(total)), stderr)
  })

  test(`${engine}: writes the trace of a failed import`, async () => {
    const { status, stderr, spans } = await run({ 'main.js': "import './missing.js'" })
    assert.equal(status, 1)
    assert.match(stderr, /ERR_MODULE_NOT_FOUND/)
    const failed = spans.filter(({ name, args }) => name.startsWith('request') && args.error)
    assert.deepEqual([...new Set(failed.map(({ name }) => name))], ['request ./missing.js'])
    assert.match(failed[0].args.error, /^ERR_MODULE_NOT_FOUND/)
  })

  test(`${engine}: writes the trace when the program throws or exits`, async () => {
    for (const [ending, expected] of [
      ['throw new Error("no")', 1],
      ['process.exit(7)', 7],
    ]) {
      const { status, spans, events } = await run({ 'main.js': `import './a.js'; ${ending}`, 'a.js': '' })
      assert.deepEqual([status, events.at(-1).args.status], [expected, expected])
      assert.deepEqual(keysOf(spans, 'hook'), ['a.js', 'main.js'])
    }
  })

  test(`${engine}: traces require, and an entry that is missing`, async () => {
    const { spans } = await run({ 'package.json': {}, 'main.js': "require('./a')", 'a.js': '' })
    assert.deepEqual(keysOf(spans, 'request'), ['a.js', 'main.js'])
    const missing = await run({})
    assert.equal(missing.status, 1)
    assert.ok(missing.spans.some(({ args }) => args.error))
  })
}

test('spans that overlap on a thread go to named lanes, in which they nest', async () => {
  const names = ['a', 'b', 'c', 'd']
  const files = {
    'main.js': names.map((name) => `import './${name}.js'`).join('\n'),
    ...Object.fromEntries(names.map((name) => [`${name}.js`, ''])),
    'slow.js': `export default () => ({ async resolve(request, parent) {
      await new Promise((resolve) => setTimeout(resolve, 30))
      return parent.resolve(request)
    } })`,
  }
  const { events, spans } = await trace(files, ['main.js', '--loader', './slow.js'])
  const threads = new Map(events.filter(({ name }) => name === 'thread_name').map(({ tid, args }) => [tid, args.name]))
  assert.ok([...threads.values()].some((name) => /slow\.js.*lane 2$/.test(name)))
  assert.ok(spans.some(({ args }) => args.prefetch === 'ahead'))
  for (const [index, outer] of spans.entries()) {
    assert.ok(threads.has(outer.tid))
    const end = outer.ts + outer.dur
    for (const inner of spans.slice(index + 1).filter(({ tid, ts }) => tid === outer.tid && ts < end)) {
      assert.ok(inner.ts + inner.dur <= end, `${inner.name} sticks out of ${outer.name}`)
    }
  }
})

test('takes an application and limits, as run does', async () => {
  const files = { 'dist/index.html': '<script type="module" src="/app.js"></script>', 'dist/app.js': 'for (;;);' }
  const { status, spans } = await trace(files, ['dist', '--time-limit', '1500'])
  assert.equal(status, 1)
  assert.ok(keysOf(spans, 'request').includes('loadline://app/app.js'))
})

test('refuses a bad --out before the run', async () => {
  const cases = {
    'out.txt': /must end in/,
    'no/out.html': /ENOENT/,
    'a.js/out.html': /cannot be written/,
    'folder.html': /must be a file/,
  }
  for (const [out, message] of Object.entries(cases)) {
    const { status, stdout, stderr } = await trace({ ...graph, 'folder.html/file': '' }, ['main.js'], out)
    assert.deepEqual([status, stdout], [2, ''])
    assert.match(stderr, message)
  }
})

test('fails if the file cannot be written after all', async () => {
  const files = { 'main.js': "import { rmSync } from 'node:fs'; rmSync('out', { recursive: true })", 'out/file': '' }
  const { status, stderr } = await trace(files, ['main.js', '--engine', 'node'], 'out/trace.json')
  assert.equal(status, 1)
  assert.match(stderr, /cannot write out\/trace.json/)
})

test('the status and the failure are those that a Node program really ends with', async () => {
  for (const [source, expected, reason] of [
    ['await new Promise(() => {})', 13, /^$/],
    ["process.on('exit', () => { process.exitCode = 4 })", 4, /^$/],
    ["process.on('exit', () => process.exit(5))", 5, /^$/],
    ["process.on('uncaughtException', () => {}); setTimeout(() => { throw 1 })", 0, /^$/],
    ["Promise.reject(new Error('late'))", 1, /^Error: late/],
    ["import { no } from './a.js'", 1, /^main\.js:1\n.*export named 'no'/s],
  ]) {
    const { status, events } = await trace({ 'main.js': source, 'a.js': '' }, ['main.js', '--engine', 'node'])
    assert.deepEqual([status, events.at(-1).args.status], [expected, expected], source)
    assert.match(events.at(-1).args.failure, reason)
  }
})

test('--out is where it was when the run began', async () => {
  const { spans } = await trace({ 'main.js': "process.chdir('sub')", 'sub/file': '' }, ['main.js', '--engine', 'node'])
  assert.deepEqual(keysOf(spans, 'request'), ['main.js'])
})
