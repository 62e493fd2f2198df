// A host that runs under Yarn's Plug'n'Play.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { distUrl, node, project, repository } from './support/project.js'

const install = [join(repository, 'node_modules/@yarnpkg/cli-dist/bin/yarn.js'), 'install']

/** A project that Yarn has installed. `host` runs a program in it, as `yarn node` would. */
function installed(settings = '') {
  const app = project({
    'package.json': { type: 'module', dependencies: { dep: 'file:./vendor/dep' } },
    'yarn.lock': '',
    '.yarnrc.yml': `globalFolder: .store\nenableTelemetry: false\nenableImmutableInstalls: false\n${settings}`,
    'vendor/dep/package.json': { name: 'dep' },
    'vendor/dep/index.js': 'old',
  })
  const yarn = () => execFileSync(process.execPath, install, { cwd: app.root, timeout: 60_000 })
  yarn()
  async function host(source) {
    app.write('host.js', source)
    const env = { NODE_OPTIONS: `--require ${app.path('.pnp.cjs')}` }
    const { stdout, stderr } = await node(['host.js'], { cwd: app.root, env })
    assert.equal(stderr, '')
    return stdout.trim()
  }
  return { ...app, yarn, host }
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
    assert.equal(await app.host(start + upgrade), 'old\nnew')
    assert.equal(await app.host(start), 'new')
  })
}

test('a table that a guest brings with it is not run', async () => {
  const guest = project({
    '.pnp.cjs': "require('node:fs').writeFileSync(__dirname + '/ran', '')",
    'node_modules/own/index.js': "module.exports = 'own'",
    'main.js': "import own from 'own'; console.log(own)",
  })
  const source = `import { run } from ${JSON.stringify(distUrl('quickjs.js'))}
    await run(${JSON.stringify(guest.path('main.js'))}, { root: ${JSON.stringify(guest.root)} })`
  assert.equal(await installed().host(source), 'own')
  assert.equal(existsSync(guest.path('ran')), false)
})
