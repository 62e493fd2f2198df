// `loadline node`, and what else makes the command a stand-in for Node.
import assert from 'node:assert/strict'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs'
import { delimiter, dirname } from 'node:path'
import { describe, test } from 'node:test'
import { nodeProject, printed, textLoader } from './support/node-host.js'
import { cli, loadline, node } from './support/project.js'
import { loader } from './support/service.js'

const word = { 'word.ts': "export enum Word { Ready = 'ready' }" }
const start = (app, args, options) => loadline(['node', ...args], { cwd: app.root, ...options })

/** Settles once the child has printed this. */
function sees({ child }, pattern) {
  let output = ''
  return new Promise((resolve, reject) => {
    child.on('close', () => reject(new Error(`It ended, having printed: ${output}`)))
    child.stdout.on('data', (text) => {
      output += text
      if (pattern.test(output)) resolve()
    })
  })
}

function withInput(run, input) {
  run.child.stdin.end(input)
  return printed(run)
}

describe('the command', { concurrency: 2 }, () => {
  for (const flags of [[], ['--title', 'app', '-r', './word.ts']]) {
    const way = flags.length > 0 ? "with Node's options" : 'with none'

    test(`${way}, the program gets its arguments, and sets the exit status`, async () => {
      const app = nodeProject({
        ...word,
        'main.cts':
          'console.log(require.main === module, process.title === "app", ...process.argv.slice(2)); process.exitCode = 5 as number',
      })
      const { status, stdout } = await start(app, [...flags, 'main.cts', '--help', '-e', 'a as b', '--', '--test'])
      assert.deepEqual([status, stdout], [5, `true ${flags.length > 0} --help -e a as b -- --test\n`])
    })

    test(`${way}, a signal reaches the program once, and one that ends it ends the command`, async () => {
      const app = nodeProject({
        ...word,
        'main.ts': `let count: number = 0
          for (const signal of ['SIGINT', 'SIGHUP']) process.on(signal, () => console.log(signal, ++count))
          console.log('ready'); setInterval(() => {}, 1000)`,
      })
      const run = start(app, [...flags, 'main.ts'], { detached: true })
      await sees(run, /ready/)
      process.kill(-run.child.pid, 'SIGINT')
      await sees(run, /SIGINT/)
      run.child.kill('SIGHUP')
      await sees(run, /SIGHUP/)
      run.child.kill('SIGTERM')
      const { signal, stdout } = await run
      assert.deepEqual([signal, stdout], ['SIGTERM', 'ready\nSIGINT 1\nSIGHUP 2\n'])
    })
  }

  test("messages pass between the program and the command's parent", async () => {
    const app = nodeProject({ 'main.ts': "process.once('message', (n: number) => process.send!(n + 1))" })
    const child = fork(cli, ['node', '--no-warnings', 'main.ts'], { cwd: app.root, execArgv: [], timeout: 60_000 })
    child.send(1)
    assert.deepEqual([(await once(child, 'message'))[0], (await once(child, 'exit'))[0]], [2, 0])
  })

  test('code in an option, on standard input or in the REPL may be TypeScript', async () => {
    const app = nodeProject(word)
    const code = "import { Word } from './word.ts'; const said: Word = Word.Ready; console.log(said)"
    assert.equal(await printed(start(app, ['--title', 'app', '-e', code])), 'ready')
    assert.equal(await printed(start(app, ['-p', 'enum A { B = 2 }; A.B + <number>1'])), '3')
    assert.equal(await withInput(start(app, []), code), 'ready')
    const lines = 'function twice(n: number) {\nreturn n * 2\n}\n{ a: twice(2 as number) }\n'
    const replies = await withInput(start(app, ['-i']), `${lines}import { Word } from './word.ts'\n`)
    assert.match(replies, /\{ a: 4 \}.*Cannot use import statement inside the Node.js REPL/s)
  })

  test('code in an option may have `using`', async () => {
    const code = "{ using a: Disposable = { [Symbol.dispose]: () => console.log('closed') }; console.log('open') }"
    assert.equal(await printed(start(nodeProject({}), ['-e', code])), 'open\nclosed')
  })

  test("code that is no file's has the tsconfig of the working folder", async () => {
    const compilerOptions = { paths: { '~/*': ['./*'] }, experimentalDecorators: true, useDefineForClassFields: false }
    const app = nodeProject({ 'word.cts': word['word.ts'], 'tsconfig.json': { compilerOptions } })
    const code = `class A { @((_: A, name: string) => console.log(name, require('~/word.cts').Word.Ready)) field?: 1 }`
    assert.equal(await printed(start(app, ['-e', code])), 'field ready')
    assert.equal(await printed(start(app, ['-p', 'class A { field?: 1 }; new A()'])), 'A {}')
    assert.equal(await withInput(start(app, []), code), 'field ready')
    assert.match(await withInput(start(app, ['-i']), `${code}\n`), /field ready/)
  })

  test('--check reads TypeScript, and runs nothing', async () => {
    const app = nodeProject({
      'good.ts': "console.log('ran' as string)",
      'awaits.mts': 'export const a: number = await 1',
      'bad.ts': '\nconst a: = 1',
      'pattern.cts': 'const a: RegExp = /(/',
    })
    const outcome = async (...args) => {
      const { status, stdout, stderr } = await start(app, args)
      return `${status}${stdout}${stderr}`
    }
    assert.equal(await outcome('--check', 'good'), '0')
    assert.equal(await outcome('--no-warnings', '-c', '--', 'awaits.mts'), '0')
    assert.match(await outcome('--check', 'bad.ts'), /^1.*bad\.ts:2:10: Unexpected token/s)
    assert.match(await outcome('--check', 'pattern.cts'), /^1.*pattern\.cts.*Invalid regular expression/s)
    assert.equal(await outcome('--no-warnings', 'good.ts', '--check'), '0ran\n')
  })

  test('--test finds TypeScript tests, and names their lines', async () => {
    const app = nodeProject({
      'src/a.test.ts': "import test from 'node:test'\ninterface A {\n  a: 1\n}\ntest('fails', () => { throw 1 })",
      'test/b.js': "import test from 'node:test'; test('passes', () => {})",
    })
    const { status, stdout } = await start(app, ['--test', '--test-reporter', 'tap'])
    assert.equal(status, 1)
    assert.match(stdout, /a\.test\.ts:5:1.*# pass 1\n# fail 1/s)
  })

  test('--test finds the TypeScript tests that a glob names, and on Node 20 a folder', async () => {
    const passing = "import test from 'node:test'; test('passes' as string, () => {})"
    const app = nodeProject({
      'src/a.test.ts': passing,
      'src/deep/b.test.ts': passing,
      'src/helper.ts': 'throw 1',
      'test/c.ts': passing,
    })
    const report = (...names) => printed(start(app, ['--test', '--test-reporter=tap', ...names]))
    assert.match(await report('./src/**/*.test.ts'), /# pass 2\n/)
    if (process.versions.node.startsWith('20.')) assert.match(await report('src', 'test'), /# pass 3\n/)
  })

  test('--test counts the lines that ran, up to the exit, and none that only hold types', async () => {
    const app = nodeProject({
      'a.ts':
        'interface A {\n  a: 1\n}\nexport function late() {\n  return 1\n}\nexport function never() {\n  return 2\n}',
      'a.test.ts': "import { late } from './a.js'; process.on('exit', late)",
    })
    const report = await printed(start(app, ['--test', '--experimental-test-coverage', '--test-reporter=tap']))
    assert.match(report, /# a\.ts .*\| 8-9\n/)
    assert.doesNotMatch(report, /profile response/)
  })

  test("--watch follows a loader's side files", async () => {
    const theme = loader(
      `const found = await parent.resolve(request)
      return js(found.key, () => ({ code: 'console.log("' + readFileSync('theme.txt') + '")', files: ['theme.txt'] }))`,
      "import { readFileSync } from 'node:fs'",
    )
    const app = nodeProject({ 'theme.mjs': theme, 'theme.txt': 'red', 'main.js': '' })
    const run = start(app, ['--watch', 'main.js'], { env: { LOADLINE_LOADERS: './theme.mjs' } })
    await sees(run, /red.*Completed/s)
    const edits = setInterval(() => app.write('theme.txt', 'blue'), 1000)
    app.write('theme.txt', 'blue')
    await sees(run, /blue/).finally(() => clearInterval(edits))
    run.child.kill()
    await run
  })

  test('children and workers get the same loaders, wherever they start', async () => {
    const app = nodeProject(
      {
        'text.mjs': textLoader,
        'a.txt': 'A',
        'far/package.json': {},
        'child.ts': "import { text } from './a.txt'; console.log(text as string); process.disconnect?.()",
        'main.ts': `import { fork } from 'node:child_process'; import cluster from 'node:cluster'
          import { once } from 'node:events'; import { Worker } from 'node:worker_threads'
          await once(fork(import.meta.dirname + '/child.ts', { cwd: 'far' }), 'exit')
          cluster.setupPrimary({ exec: 'child.ts' })
          await once(cluster.fork(), 'exit')
          new Worker('./child.ts')`,
      },
      ['./text.mjs'],
    )
    assert.equal(await printed(app.command(['main.ts'])), 'A\nA\nA')
    assert.equal(await printed(start(app, ['main.ts'], { env: { LOADLINE_LOADERS: './text.mjs' } })), 'A\nA\nA')
  })

  test('a script gets all of its own arguments, and its first line takes no limit away', async () => {
    const show = '\nconsole.log(process.argv.slice(2).join(" "))'
    const scripts = {
      'a.ts': `#!/usr/bin/env -S loadline node${show}`,
      'b.ts': `#!/usr/bin/env -S loadline run --engine node --conditions "a,b"${show}`,
      'c.ts': `#!/usr/bin/env -S loadline run${show}`,
    }
    const app = nodeProject(scripts)
    mkdirSync(app.path('bin'))
    symlinkSync(cli, app.path('bin/loadline'))
    const PATH = [app.path('bin'), dirname(process.execPath), process.env.PATH].join(delimiter)
    for (const name of Object.keys(scripts)) {
      chmodSync(app.path(name), 0o755)
      const run = node(['-c', `./${name} --timeout 9 --version -- x`], {
        executable: 'bash',
        cwd: app.root,
        env: { PATH },
      })
      assert.equal(await printed(run), '--timeout 9 --version -- x')
    }
    assert.equal(await printed(loadline(['run', './c.ts', '--time-limit', '60000', 'x'], { cwd: app.root })), 'x')
  })
})
