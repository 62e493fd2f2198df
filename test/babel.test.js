import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { run } from 'loadline/quickjs'
import { project, repository } from './support/project.js'

const plugin = (word) => `module.exports = () => ({ visitor: {
  StringLiteral(path) { if (path.node.value === 'WORD') path.node.value = '${word}' },
  Program(path) { path.addComment('leading', '\\n\\n\\n') },
} })`

function babelProject(files) {
  const app = project({
    'babel.config.json': { presets: ['@babel/preset-env'], plugins: ['./plugin.cjs'], targets: 'ie 11' },
    'plugin.cjs': plugin('compiled'),
    'node_modules/dependency/index.js': "module.exports = 'WORD'",
    ...files,
  })
  symlinkSync(join(repository, 'node_modules/@babel'), app.path('node_modules/@babel'))
  return app
}

async function output(app, entry) {
  let printed = ''
  await run(app.path('main.js'), {
    trust: true,
    loaders: [{ use: 'loadline:babel', ...entry }],
    stdout: (text) => (printed += text),
  })
  return printed
}

for (const [layout, entry] of Object.entries({ thread: {}, pool: { pool: { max: 2 } } })) {
  test(`Babel compiles the project with its configuration, and stacks show the original: ${layout}`, async () => {
    const app = babelProject({
      'main.js': `import word from 'dependency'; import old from './old.cjs'
        console.log('WORD', word, old, String(() => 1).startsWith('function'))
        console.log(/main.js:\\d+:\\d+/.test(new Error().stack), new Error('here').stack.split('\\n')[0])`,
      'old.cjs': "module.exports = 'WORD'",
    })
    assert.match(await output(app, entry), /^compiled WORD compiled true\ntrue .*main\.js:3:/)
  })
}

test('generated code in node_modules is left alone, though it is in no package', async () => {
  const app = babelProject({
    'main.js': "import './node_modules/.generated/client.mjs'",
    'node_modules/.generated/client.mjs': "console.log('WORD')",
  })
  assert.equal(await output(app), 'WORD\n')
})

test('a cached body follows a changed plugin and a new .babelrc', async () => {
  const app = babelProject({ 'main.js': "console.log('WORD')" })
  assert.equal(await output(app, { cache: true }), 'compiled\n')
  app.write('plugin.cjs', plugin('modified'))
  assert.equal(await output(app, { cache: true }), 'modified\n')
  app.write('.babelrc', { plugins: [['./plugin.cjs', false]] })
  assert.equal(await output(app, { cache: true }), 'WORD\n')
})

test('a syntax error names its place, and a missing Babel says what to install', async () => {
  await assert.rejects(output(babelProject({ 'main.js': '\nlet x = (' })), { message: /main\.js.*\(2:9\)/ })
  await assert.rejects(output(project({ 'main.js': '' })), { message: /npm install --save-dev @babel\/core/ })
})

test("a package's Babel uses that package's configuration, whoever imports it", async () => {
  const app = babelProject({
    'package.json': { type: 'module', loadline: { trust: ['./part'] } },
    'main.js': "import word from './part/index.js'; console.log(word, 'WORD')",
    'part/package.json': { name: 'part', type: 'module', loadline: { loaders: ['loadline:babel'] } },
    'part/babel.config.json': { plugins: ['./own.cjs'] },
    'part/own.cjs': plugin('own'),
    'part/index.js': "export default 'WORD'",
  })
  let printed = ''
  await run(app.path('main.js'), { packageLoaders: true, stdout: (text) => (printed += text) })
  assert.equal(printed, 'own WORD\n')
})
