import assert from 'node:assert/strict'
import { renameSync, rmSync, symlinkSync, utimesSync } from 'node:fs'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { loadline, project } from './support/project.js'
import { host, loader, until } from './support/service.js'

/** Starts `run --watch`. `after(edit, line)` makes an edit and waits until the program prints that line. */
function watching(t, files, ...args) {
  const app = project({ notes: '', ...files })
  const running = loadline(['run', '--watch', ...args], { cwd: app.root })
  t.after(() => running.child.kill())
  let output = ''
  for (const stream of [running.child.stdout, running.child.stderr]) stream.on('data', (text) => (output += text))
  const after = async (edit, expected) => {
    // An edit that follows a run at once is found by the watcher's first look, and needs no listener.
    if (output) await sleep(200)
    const seen = output.length
    edit()
    await until(() => expected.test(output.slice(seen)))
  }
  return { ...app, after, output: () => output }
}

test('an edit reruns the program in a fresh engine, also one that never ends', async (t) => {
  const main =
    "import leaf from './lib/leaf.ts'; console.log(leaf, (globalThis.runs = (globalThis.runs ?? 0) + 1)); setInterval(() => {}, 50)"
  const { after, write, path } = watching(t, { 'main.js': main, 'lib/leaf.ts': "export default 'a'" }, 'main.js')
  await after(() => {}, /a 1/)
  await after(() => write('lib/leaf.ts', "export default 'b' as string"), /b 1/)
  write('lib/saved', "export default 'c'")
  await after(() => renameSync(path('lib/saved'), path('lib/leaf.ts')), /c 1/)
})

test('a program that never waits is ended too', async (t) => {
  const { after, write } = watching(t, { 'main.js': "console.log('started'); for (;;);" }, 'main.js')
  await after(() => {}, /started/)
  await after(() => write('main.js', "console.log('mended')"), /mended/)
})

test('the program runs again when an import comes to mean another file', async (t) => {
  const files = {
    'src/main.ts': "import dep from 'dep'; import own from './own'; console.log(dep, own)",
    'src/own.js': "export default 'js'",
    'node_modules/.store/1/node_modules/dep/index.js': "export default 'one'",
    'node_modules/.store/2/node_modules/dep/index.js': "export default 'two'",
  }
  const { after, write, path } = watching(t, files, 'src/main.ts')
  const install = (version) => {
    rmSync(path('node_modules/dep'), { force: true })
    symlinkSync(`.store/${version}/node_modules/dep`, path('node_modules/dep'))
  }
  await after(() => {}, /ERR_MODULE_NOT_FOUND.*Waiting/s)
  await after(() => install(1), /one js.*Waiting/s)
  await after(() => install(2), /two js.*Waiting/s)
  await after(() => write('src/own.ts', "export default 'ts'"), /two ts.*Waiting/s)
  await after(() => write('src/node_modules/dep/index.js', "export default 'near'"), /near ts/)
})

for (const [where, args, manifest] of [
  ['the command', ['--loader', './a.mjs'], {}],
  ['package.json', ['--trust'], { name: 'app', loadline: { loaders: ['./a.mjs'] } }],
]) {
  test(`an edit of a loader that ${where} names, or of what it imports, takes effect`, async (t) => {
    const saying = (more) =>
      loader(
        `return specifier === 'word' ? js(specifier, 'console.log("' + word + '${more}")') : parent.resolve(request)`,
        "import word from './word.js'",
      )
    const files = { 'a.mjs': saying(''), 'word.js': "export default 'one'", 'main.js': "import 'word'" }
    const { after, write } = watching(
      t,
      { ...files, 'package.json': { type: 'module', ...manifest } },
      'main.js',
      ...args,
    )
    await after(() => {}, /one.*Waiting/s)
    await after(() => write('word.js', "export default 'two'"), /two.*Waiting/s)
    await after(() => write('a.mjs', 'export default ('), /failed\. Waiting/)
    await after(() => write('a.mjs', saying('!')), /two!/)
  })
}

test('a missing file, a syntax error and a throw are waited out', async (t) => {
  const { after, write } = watching(t, { 'main.js': "import './deep/late.ts'", 'deep/other': '' }, 'main.js')
  await after(() => {}, /ERR_MODULE_NOT_FOUND.*Waiting/s)
  await after(() => write('deep/late.ts', 'let x: = 1'), /late\.ts:1.*Waiting/s)
  await after(() => write('deep/late.ts', "throw new Error('thrown')"), /thrown.*Waiting/s)
  await after(() => write('deep/late.ts', "console.log('mended')"), /mended/)
})

test("an edit of a loader's side file rebuilds its module, on the same loader", async (t) => {
  const including = loader(
    `if (specifier !== 'setting') return parent.resolve(request)
    const file = new URL('./setting.txt', import.meta.url)
    return js(specifier, () => ({ code: 'console.log("' + readFileSync(file) + ++builds + '")', files: [file] }))`,
    "import { readFileSync } from 'node:fs'; let builds = 0",
  )
  const files = { 'a.mjs': including, 'main.js': "import 'setting'", 'setting.txt': 'old' }
  const { after, write } = watching(t, files, 'main.js', '--loader', './a.mjs')
  await after(() => {}, /old1.*Waiting/s)
  await after(() => write('setting.txt', 'new'), /new\d/)
  await after(() => write('setting.txt', 'third'), /third[3-9]/)
})

test('a loader that writes beside an absent side file does not start one run after another', async (t) => {
  const writing = loader(
    `if (specifier !== 'setting') return parent.resolve(request)
    return js(specifier, () => {
      writeFileSync(new URL('./output' + ++builds, import.meta.url), '')
      return { code: 'console.log("built")', files: [new URL('./absent.txt', import.meta.url)] }
    })`,
    "import { writeFileSync } from 'node:fs'; let builds = 0",
  )
  const files = { 'a.mjs': writing, 'main.js': "import 'setting'" }
  const { after, write, output } = watching(t, files, 'main.js', '--loader', './a.mjs')
  await after(() => {}, /built.*Waiting/s)
  await after(() => write('absent.txt', ''), /absent\.txt changed.*built.*Waiting/s)
  await after(() => write('main.js', "import 'setting'; console.log('last')"), /last.*Waiting/s)
  assert.equal(output().match(/absent\.txt changed/g).length, 1)
})

test("an edit in an application's folder reruns it", async (t) => {
  const { after, write } = watching(t, { 'dist/main.js': "console.log('one')" }, 'dist', '--entry', 'main.js')
  await after(() => {}, /one.*Waiting/s)
  await after(() => write('dist/main.js', "console.log('two')"), /two/)
})

for (const args of [['dist/deep/main.js'], ['dist', '--entry', 'deep/main.js']]) {
  test(`a folder that is replaced is watched again: ${args}`, async (t) => {
    const files = { 'dist/deep/main.js': "console.log('one')", 'next/deep/main.js': "console.log('two')" }
    const { after, write, path } = watching(t, files, ...args)
    const print = (word) => write('dist/deep/main.js', `console.log('${word}')`)
    await after(() => {}, /one.*Waiting/s)
    await after(() => {
      renameSync(path('dist'), path('old'))
      renameSync(path('next'), path('dist'))
    }, /two.*Waiting/s)
    await after(() => print('three'), /three.*Waiting/s)
    await after(() => rmSync(path('dist'), { recursive: true }), /failed\. Waiting/)
    await after(() => print('four'), /four.*Waiting/s)
    await after(() => print('five'), /five/)
  })
}

test("a side file or a caught import that breaks is still watched, as is a package's manifest", async (t) => {
  const map = { use: 'loadline:import-map', options: { map: 'config/map.json' } }
  const files = {
    'main.js': "console.log(await import('p').then((module) => module.default, () => 'caught'))",
    'config/map.json': {},
    'node_modules/p/package.json': { type: 'module', exports: './a.js' },
    'node_modules/p/a.js': "export default 'first'",
    'node_modules/p/b.js': "export default 'second'",
  }
  const { after, write, path } = watching(t, files, 'main.js', '--loader', JSON.stringify(map))
  await after(() => {}, /first.*Waiting/s)
  await after(() => write('config/map.json', '{'), /ERR_INVALID_IMPORT_MAP.*Waiting/s)
  await after(() => write('config/map.json', {}), /first.*Waiting/s)
  await after(() => write('node_modules/p/package.json', { type: 'module', exports: './b.js' }), /second.*Waiting/s)
  await after(() => rmSync(path('node_modules/p/b.js')), /caught.*Waiting/s)
  await after(() => write('node_modules/p/b.js', "export default 'third'"), /third/)
})

test("a loader's log does not start the next run after a failure", async (t) => {
  const log = JSON.stringify({ use: 'loadline:log', options: { file: 'requests.log' } })
  const { after, write, output } = watching(t, { 'main.js': "import './a.js'" }, 'main.js', '--loader', log)
  await after(() => {}, /Waiting/)
  await after(() => write('main.js', "import './b.js'"), /b\.js.*Waiting/s)
  await after(() => write('b.js', "console.log('mended')"), /mended/)
  assert.doesNotMatch(output(), /requests\.log/)
})

test('a leaf that is edited 500 times reloads with its importers, and memory stays flat', async () => {
  const { stdout, stderr } = await host(
    { 'main.js': "import './leaf.js'; import './other.js'", 'other.js': '' },
    `import { writeFileSync } from 'node:fs'
    const service = createLoaderService({ root: '.' })
    const used = async () => {
      for (let i = 0; i < 3; i++) await new Promise((resolve) => setTimeout(() => resolve(gc()), 20))
      const { heapUsed, arrayBuffers } = process.memoryUsage()
      return heapUsed + arrayBuffers
    }
    let before
    for (let edit = 1; edit <= 500; edit++) {
      writeFileSync('leaf.js', ('//' + edit).padEnd(20_000))
      const dropped = service.invalidate(process.cwd() + '/leaf.js').map((key) => key.split('/').pop())
      if (edit > 1 && dropped.join() !== 'leaf.js,main.js') throw new Error(dropped)
      const { key: referrer } = service.resolveSync({ specifier: './main.js' })
      const [leaf] = ['./leaf.js', './other.js'].map((specifier) => service.resolveSync({ referrer, specifier }))
      if (Buffer.from(leaf.body).toString().trim() !== '//' + edit) throw new Error('stale')
      if (edit === 100) before = await used()
    }
    console.log(JSON.stringify({ growth: (await used()) - before, ...service.statistics() }))`,
    { env: { NODE_OPTIONS: '--expose-gc' } },
  )
  assert.equal(stderr, '')
  const { growth, modules, restarts } = JSON.parse(stdout)
  assert.deepEqual([modules, restarts], [3, 0])
  // The 400 bodies alone are 8 MB.
  assert.ok(growth < 2 * 2 ** 20, `${growth} bytes`)
})

test('a link on the way to a module may be moved, however far from the name that was imported', async (t) => {
  const files = { 'main.js': "import './lib/a.js'", 'one/a.js': "console.log('one')", 'two/a.js': "console.log('two')" }
  const { after, write, path } = watching(t, { ...files, 'links/other': '' }, 'main.js')
  const link = (target, name) => {
    symlinkSync(target, path('draft'))
    renameSync(path('draft'), path(name))
  }
  await after(() => {}, /ERR_MODULE_NOT_FOUND.*Waiting/s)
  await after(() => link('links/current', 'lib'), /changed.*Waiting/s)
  await after(() => link('../one', 'links/current'), /one\n.*Waiting/s)
  await after(() => link('../two', 'links/current'), /two\n.*Waiting/s)
  await after(() => write('two/a.js', "console.log('three')"), /three/)
})

test('a folder may be a side file, and a file may have the name of a backup', async (t) => {
  const listing = loader(
    `if (specifier !== 'list') return parent.resolve(request)
    return js(specifier, () => ({ code: 'console.log("' + readdirSync('pages') + '")', files: ['pages'] }))`,
    "import { readdirSync } from 'node:fs'",
  )
  const files = { 'a.mjs': listing, 'main.js': "import 'list'", 'pages/first': '' }
  const { after, write } = watching(t, files, 'main.js', '--loader', './a.mjs')
  await after(() => {}, /first.*Waiting/s)
  await after(() => write('pages/second~', ''), /first,second~/)
})

test('an edit that keeps the size and time of a file is noticed', async (t) => {
  const { after, write, path } = watching(t, { 'main.js': '' }, 'main.js')
  const print = (word) => {
    write('main.js', `console.log('${word}')`)
    utimesSync(path('main.js'), 1, 1)
  }
  await after(() => {}, /Waiting/)
  await after(() => print('one'), /one.*Waiting/s)
  await after(() => print('two'), /two/)
})

test('a run keeps its timers, and is reported once', async (t) => {
  const main = "setTimeout(() => console.log('late'), 300)"
  const { after, write, output } = watching(t, { 'main.js': main }, 'main.js')
  await after(() => {}, /Waiting/)
  await after(() => write('main.js', 'for (;;);'), /changed/)
  assert.equal(output(), 'late\nloadline: finished. Waiting for changes\nloadline: main.js changed\n')
})
