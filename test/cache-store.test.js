import assert from 'node:assert/strict'
import { once } from 'node:events'
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { basename, join } from 'node:path'
import { test } from 'node:test'
import fc from 'fast-check'
import { openDiskStore } from 'loadline/loader'
import { distUrl, node, project } from './support/project.js'

const block = 4096
const posix = { skip: process.platform === 'win32' }

function cache(cacheSize = 1000 * block, cacheFolder = project().path('cache')) {
  const open = (size = cacheSize) => openDiskStore({ cacheFolder, cacheSize: size })
  const files = () => fs.readdirSync(cacheFolder, { recursive: true }).map((name) => join(cacheFolder, name))
  const entries = () => files().filter((path) => /^[0-9a-f]{16}$/.test(basename(path)))
  const used = () => entries().reduce((sum, path) => sum + Math.ceil(fs.statSync(path).size / block) * block, 0)
  const inProcess = (source) =>
    node([
      '--input-type=module',
      '--eval',
      `import { openDiskStore } from ${JSON.stringify(distUrl('loader.js'))}
      const store = openDiskStore(${JSON.stringify({ cacheFolder, cacheSize })})
      ${source}`,
    ])
  return { folder: cacheFolder, open, files, entries, used, inProcess }
}

/** Replaces functions of node:fs for one call. */
function withFs(t, replacements, action) {
  for (const [name, replacement] of Object.entries(replacements)) t.mock.method(fs, name, replacement)
  syncBuiltinESMExports()
  try {
    action()
  } finally {
    t.mock.restoreAll()
    syncBuiltinESMExports()
  }
}

const failWith = (code) => () => {
  throw Object.assign(new Error(code), { code })
}

test('any bytes come back under any name', () => {
  const { open } = cache()
  const property = fc.property(fc.string({ unit: 'binary' }), fc.array(fc.uint8Array()), (name, parts) => {
    open().set(name, ...parts)
    assert.deepEqual(open().get(name), Buffer.concat(parts))
  })
  fc.assert(property, { seed: 1, examples: [['../empty', [Uint8Array.of(1), new Uint8Array(new ArrayBuffer(0))]]] })
  assert.equal(open().get('never set'), undefined)
  assert.equal(openDiskStore({ cacheFolder: undefined, cacheSize: 1 }), undefined)
})

test('an entry that is cut short, has any byte changed or belongs to another name is a miss', () => {
  const { open, entries } = cache()
  const store = open()
  store.set('a', Buffer.from('content'))
  const [path] = entries()
  const good = fs.readFileSync(path)
  store.set('b', Buffer.from('another'))
  const damaged = [fs.readFileSync(entries().find((other) => other !== path))]
  for (const index of good.keys()) damaged.push(good.subarray(0, index), good.with(index, good[index] ^ 1))
  for (const bytes of damaged) {
    fs.writeFileSync(path, bytes)
    assert.equal(store.get('a'), undefined)
  }
  store.set('a', Buffer.from('mended'))
  assert.equal(String(store.get('a')), 'mended')
})

test('the store is private, and is not used if others can write it', posix, () => {
  const { open, folder, files } = cache()
  open().set('a', Buffer.from('x'))
  for (const path of [folder, ...files()]) assert.equal(fs.statSync(path).mode & 0o077, 0, path)
  for (const path of [folder, join(folder, 'loadline-store')]) {
    for (const mode of [0o770, 0o707]) {
      fs.chmodSync(path, mode)
      assert.equal(open().get('a'), undefined)
      open().set('b', Buffer.from('x'))
      fs.chmodSync(path, 0o700)
      assert.equal(open().get('b'), undefined)
    }
  }
  assert.equal(String(open().get('a')), 'x')
})

test("another user's folder is not used", posix, (t) => {
  const { open } = cache()
  open().set('a', Buffer.from('x'))
  const anotherUser = process.geteuid() + 1
  t.mock.method(process, 'geteuid', () => anotherUser)
  assert.equal(open().get('a'), undefined)
})

test('a read-only disk still gives hits, and a full one gives no partial entry', (t) => {
  const { open } = cache()
  open().set('a', Buffer.from('x'))
  const writers = ['writeFileSync', 'appendFileSync', 'mkdirSync', 'utimesSync']
  withFs(t, Object.fromEntries(writers.map((name) => [name, failWith('EROFS')])), () => {
    open().set('b', Buffer.from('y'))
    assert.equal(String(open().get('a')), 'x')
  })
  assert.equal(open().get('b'), undefined)
  const write = fs.writeFileSync
  const writeFileSync = (path, bytes, options) => {
    write(path, bytes.slice(0, 100), options)
    if (bytes.length > 100) failWith('ENOSPC')()
  }
  withFs(t, { writeFileSync }, () => open().set('c', Buffer.alloc(1000)))
  assert.equal(open().get('c'), undefined)
})

test('the folder may be deleted while it is in use', () => {
  const { open, folder } = cache()
  const store = open()
  store.set('a', Buffer.from('x'))
  fs.rmSync(folder, { recursive: true })
  assert.equal(store.get('a'), undefined)
  store.set('a', Buffer.from('y'))
  assert.equal(String(store.get('a')), 'y')
})

test('stores that each write once obey the cap, and evict what was used longest ago', () => {
  const { open, used, entries } = cache(20 * block)
  open().set('favourite', Buffer.from('x'))
  for (let i = 0; i < 60; i++) {
    for (const path of entries()) fs.utimesSync(path, 0, fs.statSync(path).mtimeMs / 1000 - 10)
    assert.ok(open().get('favourite'))
    open().set(`entry ${i}`, Buffer.alloc(100))
    assert.ok(used() <= 20 * block)
  }
  for (let i = 0; i < 40; i++) assert.equal(open().get(`entry ${i}`), undefined)
  for (let i = 50; i < 60; i++) assert.ok(open().get(`entry ${i}`))
})

test('rewriting an entry, or offering one above the cap, evicts nothing', () => {
  const store = cache(10 * block).open()
  store.set('a', Buffer.from('x'))
  for (let i = 0; i < 50; i++) store.set('b', Buffer.from('y'))
  store.set('huge', Buffer.alloc(11 * block))
  assert.deepEqual(
    ['a', 'b', 'huge'].map((name) => store.get(name)?.toString()),
    ['x', 'y', undefined],
  )
})

test('a lowered cap is obeyed, even with the tallies lost, and only entries are deleted', () => {
  const home = project({ 'notes.txt': 'mine', [`0/${'a'.repeat(63)}`]: 'mine' })
  const { open, used, files } = cache(5000 * block, home.root)
  const store = open()
  for (let i = 0; i < 3000; i++) store.set(`entry ${i}`, Buffer.alloc(10))
  home.write('loadline-store/0/notes.txt', 'mine')
  for (const path of files()) if (basename(path) === 'tally') fs.rmSync(path)
  open(10 * block).set('last', Buffer.alloc(10))
  assert.ok(used() <= 10 * block)
  assert.ok(open().get('last'))
  for (const name of ['notes.txt', `0/${'a'.repeat(63)}`, 'loadline-store/0/notes.txt']) {
    assert.equal(fs.readFileSync(home.path(name), 'utf8'), 'mine')
  }
})

test('a store with room is never listed', (t) => {
  const { open } = cache()
  const store = open()
  for (let i = 0; i < 500; i++) store.set(`entry ${i}`, Buffer.alloc(10))
  const readdirSync = t.mock.fn(() => [])
  withFs(t, { readdirSync }, () => {
    open().set('new', Buffer.from('x'))
    assert.ok(open().get('new'))
  })
  assert.equal(readdirSync.mock.callCount(), 0)
})

test('processes that write, read and evict at once, or are killed, never see a mixed entry', async () => {
  const cap = 300 * block
  const { inProcess, used, open } = cache(cap)
  const churn = (fill, rounds) =>
    inProcess(`for (let i = 0; i < ${rounds}; i++) {
      store.set('entry ' + (i % 40), Buffer.alloc(40_000, ${fill}))
      const found = store.get('entry ' + ((i * 7) % 40))
      if (found && !found.equals(Buffer.alloc(40_000, found[0]))) throw new Error('mixed')
      if (i === 50) console.log('busy')
    }`)
  const [victim, ...others] = [churn(1, Number.POSITIVE_INFINITY), churn(2, 300), churn(3, 300)]
  await Promise.race([once(victim.child.stdout, 'data'), victim])
  victim.child.kill('SIGKILL')
  assert.equal((await victim).signal, 'SIGKILL')
  for (const { status, stderr } of await Promise.all(others)) assert.deepEqual([status, stderr], [0, ''])
  const store = open()
  for (let i = 0; i < 10; i++) store.set(`later ${i}`, Buffer.alloc(40_000))
  assert.ok(used() <= cap, `${used()} bytes`)
})
