import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { text } from './support/project.js'
import { host, loader, passThrough, serve, until, ways } from './support/service.js'

const faulty = loader(`
  const never = new Promise(() => {})
  if (specifier.startsWith('later ')) await sleep(20)
  switch (specifier.replace('later ', '')) {
    case 'exit': process.exit(3)
    case 'timer': setTimeout(() => { throw new Error('from a timer') }); await never
    case 'rejection': Promise.reject(new Error('nobody caught it')); await never
    case 'memory': for (const hoard = []; ; ) hoard.push({ size: hoard.length })
    case 'loop': for (;;);
    case 'never': await never
    case 'body': return js(specifier, () => never)
    case 'null': throw null
    case 'slow': await sleep(200)
  }
  return js(specifier, specifier.startsWith('import') ? specifier : '// ' + specifier)`)

const crashed = 'ERR_LOADER_CRASHED'
const timedOut = 'ERR_LOADER_TIMEOUT'
const faults = {
  exit: [crashed, /process\.exit\(3\)/],
  timer: [crashed, /from a timer/],
  rejection: [crashed, /nobody caught it/],
  memory: [crashed, /out of memory|SIGABRT/],
  loop: [timedOut, /in a loop/],
  never: [timedOut, /has not settled/],
  body: [timedOut, /has not settled/],
  null: ['ERR_LOADER_FAILED', /threw null/],
}
const files = { 'bad.mjs': faulty, 'pass.mjs': passThrough }
const positions = {
  first: ['./bad.mjs', './pass.mjs'],
  middle: ['./pass.mjs', './bad.mjs', './pass.mjs'],
  last: ['./pass.mjs', './bad.mjs'],
  'in a group': [{ group: ['./pass.mjs', './bad.mjs', './pass.mjs'] }],
  'in a pool': ['./pass.mjs', { use: './bad.mjs', pool: { min: 1, max: 2 } }],
  'in a process': [{ use: './bad.mjs', process: true }, './pass.mjs'],
}
const small = { loaderMemoryLimit: 32 * 2 ** 20 }
/** A death that waited for the deadline would be reported as a timeout. */
const optionsFor = (code) => (code === timedOut ? { timeout: 150 } : {})

for (const [position, loaders] of Object.entries(positions)) {
  for (const [way, ask] of Object.entries(ways)) {
    test(`every fault names the loader and the request, and the next works: ${position}, ${way}`, async (t) => {
      const { service } = serve(t, files, { loaders, ...small })
      await ask(service, { specifier: 'warm' })
      for (const [specifier, [code, message]] of Object.entries(faults)) {
        const request = { specifier, referrer: 'importer' }
        await assert.rejects(ask(service, request, optionsFor(code)), {
          code,
          message,
          loader: './bad.mjs',
          ...request,
        })
        assert.equal(text((await ask(service, { specifier: `after ${specifier}` })).body), `// after ${specifier}`)
      }
    })
  }
}

describe('other requests are not blamed', () => {
  for (const specifier of ['exit', 'later exit', 'timer', 'later memory', 'loop', 'later loop', 'never']) {
    const [code] = faults[specifier.replace('later ', '')]
    test(`for ${specifier}`, async (t) => {
      const { service } = serve(t, files, { loaders: positions.last, ...small })
      service.resolveSync({ specifier: 'warm' })
      const innocent = service.resolve({ specifier: 'slow' })
      const guilty = service.resolve({ specifier }, code === timedOut ? { timeout: 700 } : {})
      const rejected = assert.rejects(guilty, { code, specifier, loader: './bad.mjs' })
      assert.equal(service.resolveSync({ specifier: 'later slow' }).key, 'later slow')
      assert.equal((await innocent).key, 'slow')
      await rejected
    })

    test(`for a prefetch of ${specifier}`, (t) => {
      const { service } = serve(t, files, { loaders: positions.last, ...small })
      const { key: referrer } = service.resolveSync({ specifier: `import 'slow'; import '${specifier}'` })
      const options = code === timedOut ? { timeout: 700 } : {}
      assert.equal(service.resolveSync({ referrer, specifier: 'slow' }, options).key, 'slow')
      assert.throws(() => service.resolveSync({ referrer, specifier }, options), { code, loader: './bad.mjs' })
    })
  }
})

describe('a loader that cannot start', () => {
  const cases = {
    'is missing': [undefined, /Cannot find .*bad\.mjs/],
    'does not parse': ['export default (', /SyntaxError/],
    'imports what is missing': ["import 'no-such-package'", /no-such-package/],
    'throws on import': ["throw new Error('bad start')", /bad start/],
    'exits on import': ['process.exit(0)', /process\.exit\(0\)/],
    'exports no factory': ['export default {}', /default export is \{\}/],
    'returns no hook': ['export default () => 5', /returned 5/],
  }
  for (const [name, [source, message]] of Object.entries(cases)) {
    test(`because it ${name} gives the cause, and works once mended`, async (t) => {
      const early = loader("return specifier === 'early' ? js(specifier) : parent.resolve(request)")
      const { service, write } = serve(t, { 'early.mjs': early, 'bad.mjs': source })
      for (const ask of Object.values(ways)) {
        await assert.rejects(ask(service, { specifier: 'early' }), { code: crashed, loader: './bad.mjs', message })
      }
      write('bad.mjs', faulty)
      assert.equal(service.resolveSync({ specifier: 'x' }).key, 'x')
    })
  }

  test('at once, but merely slowly, succeeds', (t) => {
    const { service } = serve(t, { 'a.mjs': loader('return js(specifier)', 'await sleep(600)') })
    assert.equal(service.resolveSync({ specifier: 'x' }).key, 'x')
  })

  test('ever is the one that a timeout names', (t) => {
    const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': 'await new Promise(() => {})' }, { timeout: 1000 })
    assert.throws(() => service.resolveSync({ specifier: 'x' }), { code: timedOut, loader: './b.mjs' })
  })
})

test('a loader that keeps dying fails fast, and is tried again after a pause', async (t) => {
  const { service, notes, write } = serve(t, { 'a.mjs': loader('process.exit(1)', "note('start')") })
  for (let i = 0; i < 100; i++) assert.throws(() => service.resolveSync({ specifier: `x${i}` }), { code: crashed })
  assert.ok(notes().length <= 6, `${notes().length} starts`)
  write('a.mjs', faulty)
  await until(() => {
    try {
      return service.resolveSync({ specifier: 'x' })
    } catch {}
  })
})

test('one specifier that keeps killing a loader does not shut the others out', (t) => {
  const { service } = serve(t, { 'a.mjs': faulty })
  for (let i = 0; i < 50; i++) assert.throws(() => service.resolveSync({ specifier: 'exit' }), { code: crashed })
  assert.equal(service.resolveSync({ specifier: 'x' }).key, 'x')
  assert.ok(service.statistics().restarts <= 4)
})

test('a reply that comes after its timeout goes to no other request', async (t) => {
  const { service } = serve(t, { 'a.mjs': loader('await sleep(parseInt(specifier)); return js(specifier, specifier)') })
  service.resolveSync({ specifier: '0' })
  // While this is in flight the loader is not replaced, so the late reply really comes.
  const long = service.resolve({ specifier: '900' })
  assert.throws(() => service.resolveSync({ specifier: '400' }, { timeout: 50 }), { code: timedOut })
  for (let i = 0; i < 30; i++) assert.equal(text(service.resolveSync({ specifier: `15 ${i}` }).body), `15 ${i}`)
  assert.equal((await long).key, '900')
})

test('answers outlive a restart: no body is made again, and a key gets its body', (t) => {
  const counting = loader(`if (specifier === 'exit') process.exit()
    return js(specifier[0], () => (note(specifier[0]), specifier[0]))`)
  const { service, notes } = serve(t, { 'a.mjs': passThrough, 'b.mjs': counting })
  service.resolveSync({ specifier: 'a1' })
  service.resolveSync({ specifier: 'b' }, { body: false })
  assert.throws(() => service.resolveSync({ specifier: 'exit' }), { code: crashed })
  assert.equal(text(service.resolveSync({ specifier: 'a2' }).body), 'a')
  assert.equal(text(service.resolveSync({ specifier: 'b' }).body), 'b')
  assert.deepEqual(notes(), ['a', 'b'])
})

test('a death between requests is a warning, and fails no request', async () => {
  const { stdout, stderr } = await host(
    {
      'a.mjs': loader("if (specifier === 'x') setTimeout(() => { throw new Error('idle') }, 20); return js(specifier)"),
    },
    `const service = createLoaderService({ loaders: ['./a.mjs'] })
    service.resolveSync({ specifier: 'x' })
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500)
    console.log(service.resolveSync({ specifier: 'y' }).key)`,
  )
  assert.equal(stdout, 'y\n')
  assert.match(stderr, /Loader "\.\/a\.mjs" threw outside a request: Error: idle/)
})

test('a thread on which Node has printed lives on, loses no output, and lets the process end', async () => {
  const { status, stdout, stderr } = await host(
    {
      'a.mjs': passThrough,
      'b.mjs': loader("console.error('asked for', specifier); return js(specifier)"),
    },
    `for (const loaders of [['./b.mjs'], [{ use: './b.mjs', pool: { max: 1 } }], ['./a.mjs', { use: './b.mjs', filter: { specifier: '*' } }]]) {
      const service = createLoaderService({ loaders })
      await service.resolve({ specifier: 'x' })
      await new Promise((resolve) => setTimeout(resolve, 100))
      service.resolveSync({ specifier: 'y' })
      console.log(service.statistics().restarts)
    }`,
    // Every Node prints for the first of these. For the others, Node 22 warns through the console.
    { env: { NODE_DEBUG: 'worker', NODE_USE_ENV_PROXY: '1', HTTP_PROXY: 'http://unused.invalid' } },
  )
  assert.deepEqual([status, stdout], [0, '0\n0\n0\n'])
  assert.equal(stderr.match(/(?<=asked for )\w/g).join(''), 'xyxyxy')
})

test('an error keeps its message, code, cause and stack across three threads', (t) => {
  const compiler = loader(`function compile() {
      const cause = Object.assign(new RangeError('inner'), { code: 'E_INNER' })
      throw Object.assign(new SyntaxError('bad token', { cause }), { code: 'E_PARSE', loc: { line: 3 }, retry() {} })
    }
    compile()`)
  const { service } = serve(t, { 'a.mjs': passThrough, 'b.mjs': passThrough, 'c.mjs': compiler })
  assert.throws(
    () => service.resolveSync({ specifier: 'x' }),
    (error) => {
      assert.deepEqual([error.message, error.code, error.loader], ['bad token', 'E_PARSE', './c.mjs'])
      assert.deepEqual([error.cause.message, error.cause.code, error.loc], ['inner', 'E_INNER', { line: 3 }])
      assert.match(error.stack, /^SyntaxError: bad token\n {4}at compile \(.*c\.mjs:\d+/)
      return true
    },
  )
})

test('a request that only waited behind prefetches does not time out', (t) => {
  const serial = loader(
    `if (specifier === 'main') return js(specifier, Array.from({ length: 60 }, (_, i) => "import '" + i + "';").join(''))
    await (queue = queue.then(() => sleep(30)))
    return js(specifier)`,
    'let queue = Promise.resolve()',
  )
  const { service } = serve(t, { 'a.mjs': serial })
  service.resolveSync({ specifier: 'main' })
  assert.equal(service.resolveSync({ referrer: 'main', specifier: '59' }, { timeout: 1000 }).key, '59')
})

test('the same specifier from another referrer is not blamed', async (t) => {
  const picky = loader("await sleep(20); if (request.referrer === 'bad') process.exit(); return js(specifier)")
  const { service } = serve(t, { 'a.mjs': picky })
  for (let round = 0; round < 4; round++) {
    await assert.rejects(service.resolve({ referrer: 'bad', specifier: 'same' }), { code: crashed })
  }
  assert.equal(service.resolveSync({ referrer: 'good', specifier: 'same' }).key, 'same')
})

test('a timer left by an earlier request does not fail the one in flight', async () => {
  const littering = loader(`if (specifier === 'first') setTimeout(() => { throw new Error('stray') }, 50)
    else await sleep(200)
    return js(specifier)`)
  const { stdout, stderr } = await host(
    { 'a.mjs': littering },
    `const service = createLoaderService({ loaders: ['./a.mjs'] })
    for (const specifier of ['first', 'second']) console.log(service.resolveSync({ specifier }).key)`,
  )
  assert.equal(stdout, 'first\nsecond\n')
  assert.match(stderr, /stray/)
})

test('a host function may ask the service while requests go one at a time', async (t) => {
  const mixed = loader(`if (specifier === 'inner') return js(specifier)
    await sleep(30)
    return specifier === 'exit' ? process.exit() : js(await host.inner())`)
  const functions = { inner: () => service.resolveSync({ specifier: 'inner' }).key }
  const { service } = serve(t, { 'a.mjs': mixed }, { host: functions })
  const guilty = assert.rejects(service.resolve({ specifier: 'exit' }), { code: crashed })
  assert.equal((await service.resolve({ specifier: 'outer' })).key, 'inner')
  await guilty
})

test('maxWait ends one wait, and neither the loader nor the request of another caller', async (t) => {
  const { service } = serve(t, { 'a.mjs': faulty })
  const patient = service.resolve({ specifier: 'slow' })
  for (const ask of Object.values(ways)) {
    for (const specifier of ['slow', 'never']) {
      await assert.rejects(ask(service, { specifier }, { maxWait: 5 }), { code: timedOut, message: /maxWait/ })
    }
  }
  assert.equal((await patient).key, 'slow')
  assert.equal(service.statistics().restarts, 0)
})
