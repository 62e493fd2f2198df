// What can go wrong before any loader runs.
import assert from 'node:assert/strict'
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { buildSync } from 'esbuild'
import { createLoaderService, describeChain } from 'loadline'
import { serve } from 'loadline/server'
import { cli, distUrl, entriesWith, node, project, repository } from './support/project.js'
import { host, loader } from './support/service.js'

/** A project with a copy of the package in `own`, which a test may damage. */
function withCopy(files) {
  const app = project(files)
  cpSync(join(repository, 'dist'), app.path('own/dist'), {
    recursive: true,
  })
  cpSync(join(repository, 'package.json'), app.path('own/package.json'))
  symlinkSync(join(repository, 'node_modules'), app.path('own/node_modules'))
  return app
}

test('a misspelt option is refused, by every entry point of the service', async (t) => {
  const refused = (name) => ({ code: 'ERR_INVALID_ARG_VALUE', message: new RegExp(`'${name}'`) })
  assert.throws(() => createLoaderService({ loader: ['./policy.js'] }), refused('loader'))
  assert.throws(() => createLoaderService({ loaders: [{ use: './a.js', option: {} }] }), refused('option'))
  assert.throws(() => describeChain({ Root: '.' }, '.'), refused('Root'))
  await assert.rejects(serve({ tokn: 'secret' }), refused('tokn'))
  const service = createLoaderService()
  t.after(() => service.close())
  assert.throws(() => service.resolveSync({ specifier: 'node:fs' }, { maxwait: 5 }), refused('maxwait'))
  await assert.rejects(service.resolve({ specifier: 'node:fs' }, { body: 0 }), /options\.body must be true or false/)
})

for (const way of ['resolveSync', 'resolve']) {
  test(`a program that has bundled loadline is told so, by ${way}`, async () => {
    const app = project({
      'app.js': `import { createLoaderService } from ${JSON.stringify(join(repository, 'dist/index.js'))}
        try { await createLoaderService().${way}({ specifier: './app.js' }) } catch (error) { console.log(error.message) }`,
    })
    buildSync({
      entryPoints: [app.path('app.js')],
      bundle: true,
      platform: 'node',
      format: 'esm',
      outfile: app.path('out/app.js'),
      logLevel: 'error',
    })
    const { stdout } = await node([app.path('out/app.js')])
    assert.match(stdout, /got no thread.*thread\.cjs does not exist\. A bundler must leave/)
  })
}

test('a thread that cannot load its code does not blame memory', async () => {
  const app = withCopy({ 'app.js': '', 'own/dist/x': '' })
  writeFileSync(app.path('own/dist/thread.bundle.cjs'), 'throw new Error("damaged")')
  const { stderr } = await node([app.path('own/dist/cli.cjs'), 'run', 'app.js'], { cwd: app.root })
  assert.match(stderr, /got no thread.*(damaged|ended before it had loaded)/)
})

test('a thread that ends without a word is not said to have run out of memory', async () => {
  const { stdout } = await host(
    { 'a.mjs': loader("process.removeAllListeners('exit'); process.exit()") },
    `try { createLoaderService({ loaders: ['./a.mjs'] }).resolveSync({ specifier: 'x' }) } catch (error) { console.log(error.message) }`,
  )
  assert.match(stdout, /"\.\/a\.mjs" lost its thread.*with no word of why/)
})

test('too few file descriptors are named, and never taken for a timeout', {
  skip: process.platform === 'win32',
}, async () => {
  const app = project({ 'app.js': "console.log('hello')" })
  const outputs = []
  for (let limit = 20; limit <= 30; limit++) {
    const command = [`ulimit -n ${limit}; exec "$@"`, 'sh', process.execPath, cli, 'run', 'app.js', '--no-cache']
    const { stdout, stderr } = await node(['-c', ...command], { executable: 'sh', cwd: app.root })
    outputs.push(stdout + stderr)
  }
  assert.doesNotMatch(outputs.join(), /ERR_LOADER_TIMEOUT|out of memory/)
  assert.match(outputs.join(), /got no thread.*too many open files/)
})

test('a loader that dies while no file descriptor is left is still told by its true cause', {
  skip: process.platform === 'win32',
}, async () => {
  const app = project({
    'dying.mjs': loader(`
      try { for (;;) process.getBuiltinModule('node:fs').openSync('/dev/null') } catch {}
      if (specifier === 'exit') process.exit(3)
      await new Promise(() => setTimeout(() => { throw new RangeError('stray') }))`),
    'main.mjs': `import { createLoaderService } from ${JSON.stringify(distUrl('index.js'))}
      const service = createLoaderService({ root: '.', loaders: ['./dying.mjs'] })
      try { service.resolveSync({ specifier: process.argv[2] }) } catch (error) { console.log(error.message) }`,
  })
  for (const [specifier, cause] of [
    ['exit', /called process.exit\(3\)/],
    ['throw', /threw outside a request.*RangeError: stray/],
  ]) {
    const command = ['ulimit -n 200; exec "$@"', 'sh', process.execPath, 'main.mjs', specifier]
    assert.match((await node(['-c', ...command], { executable: 'sh', cwd: app.root })).stdout, cause)
  }
})

test('a damaged start-up cache is a miss, and is written again', async () => {
  const app = project({ 'app.js': "console.log('hello')" })
  const env = { NODE_DISABLE_COMPILE_CACHE: '', XDG_CACHE_HOME: project().root }
  const run = async () => (await node([cli, 'run', 'app.js'], { cwd: app.root, env })).stdout
  for (let runs = 0; runs < 2; runs++) await run()
  const [file] = entriesWith(env.XDG_CACHE_HOME, 'createLoaderService')
  for (const damage of [
    (bytes) => bytes.fill(0, 8192, 16_384),
    (bytes) => bytes.subarray(0, 5000),
    (bytes) => bytes.fill(0),
  ]) {
    const damaged = damage(readFileSync(file))
    writeFileSync(file, damaged)
    assert.equal(await run(), 'hello\n')
    assert.ok(!readFileSync(file).equals(damaged))
  }
})

test('a program of many modules leaves a start-up cache that the next run takes', async () => {
  const names = Array.from({ length: 40 }, (_, index) => `${index}.js`)
  const app = project({
    ...Object.fromEntries(names.map((name) => [name, 'export {}'])),
    'app.js': names.map((name) => `import './${name}'`).join('\n'),
  })
  const env = { NODE_DISABLE_COMPILE_CACHE: '', XDG_CACHE_HOME: project().root }
  const run = async () => assert.equal((await node([cli, 'run', 'app.js'], { cwd: app.root, env })).stderr, '')
  for (let runs = 0; runs < 2; runs++) await run()
  const [file] = entriesWith(env.XDG_CACHE_HOME, 'createLoaderService')
  const kept = readFileSync(file)
  // V8 refuses code that was kept under other flags, and it is then written again.
  for (let runs = 0; runs < 2; runs++) await run()
  assert.ok(readFileSync(file).equals(kept))
})
