import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { createLoaderService, environmentLoaders } from 'loadline'
import { distUrl, loadline, node, project, text } from './support/project.js'
import { serve } from './support/service.js'

const signing = (name) => `export default () => ({ async resolve(request, parent) {
  const found = await parent.resolve(request)
  return { ...found, body: async () => await found.body.text() + '\\nconsole.log("${name}")' } } })`
const signed = {
  'package.json': { type: 'module', loadline: { loaders: ['./package.js'] } },
  ...Object.fromEntries(['environment', 'flag', 'package'].map((name) => [`${name}.js`, signing(name)])),
  'main.js': '',
}
const env = { LOADLINE_LOADERS: './environment.js' }

test('the environment comes first, then flags, then package.json', async () => {
  const cwd = project(signed).root
  for (const flag of ['--trust', '--engine=node']) {
    const { stdout, stderr } = await loadline(['run', 'main.js', '--loader', './flag.js', flag], {
      cwd,
      env,
    })
    assert.equal(stdout, 'package\nflag\nenvironment\n', stderr)
  }
  const { stdout, stderr } = await node(['--import', distUrl('register.js'), 'main.js'], { cwd, env })
  assert.equal(stdout, 'package\nenvironment\n', stderr)
})

test('an application gets no loaders from package.json, even in the working folder', async () => {
  const cwd = project({ ...signed, 'main.js': 'console.log("plain")' }).root
  const { stdout, stderr } = await loadline(['run', '.', '--entry', 'main.js'], { cwd })
  assert.equal(stdout, 'plain\n', stderr)
})

test("the command runs the close hook of a package's loader", async () => {
  const closing =
    'export default () => ({ resolve: (r, parent) => parent.resolve(r), close: () => console.log("closed") })'
  const { stdout, stderr } = await loadline(['run', 'main.js', '--trust'], {
    cwd: project({ ...signed, 'package.js': closing }).root,
  })
  assert.equal(stdout, 'closed\n', stderr)
})

test("on Node, a package's alias works from TypeScript", async () => {
  const cwd = project({
    ...signed,
    'package.js': `export default () => ({ resolve: (request, parent) =>
      parent.resolve({ ...request, specifier: request.specifier.replace('~alias', 'dep') }) })`,
    'node_modules/dep/index.js': 'module.exports = 1',
    'main.ts': 'import one from "~alias"; console.log(one as number)',
  }).root
  const { stdout, stderr } = await loadline(['run', '--engine', 'node', 'main.ts'], { cwd })
  assert.equal(stdout, '1\n', stderr)
})

test('a workspace outside the root gets its loaders, and the guest gains no other file by them', (t) => {
  const repository = project({
    'app/package.json': { loadline: { trust: ['lib'] } },
    'lib/package.json': {
      type: 'module',
      main: 'main.js',
      loadline: { loaders: ['./package.js', 'loadline:typescript'] },
    },
    'lib/package.js': signing('lib'),
    'lib/main.js': '',
    'lib/typed.ts': 'export const one: number = 1',
    'secret/package.json': { name: 'secret' },
    'secret/index.js': '',
    'node_modules/.keep': '',
  })
  symlinkSync(repository.path('lib'), repository.path('node_modules/lib'))
  const { service } = serve(t, {}, { root: repository.path('app'), packageLoaders: true })
  const ask = (specifier, from) => service.resolveSync({ specifier, referrer: repository.url(from) })
  assert.match(text(ask('lib', 'app/main.js').body), /"lib"/)
  assert.match(text(ask('./typed.ts', 'lib/main.js').body), /one = 1/)
  assert.throws(() => ask(repository.url('secret/index.js'), 'lib/main.js'), { code: 'ERR_IMPORT_DENIED' })
})

test('bad configuration is refused with the file and the field, until it is corrected', (t) => {
  const app = serve(t, signed, { packageLoaders: true })
  const cases = [
    [[], /loadline must be an object/],
    [null, /loadline must be an object/],
    [{ loader: [] }, /A field of loadline .* 'loader'/],
    [{ loaders: './package.js' }, /loadline.loaders must be an array/],
    [{ loaders: ['./package.js', 7] }, /loadline.loaders\[1\] must be/],
    [{ loaders: [{ use: './package.js', pol: true }] }, /loadline.loaders\[0\] .* 'pol'/],
    [{ trust: 'all' }, /loadline.trust must be/],
    [{ loaders: ['./package.js', './absent.js'] }, /loadline.loaders\[1\], ".\/absent.js": Cannot find/],
    [{ loaders: ['loadline:absent'] }, /loadline.loaders\[0\].*no such loader/],
  ]
  for (const [field, message] of cases) {
    app.write('package.json', { type: 'module', loadline: field })
    assert.throws(
      () => app.service.resolveSync({ specifier: './main.js' }),
      (error) => error.message.startsWith(app.path('package.json')) && message.test(error.message),
    )
  }
  app.write('package.json', `\ufeff${JSON.stringify(signed['package.json'])}`)
  assert.match(text(app.service.resolveSync({ specifier: './main.js' }).body), /"package"/)
  assert.throws(() => environmentLoaders('["a", {"use": 1}]'), /LOADLINE_LOADERS\[1\].use/)
  assert.throws(() => createLoaderService({ packageLoaders: 'yes' }), /packageLoaders must be/)
})

test('loadline chain prints each loader, where it was named and where it runs', async () => {
  const loaders = [{ group: ['./a.js', './b.js'] }, { use: './c.js', options: { x: 1 }, pool: { max: 3 } }]
  const app = project({
    ...signed,
    'package.json': { loadline: { loaders } },
    'node_modules/dep/package.json': { loadline: { loaders: ['./d.js'] } },
  })
  const chain = (...args) => loadline(['chain', ...args], { cwd: app.root, env })
  const flags = ['--loader', 'flag', '--loader', '{"use":"risky","process":true}']
  const { stdout } = await chain(...flags)
  const file = app.path('package.json')
  assert.deepEqual(
    stdout
      .trim()
      .split('\n')
      .slice(1)
      .map((line) => line.split(/ {2,}/)),
    [
      ['./environment.js', 'LOADLINE_LOADERS', 'thread 1'],
      ['flag', '--loader', 'thread 2'],
      ['risky', '--loader', 'process 2.1'],
      ['./a.js', file, 'thread 2.2'],
      ['./b.js', file, 'thread 2.2'],
      ['./c.js', file, 'pool 2.3 (1 to 3 threads)'],
      ['loadline:default', 'built in', 'thread 2'],
    ],
  )
  const realm = { id: 2, kind: 'pool', min: 1, max: 3 }
  const members = JSON.parse((await chain('main.js', '--json')).stdout)
  assert.deepEqual(members[3], { use: './c.js', options: { x: 1 }, cache: false, from: file, thread: 1, realm })
  const refused = await chain('node_modules/dep')
  assert.equal(refused.status, 1)
  assert.match(refused.stderr, /"trust": \["dep"\]/)
})
