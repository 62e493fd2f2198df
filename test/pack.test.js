import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { chmodSync, readdirSync, readFileSync, symlinkSync, truncateSync, utimesSync } from 'node:fs'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { loadline, project } from './support/project.js'

/** The archive as Python's zipfile reads it, which checks each checksum. */
function unzip(path) {
  const script =
    'import json, sys, zipfile; z = zipfile.ZipFile(sys.argv[1]); ' +
    'print(json.dumps({name: z.read(name).decode() for name in z.namelist()}))'
  return JSON.parse(execFileSync('python3', ['-c', script, path], { encoding: 'utf8' }))
}

const pack = ({ root }, out = 'app.zip', options = {}) =>
  loadline(['pack', 'dist', '--out', out], { cwd: root, ...options })
const inDist = (files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [`dist/${name}`, text]))
const files = {
  'main.js': 'export {}\r\n',
  'assets/café 日本.js': '\ufeff// é',
  'assets/empty.txt': '',
  '.well-known/a': 'a',
}

test('another zip reader finds every file, and a pipe gets no progress', async () => {
  const app = project(inDist(files))
  const { status, stdout, stderr } = await pack(app, 'new folder/app.zip')
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' })
  assert.match(stdout, /^Packed 4 files into new folder\/app.zip \(\d+ bytes\)\n$/)
  assert.deepEqual(unzip(app.path('new folder/app.zip')), files)
  assert.deepEqual(readdirSync(app.path('new folder')), ['app.zip'])
})

test('the bytes do not depend on times, modes, the time zone or the order of creation', async () => {
  const first = project(inDist(files))
  const second = project(Object.fromEntries(Object.entries(inDist(files)).reverse()))
  utimesSync(second.path('dist/main.js'), 1e9, 1e9)
  chmodSync(second.path('dist/main.js'), 0o700)
  await pack(first, 'app.zip', { env: { TZ: 'Pacific/Kiritimati' } })
  await pack(second, 'app.zip', { env: { TZ: 'America/Los_Angeles', LC_ALL: 'sv_SE.UTF-8' } })
  assert.deepEqual(readFileSync(first.path('app.zip')), readFileSync(second.path('app.zip')))
})

test('secrets, stray links and the output are left out and named, and other links are followed', async () => {
  const secrets = { '.env.local': 's', '.git/config': 's', 'lib/site.pem': 's' }
  const app = project({ ...inDist({ 'lib/a.js': 'a', 'app.zip': 'old', 'a\\b': '', ...secrets }), 'outside.js': 's' })
  const links = {
    'b.js': 'lib/a.js',
    alias: 'lib',
    'out.js': '../outside.js',
    env: '.env.local',
    gone: 'no',
    loop: '.',
  }
  for (const [name, target] of Object.entries(links)) symlinkSync(target, app.path(`dist/${name}`))
  const { stderr } = await pack(app, 'dist/app.zip')
  assert.deepEqual(unzip(app.path('dist/app.zip')), { 'alias/a.js': 'a', 'b.js': 'a', 'lib/a.js': 'a' })
  assert.deepEqual(
    Array.from(stderr.matchAll(/^Left out (.+?): /gm), ([, name]) => name),
    ['.env.local', '.git', 'a\\b', 'alias/site.pem', 'app.zip', 'env', 'gone', 'lib/site.pem', 'loop', 'out.js'],
  )
})

test('a file past the limit is named, and the earlier output stays', async () => {
  const app = project({ 'dist/film.bin': '', 'app.zip': 'old' })
  truncateSync(app.path('dist/film.bin'), 256 * 2 ** 20 + 1)
  const { status, stderr } = await pack(app)
  assert.equal(status, 1)
  assert.match(stderr, /ERR_LIMIT_EXCEEDED.*film\.bin.*268435456/)
  assert.equal(readFileSync(app.path('app.zip'), 'utf8'), 'old')
})

for (const [args, status, complaint] of [
  [['missing', '--out', 'a.zip'], 2, /no such folder/],
  [['dist'], 2, /--out/],
  [['dist', '--out', 'dist'], 1, /--out must name a file/],
  [['dist', '--out', 'a.zip', '--entry', 'a.js'], 2, /need --executable/],
  [['private', '--out', 'a.zip'], 1, /no files to pack/],
]) {
  test(`pack ${args.join(' ')} is refused`, async () => {
    const result = await loadline(['pack', ...args], { cwd: project({ 'dist/a.js': '', 'private/.env': '' }).root })
    assert.equal(result.status, status)
    assert.match(result.stderr, complaint)
  })
}

/** Disturbs a long run once it has begun to write, and checks that nothing of it remains. */
async function disturbed(disturb) {
  const app = project({ 'dist/a.bin': randomBytes(30e6), 'dist/z.js': 'before', 'out/app.zip': 'old' })
  const running = pack(app, 'out/app.zip')
  while (readdirSync(app.path('out')).length === 1 && running.child.exitCode === null) await delay(2)
  disturb(app, running.child)
  const result = await running
  assert.deepEqual(readdirSync(app.path('out')), ['app.zip'])
  assert.equal(readFileSync(app.path('out/app.zip'), 'utf8'), 'old')
  return result
}

test('Ctrl-C leaves nothing behind', async () => {
  assert.equal((await disturbed((_app, child) => child.kill('SIGINT'))).signal, 'SIGINT')
})

test('a file that changes meanwhile is named, and nothing is left behind', async () => {
  const { status, stderr } = await disturbed((app) => app.write('dist/z.js', 'a longer text'))
  assert.equal(status, 1)
  assert.match(stderr, /z\.js changed while/)
})
