// Which module a request gets on Node, and what becomes of each type.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { nodeProject, preload, printed, registerHooks } from './support/node-host.js'
import { loadline, repository } from './support/project.js'
import { loader, passThrough } from './support/service.js'

const untyped = { 'package.json': {} }
const attempt = 'const attempt = (action) => { try { return action() } catch (error) { return error.code } }\n'
const withLoaders = (...loaders) => ({ LOADLINE_LOADERS: JSON.stringify(loaders) })

const flavour = {
  'node_modules/flavour/package.json': { exports: { development: './dev.js', default: './plain.js' } },
  'node_modules/flavour/dev.js': "module.exports = 'development'",
  'node_modules/flavour/plain.js': "module.exports = 'default'",
}

describe('answers', { concurrency: 2 }, () => {
  test('a require gets its own answer, whatever a neighbour got', async () => {
    const app = nodeProject({
      ...untyped,
      'clock.js': "module.exports = 'real'",
      'fake.js': "module.exports = 'fake ' + require('./clock.js')",
      'fake-os.js': "module.exports = { EOL: 'fake' }",
      'ledger.js': "module.exports = 'ledger'",
      'store.js': "module.exports = require('./ledger.js') + ' ' + module.parent.path.length / __dirname.length",
      'main.js': `${attempt}console.log(require('./clock.js'), require('./clock.js'), require('./store.js'),
        attempt(() => require('./ledger.js')), attempt(() => require('node:net')), require('node:os').EOL, require('os').EOL)`,
    })
    const env = withLoaders(
      {
        use: 'loadline:policy',
        options: { deny: ['./ledger.js', 'node:net'], rules: [{ from: './store.js', allow: ['./ledger.js'] }] },
      },
      { use: 'loadline:mock', options: { modules: { './clock.js': './fake.js', 'node:os': './fake-os.js' } } },
    )
    const expected = 'fake real fake real ledger 1 ERR_IMPORT_DENIED ERR_IMPORT_DENIED fake fake'
    assert.equal(await printed(app.preload(['main.js'], env)), expected)
  })

  for (const loaders of [[], ['./pass.mjs']]) {
    test(`with ${loaders.length} loaders, module.paths and require.resolve's paths count`, async () => {
      const app = nodeProject(
        {
          ...untyped,
          'pass.mjs': passThrough,
          'node_modules/theme/index.js': "module.exports = 'installed'",
          'plugins/theme/index.js': "module.exports = 'plugin'",
          'far/node_modules/theme/index.js': '',
          'far/clock.ts': '',
          'twin.js': "module.exports = 'built'",
          'twin.ts': "module.exports = 'source'",
          'both.ts': "module.exports = 'file'",
          'both/index.js': "module.exports = 'folder'",
          'other.js': `module.exports = [require('./twin.js'), require('./both'), require.resolve('./clock', { paths: ['far'] }).slice(-8)]`,
          'main.ts': `${attempt}module.paths.unshift(__dirname + '/plugins')
            const far = (name: string) => require.resolve(name, { paths: ['none', 'far'] }).slice(__dirname.length)
            console.log(require('theme'), require('./twin.js'), ...require('./other'), far('./clock.js'), far('./clock'),
              require.resolve('theme', { paths: ['far'] }).slice(__dirname.length), attempt(() => far('./twin')), '.tsx' in require.extensions)`,
        },
        loaders,
      )
      assert.equal(
        await printed(app.preload(['main.ts'])),
        'plugin source built folder clock.ts /far/clock.ts /far/clock.ts /far/node_modules/theme/index.js MODULE_NOT_FOUND true',
      )
    })

    test(`with ${loaders.length} loaders, a worker's own conditions count`, async () => {
      const app = nodeProject(
        {
          ...flavour,
          'pass.mjs': passThrough,
          'old.cts': "export = require('flavour')",
          'show.ts': "import a from 'flavour'; import b from './old.cjs'; console.log(a, b)",
          'main.ts': `import './show.ts'; import { Worker } from 'node:worker_threads'
            new Worker('./show.ts', { execArgv: ['--conditions=development'] })`,
        },
        loaders,
      )
      assert.equal(await printed(app.preload(['main.ts'])), 'default default\ndevelopment development')
    })
  }

  test("a loader's thread has Node's conditions, and none of its preloads", async () => {
    const app = nodeProject(
      {
        ...flavour,
        'a b.cjs': "if (require('node:worker_threads').parentPort) console.log('preloaded')",
        'show.mjs': `import flavour from 'flavour'; console.log(flavour); ${passThrough}`,
        'main.js': '',
      },
      ['./show.mjs'],
    )
    const NODE_OPTIONS = `--require "./a b.cjs" -C development --import=${preload[1]}`
    assert.equal(await printed(app.preload(['main.js'], { NODE_OPTIONS })), 'development')
    assert.equal(await printed(app.preload(['-C', 'development', 'main.js'])), 'development')
  })

  test('every type gives on Node what it gives in QuickJS, and none is run by mistake', async () => {
    const typing = loader(`const found = await parent.resolve(request)
      const type = { text: 'text/plain', bytes: 'application/octet-stream', json: 'application/json', script: 'application/node', odd: 'text/css' }[/as-(\\w+)/.exec(found.key)?.[1]]
      return type ? { ...found, type } : found`)
    const names = ['as-text.txt', 'as-text.js', 'as-bytes.bin', 'as-json.js', 'as-script.json', 'as-odd.js']
    const app = nodeProject(
      {
        'type.mjs': typing,
        ...Object.fromEntries(names.map((name) => [name, name.includes('script') ? 'module.exports = 7' : '[1]'])),
        'old.cjs': `${attempt}module.exports = ${JSON.stringify(names)}.map((name) => attempt(() => require('./' + name)))`,
        'main.js': `import required from './old.cjs'
          const all = ${JSON.stringify(names)}.map((name) => import('./' + name).then((one) => one.default, (error) => error.code))
          for (const values of [required, await Promise.all(all)]) console.log(JSON.stringify(values))`,
      },
      ['./type.mjs'],
    )
    const line = '["[1]","[1]",{"0":91,"1":49,"2":93},[1],7,"ERR_UNKNOWN_MODULE_FORMAT"]'
    assert.equal(await printed(app.preload(['main.js'])), `${line}\n${line}`)
    assert.equal(
      await printed(loadline(['run', 'main.js', '--loader', './type.mjs'], { cwd: app.root })),
      `${line}\n${line}`,
    )
  })

  test('import.meta.resolve of a folder gives the folder, which can still be imported', async () => {
    const show = `const here = new URL('.', import.meta.url).href
      for (const name of ['./plugins/', './plugins']) {
        const { default: index, count } = await import(name)
        console.log(import.meta.resolve(name).slice(here.length), index, count)
      }`
    const app = nodeProject({
      'plugins/index.ts':
        "export default 'index'; export const count: number = globalThis.count = (globalThis.count ?? 0) + 1",
      'typed.ts': show,
      'main.js': `${show}; await import('./typed.ts')`,
    })
    const lines = ['plugins/', 'plugins', 'plugins/', 'plugins/index.ts'].map((url) => `${url} index 1`)
    assert.equal(await printed(app.preload(['main.js'])), lines.join('\n'))
  })

  test('a file that is edited and imported under a new query is read again', async () => {
    const app = nodeProject({
      'hooks.js': `let count = 0
        export const resolve = async (specifier, context, next) => {
          const found = await next(specifier)
          return specifier.startsWith('./hot') ? { ...found, url: found.url + '?' + count++ } : found
        }`,
      'main.js': `import { writeFileSync } from 'node:fs'; import { register } from 'node:module'
        const edit = async (name, n, query = '') => (writeFileSync(name, 'export default ' + n), (await import('./' + name + query)).default)
        console.log(await edit('a.js', 1, '?1'), await edit('a.js', 2, '?2'), await edit('a.ts', 3, '?1'), await edit('a.ts', 4, '?2'))
        register('./hooks.js', import.meta.url)
        console.log(await edit('hot.ts', 5), await edit('hot.ts', 6))`,
    })
    assert.equal(await printed(app.preload(['main.js'])), '1 2 3 4\n5 6')
  })

  test('the imports of a required ES module pass through the chain, or the require fails and says why', async () => {
    const app = nodeProject({
      'store.js': "export default 'real'",
      'fake.js': "export default 'fake'",
      'node_modules/dep/package.json': { type: 'module', exports: './index.js' },
      'node_modules/dep/index.js': "export { EOL as default } from 'os'",
      'harmless.js': "import end from 'dep'; export default end.length",
      'middle.js': "export { default } from './store.js'",
      'mocked.js': "export { default } from './middle.js'",
      'denied.js': "import 'node:net'",
      'typed.ts': "export { default } from './leaf.js'",
      'leaf.ts': "export default 'leaf' as string",
      'main.cjs': `${attempt}for (const name of ['harmless.js', 'mocked.js', 'denied.js', 'typed.ts']) console.log(attempt(() => require('./' + name).default))
        try { require('./mocked.js') } catch (error) { console.error(error.message) }
        import('./mocked.js').then((module) => console.log(module.default))`,
    })
    const env = withLoaders(
      { use: 'loadline:policy', options: { deny: ['node:net'] } },
      { use: 'loadline:mock', options: { modules: { './store.js': './fake.js' } } },
    )
    const { stdout, stderr } = await app.preload(['main.cjs'], env)
    const [mocked, typed] = registerHooks ? ['fake', 'leaf'] : ['ERR_REQUIRE_ESM', 'ERR_REQUIRE_ESM']
    assert.equal(stdout, `1\n${mocked}\nERR_IMPORT_DENIED\n${typed}\nfake\n`)
    assert.match(
      stderr,
      registerHooks ? /^$/ : /'\.\/store\.js', which .*middle\.js imports, needs a loader.*Use import\(\)/,
    )
  })

  test('TypeScript runs, with mapped stacks, when the intrinsics are frozen', async () => {
    const app = nodeProject({
      'pass.mjs': passThrough,
      'old.cts': 'export = 1',
      'main.ts': `import n from './old.cjs'\ninterface A {}\n\nconsole.log(n, /main.ts:\\d+/.exec(new Error().stack!)![0])`,
    })
    const env = { NODE_OPTIONS: '--frozen-intrinsics', LOADLINE_LOADERS: './pass.mjs' }
    assert.equal(await printed(app.preload(['main.ts'], env)), '1 main.ts:4')
  })

  test("a project that Yarn installed with Plug'n'Play runs, with a loader from a package", async () => {
    const app = nodeProject({
      'package.json': { type: 'module', dependencies: { dep: 'file:./vendor/dep', old: 'file:./vendor/old' } },
      'yarn.lock': '',
      'vendor/dep/package.json': { name: 'dep', type: 'module', exports: { '.': './index.js', './*': './*' } },
      'vendor/dep/index.js': "export default 'dep'",
      'vendor/dep/typed.ts': "export default 'typed' as string",
      'vendor/dep/pass.js': passThrough,
      'vendor/old/package.json': { name: 'old' },
      'vendor/old/index.js': "exports.old = require('./part')",
      'vendor/old/part.js': "module.exports = 'old'",
      'other.cts': "export = require('old').old",
      'main.ts': `import dep from 'dep'; import typed from 'dep/typed.ts'; import { old } from 'old'; import part from 'old/part'
        import other from './other.cjs'; console.log(dep, typed, old, part, other)`,
    })
    const yarn = join(repository, 'node_modules/@yarnpkg/cli-dist/bin/yarn.js')
    const env = {
      YARN_GLOBAL_FOLDER: app.path('.store'),
      YARN_ENABLE_TELEMETRY: '0',
      YARN_ENABLE_IMMUTABLE_INSTALLS: '0',
    }
    const options = { cwd: app.root, env: { ...process.env, ...env }, timeout: 60_000 }
    execFileSync(process.execPath, [yarn, 'install'], options)
    const NODE_OPTIONS = `--require ${app.path('.pnp.cjs')} --experimental-loader ${app.url('.pnp.loader.mjs')}`
    for (const LOADLINE_LOADERS of ['', 'dep/pass.js']) {
      assert.equal(await printed(app.preload(['main.ts'], { NODE_OPTIONS, LOADLINE_LOADERS })), 'dep typed old old old')
    }
    // Only Yarn's table changes, and the archive that the last runs came to is still there.
    app.write('vendor/dep/index.js', "export default 'upgraded'")
    execFileSync(process.execPath, [yarn, 'install'], options)
    assert.equal(await printed(app.preload(['main.ts'], { NODE_OPTIONS })), 'upgraded typed old old old')
  })
})
