// A host that runs under Yarn's Plug'n'Play.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { cli, distUrl, loadline, node, project, repository } from './support/project.js'
import { until } from './support/service.js'

const install = [join(repository, 'node_modules/@yarnpkg/cli-dist/bin/yarn.js'), 'install']

/** A project that Yarn has installed. Its `node` preloads the table. */
function installed(settings = '') {
  const app = project({
    'package.json': { type: 'module', dependencies: { dep: 'file:./vendor/dep' } },
    'yarn.lock': '',
    '.yarnrc.yml': `globalFolder: .store\nenableTelemetry: false\nenableImmutableInstalls: false\n${settings}`,
    'vendor/dep/package.json': { name: 'dep' },
    'vendor/dep/index.js': "console.log('installed')",
    'main.js': "import 'dep'",
  })
  const yarn = () => execFileSync(process.execPath, install, { cwd: app.root, timeout: 60_000 })
  yarn()
  const env = { NODE_OPTIONS: `--require ${app.path('.pnp.cjs')}` }
  async function yarnNode(args) {
    const { stdout, stderr } = await node(args, { cwd: app.root, env })
    assert.equal(stderr, '')
    return stdout
  }
  return { ...app, env, yarn, node: yarnNode }
}

for (const [table, settings] of [
  ['.pnp.cjs', ''],
  ['.pnp.data.json', 'pnpEnableInlining: false'],
]) {
  test(`an upgrade in ${table} counts at once, for a running service and for the next`, async () => {
    const app = installed(settings)
    const [oldTable, newTable] = ['old', 'new'].map((version) => {
      app.write('vendor/dep/index.js', version)
      app.yarn()
      return readFileSync(app.path(table))
    })
    app.write(table, oldTable)
    app.write('upgrade', newTable)
    const start = `import { copyFileSync } from 'node:fs'
      import { createLoaderService } from ${JSON.stringify(distUrl('index.js'))}
      const service = createLoaderService()
      const request = { specifier: 'dep', referrer: import.meta.url, platform: 'node' }
      const print = () => console.log(String(Buffer.from(service.resolveSync(request).body)))
      print()\n`
    const upgrade = `copyFileSync('upgrade', '${table}')
      service.invalidate(service.resolveSync(request).key)
      print()
      await service.close()`
    app.write('first.js', start + upgrade)
    app.write('next.js', start)
    assert.equal(await app.node(['first.js']), 'old\nnew\n')
    assert.equal(await app.node(['next.js']), 'new\n')
  })
}

test('what was found without the table, in an earlier run, is not used with it', async () => {
  const app = installed()
  app.write('node_modules/dep/index.js', "console.log('left over')")
  assert.equal((await loadline(['run', 'main.js'], { cwd: app.root })).stdout, 'left over\n')
  assert.equal(await app.node([cli, 'run', 'main.js']), 'installed\n')
})

test('a program that imports from an archive can be watched', async (t) => {
  const { root, env, write } = installed()
  const { child } = loadline(['run', '--watch', 'main.js'], { cwd: root, env })
  t.after(() => child.kill())
  let output = ''
  child.stdout.on('data', (text) => (output += text))
  for (const line of ['first', 'second', 'third']) {
    write('main.js', `import 'dep'; console.log('${line}')`)
    await until(() => output.includes(`installed\n${line}`))
    // The watcher listens anew a moment after each run.
    await sleep(200)
  }
  assert.equal(child.exitCode, null)
})

const hooks = 'export const resolve = (specifier, context, next) => next(specifier, context)'
const guestFiles = {
  '.pnp.cjs': "require('node:fs').writeFileSync(__dirname + '/ran', '')",
  'package.json': { type: 'module', main: 'main' },
  'node_modules/own/index.js': "module.exports = 'own'",
  'node_modules/hooks/a.mjs': hooks,
  'node_modules/hooks/b.mjs': hooks,
  'main.js': "import own from 'own'; console.log(own)",
}

for (const [when, args, expected] of [
  ['to find its packages', (guest) => ['run', guest.path('main.js')], /^own\n$/],
  [
    "to find the user's loaders",
    (guest) => ['run', guest.path('main.js'), '--loader', 'hooks/a.mjs', '--loader', 'hooks/b.mjs'],
    /^own\n$/,
  ],
  [
    'to find its entry',
    (guest) => ['bench', '--root', guest.root, '--time', '10', '--json'],
    /"requests":2,"failures":0/,
  ],
]) {
  test(`a table that a guest brings with it is not run ${when}`, async () => {
    const guest = project(guestFiles)
    assert.match(await installed().node([cli, ...args(guest)]), expected)
    assert.equal(existsSync(guest.path('ran')), false)
  })
}
