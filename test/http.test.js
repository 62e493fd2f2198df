import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { hash } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync, symlinkSync, utimesSync } from 'node:fs'
import { createServer } from 'node:https'
import { test } from 'node:test'
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib'
import { loadline, node, project, text } from './support/project.js'
import { loader, serve } from './support/service.js'
import { documentedEntry, runWith, web } from './support/web.js'

const denied = { code: 'ERR_IMPORT_DENIED' }
const fresh = { 'cache-control': 'max-age=1000' }

/** A new service, as a new run has. Its requests do not block, since the server is on this thread. */
function client(t, site, options, serviceOptions) {
  const { service } = serve(t, {}, { loaders: [site.entry(options)], cache: false, ...serviceOptions })
  const ask = (specifier, more) => service.resolve({ referrer: `${site.origin}/main.js`, specifier, ...more })
  return { service, ask, read: async (specifier) => text((await ask(specifier)).body) }
}

for (const engine of ['quickjs', 'node']) {
  test(`the manual's example runs a remote graph on ${engine}`, async (t) => {
    const site = await web(t, {
      '/latest': { status: 302, location: '/v1/a.js' },
      '/v1/b.js': `export { default } from '/shared.js'`,
      '/shared.js': { body: gzipSync('export default "zip"'), 'content-encoding': 'gzip' },
      '/v1/c': { body: brotliCompressSync('[3]'), 'content-encoding': 'br', 'content-type': 'application/ld+json' },
      '/v1/d': {
        body: Buffer.from('export default "é"', 'latin1'),
        'content-type': 'application/javascript; charset="ISO-8859-1"',
      },
      '/v1/e': { body: `module.exports = require('./c')`, 'content-type': 'application/node' },
      '/v1/f': { body: 'export default 6 as number', 'content-type': 'application/typescript' },
    })
    site.routes['/v1/a.js'] = `import b from './b.js'; import '//${site.host}/shared.js'; import d from './d'
      import e from './e'; import f from './f'; console.log(import.meta.url, b, d, e[0], f)`
    const example = documentedEntry('http')
    example.options.allow = [site.host]
    const app = project({ 'main.js': `import '${site.origin}/latest'; process.exit(0)` })
    const { stdout, stderr } = await runWith(app, 'main.js', [example], '--engine', engine)
    assert.equal(stdout + stderr, `${site.origin}/v1/a.js zip é 3 6\n`)
    const paths = Object.keys(site.routes).sort()
    // Before `registerHooks`, Node's `import` and `require` each have a service.
    const requests = site.takeRequests()
    assert.deepEqual(engine === 'node' ? [...new Set(requests)] : requests, paths)
    const { version, urls } = JSON.parse(readFileSync(app.path('loadline.lock'), 'utf8'))
    assert.deepEqual([version, Object.keys(urls)], [1, paths.map((path) => site.origin + path)])
    assert.equal(urls[`${site.origin}/shared.js`], `sha256-${hash('sha256', 'export default "zip"', 'base64')}`)
    assert.deepEqual(readdirSync(app.root).sort(), ['loadline.lock', 'main.js', 'package.json'])
  })

  test(`a remote module imports nothing local on ${engine}`, async (t) => {
    const app = project({ 'own.js': '', 'node_modules/p/index.js': '' })
    const local = JSON.stringify([app.url('own.js'), 'p', 'fs', 'node:fs', 'node:path', 'host:x'])
    const importing = `export default await Promise.all(${local}.map((name) => import(name).then(() => name, (e) => e.code)))`
    const asData = (code) => JSON.stringify(`data:text/javascript,${encodeURIComponent(code)}`)
    const site = await web(t, {
      '/direct.js': importing,
      '/data.js': `export { default } from ${asData(`export { default } from ${asData(importing)}`)}`,
      '/eval.js': `export default await Promise.all(${local}.flatMap((name) =>
        [new Function('x', 'return import(x)')(name), eval('import("' + name + '")')].map((p) => p.then(() => name, (e) => e.code))))`,
      '/require.js': {
        body: `module.exports = ${local}.map((name) => { try { require(name); return name } catch (e) { return e.code } })`,
        'content-type': 'application/node',
      },
    })
    const each = Object.keys(site.routes).map(
      (path) => `console.log('${path}', ...new Set((await import('${site.origin}${path}')).default))`,
    )
    app.write('main.js', `import './own.js'; import 'p'; await import(${asData(importing)})\n${each.join('\n')}`)
    const { stdout, stderr } = await runWith(app, 'main.js', [site.entry()], '--engine', engine)
    assert.equal(
      stdout + stderr,
      Object.keys(site.routes)
        .map((path) => `${path} ERR_IMPORT_DENIED\n`)
        .join(''),
    )
  })
}

test("a remote module's source map is not read from a local file", async (t) => {
  const map = { version: 3, sources: ['original.js'], names: [], mappings: 'AAAA' }
  const app = project({ 'own.map': map })
  const site = await web(t, {
    '/a.js': `throw new Error()\n//# sourceMappingURL=${app.url('own.map')}`,
    '/b.js': 'throw new Error()\n//# sourceMappingURL=b.map',
    '/b.map': JSON.stringify(map),
  })
  const stackOf = async (path) => (await runWith(app, site.origin + path, [site.entry()])).stderr
  assert.match(await stackOf('/a.js'), /^(?!.*original).*\/a\.js:1/s)
  assert.match(await stackOf('/b.js'), /original\.js:1/)
})

test("a second run follows HTTP's rules, and offline uses what is kept", async (t) => {
  const site = await web(t, {
    '/fresh': { body: '1', ...fresh },
    '/must': { body: '2', etag: '"m"', 'cache-control': 'max-age=1000, must-revalidate' },
    '/moved': { status: 301, location: '/fresh', ...fresh },
    '/stale': { body: '3', etag: '"s"', 'cache-control': 'no-cache' },
    '/unkept': { body: '4', etag: '"u"', 'cache-control': 'max-age=1000, No-Store' },
  })
  const cache = project().path('cache')
  const readAll = async (settings) =>
    (await Promise.all(Object.keys(site.routes).map(client(t, site, {}, settings).read))).join('')
  assert.equal(await readAll({ cache }), '12134')
  assert.equal(site.takeRequests().length, 5)
  // Twice, since this server's 304 does not repeat the validator.
  for (const _ of [1, 2]) {
    assert.equal(await readAll({ cache }), '12134')
    assert.deepEqual(site.takeRequests(), ['/stale if changed', '/unkept'])
  }
  site.routes['/stale'] = { body: '5', etag: '"t"' }
  assert.equal(await readAll({ cache }), '12154')
  site.takeRequests()

  const offline = client(t, site, { offline: true }, { cache })
  assert.equal(await offline.read('/stale'), '5')
  await assert.rejects(offline.ask('/unkept'), { code: 'ERR_HTTP_OFFLINE' })
  await assert.rejects(client(t, site, { allow: [] }, { cache }).ask('/fresh'), denied)
  assert.deepEqual(site.takeRequests(), [])
  await readAll({ cache: false })
  assert.equal(site.takeRequests().length, 5)
})

test('changed content or a changed redirect fails the lock, and is not cached', async (t) => {
  const site = await web(t, { '/a': '1', '/b': '1', '/to': { status: 302, location: '/b' } })
  const app = project()
  const run = (options) => client(t, site, { lock: app.path('locks/a.json'), ...options }, { cache: app.path('cache') })
  await run().ask('/a')
  await run().ask('/to')
  Object.assign(site.routes, { '/a': { body: '2', ...fresh }, '/to': { status: 302, location: '/c' } })
  for (const path of ['/a', '/to'])
    await assert.rejects(run().ask(path), { code: 'ERR_INTEGRITY', message: /has changed/ })
  assert.equal(await run({ offline: true }).read('/a'), '1')
  app.write('locks/a.json', { version: 2 })
  await assert.rejects(run().ask('/a'), { code: 'ERR_INVALID_LOCK', message: /version is 2/ })
})

test("services that share a lock file keep each other's pins, after a write that was cut off", async (t) => {
  const site = await web(t, Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`/${index}`, '1'])))
  const app = project({ 'lock.tmp': '{' })
  utimesSync(app.path('lock.tmp'), 0, 0)
  const clients = [0, 1, 2].map(() => client(t, site, { lock: app.path('lock') }))
  await Promise.all(Object.keys(site.routes).map((path, index) => clients[index % 3].ask(path)))
  assert.equal(Object.keys(JSON.parse(readFileSync(app.path('lock'), 'utf8')).urls).length, 60)
})

test('a service that finds a cut-off write leaves alone the write that has just replaced it', async (t) => {
  const site = await web(t, { '/a': '1' })
  const app = project({
    'lock.tmp': '{',
    // Another writer takes over just after the first look at what was left behind.
    'rival.cjs': `const fs = require('node:fs')
      const { lstatSync } = fs
      fs.lstatSync = (path, options) => {
        const stats = lstatSync(path, options)
        if (String(path).endsWith('lock.tmp') && stats?.mtimeMs === 0) {
          fs.unlinkSync(path)
          fs.writeFileSync(path, JSON.stringify({ version: 1, urls: { 'https://rival.invalid/': 'pin' } }))
          setTimeout(() => fs.existsSync(path) && fs.renameSync(path, path.slice(0, -4)), 50)
        }
        return stats
      }
      module.exports = () => ({ resolve: (request, parent) => parent.resolve(request) })`,
  })
  utimesSync(app.path('lock.tmp'), 0, 0)
  const loaders = [{ group: [app.path('rival.cjs'), site.entry({ lock: app.path('lock') })] }]
  await client(t, site, {}, { loaders }).ask('/a')
  const { urls } = JSON.parse(readFileSync(app.path('lock'), 'utf8'))
  assert.deepEqual(Object.keys(urls), [`${site.origin}/a`, 'https://rival.invalid/'])
})

for (const look of ['openSync', 'statSync']) {
  test(`a lock file that appears just after ${look} has missed it is not taken for absent`, async (t) => {
    const site = await web(t, { '/a': '1' })
    const app = project({
      'rival.cjs': `const fs = require('node:fs')
        const look = fs.${look}
        fs.${look} = (path, ...rest) => {
          if (!String(path).endsWith('pins') || fs.existsSync(path)) return look(path, ...rest)
          try {
            return look(path, ...rest)
          } finally {
            fs.writeFileSync(path, JSON.stringify({ version: 1, urls: { 'https://rival.invalid/': 'pin' } }))
          }
        }
        module.exports = () => ({ resolve: (request, parent) => parent.resolve(request) })`,
    })
    const loaders = [{ group: [app.path('rival.cjs'), site.entry({ lock: app.path('pins') })] }]
    await client(t, site, {}, { loaders }).ask('/a')
    const { urls } = JSON.parse(readFileSync(app.path('pins'), 'utf8'))
    assert.deepEqual(Object.keys(urls), [`${site.origin}/a`, 'https://rival.invalid/'])
  })
}

test('a lock file is written after a takeover that was itself cut off', async (t) => {
  const site = await web(t, { '/a': '1' })
  const app = project({ 'locks/a.tmp': '{', 'locks/a.tmp.tmp': '' })
  for (const name of ['locks/a.tmp', 'locks/a.tmp.tmp']) utimesSync(app.path(name), 0, 0)
  await client(t, site, { lock: app.path('locks/a') }).ask('/a')
  assert.deepEqual(readdirSync(app.path('locks')), ['a'])
})

test('allow is checked on the URL and on every redirect', async (t) => {
  const other = await web(t, { '/x': '1' })
  const site = await web(t, {
    '/away': { status: 307, location: `${other.origin}/x` },
    '/twice': { status: 302, location: '/away' },
    '/file': { status: 302, location: project().url('package.json') },
    '/loop': { status: 302, location: '/loop' },
  })
  const { ask } = client(t, site)
  for (const specifier of [
    '/away',
    '/twice',
    '/file',
    `//${other.host}/x`,
    `http://${site.host}@${other.host}/x`,
    `http://u:p@${site.host}/x`,
  ]) {
    await assert.rejects(ask(specifier), denied, specifier)
  }
  assert.deepEqual(other.takeRequests(), [])
  await assert.rejects(ask('/loop'), /redirects more than 10 times/)
  assert.equal((await client(t, site, { allow: ['127.0.0.1'] }).ask('/twice')).key, `${other.origin}/x`)

  // Offline, so that nothing is contacted whatever the verdict.
  const offline = client(t, site, { allow: ['A.invalid:443', 'b.invalid:80'], offline: true })
  for (const url of ['https://a.INVALID/', 'https://a.invalid:443/', 'HTTP://b.invalid/']) {
    await assert.rejects(offline.ask(url), { code: 'ERR_HTTP_OFFLINE' }, url)
  }
  for (const url of ['http://a.invalid/', 'https://b.invalid/', 'https://a.invalid./', 'https://x.a.invalid/']) {
    await assert.rejects(offline.ask(url), denied, url)
  }
})

test('a slow, large, cut or missing response is an error, and is asked for again', async (t) => {
  const site = await web(t, {
    '/slow': (_, response) => response.write('1'),
    '/large': ' '.repeat(1001),
    '/packed': { body: gzipSync(' '.repeat(1001)), 'content-encoding': 'gzip' },
    '/cut': (_, response) => response.writeHead(200, { 'content-length': 9 }).write('1', () => response.destroy()),
    '/broken': { status: 500 },
  })
  await assert.rejects(client(t, site, { timeout: 100 }).ask('/slow'), {
    code: 'ERR_LOADER_TIMEOUT',
    message: /100 ms/,
  })
  const { ask, read } = client(t, site, { maxSize: 1000 })
  for (const path of ['/large', '/packed']) await assert.rejects(ask(path), { code: 'ERR_LIMIT_EXCEEDED' })
  for (const path of ['/cut', '/broken']) await assert.rejects(ask(path), { code: 'ERR_HTTP_FETCH' })
  await assert.rejects(ask('/new'), { code: 'ERR_MODULE_NOT_FOUND' })
  await assert.rejects(ask('/new', { kind: 'require' }), { code: 'MODULE_NOT_FOUND' })
  site.routes['/new'] = '1'
  assert.equal(await read('/new'), '1')
})

test('responses that a browser loads as modules load', async (t) => {
  const code = 'export default 1'
  const encoded = (encoding, body) => ({ body, 'content-encoding': encoding })
  const site = await web(t, {
    '/old-type': { body: code, 'content-type': 'text/x-javascript' },
    '/older-type': { body: code, 'content-type': 'Text/JavaScript1.5; x=1' },
    '/transformed': { status: 203, ...encoded('gzip', gzipSync(code)) },
    '/deflated': encoded('deflate', deflateSync(code)),
    '/raw': encoded('deflate', deflateRawSync(code)),
    '/twice': encoded('deflate, BR', brotliCompressSync(deflateRawSync(code))),
    '/mislabelled': encoded('utf-8', code),
    '/moved': { status: 302, location: Buffer.from('/café').toString('latin1'), body: Buffer.alloc(0) },
    '/caf%C3%A9': code,
    '/long-header': { body: code, 'content-security-policy': 'x'.repeat(30_000) },
  })
  const { ask, read } = client(t, site)
  for (const path of Object.keys(site.routes)) {
    const { type, body } = await ask(path)
    assert.deepEqual([type, text(body)], ['text/javascript', code], path)
  }
  assert.equal((await ask('/moved')).key, `${site.origin}/caf%C3%A9`)
  Object.assign(site.routes, {
    '/empty': { status: 204, 'content-encoding': 'gzip' },
    '/part': { status: 206, body: code },
    '/unasked': encoded('zstd', code),
  })
  assert.equal(await read('/empty'), '')
  for (const path of ['/part', '/unasked']) await assert.rejects(ask(path), { code: 'ERR_HTTP_FETCH' }, path)
})

test('a charset is used only for text that is not UTF-8', async (t) => {
  const latin = (type, body) => ({ body, 'content-type': `${type}; charset=iso-8859-1` })
  const wasm = Buffer.from([0, 97, 115, 109, 0xe9])
  const site = await web(t, {
    '/json': latin('application/json', '"café"'),
    '/marked': latin('text/javascript', '\ufeff"café"'),
    '/script': latin('text/javascript', '"café"'),
    '/latin': latin('application/json', Buffer.from('"café"', 'latin1')),
    '/wide': { body: Buffer.from('\ufeff"café"', 'utf16le'), 'content-type': 'text/javascript; charset=utf-16' },
  })
  const { ask, read } = client(t, site)
  for (const path of Object.keys(site.routes)) assert.equal(await read(path), '"café"', path)
  site.routes['/windows'] = latin('text/javascript', Buffer.from([0x80, 0x92]))
  assert.equal(await read('/windows'), '€’')
  site.routes['/wasm'] = latin('application/wasm', wasm)
  assert.deepEqual(Buffer.from((await ask('/wasm')).body), wasm)
})

test('a script that is served as plain text or bytes never becomes a value', async (t) => {
  const paths = ['/a.js', '/a.json', '/a.txt', '/a.ts', '/a.node', '/a', '/a@1.2.3', '/a.debounce', '/a.php?a.js']
  for (const type of ['text/plain', 'application/octet-stream']) {
    const site = await web(
      t,
      Object.fromEntries(paths.map((path) => [path, { body: 'export {}', 'content-type': type }])),
    )
    const { ask } = client(t, site)
    const outcomes = await Promise.all(
      paths.map((path) =>
        ask(path).then(
          ({ type }) => type,
          ({ code }) => code,
        ),
      ),
    )
    const refused = 'ERR_UNKNOWN_FILE_EXTENSION'
    assert.deepEqual(outcomes, [
      'text/javascript',
      'application/json',
      type,
      'text/javascript',
      ...Array(5).fill(refused),
    ])
    assert.equal(text((await ask('/a', { attributes: { type: 'text' } })).body), 'export {}')
  }
})

test("a script goes by its extension under no type, a bucket's default, or a server's idea of .ts", async (t) => {
  const typed = (type) => ({ body: 'export default 1 as number', 'content-type': type })
  const site = await web(t, {
    '/none.ts': (_request, response) => response.end(typed().body),
    '/bucket.ts': typed('binary/octet-stream'),
    '/nginx.ts': typed('video/mp2t'),
    '/python.ts': typed('text/vnd.trolltech.linguist'),
  })
  const { ask, read } = client(t, site)
  for (const path of Object.keys(site.routes)) assert.match(await read(path), /^export default 1\W*$/, path)
  site.routes['/login.js'] = { body: '<html>', 'content-type': 'text/html' }
  assert.equal((await ask('/login.js')).type, 'text/html')
})

test("a request goes through a proxy whenever Node's own does, and a development server's never", async (t) => {
  const site = await web(t, {
    '/a.js': "console.log('direct')",
    '/index.html': { body: '<script type="module" src="/a.js"></script>', 'content-type': 'text/html' },
  })
  const url = `${site.origin}/a.js`
  const proxy = await web(t, { [url]: "console.log('proxy')" })
  const set = {
    NODE_USE_ENV_PROXY: '1',
    HTTP_PROXY: proxy.origin,
    http_proxy: proxy.origin,
    NO_PROXY: '',
    no_proxy: '',
  }
  for (const env of [set, { ...set, no_proxy: '127.0.0.1' }, { ...set, NODE_USE_ENV_PROXY: '' }]) {
    const own = await node(['-e', `http.get('${url}', (response) => response.on('data', (code) => eval('' + code)))`], {
      env,
    })
    assert.match(own.stdout, /^(direct|proxy)\n$/)
    const ours = await loadline(['run', url, '--loader', JSON.stringify(site.entry())], { env })
    assert.equal(ours.stdout, own.stdout, ours.stderr)
  }
  assert.equal((await loadline(['run', site.origin], { env: set })).stdout, 'direct\n')
})

test('a connection is kept, and replaced if the server drops it; invalidate fetches again', async (t) => {
  const site = await web(t, { '/a': '1', '/b': '2' })
  const { read, service } = client(t, site)
  assert.equal((await read('/a')) + (await read('/b')), '12')
  assert.equal(site.sockets.size, 1)
  site.routes['/a'] = (request) => {
    site.routes['/a'] = '3'
    request.socket.destroy()
  }
  service.invalidate(`${site.origin}/a`)
  assert.equal(await read('/a'), '3')
})

test('imports are fetched at the same time', async (t) => {
  const waiting = []
  const together = (_, response) => {
    if (waiting.push(response) < 3) return
    for (const each of waiting) each.writeHead(200, { 'content-type': 'text/javascript' }).end()
  }
  const main = `import './1'; import './2'; import './3'; console.log('done')`
  const site = await web(t, { '/main.js': main, '/1': together, '/2': together, '/3': together })
  const { stdout, stderr } = await runWith(project(), `${site.origin}/main.js`, [site.entry()])
  assert.equal(stdout + stderr, 'done\n')
})

test('requests from node:, data: and virtual referrers are passed on', (t) => {
  const loaders = [{ use: 'loadline:http', options: { allow: [] } }, './echo.mjs']
  const { service } = serve(t, { 'echo.mjs': loader('return js(specifier)') }, { loaders })
  for (const referrer of ['node:fs', 'data:text/javascript,1', 'virtual:a', '\0a']) {
    for (const specifier of ['./x.js', 'x']) assert.equal(service.resolveSync({ referrer, specifier }).key, specifier)
  }
})

test('wrong options are named', (t) => {
  for (const [options, message] of [
    [{}, /allow must be a list/],
    [{ allow: ['https://a.invalid'] }, /each with an optional port/],
    [{ allow: ['*.invalid'] }, /each with an optional port/],
    [{ allow: [], lockfile: 'a' }, /lockfile/],
    [{ allow: [], timeout: '1' }, /timeout must be/],
  ]) {
    const { service } = serve(t, {}, { loaders: [{ use: 'loadline:http', options }] })
    assert.throws(() => service.resolveSync({ referrer: null, specifier: 'x' }), message)
  }
})

test('a lock file that is a link is written where it leads', async (t) => {
  const site = await web(t, { '/a.js': '' })
  const { path } = project({ 'shared.lock': { version: 1, urls: {} } })
  symlinkSync('shared.lock', path('link.lock'))
  await client(t, site, { lock: path('link.lock') }).ask('/a.js')
  assert.deepEqual(Object.keys(JSON.parse(readFileSync(path('shared.lock'))).urls), [`${site.origin}/a.js`])
})

test('https: needs a certificate that is trusted, and no redirect leaves it', async (t) => {
  const app = project()
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 1 -subj /CN=loadline'
  const made = spawnSync('openssl', [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
    cwd: app.root,
  })
  if (made.error) return t.skip('It needs the openssl command')
  const plain = await web(t, { '/a.js': '' })
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(app.path(name)))
  const server = createServer({ key, cert }, ({ url }, response) => {
    if (url === '/down') response.writeHead(302, { location: `${plain.origin}/a.js` }).end()
    else response.writeHead(200, { 'content-type': 'text/javascript' }).end("export default 'loaded'")
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  app.write(
    'main.js',
    `for (const path of ['a.js', 'down']) {
      const url = 'https://127.0.0.1:${server.address().port}/' + path
      console.log(await import(url).then((module) => module.default, (error) => error.message))
    }`,
  )
  const entry = JSON.stringify(plain.entry({ allow: ['127.0.0.1'] }))
  for (const engine of ['quickjs', 'node']) {
    const run = (env) => loadline(['run', 'main.js', '--engine', engine, '--loader', entry], { cwd: app.root, env })
    assert.match((await run({})).stdout, /^Cannot fetch .*self.signed certificate/)
    assert.match((await run({ NODE_EXTRA_CA_CERTS: app.path('cert.pem') })).stdout, /^loaded\n.*not encrypted/)
  }
  assert.deepEqual(plain.takeRequests(), [])
})
