import assert from 'node:assert/strict'
import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
} from 'node:fs'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath, pathToFileURL } from 'node:url'
import fc from 'fast-check'
import { Disk, keyOfPath, pathOfKey } from '../.build/internals.js'
import { project } from './support/project.js'

const name = fc.constantFrom('a', 'b', 'd', 'd/a', 'd/b', 'd/é f')
const edit = fc.record({
  kind: fc.constantFrom('file', 'folder', 'link', 'move', 'nothing'),
  name,
  other: name,
  digit: fc.nat(9),
})

function apply(app, { kind, name, other, digit }) {
  const path = app.path(name)
  try {
    // A file is written in place, with the same size and the same time.
    if (kind !== 'file') rmSync(path, { recursive: true, force: true })
    if (kind === 'folder') mkdirSync(path)
    if (kind === 'move') renameSync(app.path(other), path)
    if (kind === 'link') symlinkSync(app.path(other), path)
    if (kind !== 'file') return
    app.write(name, String(digit))
    utimesSync(path, 1, 1)
  } catch {
    // Something else is in the way, and the disk stays as it is.
  }
}

const truth = (path) =>
  existsSync(path) ? [realpathSync(path), statSync(path).isFile() && readFileSync(path, 'utf8')] : null

test('a basis stops holding whenever what was seen has changed, however soon and however slightly', () => {
  let changes = 0
  const property = fc.property(
    fc.array(edit, { maxLength: 8 }),
    fc.array(edit, { maxLength: 3 }),
    name,
    (before, after, name) => {
      const app = project()
      const path = app.path(name)
      for (const one of before) apply(app, one)
      const disk = new Disk()
      const [, basis] = disk.track(() => disk.locate(path).kind === 'file' && disk.read(path))
      const seen = JSON.stringify(truth(path))
      assert.deepEqual(new Disk().changed(basis), [])
      for (const one of after) apply(app, one)
      if (JSON.stringify(truth(path)) === seen) return
      changes++
      assert.ok(new Disk().changed(basis).includes(path))
    },
  )
  fc.assert(property, { seed: 20270102, numRuns: 700 })
  assert.ok(changes > 40, `only ${changes} runs changed anything`)
})

test('the basis of a side file does not hold if that has changed since a loader may have read it', async () => {
  const edits = fc.tuple(fc.array(edit, { maxLength: 8 }), fc.array(edit, { maxLength: 3 }), name)
  const cases = fc.sample(edits, { seed: 20270105, numRuns: 1500 }).map((one) => [project(), ...one])
  for (const [app, before] of cases) for (const one of before) apply(app, one)
  await delay(30)
  let changes = 0
  for (const [index, [app, before, after, name]] of cases.entries()) {
    const [path, disk] = [app.path(name), new Disk()]
    const read = JSON.stringify(truth(path))
    const isKnown = index % 2 === 0
    assert.deepEqual(new Disk().changed((isKnown ? disk : new Disk()).basisOf([path])), [])
    for (const one of after) apply(app, one)
    if (JSON.stringify(truth(path)) === read || !(isKnown || truth(path))) continue
    changes++
    assert.deepEqual(new Disk().changed(disk.basisOf([path])), [path], JSON.stringify({ before, after, name }))
  }
  assert.ok(changes > 50, `only ${changes} runs changed anything`)
})

test('a file that has settled is judged by its version, or by its content for the disk cache', async () => {
  const app = project({ a: 'one' })
  await delay(40)
  const disk = new Disk()
  const [, basis] = disk.track(() => disk.read(app.path('a')))
  const lasting = disk.byContent(basis)
  app.write('a', 'one')
  assert.deepEqual(
    [basis, lasting].map((one) => disk.changed(one)),
    [[app.path('a')], []],
  )
  app.write('a', 'two')
  assert.deepEqual(disk.changed(lasting), [app.path('a')])
})

test('a judge that has confirmed an absence by its folder sees whatever comes to stand there', async () => {
  const arrivals = {
    file: (app) => app.write('d/x', ''),
    folder: (app) => mkdirSync(app.path('d/x')),
    link: (app) => symlinkSync(app.path('a'), app.path('d/x')),
    "a dangling link's target": (app) => app.write('e/target', ''),
  }
  for (const [name, arrive] of Object.entries(arrivals)) {
    const app = project({ a: '', 'd/other': '', 'e/other': '' })
    if (name.includes('dangling')) symlinkSync(app.path('e/target'), app.path('d/x'))
    await delay(40)
    const judge = new Disk(true)
    const [, basis] = judge.track(() => judge.locate(app.path('d/x')))
    judge.doubt()
    assert.deepEqual(judge.changed(basis), [], name)
    arrive(app)
    await delay(40)
    judge.doubt()
    assert.deepEqual(judge.changed(basis), [app.path('d/x')], name)
  }
})

test("paths and keys turn into each other as Node's URLs do", () => {
  const part = fc.constantFrom(
    '/',
    '/',
    '/',
    'a',
    'B1',
    '.',
    '..',
    '@',
    '-',
    '+',
    '_',
    '~',
    ' ',
    '%41',
    '?',
    '#',
    'é',
    '\\',
    'c:',
  )
  const property = fc.property(fc.array(part, { maxLength: 7 }), (parts) => {
    const path = `/${parts.join('')}`
    assert.equal(keyOfPath(path), pathToFileURL(path).href)
    assert.equal(pathOfKey(`file://${path}`), fileURLToPath(`file://${path}`))
  })
  fc.assert(property, { seed: 20270104, numRuns: 5000 })
})

test('a side file that has changed is believed again once loaders have forgotten, whatever they were told', async () => {
  const app = project({ setting: 'old' })
  const [path, disk] = [app.path('setting'), new Disk()]
  disk.basisOf([path])
  app.write('setting', 'new')
  assert.deepEqual(new Disk().changed(disk.basisOf([path])), [path])
  await delay(30)
  disk.forget([])
  assert.deepEqual(new Disk().changed(disk.basisOf([path])), [])
})
