import assert from 'node:assert/strict'
import { constants } from 'node:fs'
import { test } from 'node:test'
import { system } from './support/other-systems.js'

const files = {
  'Work/App/package.json': { type: 'module' },
  'Work/App/main.js': '',
  'Work/App/lib/x.js': '',
  'Work/App/lib/index.js': '',
  'Work/App/lib.js': '',
  'Work/App/.env': '',
  'Work/App/.git/config': '',
  'Work/App/server.pem': '',
  'Work/node_modules/Dep/package.json': { main: 'a.js' },
  'Work/node_modules/Dep/a.js': '',
  'Work/node_modules/Dep/b.js': '',
  'Work/outside.js': '',
  'Cafe\u0301/main.js': '',
}
const denied = 'ERR_IMPORT_DENIED'
const main = 'file:///C:/Work/App/main.js'

test('Windows: a root holds its files however either is spelled', () => {
  const { resolverAt } = system('win32', 'C:\\', files)
  for (const root of ['C:\\Work\\App', 'c:\\work\\APP', 'C:\\WORK~1\\App']) {
    const resolve = resolverAt(root)
    assert.equal(resolve('c:\\Work\\App\\main.js'), 'file:///c:/Work/App/main.js')
    assert.equal(resolve('./lib/x.js', 'file:///c:/work/app/main.js'), 'file:///c:/work/app/lib/x.js')
    const dependency = resolve('dep', 'file:///c:/work/app/main.js')
    assert.equal(dependency, 'file:///C:/Work/node_modules/dep/a.js')
    assert.equal(resolve('./b.js', dependency), 'file:///C:/Work/node_modules/dep/b.js')
    assert.equal(resolve('../OUTSIDE.js', main), denied)
  }
})

test('macOS: a root holds its files in any case, and with either form of an accent', () => {
  const { resolverAt } = system('darwin', '/', files)
  assert.equal(resolverAt('/Work/App')('/work/app/main.js'), 'file:///work/app/main.js')
  assert.equal(resolverAt('/Cafe\u0301')('/Caf\u00e9/main.js'), 'file:///Caf%C3%A9/main.js')
  assert.equal(resolverAt('/Work/App')('/work/outside.js'), denied)
})

test('Windows: require takes backslashes', () => {
  const resolve = system('win32', 'C:\\', files).resolverAt('C:\\Work\\App')
  assert.equal(resolve('.\\lib\\x', main, 'require'), 'file:///C:/Work/App/lib/x.js')
  assert.equal(resolve('.\\lib\\', main, 'require'), 'file:///C:/Work/App/lib/index.js')
  assert.equal(resolve('..\\main', 'file:///C:/Work/App/lib/x.js', 'require'), main)
  assert.equal(resolve('..\\outside', main, 'require'), denied)
})

test('Windows: a secret is closed under its short name, and as a stream', () => {
  const { resolverAt, folderSource } = system('win32', 'C:\\', files)
  const resolve = resolverAt('C:\\Work\\App')
  const application = folderSource('C:\\Work\\App', {})
  for (const name of ['ENV~1', 'GIT~1/config', 'server.pem::$DATA']) {
    assert.equal(resolve(`./${name}`, main), denied, name)
    assert.throws(() => application.find(name), { code: denied }, name)
  }
  assert.equal(application.find('MAIN.js').read().length, 0)
})

test('Windows: a program runs from a share', () => {
  const resolve = system('win32', '\\\\files\\home\\', files).resolverAt('\\\\files\\home\\Work\\App')
  const entry = resolve('\\\\FILES\\home\\Work\\App\\main.js')
  assert.equal(entry, 'file://files/home/Work/App/main.js')
  assert.equal(resolve('./lib/x.js', entry), 'file://files/home/Work/App/lib/x.js')
  assert.equal(resolve('Dep', entry, 'require'), 'file://files/home/Work/node_modules/Dep/a.js')
  assert.equal(resolve('../outside.js', entry), denied)
})

test('Windows: no other share is so much as looked at', () => {
  const { resolverAt, touched } = system('win32', 'C:\\', files)
  const resolve = resolverAt('C:\\Work\\App')
  for (const extension of ['js', 'ts']) {
    const [own, claimed] = [`file:///C:/Work/App/main.${extension}`, `file://other/share/main.${extension}`]
    assert.equal(resolve('file://other/share/x.js', own), denied)
    assert.equal(resolve('//other/share/x.js', own), denied)
    assert.equal(resolve('\\\\other\\share\\x', own, 'require'), denied)
    assert.equal(resolve('./x.js', claimed), denied)
    assert.equal(resolve('file:///C:/Work/outside.js', claimed), denied)
    assert.equal(resolve('missing', claimed), 'ERR_MODULE_NOT_FOUND')
  }
  assert.deepEqual(
    touched.filter((path) => path.startsWith('\\\\')),
    [],
  )
})

test('Windows: a console gets its output through a terminal stream, and a pipe as bytes', () => {
  const written = []
  class WriteStream {
    writable = true
    on = () => this
    write = (output) => written.push(['console', output])
  }
  const { writeFully } = system(
    'win32',
    'C:\\',
    {},
    {
      'node:tty': { isatty: (fd) => fd === 1, WriteStream },
      'node:fs': {
        constants,
        writeSync: (_fd, bytes) => written.push(['pipe', bytes.toString('hex')]) && bytes.length,
      },
    },
  )
  assert.deepEqual([writeFully(1, 'é'), writeFully(2, 'é')], [true, true])
  assert.deepEqual(written, [
    ['console', 'é'],
    ['pipe', 'c3a9'],
  ])
})
