import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync, renameSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import fc from 'fast-check'
import { limits } from 'loadline/loader'
import { ZipFile } from 'yazl'
import { appService, packed } from './support/app-sources.js'
import { loadline, project, repository } from './support/project.js'

const code = `export default '${'a'.repeat(5000)}'`
const good = readFileSync(await packed({ 'a.js': code }))
const record = good.lastIndexOf('PK\x01\x02')

function open(t, bytes) {
  const app = project({ 'app.zip': bytes })
  return { ...app, ...appService(t, { archive: app.path('app.zip') }) }
}

/** The good archive, with a field of its one directory record changed. */
function withField(offset, width, value) {
  const bytes = Buffer.from(good)
  bytes.writeUIntLE(value, record + offset, width)
  return bytes
}

for (const [name, bytes, message] of [
  ['is empty', Buffer.alloc(0), /truncated, or is not a zip file/],
  ['lost its end', good.subarray(0, -5), /truncated, or is not a zip file/],
  ['lost its start', good.subarray(40), /corrupt/],
  ['has a damaged directory', withField(0, 4, 0), /list of files is corrupt/],
  ['has a wrong checksum', withField(16, 4, 1), /'a\.js' is corrupt: its checksum/],
  ['inflates past its stated size', withField(24, 4, 100), /more than its stated 100 bytes/],
  ['inflates short of it', withField(24, 4, 9000), /states 9000/],
  ['is from a later release', Buffer.concat([good.subarray(0, -1), Buffer.from('2')]), /version 2.*newer loadline/],
  ['is encrypted', withField(8, 2, 1), /encrypted/],
  ['uses bzip2', withField(10, 2, 12), /compression method 12/],
]) {
  test(`an archive that ${name} gets a clear error`, async (t) => {
    await assert.rejects(open(t, bytes).read('./a.js'), { code: 'ERR_INVALID_ARCHIVE', message })
  })
}

test('an archive states its version', () => {
  assert.match(good.toString('latin1'), /loadline archive 1$/)
})

// Users keep their archives, so this file is never made again.
test('an archive of version 1 runs', async () => {
  const { stdout, stderr } = await loadline(['run', join(repository, 'fixtures/applications/version-1.zip')])
  assert.equal(stdout, 'loadline://app/assets/caf%C3%A9.js 42\n', stderr)
})

test('an entry past the size limit is refused', async (t) => {
  await assert.rejects(open(t, withField(24, 4, limits.bodySize + 1)).read('./a.js'), { code: 'ERR_LIMIT_EXCEEDED' })
})

test('a damaged byte never gives wrong content', async (t) => {
  const property = fc.asyncProperty(fc.nat(good.length - 1), fc.integer({ min: 1, max: 255 }), async (at, bits) => {
    const bytes = Buffer.from(good)
    bytes[at] ^= bits
    const { service, read } = open(t, bytes)
    await read('./a.js').then(
      (text) => assert.equal(text, code),
      (error) => assert.match(error.code, /^ERR_(INVALID_ARCHIVE|LIMIT_EXCEEDED|MODULE_NOT_FOUND)$/),
    )
    await service.close()
  })
  await fc.assert(property, { seed: 5, numRuns: 25 })
})

test('a damaged entry harms no other', async (t) => {
  const bytes = readFileSync(await packed({ 'a.js': code, 'lazy.js': code }))
  bytes[bytes.indexOf('PK\x01\x02') - 20] ^= 0xff
  const { read } = open(t, bytes)
  assert.equal(await read('./a.js'), code)
  await assert.rejects(read('./lazy.js'), { code: 'ERR_INVALID_ARCHIVE' })
})

test('a mended archive is seen, and a new version does not mix with a running one', async (t) => {
  const { path, write, read } = open(t, good.subarray(0, 50))
  await assert.rejects(read('./a.js'), { code: 'ERR_INVALID_ARCHIVE' })
  write('app.zip', good)
  assert.equal(await read('./a.js'), code)
  renameSync(await packed({ 'a.js': 'newer' }), path('app.zip'))
  assert.equal(await read('./a.js?again'), code)
})

const hasZip = spawnSync('zip', ['-v']).status === 0
for (const command of [
  'zip -qry ../app.zip .',
  'zip -qry0 ../app.zip .',
  'zip -qry -fz ../app.zip .',
  'echo a comment | zip -qryz ../app.zip .',
  'cd .. && zip -qry app.zip dist',
]) {
  test(`reads what this writes: ${command}`, { skip: !hasZip }, async (t) => {
    const { path } = project({ 'dist/index.html': '', 'dist/js/é a.js': code, 'dist/.env': 'TOKEN=1' })
    for (const [name, target] of Object.entries({ near: 'js', out: '../package.json', env: '.env' })) {
      symlinkSync(target, path(`dist/${name}`))
    }
    assert.equal(spawnSync(command, { shell: true, cwd: path('dist') }).status, 0)
    const { read } = appService(t, { archive: path('app.zip') })
    assert.equal(await read('./js/é a.js'), code)
    assert.equal(await read('./near/é a.js'), code)
    assert.equal(await read('./index.html'), '')
    for (const name of ['./out', './env', './.env']) await assert.rejects(read(name), { code: 'ERR_IMPORT_DENIED' })
  })
}

/** A zip as another tool makes it, with these names exactly. */
async function zipOf(files) {
  const zip = new ZipFile()
  for (const [name, content] of Object.entries(files)) zip.addBuffer(Buffer.from(content), name)
  zip.end()
  return Buffer.concat(await zip.outputStream.toArray())
}

test('an accent matches in either form, and the exact name first', async (t) => {
  const [composed, decomposed] = ['\u00e9', 'e\u0301']
  const files = {
    [`${decomposed}/index.html`]: '',
    [`${decomposed}/${decomposed}.js`]: '1',
    [`${decomposed}/${composed}/${decomposed}.js`]: '2',
    [`${decomposed}/both${composed}.js`]: '3',
    [`${decomposed}/both${decomposed}.js`]: '4',
    [`${decomposed}/${composed}.key`]: 'secret',
  }
  const { read } = open(t, await zipOf(files))
  const names = [composed, decomposed, `${decomposed}/${composed}`, `both${composed}`, `both${decomposed}`]
  assert.deepEqual(await Promise.all(names.map((name) => read(`./${name}.js`))), ['1', '1', '2', '3', '4'])
  await assert.rejects(read('./e.js'), { code: 'ERR_MODULE_NOT_FOUND' })
  await assert.rejects(read(`./${composed}.\u212aey`), { code: 'ERR_IMPORT_DENIED' })
})

test("the one folder is the root beside a file manager's leavings, and beside nothing else", async (t) => {
  const files = {
    '.DS_Store': '',
    'dist/index.html': '',
    'dist/a.js': code,
    '._dist': '',
    '__MACOSX/x': '',
    'Thumbs.db': '',
  }
  assert.equal(await open(t, await zipOf(files)).read('./a.js'), code)
  assert.equal(await open(t, await zipOf({ ...files, 'b.js': '' })).read('./dist/a.js'), code)
})

test('reads an archive that is padded with zeros', async (t) => {
  assert.equal(await open(t, Buffer.concat([good, Buffer.alloc(512)])).read('./a.js'), code)
})

test('reads a streamed archive, whose sizes follow the data', { skip: !hasZip }, async (t) => {
  const { stdout } = spawnSync('zip', ['-q', '-', 'a.js'], { cwd: project({ 'a.js': code }).root })
  assert.equal(await open(t, stdout).read('./a.js'), code)
})
